"""Cuts a message into whole sentences and list items, in one pass."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cns_bridge.context.cues import words_of
from cns_bridge.context.masking import mask
from cns_bridge.context.quotations import QUOTATION, is_report

LONGEST = 1000

_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")
_BULLET = re.compile(r"(?:[-*+•–]|\d{1,3}[.)])\s++")  # noqa: RUF001
_SPACING = re.compile(r"\s{2,}+|[^\S ]")
_STOP = re.compile(r"""[.!?]["')\]*”]{0,3} |[\u3002\uff01\uff1f]""")
_ABBREVIATION = re.compile(
    r"(?:\b(?i:e\.g|i\.e|etc|vs|cf|approx|incl|esp|resp|dr|mr|mrs|ms|prof|st|fig|eq|inc|ltd|dept|ver|a\.m|p\.m)"
    r"|(?<![\w/])[A-Z]|\.\.| )\.$"
)
_ENDS_SENTENCES_TOO = ("etc.", "ms.", "m.")
_WRAPPED_FROM = 50
_SHORT_BLOCK = 3


class Sentence(NamedTuple):
    """`heading` is the line that introduces a list item, a line of code or someone's words, if there is one."""

    text: str
    heading: str = ""
    listed: bool = False
    code: bool = False


def lines(text: str) -> Iterator[str]:
    return (found[0].strip() for found in _LINE.finditer(text))


def sentences(text: str) -> Iterator[Sentence]:
    heading, fenced, in_block = "", False, 0
    for line in _unwrapped(text):
        if line.startswith(("```", "~~~")) and line.count("```") < 2:
            heading, fenced, in_block = "" if fenced else heading, not fenced, 0
        elif fenced:
            in_block += 1
            yield Sentence(line[:LONGEST], heading if in_block <= _SHORT_BLOCK else "", code=True)
        else:
            bullet = _BULLET.match(line)
            parts = _split(_SPACING.sub(" ", line[bullet.end() if bullet else 0 :]))
            is_introduced = bullet or (heading and is_report(" ".join(words_of(heading))))
            last = ""
            for last in parts:
                yield Sentence(last, heading if is_introduced else "", bool(bullet))
            if not bullet:
                heading = last.strip("#*: ") if is_heading(last) and len(last) <= 160 else ""


def is_heading(line: str) -> bool:
    return line.startswith("#") or line.endswith((":", ":**")) or (line[:2] == line[-2:] == "**")


def _unwrapped(text: str) -> Iterator[str]:
    """The lines that are not blank, with those that an editor wrapped joined again."""
    held: list[str] = []
    fenced = False
    for line in lines(text):
        fenced ^= line.startswith("```") and line.count("```") < 2
        wrapped = held and not fenced and len(held[-1]) >= _WRAPPED_FROM and held[-1][-1] not in ".!?:"
        if held and not (
            wrapped and line[:1].isalnum() and not line[0].isupper() and not _BULLET.match(line)
        ):
            yield " ".join(held)
            held = []
        if line:
            held.append(line)
    if held:
        yield " ".join(held)


def _split(line: str) -> Iterator[str]:
    """A quotation stays whole, and with the words that say whose it is."""
    if line.startswith(">"):
        yield from _bounded(line)
        return
    start = 0
    quoted = {at for found in QUOTATION.finditer(line) for at in range(*found.span())}
    for stop in _STOP.finditer(line):
        if stop.end() - 1 in quoted:
            continue
        at = stop.start() + 1
        short = _ABBREVIATION.search(line, max(start, at - 8), at)
        if not short or (short[0].endswith(_ENDS_SENTENCES_TOO) and line[at + 1 : at + 2].isupper()):
            yield from _bounded(line[start : stop.end()].strip())
            start = stop.end()
    yield from _bounded(line[start:].strip())


def _bounded(sentence: str) -> Iterator[str]:
    """A run-on is cut between clauses. It is masked first, so that no cut parts a secret from its name."""
    start = 0
    if len(sentence) > LONGEST:
        sentence = mask(sentence)
    while len(sentence) - start > LONGEST:
        cuts = (sentence.rfind(mark, start + LONGEST // 2, start + LONGEST) for mark in ("; ", ", ", " "))
        end = next((cut + 1 for cut in cuts if cut > 0), start + LONGEST)
        yield sentence[start:end].strip()
        start = end
    if rest := sentence[start:].strip():
        yield rest
