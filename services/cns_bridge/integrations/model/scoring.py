"""Tells a model's answer from its thinking, in its text and among its tokens. No I/O."""

import math
import re
from collections.abc import Sequence

import regex

_TAG = r"(?:seed:)?(?:think|thinking|thought|reasoning)"
_THOUGHT_BEGINS = regex.compile(
    rf"\s*(?:<{_TAG}>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|?>)", regex.I
)
# A chat template may have written the opening mark itself, so `</think>` counts without one.
_THOUGHT_ENDS = re.compile(
    rf"</{_TAG}>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<channel\|>|<\|channel\|>final<\|message\|>", re.I
)
# How reasoning models begin to think. It is all that shows a thought whose mark the template wrote.
_MUSING = regex.compile(
    r"\s*(?:(?:ok|all right|first|so),|(?:okay|alright|hmm+|let me|let\Ws|we (?:need|have|are)|i need to"
    r"|the user|(?:here\Ws a )?thinking process|好的|嗯)\b)",
    regex.I,
)
_END_MARKS = re.compile(r"(?:\s*<[^<>\s]{1,40}>){0,4}\s*\Z")


def thought_ends(text: str) -> int:
    """Where the answer starts, after any thinking that the text shows."""
    if _THOUGHT_BEGINS.match(text):
        end = _THOUGHT_ENDS.search(text)
        return end.end() if end else len(text)
    before, mark, _ = text.partition("</think>")
    return len(before + mark) if mark else 0


def may_begin_a_thought(text: str) -> bool:
    """Whether the text is no more than the start of an opening mark."""
    found = _THOUGHT_BEGINS.match(text, partial=True)
    return bool(found and found.partial)


def may_be_musing(text: str) -> bool:
    """Whether the text begins as thinking does, or is too short to tell."""
    return bool(_MUSING.match(text, partial=True))


def has_an_unopened_thought(text: str) -> bool:
    return thought_ends(text) > 0 and not _THOUGHT_BEGINS.match(text)


def likelihood(tokens: Sequence[tuple[str, float]], start: int, stop: int) -> float | None:
    """The geometric mean of the probabilities of the tokens that reach between these places in their text."""
    own, offset = [], 0
    for text, logprob in tokens:
        if start < offset + max(len(text), 1) and offset < stop:
            own.append(logprob)
        offset += len(text)
    return math.exp(min(0.0, sum(own) / len(own))) if own else None


def ends_with(answer: str, spelt: str) -> bool:
    """Whether the tokens reach the answer at all. Only ASCII is compared, since a token may split a character."""
    endings = (spelt, spelt[: _before_end_marks(spelt)])
    return any(_plain(ending).endswith(_plain(answer)) for ending in endings)


def _plain(text: str) -> str:
    return re.sub(r"[^!-~]", "", text)


def _before_end_marks(spelt: str) -> int:
    marks = _END_MARKS.search(spelt, max(0, len(spelt) - 200))
    return marks.start() if marks else len(spelt)


def place_of(answer: str, spelt: str) -> int:
    """Where `answer` starts in `spelt`, the text of all the tokens.

    A server may show the thinking apart, and still list its tokens first, with or without a mark between. So the
    answer is looked for from the end. Tokens that split a character do not spell it; then its length must do.
    """
    end = _before_end_marks(spelt)
    if spelt.endswith(answer, 0, end):
        return end - len(answer)
    found = spelt.rfind(answer)
    return found if found >= 0 else max(0, end - len(answer))
