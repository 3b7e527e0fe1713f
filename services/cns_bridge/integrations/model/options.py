"""Which optional parameters to leave out after a server's refusal. No I/O."""

import re
from collections.abc import Collection, Sequence
from itertools import combinations

_NAMED_BY = {"logprobs": "logprob", "temperature": "temperature", "tools": "tool"}
_ABOUT_THE_QUESTION = re.compile(r"too (long|large)|context.(size|length|window)|content.(filter|policy)")


def to_drop_next(
    sent: Sequence[str], tried: Collection[frozenset[str]], dropped: frozenset[str], status: int, said: str
) -> frozenset[str] | None:
    """Of the optional parameters `sent` at first, those to do without; None if the refusal stands.

    One that the server names goes. If it names none, the smallest sets are tried first, so none is lost idly.
    """
    said = said.lower()
    if status == 429 or _ABOUT_THE_QUESTION.search(said):
        return None
    choices = [dropped | {name} for name in sent if _NAMED_BY[name] in said]
    if status in (400, 422):
        choices += [frozenset(some) for count in range(len(sent)) for some in combinations(sent, count + 1)]
    return next((choice for choice in choices if choice not in tried), None)
