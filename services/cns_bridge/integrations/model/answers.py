"""What a model is told, and how its answer, confidence and choice of action are read. No I/O."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

_FIELD = re.compile(
    r"(?:^|(?<=[.!?] ))[ \t*_(\[-]{0,6}(confidence|action)[*_ ]{0,3}[:=](.{0,200})$", re.I | re.M
)
_NUMBER = re.compile(r"(-?\d*[.,]?\d+)\s*(%|/\s*100?)?")
_DECORATION = " \t\r*_`'\"()[]<>."
_END_OF_THOUGHT = "</think>"
_TRUNCATED_AT_MOST = 0.5


@dataclass(frozen=True)
class Completion:
    """`tokens` pairs each token's text with its log-probability, if the server gave them."""

    text: str
    tokens: Sequence[tuple[str, float]] = ()
    tokens_used: int = 0
    tokens_estimated: bool = False
    truncated: bool = False


@dataclass(frozen=True)
class Answer:
    text: str
    confidence: float
    confidence_from: str
    action: str | None


def instructions(system: str, actions: Sequence[str]) -> str:
    """Always asks for a confidence: whether a server gives log-probabilities shows only in its answer."""
    lines = [system, 'After your answer, write a line "Confidence: N", where N is from 0 to 1.']
    if actions:
        lines.append(
            f'If one of these actions is called for, add a line "Action: NAME": {", ".join(actions)}.'
        )
    return "\n".join(filter(None, lines))


def read_answer(completion: Completion, actions: Sequence[str]) -> Answer:
    text, fields = _split(completion.text[_thought_ends(completion.text) :])
    chosen = str(fields.get("action") or "").strip(_DECORATION).lower()
    # A line that was cut short may have been going to name another action.
    action = None if completion.truncated else next((one for one in actions if one.lower() == chosen), None)
    text = text or action or ""
    confidence, source = _likelihood(completion.tokens), "logprobs"
    if confidence is None:
        confidence, source = _stated(fields.get("confidence")), "self-reported"
    if confidence is None or not text:
        confidence, source = 0.0, "none"
    if completion.truncated:
        confidence = min(confidence, _TRUNCATED_AT_MOST)
    return Answer(text, round(confidence, 4), source, action)


def _thought_ends(text: str) -> int:
    """Where the answer starts, after any reasoning that the model shows."""
    if (end := text.find(_END_OF_THOUGHT)) >= 0:
        return end + len(_END_OF_THOUGHT)
    return len(text) if text.lstrip().startswith("<think>") else 0


def _split(text: str) -> tuple[str, dict[str, Any]]:
    """The answer and its fields, from lines as asked for, or from the JSON that some models prefer."""
    try:
        value = json.loads(text.strip().removeprefix("```json").strip("`"))
    except (ValueError, RecursionError):
        value = None
    if isinstance(value, dict) and "confidence" in value:
        for key in ("message", "answer", "response"):
            if isinstance(value.get(key), str):
                return value[key].strip().encode(errors="replace").decode(), value
    fields = {found[1].lower(): found[2] for found in _FIELD.finditer(text) if _is_field(found)}
    return _FIELD.sub(lambda found: "" if _is_field(found) else found[0], text).strip(), fields


def _is_field(found: re.Match[str]) -> bool:
    """A line such as "Action: restart the pump, then wait" is part of the answer."""
    return found[1].lower() == "confidence" or len(found[2].strip(_DECORATION).split()) <= 1


def _likelihood(tokens: Sequence[tuple[str, float]]) -> float | None:
    """The geometric mean of the probabilities of the answer's own tokens."""
    whole = "".join(text for text, _ in tokens)
    start = _thought_ends(whole)
    begins = len(whole) - len(whole[start:].lstrip())
    ends = (found.start() for found in _FIELD.finditer(whole, start) if _is_field(found))
    stop = next((end for end in ends if end > begins), len(whole))
    own, offset = [], 0
    for text, logprob in tokens:
        if start <= offset < stop:
            own.append(logprob)
        offset += len(text)
    own = own or [logprob for _, logprob in tokens]
    return math.exp(min(0.0, sum(own) / len(own))) if own else None


def _stated(value: object) -> float | None:
    """0.9, 90 % and 9/10 are understood. A bare number above 1 has no known scale."""
    found = _NUMBER.match(str(value).strip(_DECORATION.replace(".", "")))
    if not found:
        return None
    scale = found[2] or "/1"
    number = float(found[1].replace(",", ".")) / (100 if scale == "%" else int(scale[1:]))
    return number if 0 <= number <= 1 else None
