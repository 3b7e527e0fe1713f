"""The base of the verbs that talk to a service. They use packets alone, so they work from any host."""

from abc import ABC, abstractmethod
from typing import Any, Unpack

from cns_bridge.client.options import Extras, Options
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.names import HERMES
from cns_bridge.protocol.packet import Packet


class Verbs(ABC):
    agent_id: str

    @abstractmethod
    def send(
        self,
        intent: Intent | str | None = None,
        data: dict[str, Any] | None = None,
        message: str = "",
        priority: Priority | str | None = None,
        destination_id: str = HERMES,
        correlation_id: str | None = None,
        schema: str | None = None,
        **extras: Unpack[Extras],
    ) -> Packet: ...

    @abstractmethod
    def ask(
        self,
        destination_id: str,
        message: str = "",
        *,
        timeout: float | None = 30.0,
        **keywords: Unpack[Options],
    ) -> Packet: ...
