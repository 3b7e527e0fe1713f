"""A count of tokens that errs high, for a budget that must hold. `tokens.py` aims at the mean instead.

Each byte has a weight, so the count of a whole is at most the sum of its parts'. Rare letters weigh more,
which lifts keys and hashes to their real cost and leaves prose alone.
"""

from bisect import bisect_right
from itertools import accumulate

CUT = " [cut]"

_QUARTERS = {**dict.fromkeys(b"etaoinsrh", 1), **dict.fromkeys(b"ldcum", 2), **dict.fromkeys(b"fgpwyb ", 3)}
_QUARTERS |= dict.fromkeys(b"0123456789", 5)  # a token each, and they part the letters beside them
_WEIGHTS = bytes(_QUARTERS.get(byte, 4) for byte in range(256))


def most_tokens(text: str) -> int:
    return (sum(text.encode(errors="replace").translate(_WEIGHTS)) + 3) // 4


def cut_to(text: str, tokens: int) -> str:
    """The text, or as much of its start as fits with the mark CUT. Empty if not even that does."""
    text = text[: 4 * max(tokens, 0) + 1]
    if most_tokens(text) <= tokens:
        return text
    data = text.encode(errors="replace")
    end = bisect_right(list(accumulate(data.translate(_WEIGHTS))), 4 * (tokens - most_tokens(CUT)))
    return data[:end].decode(errors="ignore") + CUT if end else ""
