"""How a model's answer, confidence and choice of action are read. No I/O."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import regex

from cns_bridge.contracts.slots import Offer
from cns_bridge.integrations.model.actions import confidence_key, tool_name
from cns_bridge.integrations.model.scoring import (
    ends_with,
    likelihood,
    may_begin_a_thought,
    place_of,
    thought_ends,
)

_FIELD = re.compile(
    r"(?:^|(?<=[.!?] ))[ \t*_(\[-]{0,6}(confidence|action|slots)[*_ ]{0,3}[:=](.{0,4000})$", re.I | re.M
)
_UNFINISHED_FIELD = regex.compile(_FIELD.pattern, regex.I)
# Wherever it stands, it can lower a confidence, though it cannot give one.
_DOUBT = re.compile(r"\bconfidence(?: level| score)?[*_\" ]{0,3}(?::|=|is\b)(?=(.{1,20}))", re.I)
_LOW = re.compile(r"(very )?low\b|none\b|zero\b", re.I)
_NUMBER = re.compile(r"(-?\d*[.,]?\d+)\s*(%|(?:/|out of)\s*[1-9]\d{0,3})?")
_DECORATION = " \t\r*_`'\"()[]<>."
_TRUNCATED_AT_MOST = 0.5


class ToolCall(NamedTuple):
    name: str
    arguments: str


@dataclass(frozen=True)
class Completion:
    """`tokens` pairs each token's text with its log-probability, if the server gave them.

    `thought` says that the server showed reasoning apart from the text, and `fault` why the text is no answer.
    """

    text: str
    tokens: Sequence[tuple[str, float]] = ()
    tokens_used: int = 0
    tokens_estimated: bool = False
    truncated: bool = False
    calls: Sequence[ToolCall] = ()
    thought: bool = False
    fault: str = ""


@dataclass(frozen=True)
class Answer:
    """With no text, `fault` says why. The slots are as the model gave them: whoever acts checks them."""

    text: str = ""
    confidence: float = 0.0
    confidence_from: str = "none"
    action: str | None = None
    slots: dict[str, Any] = field(default_factory=dict)
    fault: str = ""


class _Unusable(ValueError):
    """The model tried to choose an action, and what it chose is in doubt."""


def read_answer(completion: Completion, offers: Mapping[str, Offer]) -> Answer:
    if completion.fault:
        return Answer(fault=completion.fault)
    whole = completion.text[thought_ends(completion.text) :]
    text, fields = _split(whole)
    stated = [_stated(fields.get("confidence"))]
    action, slots = None, dict[str, Any]()
    try:
        if completion.truncated:
            pass  # it may have been going to name another action, or other slots
        elif completion.calls:
            action, slots = _called(completion.calls, offers)
            stated.append(_stated(slots.pop(confidence_key(offers[action]), None)))
        else:
            action, slots = _written(fields, offers)
    except _Unusable as error:
        return Answer(fault=str(error))
    if not (text := text or action or ""):
        return Answer(fault=_why_empty(completion))
    found = [(_likelihood(completion, whole), "logprobs"), *((one, "self-reported") for one in stated)]
    if any(value is not None for value, _ in found):
        found += [(_stated(doubt), "self-reported") for doubt in _DOUBT.findall(whole)]
    known = [(value, source) for value, source in found if value is not None]
    confidence, source = min(known, default=(0.0, "none"))
    if completion.truncated:
        confidence = min(confidence, _TRUNCATED_AT_MOST)
    return Answer(text, round(confidence, 4), source, action, slots)


def answer_so_far(text: str) -> str:
    """Of a text that is still being written, what will be the start of the answer."""
    if may_begin_a_thought(text):
        return ""
    text = text[thought_ends(text) :]
    start = text.lstrip()
    if "```json".startswith(start) or start.removeprefix("```json").lstrip("`").lstrip()[:1] in ("", "{"):
        return ""  # it may be JSON that holds the answer
    ended, line_end, line = text.rpartition("\n")
    field = _UNFINISHED_FIELD.search(line, partial=True)
    return _split(ended + line_end + (line[: field.start()] if field else line))[0]


def _why_empty(completion: Completion) -> str:
    thought = completion.thought or thought_ends(completion.text)
    if completion.truncated and (thought or not (completion.text.strip() or completion.calls)):
        return "it spent all its tokens on thinking; raise max_tokens, or have it think less"
    if completion.truncated:
        return "it ran out of tokens; raise max_tokens"
    return "it wrote nothing after its thinking" if thought else "its text was empty"


def _called(calls: Sequence[ToolCall], offers: Mapping[str, Offer]) -> tuple[str, dict[str, Any]]:
    if len(set(calls)) > 1:
        raise _Unusable(f"it called {len(calls)} tools, and only one action can be chosen")
    name, arguments = calls[0]
    for action in offers:
        if tool_name(action) == name:
            return action, _slots(action, arguments)
    raise _Unusable(f"it called {name!r:.80}, which was not offered")


def _written(fields: dict[str, Any], offers: Mapping[str, Offer]) -> tuple[str | None, dict[str, Any]]:
    name, brace, rest = str(fields.get("action") or "").partition("{")
    name = name.strip(_DECORATION)
    action = name if name in offers else next((one for one in offers if one.lower() == name.lower()), None)
    if action is None:
        return None, {}
    given = brace + rest if brace else fields.get("slots") or "{}"
    return action, _slots(action, given.strip(_DECORATION) if isinstance(given, str) else json.dumps(given))


def _slots(action: str, text: str) -> dict[str, Any]:
    """A null is a slot left out, which is how some models fill an optional argument."""
    try:
        slots = json.loads(text)
        json.dumps(slots, allow_nan=False, ensure_ascii=False).encode()
        return {name: value for name, value in slots.items() if value is not None}
    except (ValueError, AttributeError, RecursionError):
        raise _Unusable(f"its slots for {action} are not a JSON object: {text!r:.80}") from None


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
    kind, (words, brace, _) = found[1].lower(), found[2].partition("{")
    if kind == "slots":
        return bool(brace) and not words.strip(_DECORATION)
    return kind == "confidence" or len(words.strip(_DECORATION).split()) <= 1


def _likelihood(completion: Completion, answer: str) -> float | None:
    """Of the answer's own tokens: those of its text up to the first field after it, or else those of its call."""
    spelt, answer = "".join(text for text, _ in completion.tokens), answer.strip()
    if answer and completion.thought and not ends_with(answer, spelt):
        return None  # they are the thinking's alone
    if answer:
        start = place_of(answer, spelt)
        fields = (found.start() for found in _FIELD.finditer(answer) if _is_field(found) and found.start())
        return likelihood(completion.tokens, start, start + next(fields, len(answer)))
    start = spelt.rfind(completion.calls[0].name) if completion.calls else -1
    if start < 0 and completion.thought:  # its tokens cannot be told from the thinking's
        return None
    return likelihood(completion.tokens, max(start, thought_ends(spelt)), len(spelt))


def _stated(value: object) -> float | None:
    """0.9, 90 % and 9/10 are understood, and "low" is 0. A bare number above 1 has no known scale."""
    said = "" if value is None else str(value).strip(_DECORATION.replace(".", ""))
    if not (found := _NUMBER.match(said)):
        return 0.0 if _LOW.match(said) else None
    scale = found[2] or "/1"
    number = float(found[1].replace(",", ".")) / (100 if scale == "%" else int(scale.lstrip("/out f")))
    return number if 0 <= number <= 1 else None
