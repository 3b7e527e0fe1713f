from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, final

from cns_bridge._native.files import _Limits
from cns_bridge._native.plain import Text
from cns_bridge._native.signing import Key

_Packet = TypeVar("_Packet")

MOST_BYTES: int

@final
class Form(Generic[_Packet]):
    def __new__(
        cls,
        classes: tuple[type[_Packet], type, type, type],
        intents: dict[str, Any],
        priorities: dict[str, Any],
        key_for: Callable[[str], Key],
    ) -> Self: ...
    def read(self, data: bytes, secret: str | None, limits: _Limits) -> _Packet | None: ...
    def compose(
        self,
        origin: str,
        packet_id: str,
        intent: str,
        priority: str,
        destination: str,
        correlation: str | None,
        data: dict[str, Any],
        message: str,
        schema: str | None,
        secret: str,
    ) -> _Packet | None: ...
    def send(
        self,
        packet: _Packet,
        place: object,
        limits: _Limits,
        flushes: bool,
        stamp: Callable[[Any], int],
    ) -> str | None: ...
    def take(
        self,
        folder: object,
        name: str,
        claimed: str | None,
        policy: object,
        limits: _Limits,
        accept: Callable[[_Packet], bool] | None,
    ) -> _Packet | None: ...

def text_of(packet: object) -> Text | None: ...
def parts_of(packet: object) -> dict[str, Any]: ...
