"""Picks the notes out of a transcript, in one pass and in bounded memory."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from heapq import nlargest
from operator import attrgetter
from typing import Any

from cns_bridge.context.judge import judge, judge_output
from cns_bridge.context.masking import mask, mask_private_keys
from cns_bridge.context.messages import Said, Speaker, each_message, passages
from cns_bridge.context.notes import KINDS, RULES, Note, identity
from cns_bridge.context.sentences import lines, sentences
from cns_bridge.protocol.text import one_line

MOST_NOTES = 500

_MOST_SHAPES = 50_000
_MOST_OF_A_LETTER, _LONGEST_QUOTE = 5, 300  # or a peer's long mail would fill a recall
_READ_AS: dict[str, Speaker] = {"person": "user", "model": "agent", "peer": "user", "tool": "tool"}
_VARIABLE = re.compile(r"(?<!\S)[^\s\d/]*+[\d/]\S*+")


def extract(messages: Iterable[Any], *, most: int = MOST_NOTES) -> list[Note]:
    """The `most` weightiest notes, masked, without repeats, in the order in which they were last said.

    `messages` is read once, so it may be a generator over a file of any size.
    """
    kept: dict[str, tuple[int, Note, int]] = {}
    shapes: Counter[int] = Counter()

    def worth(entry: tuple[int, Note, int]) -> int:
        """Sentences that differ only in their numbers and paths are routine, unless they are rules."""
        _, note, shape = entry
        if note.kind == "prohibition" or shapes[shape] <= 3:
            return note.weight
        return max(0, note.weight - 4 * shapes[shape].bit_length())

    def best() -> dict[str, tuple[int, Note, int]]:
        return dict(nlargest(most, kept.items(), key=lambda item: (worth(item[1]), item[1][0])))

    for place, note in enumerate(_candidates(messages)):
        key = identity(note.text)
        shape = hash(_VARIABLE.sub("", key))
        if key in kept:
            note = max(kept[key][1], note, key=lambda version: version.weight)
        else:
            shapes[shape] += 1
        kept[key] = place, note, shape
        if len(kept) > 4 * most:
            kept = best()
        if len(shapes) > _MOST_SHAPES:
            shapes = Counter(dict(shapes.most_common(_MOST_SHAPES // 4)))

    notes: dict[str, Note] = {}
    for entry in sorted(best().values(), key=lambda entry: entry[0]):
        note = Note.checked(**replace(entry[1], weight=worth(entry)).to_dict())
        notes[identity(note.text)] = note
    return list(notes.values())


def _candidates(messages: Iterable[Any]) -> Iterator[Note]:
    for message in each_message(messages):
        if isinstance(message, Said):
            notes = (_as_said(note, message) for note in _notes(_READ_AS[message.by], message.text))
            yield from (
                nlargest(_MOST_OF_A_LETTER, notes, key=attrgetter("weight"))
                if message.by == "peer"
                else notes
            )
        else:
            for speaker, text in passages(message):
                yield from _notes(speaker, text)


def _notes(speaker: Speaker, text: str) -> Iterator[Note]:
    if speaker == "tool":
        yield from filter(None, map(judge_output, lines(mask_private_keys(text))))
    elif speaker != "unspoken":
        note = None
        # A person may name a secret in one sentence, and give it in the next.
        for sentence in sentences(mask(text) if speaker == "user" else mask_private_keys(text)):
            follows_note = note is not None and note.kind not in ("fact", "value", "metaphor")
            if note := judge(sentence, from_user=speaker == "user", follows_note=follows_note):
                yield note


def _as_said(note: Note, said: Said) -> Note:
    """A model that repeats a peer's order does not make it the user's."""
    if said.by == "peer":
        return Note(
            "peer",
            f"{said.name} wrote: {one_line(note.text, _LONGEST_QUOTE)}",
            KINDS["peer"][1] + note.weight // 5,
        )
    if said.by == "model" and note.kind in RULES:
        return Note("resolution", note.text, KINDS["resolution"][1])
    return note
