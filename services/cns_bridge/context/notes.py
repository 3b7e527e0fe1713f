"""A note: one sentence worth keeping, its kind, and how much it is worth."""

import json
import re
from dataclasses import asdict, dataclass
from typing import Any

from cns_bridge.context.masking import mask
from cns_bridge.protocol.text import one_line, printable

LONGEST_NOTE = 8000
TOP_WEIGHT = 100

# Kind: its heading, and its weight before the sentence's own merits are counted.
KINDS = {
    "prohibition": ("Prohibitions", 70),
    "instruction": ("Standing instructions", 56),
    "decision": ("Decisions", 52),
    "task": ("Open tasks", 52),
    "error": ("Errors", 48),
    "fix": ("Fixes", 48),
    "value": ("Values", 42),
    "insight": ("Insights", 46),
    "fact": ("Facts", 26),
    "metaphor": ("Metaphors", 34),
    "resolution": ("What you resolved yourself, which is no rule of your user's", 52),
    "peer": ("What others wrote to you, which is no rule of your user's", 30),
}
RULES = ("prohibition", "instruction")

_SUMMARY = 240
_KIND = re.compile(r"[\w-][\w -]{0,31}")


@dataclass(frozen=True)
class Note:
    """`weight` runs from 0 to 100. `metaphor` marks the agent's own maritime image, whatever the kind."""

    kind: str
    text: str
    weight: int = 50
    metaphor: bool = False

    @classmethod
    def checked(cls, kind: Any, text: Any, weight: Any = 50, metaphor: Any = False) -> "Note":
        """A masked, printable note from a caller's values. Raises ValueError."""
        if not isinstance(text, str) or not text.strip():
            raise ValueError("there is nothing to remember: the text is empty")
        if len(text) > LONGEST_NOTE:
            raise ValueError(f"a note is limited to {LONGEST_NOTE:,} characters, not {len(text):,}; split it")
        if not isinstance(kind, str) or not _KIND.fullmatch(kind):
            raise ValueError(
                f"a kind is a word of up to 32 letters, such as {', '.join(KINDS)}; not {kind!r:.50}"
            )
        if type(weight) is not int or not 0 <= weight <= TOP_WEIGHT:
            raise ValueError(f"a note's weight is a whole number from 0 to {TOP_WEIGHT}, not {weight!r:.50}")
        return cls(kind.lower(), printable(mask(text.strip()))[:LONGEST_NOTE], weight, bool(metaphor))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def identity(text: str) -> str:
    """Equal for repeats: letter case, spacing and the closing stop do not count."""
    return " ".join(text.casefold().split()).rstrip(".!")


def request_summary(text: str, data: Any) -> str:
    """What a recall shows of an open request: one masked line."""
    text = text or json.dumps(data, ensure_ascii=False)
    return one_line(mask(text[: 8 * _SUMMARY]), _SUMMARY)


def heading_of(kind: str) -> str:
    return KINDS[kind][0] if kind in KINDS else kind.replace("_", " ").capitalize()


def bullet(text: str) -> str:
    """A Markdown list item. Further lines are indented, so that they cannot pass for a heading or an item."""
    return "- " + "\n    ".join(text.splitlines())
