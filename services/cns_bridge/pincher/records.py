"""What is taught, what is known and what awaits review, and the packets that carry them. No I/O."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from cns_bridge.contracts.reflex import MatchType
from cns_bridge.contracts.slots import LONGEST_TEXT, SlotKind, Slots
from cns_bridge.errors import CnsError
from cns_bridge.protocol.names import did_you_mean
from cns_bridge.protocol.text import one_line, printable

PINCHER = "pincher"

# A reply fits a spreadsheet's cell.
LONGEST = {"reflex": 100, "action": 100, "list": 100, "text": 1000, "value": LONGEST_TEXT, "reply": 32_000}
MOST_LESSONS = 1000  # in one packet
SURELY_SHORT = 250  # bytes of text that no embedder finds too long
HOW_TO_CLEAR = "teach it again, or remove all that is set aside with 'cns reflex forget --set-aside'"

_MOST_SLOTS = 32
_LIST_NAME = re.compile(r"(?!(?:number|duration|text)$)[^\W\d][\w-]*")
_ESCAPED = re.compile(r"\\[][()\\]")
_UNSTORABLE = re.compile(r"[\0\ud800-\udfff]")


class ReflexError(CnsError, ValueError):
    """A reflex cannot be taught, found or read as asked."""


def cause_of(error: Exception) -> str:
    """On one line. An error that is not about the input is named by its type too."""
    return one_line(str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}", 200)


@dataclass(frozen=True)
class Match:
    """`reflex` is the one to fire, so it is None for a novel stimulus. `nearest` is the best one regardless."""

    reflex: str | None
    confidence: float
    match: MatchType
    reason: str
    nearest: str | None = None
    slots: Slots = field(default_factory=dict, hash=False)

    @property
    def taught(self) -> bool:
        """Whether the stimulus is a taught phrase, or a taught template with its slots filled."""
        return self.confidence == 1


def novel(reason: str, nearest: str | None = None, confidence: float = 0.0) -> Match:
    return Match(None, confidence, MatchType.NOVEL, reason, nearest)


def phrase_key(text: str) -> str:
    """What two texts share if they differ only in case, spacing or closing punctuation."""
    folded = " ".join(unicodedata.normalize("NFC", text).casefold().replace("\u2019", "'").split())
    return folded.rstrip(".!?\u3002 ") or folded


def match_fields(found: Match) -> dict[str, Any]:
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
    # An escaped brace or bracket counts once, so that whatever is stored can be exported and taught again.
    if len(text) - text.count("{{") - text.count("}}") - len(_ESCAPED.findall(text)) > LONGEST[field]:
        raise ReflexError(f"the {field} is too long: {len(text):,} characters, of at most {LONGEST[field]:,}")
    if _UNSTORABLE.search(text):
        raise ReflexError(f"the {field} holds bytes that are not text: {text!r:.60}")
    if field in ("reflex", "action") and (printable(text) != text or "\n" in text):
        raise ReflexError(f"the {field} must be a name on one line, not {text!r:.60}")
    return text


def checked_slots(slots: object) -> Slots:
    """Slots as a row or a packet gives them: an object of texts and numbers."""
    if not isinstance(slots, Mapping) or len(slots) > _MOST_SLOTS:
        raise ReflexError(f"the slots must be an object with at most {_MOST_SLOTS} keys, not {slots!r:.40}")
    try:
        return {
            name: checked("value", value) if isinstance(value, str) else SlotKind("number").check(name, value)
            for name, value in slots.items()
        }
    except ValueError as error:
        raise ReflexError(f"a slot must be text or a number: {error}") from None


@dataclass(frozen=True)
class Entry:
    """One way to say a value of a list. With no `value`, it is the value."""

    list: str
    spoken: str
    value: str = ""

    def __post_init__(self) -> None:
        if not _LIST_NAME.fullmatch(name := checked("list", self.list)):
            raise ReflexError(f"a list's name is one word, and not number, duration or text: {name!r}")
        if not (self.spoken or self.value):
            raise ReflexError(f"the list {name} is empty here; give it a value")
        spoken, value = (
            checked("value", self.spoken or self.value),
            checked("value", self.value or self.spoken),
        )
        for key, text in (("list", name), ("spoken", spoken), ("value", value)):
            object.__setattr__(self, key, text)

    @classmethod
    def parse(cls, name: str, text: str) -> "Entry":
        """From "VALUE" or "SPOKEN=VALUE"."""
        spoken, equals, value = checked("value", text).partition("=") if text else ("", "", "")
        if equals and not (spoken.strip() and value.strip()):
            raise ReflexError(f"{text!r:.80} must have words on both sides, as in SPOKEN=VALUE")
        return cls(name, spoken, value)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Lesson:
    """One example of a reflex. With neither `action` nor `reply`, a known reflex keeps what it has.

    `slots` are values that a plain example always gives. A `counter` example is one that must not fire it. One
    that is `learnt` came from a yes or a review, and goes again if it leads to a wrong fire.
    """

    reflex: str
    text: str
    action: str | None = None
    reply: str | None = None
    slots: Slots = field(default_factory=dict, hash=False)
    counter: bool = False
    learnt: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        for name in ("reflex", "text", "action", "reply"):
            if (value := getattr(self, name)) is not None or name in ("reflex", "text"):
                object.__setattr__(self, name, checked(name, value))
        object.__setattr__(self, "slots", checked_slots(self.slots))
        if self.action and self.reply:
            raise ReflexError(f"the reflex {self.reflex!r} has both an action and a reply; give it one")

    @classmethod
    def from_dict(cls, fields: Any) -> "Lesson":
        if not isinstance(fields, Mapping):
            raise ReflexError("a lesson must be an object with text and reflex")
        if fields.get("not"):
            if fields.get("text"):
                raise ReflexError("it has both text and not; give a counter-example a row of its own")
            return cls(fields.get("reflex", ""), fields["not"], counter=True)
        action, reply = (None if fields.get(name) == "" else fields.get(name) for name in ("action", "reply"))
        return cls(fields.get("reflex", ""), fields.get("text", ""), action, reply, fields.get("slots") or {})

    def to_dict(self) -> dict[str, Any]:
        """A counter-example has no `text`, so that a release which knows of none cannot take it for an example."""
        if self.counter:
            return {"not": self.text, "reflex": self.reflex}
        row = {"text": self.text, "reflex": self.reflex, "action": self.action, "reply": self.reply}
        return {**row, "slots": self.slots} if self.slots else row

    def check_action(self, declared: Collection[str]) -> None:
        if self.action and self.action not in declared:
            raise ReflexError(
                f"the action {self.action!r} is not declared{did_you_mean(self.action, declared)}; "
                f"add [actions.{self.action}] to cns.toml and run 'cns reload'"
            )


def from_row(fields: Any) -> Lesson | Entry:
    """A row of a file or of a packet. One with a `list` and no `text` is an entry."""
    if isinstance(fields, Mapping) and fields.get("list") and not fields.get("text"):
        return Entry(fields["list"], fields.get("spoken") or "", fields.get("value") or "")
    return Lesson.from_dict(fields)


@dataclass(frozen=True)
class Reflex:
    """With neither `action` nor `reply`, it runs the bare reflex chain. `examples` is a count."""

    name: str
    action: str | None = None
    reply: str | None = None
    examples: int = 0

    def acts(self, harmless: Collection[str]) -> bool:
        """Whether firing it may change something. The `harmless` actions do not."""
        return bool(self.action) and self.action not in harmless

    def reads(self, harmless: Collection[str]) -> bool:
        """Whether its action only says a present value."""
        return self.action in harmless


@dataclass(frozen=True)
class Taught:
    """How many examples were new, were known already, and were taken from another reflex."""

    added: int = 0
    known: int = 0
    moved: int = 0
    warnings: tuple[str, ...] = field(default=(), compare=False)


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
    slots: Slots = field(default_factory=dict, hash=False)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


class Case(NamedTuple):
    """A stimulus and the reflex that it should fire, if any. With `slots` of None they are not checked."""

    text: str
    reflex: str | None
    slots: Slots | None = None


@dataclass(frozen=True)
class Fire:
    """A stimulus that fired, in either band. `id` is the stimulus's own."""

    id: str
    text: str
    reflex: str
    match: str
    confidence: float
    sender: str
    time: float
    slots: Slots = field(default_factory=dict, hash=False)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
