from collections.abc import Iterator
from typing import Self, TypeVar, final

from cns_bridge._native.fairqueue import Entry

_Outbox = TypeVar("_Outbox")

@final
class Express:
    def __new__(cls, desk: object) -> Self: ...
    def route(self, taken: Iterator[tuple[_Outbox, Entry]]) -> tuple[int, list[tuple[_Outbox, Entry]]]: ...
