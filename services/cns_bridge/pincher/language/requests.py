"""Whether a sentence asks for something to be done now, whatever that is. Only such a one may be offered an action."""

from collections.abc import Container

from cns_bridge.pincher.language import grammar, meanings
from cns_bridge.pincher.language.items import Item
from cns_bridge.pincher.language.lists import load, phrase_at, phrases, word_set
from cns_bridge.pincher.language.occasions import conditions_in, times_in
from cns_bridge.pincher.language.sentence import Sentence, read
from cns_bridge.pincher.language.spelling import BASE_FORM

_LISTS = load("requests")
_PHRASES = phrases(_LISTS["phrases"])
_WANTING = word_set(_LISTS["wanting"])
_PAST = word_set(_LISTS["past"])
_FUTURE = word_set(_LISTS["future"])
_DISCOMFORTS = word_set(_LISTS["discomforts"])
_SENSES = word_set(_LISTS["senses"])
_OTHER_TENSES = word_set(_LISTS["other_tenses"])
_TIMERS = word_set(_LISTS["timers"])
_COMMANDS = (
    frozenset({*meanings.VERBS, *grammar.CARRIERS, *grammar.SETTERS, *grammar.KEEPING, "give", "have"})
    - grammar.PARTICLES
)
_AFTER_VERB = grammar.DETERMINERS | grammar.PARTICLES | {"it", "them", "me", "all"}
_SUBJECTS = grammar.SUBJECTS | {"it", "there", "any", "anything", "everything"}
_STATING = grammar.AUXILIARIES | grammar.SUBJECTS | word_set(_LISTS["linking"])
_QUESTION = "it is a question"


def why_not_a_request(text: str, values: Container[str] = (), *, takes_duration: bool = False) -> str:
    """Empty for a request for now, which a wish or a complaint may be. Otherwise the reason, as "it is a question".

    "For ten minutes" names a time, unless it sets a timer or what might be asked for `takes_duration`. `values` are the
    words of the listed values in it.
    """
    sentence = read(text)
    items, tags = _without_courtesies(sentence.items)
    words = [item.word for item in items]
    if not words:
        return "it asks for nothing"
    if "question" in tags or _is_question(items, words) or (sentence.phrase.asks and "wish" not in tags):
        return _QUESTION
    if negation := _negation(sentence, words):
        return negation
    if conditions := _conditions(words, tags):
        return f'"{conditions[0]}" sets a condition'
    takes_duration = takes_duration or not _TIMERS.isdisjoint(words)
    if times := _times(sentence, items, tags, values, takes_duration=takes_duration):
        return f'"{times[0]}" names a time'
    return _report(items, words, tags)


def other_times(text: str, values: Container[str] = ()) -> set[str]:
    """What makes a question one about another time than now: its words for that, "the past" and "the future"."""
    sentence = read(text)
    items, tags = _without_courtesies(sentence.items)
    words = [item.word for item in items]
    found = {*_times(sentence, items, tags, values, takes_duration=False), *_OTHER_TENSES.intersection(words)}
    found |= (grammar.CONDITIONS - {"if", "whether"}).intersection(words)
    if "wondering" in sentence.phrase.words:  # "I was wondering" is said of now
        words = words[2:] if words[1:2] in (["was"], ["were"]) else words
    for word, after in zip(words, [*words[1:], ""], strict=False):
        if word in _PAST and word != "already":
            found.add("the past")
        elif word in _FUTURE or (word, after) in (("going", "to"), ("about", "to")):
            found.add("the future")
    return found - {"today"}


def _without_courtesies(items: list[Item]) -> tuple[list[Item], dict[str, str]]:
    """The other items, and the phrases that went, by their tags. The item after such a phrase begins a clause."""
    words, kept, tags = [item.word for item in items], list[Item](), dict[str, str]()
    at, begins = 0, True
    while at < len(items):
        length, tag = max(phrase_at(_PHRASES, words, at), phrase_at(grammar.OPENINGS, words, at))
        is_aside = tag in ("aside", "gerund") and length == 1 and not begins
        if length and not is_aside:
            if tag not in ("question", "condition", "time", "past", "empty", "aside"):
                tag = "wish"
            tags[tag] = " ".join(words[at : at + length])
            at, begins = at + length, begins or tag == "wish" or items[at].paused
        else:
            kept.append(items[at]._replace(paused=items[at].paused or begins))
            at, begins = at + 1, False
    return kept, tags


