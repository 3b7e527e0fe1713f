"""Counts tokens without a tokenizer.

`estimate_tokens` aims at the real count; docs/reference/services/memory.md has its errors. `most_tokens`
errs high, to guard a model's window. Neither can do the other's job: of SmolLM2's count, the estimate is a sixth for
hashes and a quarter for Korean, and the bound is twice for English.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import accumulate
from math import ceil
from typing import Any

from cns_bridge.context.messages import each_message, passages

MESSAGE_OVERHEAD = 4
CUT = " [cut]"

# Tokens a character, for scripts that spaces do not divide or that vocabularies cover thinly.
_SCRIPTS = (
    (re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]+"), 0.74),  # Han
    (re.compile("[\u3040-\u30ff\uff66-\uff9f]+"), 0.58),  # kana
    (re.compile("[\uac00-\ud7af\u1100-\u11ff\u3130-\u318f]+ ?"), 0.56),  # Hangul
    (re.compile("[\u3000-\u303f\uff00-\uff65]+"), 0.9),  # full-width punctuation
    (re.compile("[\u0900-\u0eff]+ ?"), 0.45),  # Indic scripts and Thai
    (re.compile("[\u0370-\u06ff]+ ?"), 0.33),  # Greek, Cyrillic, Hebrew and Arabic
)
_CODE_MARK = re.compile(r"[{}\[\]=<>_\\|]|\w\((?!s\))|\);|::|\s--?[a-z]|\w\.[a-z]{2}|: ?\n +\S|\w/\w")
_CODE_PIECE = re.compile(r"[A-Z]?[a-z]{1,9}|[A-Z]{1,5}|\d{1,2}|[^\w\s]{1,2}|\n\s*|[^\W_]")
_TOKENS_A_PIECE = 1.1
_FEWEST_MARKS = 3
_CHARACTERS_A_MARK = 45
_SLICE = 1 << 16

# Quarters of a token for each byte. Rare letters weigh more, which lifts keys and hashes to their real cost.
_QUARTERS = {**dict.fromkeys(b"etaoinsrh", 1), **dict.fromkeys(b"ldcum", 2), **dict.fromkeys(b"fgpwyb ", 3)}
_QUARTERS |= dict.fromkeys(b"0123456789", 5)  # a token each, and they part the letters beside them
_WEIGHTS = bytes(_QUARTERS.get(byte, 4) for byte in range(256))


@dataclass(frozen=True)
class TokenEstimate:
    tokens: int
    chars: int
    words: int
    method: str = "blended"

    @property
    def approx_tokens(self) -> int:
        return self.tokens

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def estimate_tokens(text: str) -> int:
    """For Latin prose, the mean of characters / 4 and words / 0.75, rounded up."""
    return estimate_tokens_detailed(text).tokens


def estimate_tokens_detailed(text: str) -> TokenEstimate:
    other, prose_chars, prose_words, words = 0.0, 0, 0, 0
    # In slices, so that a long text never becomes a list of all its words.
    for start in range(0, len(text), _SLICE):
        part = text[start : start + _SLICE]
        straddling = start > 0 and not (text[start - 1].isspace() or part[0].isspace())
        words += len(part.split()) - straddling
        if not part.isascii():
            for script, rate in _SCRIPTS:
                rest = script.sub("", part)
                other, part = other + rate * (len(part) - len(rest)), rest
        if len(_CODE_MARK.findall(part)) >= max(_FEWEST_MARKS, len(part) / _CHARACTERS_A_MARK):
            other += _TOKENS_A_PIECE * len(_CODE_PIECE.findall(part))
        else:
            prose_chars += len(part)
            prose_words += max(0, len(part.split()) - straddling)
    return TokenEstimate(ceil(other + (prose_chars / 4 + prose_words / 0.75) / 2), len(text), words)


def estimate_messages(messages: Iterable[Any]) -> int:
    """The tokens of every text, tool call and tool result, and four more for each message."""
    return sum(
        MESSAGE_OVERHEAD + sum(estimate_tokens(text) for _, text in passages(message))
        for message in each_message(messages)
    )


def most_tokens(text: str) -> int:
    """A bound, for a budget that must hold. That of a whole is at most the sum of its parts'."""
    return (sum(text.encode(errors="replace").translate(_WEIGHTS)) + 3) // 4


def cut_to(text: str, tokens: int) -> str:
    """The text, or as much of its start as fits with the mark CUT. Empty if not even that does."""
    text = text[: 4 * max(tokens, 0) + 1]
    if most_tokens(text) <= tokens:
        return text
    data = text.encode(errors="replace")
    end = bisect_right(list(accumulate(data.translate(_WEIGHTS))), 4 * (tokens - most_tokens(CUT)))
    return data[:end].decode(errors="ignore") + CUT if end else ""
