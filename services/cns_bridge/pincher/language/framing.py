"""Takes the courtesies off a phrase, and tells what kind of utterance the rest is."""

from collections.abc import Sequence
from typing import Literal

from cns_bridge.pincher.language import grammar
from cns_bridge.pincher.language.items import Item
from cns_bridge.pincher.language.lists import phrase_at

Kind = Literal["request", "question", "report", "wish", "supposition"]

_AFTER_IS = (grammar.PARTICLES - {"back"}) | grammar.DETERMINERS | grammar.NEGATORS | grammar.PLACES


def _opening(items: Sequence[Item], words: list[str], tags: set[str]) -> int:
    at = 0
    while True:
        length, tag = phrase_at(grammar.OPENINGS, words, at)
        if not length or at + length == len(words) or (tag == "aside" and not items[at + length].paused):
            return at
        if tag == "result" and words[at + length] == "to":  # "I want to" tells of the speaker's own plan
            return at
        if tag == "gerund" and not words[at + length].endswith("ing") and words[at + length] != "please":
            return at
        tags.update(tag.split("_"))
        at += length


def _is_courtesy(items: Sequence[Item], at: int, tag: str, tags: set[str]) -> bool:
    if tag == "aside":
        return items[at].paused
    if tag == "proviso":  # "would you, if you could?" supposes
        return "modal" not in tags
    return items[at].word != "right" or items[at].paused or items[at - 1].word not in grammar.STEERING


def _closing(items: Sequence[Item], words: list[str], start: int, tags: set[str]) -> int:
    end = len(words)
    while True:
        for phrase, tag in grammar.CLOSINGS.get(words[end - 1], ()):
            at = end - len(phrase)
            if at > start and words[at:end] == phrase and _is_courtesy(items, at, tag, tags):
                tags.add(tag)
                end = at
                break
        else:
            return end


def _is_state(words: list[str]) -> bool:
    """Whether "'s" before these words is "is"."""
    words = [word for word in words if word not in grammar.FILLERS]
    if not words or words[0] in _AFTER_IS:
        return bool(words)
    return len(words) == 1 and (words[0].endswith(("ing", "ed")) or words[0] in grammar.STATES)


def unframed(items: Sequence[Item]) -> tuple[list[Item], set[str]]:
    """What is left between the courtesies, reworded, and their tags. There must be an item."""
    words, tags = [item.word for item in items], set[str]()
    at = _opening(items, words, tags)
    words = words[: _closing(items, words, at, tags)]
    core: list[Item] = []
    while at < len(words):
        length, meaning = phrase_at(grammar.REWORDINGS, words, at)
        # "The house" is a place only after a preposition: not in "lock the house" or "the house battery".
        is_place = at > 0 and words[at - 1] in ("in", "of", "throughout", "over")
        if words[at] in grammar.DETERMINERS and meaning in ("here", "everywhere") and not is_place:
            length = 0
        if words[at] == "light" and any(one.word in grammar.CARRIERS for one in core):
            length = 0  # "turn the light up" does not light anything up
        if words[at] == "'s" and _is_state(words[at + 1 :]):
            core.append(items[at]._replace(word="is"))
        elif words[at] == "'s" and core:  # a recogniser may leave the apostrophe out
            core[-1] = core[-1]._replace(word=core[-1].word + "s", said=core[-1].word + "s")
        elif length and at + length < len(words) + (meaning != "what_the"):
            core += (Item(word, " ".join(words[at : at + length])) for word in meaning.split("_"))
        else:
            core.append(items[at])
            length = 0
        at += length or 1
    return core, tags


def kind_of(words: Sequence[str], tags: set[str], *, asks: bool) -> Kind:
    """As far as the closed word classes show it. A phrase with no subject and no finite verb is a request."""
    first, second = words[0], words[1] if len(words) > 1 else ""
    if "question" in tags or first in grammar.AUXILIARIES or (first == "do" and second in grammar.SUBJECTS):
        return "question"
    if first in grammar.ASKING and not (first == "when" and second not in (*grammar.AUXILIARIES, "do", "to")):
        return "question"
    if asks and tags.isdisjoint(("modal", "gerund", "polite")):
        return "question"
    if first in grammar.SUPPOSING:
        return "supposition"
    for word in words:
        if word in grammar.SUBORDINATORS or word in grammar.ASKING:
            break
        if word in grammar.COPULAS and "result" in tags:
            continue
        if word in grammar.SUBJECTS or word in grammar.AUXILIARIES or word in grammar.REPORTING:
            return "report" if grammar.WISHING.isdisjoint(words) else "wish"
    return "request"