def _is_question(items: list[Item], words: list[str]) -> bool:
    """A question word, or a verb before its subject: "is the fan on", "Olly, are they on"."""
    if not (grammar.ASKING - {"when"}).isdisjoint(words) or words[0] in ("any", "anything", "anyone"):
        return True
    if words[0] == "do" and len(words) > 3 and words[1] in grammar.DETERMINERS and words[2].endswith("s"):
        return True
    for at, word in enumerate(words[:-1]):
        if word in grammar.AUXILIARIES and not (at and words[at - 1] in (*_SUBJECTS, "@")):
            is_order = word == "have" and words[at + 1] not in _SUBJECTS
            follows_a_name = words[at + 1] in ("the", "my", "our", "all") and grammar.DETERMINERS.isdisjoint(
                words[:at]
            )
            begins = not at or follows_a_name or (items[at].paused and words[at + 1] in grammar.DETERMINERS)
            if not is_order and (begins or words[at + 1] in _SUBJECTS):
                return True
    return False


def _negation(sentence: Sentence, words: list[str]) -> str:
    """The "not" of a complaint is none: "I can't hear you", "it isn't warm enough"."""
    for clause in sentence.clauses:
        said = clause.words
        is_unable = "can" in said[:-1] and said[said.index("can") + 1] in _SENSES
        is_complaint = is_unable or ("enough" in said and "do" not in said)
        if clause.negator and not is_complaint:
            return f'"{clause.negator}" negates it'
    return "it quotes someone" if words[0] in grammar.QUOTES else ""


def _conditions(words: list[str], tags: dict[str, str]) -> list[str]:
    found = list(conditions_in(words))
    return [*found, tags["condition"]] if "condition" in tags else found


def _times(
    sentence: Sentence,
    items: list[Item],
    tags: dict[str, str],
    values: Container[str],
    *,
    takes_duration: bool,
) -> list[str]:
    found = [
        duration.said
        for duration in sentence.durations
        if not takes_duration or sentence.phrase.words[duration.start - 1] == "in"
    ]
    if "time" in tags:
        found.append(tags["time"])
    return [*found, *times_in(items, values, takes_duration=takes_duration)]


def _is_past(word: str) -> bool:
    return word in BASE_FORM or (word.endswith("ed") and not word.endswith("eed") and len(word) > 4)


def _has_command(items: list[Item], words: list[str]) -> bool:
    """A verb that begins a clause, or that has an object and no subject."""
    for at, (word, after) in enumerate(zip(words, [*words[1:], ""], strict=True)):
        if word in _COMMANDS and after not in _STATING:
            has_subject = not _STATING.isdisjoint(words[:at][-3:])
            if items[at].paused or (after in _AFTER_VERB and not has_subject):
                return True
    return False


def _report(items: list[Item], words: list[str], tags: dict[str, str]) -> str:
    """A statement asks for something only if it complains, or a wish or a command stands beside it."""
    asks = "wish" in tags or not _WANTING.isdisjoint(words) or _has_command(items, words)
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if word in grammar.REPORTING and word != "needs":
            return "it tells what someone said"
        if word in _FUTURE or (word, after) in (("going", "to"), ("about", "to")):
            return "it speaks of a later time"
        has_subject = before in grammar.SUBJECTS or before in ("have", "has")
        is_verb = not asks and after in (*_AFTER_VERB, "") and before not in grammar.COPULAS
        if word in _PAST or (_is_past(word) and (has_subject or is_verb)) or ("past" in tags and not asks):
            return "it tells of the past"
    is_under_way = (
        words[0].endswith("ing")
        and not _AFTER_VERB.isdisjoint(words[1:2])
        and words[0] not in meanings.OTHERS
    )
    states = is_under_way or not _STATING.isdisjoint(words) or "'s" in words[-2:]
    complains = not _DISCOMFORTS.isdisjoint(words) or ("not" in words and not _SENSES.isdisjoint(words))
    return "it is a report" if states and not asks and not complains else ""
