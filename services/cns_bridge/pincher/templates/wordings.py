r"""Alternatives and optional words in an example: `(turn|switch) on [the] fan` stands for four wordings.

Each wording is taught as an example of its own, so a stored text has none. `\(` and `\[` are only brackets.
"""

import re
from dataclasses import dataclass, field

from cns_bridge.pincher.records import ReflexError

MOST_WORDINGS = 256

_JSON = re.compile(r'\{\s*"')
_ESCAPE = re.compile(r"\\([][()|\\])")
_SYNTAX = re.compile(rf"\[|\(.*\||{_ESCAPE.pattern}", re.DOTALL)
_PIECE = re.compile(rf"{_ESCAPE.pattern}|[][()|\\]|[^][()|\\]+")
_CLOSERS = {"(": ")", "[": "]"}


@dataclass
class _Group:
    """`closed` are the wordings of the alternatives before the last bar, and `open` those of the one being read."""

    opener: str
    closed: list[str] = field(default_factory=list)
    open: list[str] = field(default_factory=lambda: [""])

    def extend(self, endings: list[str]) -> None:
        if len(self.closed) + len(self.open) * len(endings) > MOST_WORDINGS:
            raise ReflexError(
                f"its alternatives and optional words make more than {MOST_WORDINGS} wordings; "
                "divide it into several examples, or use a list"
            )
        self.open = [start + ending for start in self.open for ending in endings]

    def wordings(self, closer: str) -> list[str]:
        """Round brackets with no bar between them are only text."""
        if self.opener == "(" and not self.closed:
            return [f"({wording}{closer}" for wording in self.open]
        if not closer:
            raise ReflexError(
                f"a {self.opener} has no closing {_CLOSERS[self.opener]}; write \\{self.opener} for the bracket itself"
            )
        found = [*self.closed, *self.open]
        return [*found, ""] if self.opener == "[" else found


def _has_syntax(text: str) -> bool:
    return bool(_SYNTAX.search(text)) and not _JSON.search(text)


def wordings(text: str) -> list[str]:
    """Each has the escapes that were written. Raises ReflexError if a group is not closed, or they are too many."""
    if not _has_syntax(text):
        return [text]
    groups = [_Group("")]
    for found in _PIECE.finditer(text):
        piece, group = found[0], groups[-1]
        if piece in _CLOSERS:
            groups.append(_Group(piece))
        elif piece == _CLOSERS.get(group.opener):
            groups.pop()
            groups[-1].extend(group.wordings(piece))
        elif piece == "|" and group.opener:
            group.closed += group.open
            group.open = [""]
        else:
            group.extend([piece])
    while len(groups) > 1:
        group = groups.pop()
        groups[-1].extend(group.wordings(""))
    if groups[0].open == [text]:
        return [text]
    tidy = dict.fromkeys(" ".join(wording.split()) for wording in groups[0].open)
    if not (worded := [wording for wording in tidy if any(map(str.isalnum, wording))]):
        raise ReflexError("it has no words")
    return worded


def with_escapes(text: str) -> str:
    """The example whose only wording is this text."""
    return re.sub(r"[][()\\]", r"\\\g<0>", text) if _has_syntax(text) else text


def without_escapes(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text and _has_syntax(text) else text
