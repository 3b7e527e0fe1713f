from collections.abc import Callable, Iterator
from typing import TypeVar

from cns_bridge._native.fairqueue import Entry
from cns_bridge._native.files import Directory, Status, _Limits
from cns_bridge._native.plain import Text
from cns_bridge._native.signing import Key
from cns_bridge._native.stamps import Stem

_Outbox = TypeVar("_Outbox")

def read(
    taken: Iterator[tuple[_Outbox, Entry]], most: int, limits: _Limits
) -> list[tuple[_Outbox, Entry, Text | None, Status | None]]: ...
def fill(body: bytes, gap: int, envelope: bytes) -> bytes: ...
def seal(payload: bytes, addressed: str, recipient: str, key: Key) -> bytes: ...
def contents(
    copies: list[tuple[Stem, Callable[[], bytes]]], before: str, after: str
) -> Iterator[tuple[str, bytes]]: ...
def publish(folder: Directory, stems: list[Stem], before: str, after: str) -> None: ...
