from typing import Any, TypeVar, final

_Header = TypeVar("_Header")

MOST_BYTES: int

@final
class Text:
    verified: bool | None
    given: dict[str, Any] | None  # the sender's own dict, if it was composed here
    @property
    def data(self) -> bytes: ...
    @property
    def payload(self) -> bytes:
        """What its signature covers. Its body ends at `body_end`, as that of `data` does."""
    @property
    def origin(self) -> str: ...
    @property
    def destination(self) -> str: ...
    @property
    def packet_id(self) -> str: ...
    @property
    def correlation(self) -> str | None: ...
    @property
    def intent(self) -> str: ...
    @property
    def priority(self) -> str: ...
    @property
    def signature(self) -> str: ...
    @property
    def body_end(self) -> int: ...
    @property
    def schema(self) -> bytes:
        """As JSON."""
    @property
    def depth(self) -> int: ...
    @property
    def envelope(self) -> bytes:
        """As JSON. Empty if there is none."""
    @property
    def kind(self) -> bytes:
        """The same for two files only if their `transport.routing.mail.Kind` is."""
    def outline(self) -> tuple[bytes, int]:
        """The payload up to the end of its body, less the envelope, and the offset of the gap for one."""
    def header(self, cls: type[_Header], heading: tuple[str, str, str, str]) -> _Header:
        """Its header, with this origin, destination, intent and priority in the place of its own."""
    def rest(self) -> tuple[str, str, str]: ...

def scan(data: bytes) -> Text | None: ...
