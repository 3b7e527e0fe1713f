"""Which optional parameters to leave out after a server's error. No I/O."""

import re
from collections.abc import Sequence
from itertools import combinations

_NAMED_BY = {"logprobs": "logprob", "temperature": "temperature", "tools": "tool"}
_REFUSING = re.compile(
    r"unsupported|(not|n't|never) (\w+ )?(support|allow|permit|enabl|implement|accept)|requires --|only the default"
    r"|(unknown|unrecogni[sz]ed|unexpected|extra|invalid) (request )?(name|field|param|argument|key|propert|input)"
)
_ABOUT_THE_QUESTION = re.compile(r"too (long|large)|context.(size|length|window)|content.(filter|policy)")
# The model wrote a bad call. Such an error quotes the model, so any words may follow.
_ABOUT_THE_ANSWER = re.compile(
    r"pars(e|ing) tool.?call|tool_use_failed|failed_generation|tool.?call validation"
)


def clearly_refused(sent: Sequence[str], status: int, said: str) -> str | None:
    """The parameter that the server names, if it says that it does not take it."""
    said = said.lower()
    if status == 429 or _ABOUT_THE_QUESTION.search(said) or _ABOUT_THE_ANSWER.search(said):
        return None
    return next((name for name in sent if _NAMED_BY[name] in said and _REFUSING.search(said)), None)


def less_streaming(sent: dict[str, object], said: str) -> dict[str, object] | None:
    """The parameters of streaming to go on with, if the server's error names one of those that were sent."""
    if "stream_options" in sent and re.search("stream_?options|include_?usage", said, re.I):
        return {"stream": True}
    return {} if sent and re.search(r"\bstream", said, re.I) else None


def guesses(sent: Sequence[str], status: int, said: str) -> list[frozenset[str]]:
    """What one question may try to do without, after a bad request with no clear cause. The likeliest is first."""
    said = said.lower()
    if status not in (400, 422) or _ABOUT_THE_QUESTION.search(said):
        return []
    named = [frozenset([name]) for name in sent if _NAMED_BY[name] in said]
    return named + [frozenset(some) for count in range(len(sent)) for some in combinations(sent, count + 1)]
