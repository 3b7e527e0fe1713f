from typing import final

EXTENSION: str
UNKNOWN_WAIT: int

def tag(text: str) -> str: ...
def new_id() -> str: ...
def new_reading_id() -> str: ...
def temporary_name() -> str: ...
def now_iso() -> str: ...
def next_stamp() -> int: ...

@final
class Stem(str):
    """A packet file's name, less its extension. `Stem(text)` raises ValueError for any other text."""

    def __init__(self, text: str) -> None: ...
    @staticmethod
    def parse(text: str) -> Stem | None: ...
    @staticmethod
    def of_file(name: str) -> Stem | None:
        """None for a name that we did not make, and for a hidden file's."""
    @staticmethod
    def new(
        priority: str,
        stamp: int,
        origin: str,
        correlation: str | None,
        waited_ms: int = 0,
        ttl: float | None = None,
        latest: bool = False,
    ) -> Stem:
        """A `ttl` takes the place of the random part, so the stamp must then be unique."""
    def but(
        self,
        *,
        stamp: int | None = None,
        unique: str | None = None,
        waited_ms: int | None = None,
        failures: int | None = None,
        deaths: int | None = None,
    ) -> Stem: ...
    def made_unique(self) -> Stem: ...
    def after_failure(self) -> Stem:
        """With one more failed attempt, which its reader lived to tell of."""
    @property
    def file(self) -> str: ...
    @property
    def key(self) -> str:
        """The part that no retry changes."""
    @property
    def lane(self) -> int:
        """The same for packets that must keep their order: those of one sender and one urgency."""
    @property
    def urgency(self) -> int: ...
    @property
    def stamp(self) -> int: ...
    @property
    def is_latest(self) -> bool:
        """True of every copy for a `--latest` subscription, and by chance of one in 256 others."""
    @property
    def sender(self) -> str: ...
    @property
    def unique(self) -> str: ...
    @property
    def ttl(self) -> float | None:
        """Seconds from the stamp. An older name may have any digits here, so see that its packet has a ttl."""
    @property
    def deadline(self) -> float:
        """When the ttl ends, on the bus's clock. Infinity if there is none."""
    @property
    def answers(self) -> str | None: ...
    @property
    def waited_ms(self) -> int: ...
    @property
    def first_seen(self) -> float | None:
        """When the transport first saw it, on the bus's clock. None after an outage, and for a replay."""
    @property
    def failures(self) -> int: ...
    @property
    def deaths(self) -> int: ...
