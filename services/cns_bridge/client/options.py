"""The keywords that the sending verbs share, for type checkers and editors. `Agent.compose` acts on them."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypedDict

from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.envelope import Attachment


class Extras(TypedDict, total=False):
    """What `send` takes only by name."""

    packet_id: str | None
    thread: str | None
    attachments: Iterable[Attachment]
    ttl: float | None
    delay: float | None
    at: datetime | str | None


class Options(Extras, total=False):
    """All but the recipient and the message."""

    intent: Intent | str | None
    data: dict[str, Any] | None
    priority: Priority | str | None
    correlation_id: str | None
    schema: str | None


class SharedOptions(Options, total=False):
    destination_id: str
    message: str
