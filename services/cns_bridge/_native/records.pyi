from collections.abc import Callable
from typing import Any, Generic, Self, TypeAlias, TypeVar, final

_Record = TypeVar("_Record")
_Field: TypeAlias = tuple[str, type, Callable[[Any], object] | None, Callable[[], object] | None]

@final
class Shape(Generic[_Record]):
    def __new__(cls, record: type[_Record], part: str, fields: tuple[_Field, ...], /) -> Self: ...
    def build(self, members: object) -> _Record: ...
    def check(self, record: _Record) -> None: ...
