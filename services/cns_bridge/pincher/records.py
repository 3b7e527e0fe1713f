"""What is taught, what is known and what awaits review, and the packets that carry them. No I/O."""

import re
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal

from cns_bridge._moved import keep_old_names
from cns_bridge.errors import CnsError
from cns_bridge.protocol.names import did_you_mean
from cns_bridge.protocol.text import printable

if TYPE_CHECKING:
    from cns_bridge.pincher.matcher import Match

PINCHER = "pincher"

LONGEST = {"reflex": 100, "action": 100, "text": 1000, "reply": 32_000}  # the last fits a spreadsheet's cell
MOST_LESSONS = 1000  # in one packet

_UNSTORABLE = re.compile(r"[\0\ud800-\udfff]")


class ReflexError(CnsError, ValueError):
    """A reflex cannot be taught, found or read as asked."""


def match_fields(found: "Match") -> dict[str, Any]:
    """A match as packets and `--json` have it: `reflex` is the best candidate, even if novel."""
    return {
        "reflex": found.nearest,
        "confidence": found.confidence,
        "match": found.match.value,
        "reason": found.reason,
        "slots": found.slots,
    }


def checked(field: str, value: object) -> str:
    """The value of one of a lesson's fields, without surrounding space."""
    if not isinstance(value, str | None):
        raise ReflexError(f"the {field} must be text, not {value!r:.40}")
    text = (value or "").strip()
    if not text:
        raise ReflexError(f"the {field} is empty")
    if len(text) > LONGEST[field]:
        raise ReflexError(f"the {field} is too long: {len(text):,} characters, of at most {LONGEST[field]:,}")
    if _UNSTORABLE.search(text):
        raise ReflexError(f"the {field} holds bytes that are not text: {text!r:.60}")
    if field in ("reflex", "action") and (printable(text) != text or "\n" in text):
        raise ReflexError(f"the {field} must be a name on one line, not {text!r:.60}")
    return text


@dataclass(frozen=True)
class Lesson:
    """One example of a reflex. With neither `action` nor `reply`, a known reflex keeps what it has."""

    reflex: str
    text: str
    action: str | None = None
    reply: str | None = None

    def __post_init__(self) -> None:
        for field, value in list(vars(self).items()):
            if field in ("reflex", "text") or value is not None:
                object.__setattr__(self, field, checked(field, value))
        if self.action and self.reply:
            raise ReflexError(f"the reflex {self.reflex!r} has both an action and a reply; give it one")

    @classmethod
    def from_dict(cls, fields: Any) -> "Lesson":
        if not isinstance(fields, Mapping):
            raise ReflexError("a lesson must be an object with text and reflex")
        action, reply = (None if fields.get(name) == "" else fields.get(name) for name in ("action", "reply"))
        return cls(fields.get("reflex", ""), fields.get("text", ""), action, reply)

    def to_dict(self) -> dict[str, Any]:
        return {"text": self.text, "reflex": self.reflex, "action": self.action, "reply": self.reply}

    def check_action(self, declared: Collection[str]) -> None:
        if self.action and self.action not in declared:
            raise ReflexError(
                f"the action {self.action!r} is not declared{did_you_mean(self.action, declared)}; "
                f"add [actions.{self.action}] to cns.toml and run 'cns reload'"
            )


@dataclass(frozen=True)
class Reflex:
    """With neither `action` nor `reply`, it runs the bare reflex chain. `examples` is a count."""

    name: str
    action: str | None = None
    reply: str | None = None
    examples: int = 0


@dataclass(frozen=True)
class Taught:
    """How many examples were new, were known already, and were taken from another reflex."""

    added: int = 0
    known: int = 0
    moved: int = 0


@dataclass(frozen=True)
class Review:
    """A stimulus that fired as similar, or an answer that the escalator proposes as a reflex.

    `source` is the stimulus's sender, or why the answer is proposed: "human" or "repeated".
    """

    id: str
    kind: Literal["similar", "proposal"]
    text: str
    reflex: str
    action: str | None
    reply: str | None
    confidence: float | None
    source: str
    last_seen: float
    count: int = 1

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


keep_old_names(__name__, "contracts.schemas")
