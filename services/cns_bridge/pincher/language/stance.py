"""What a sentence affirms and denies: its words, their polarity, senses, quantities and roles."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from cns_bridge.pincher.language import grammar, meanings
from cns_bridge.pincher.language.clauses import Clause
from cns_bridge.pincher.language.items import Item
from cns_bridge.pincher.language.quantities import Quantity, quantity_at
from cns_bridge.pincher.language.senses import Poles, commands_first, is_particle, measure, place, senses_at
from cns_bridge.pincher.language.spelling import stem

_ROLES = grammar.ROLES | grammar.FOREIGN_ROLES | {"before": "before", "after": "after"}
_PASSED_OVER = grammar.FUNCTION_WORDS - meanings.SENSES.keys()


@dataclass(slots=True)
class Stance:
    """Words are held as stems. Nothing changes it once `stance_of` has returned it.

    `affirmed` and `denied` also hold each firm sense, so that a synonym counts as the word does. `halted` is what
    the `halter` governs. `order` has the words in turn, with ">" before a role and "&" before a clause.
    """

    text: str
    tokens: list[object]
    words: set[str] = field(default_factory=set)
    spelling: dict[str, str] = field(default_factory=dict)
    affirmed: set[str] = field(default_factory=set)
    denied: set[str] = field(default_factory=set)
    negator: str = ""
    wholly_denied: bool = False
    halter: str = ""
    halted: set[str] = field(default_factory=set)
    head: str = ""
    poles: Poles = field(default_factory=dict)
    affixed: dict[str, tuple[str, str]] = field(default_factory=dict)
    numbers: list[Quantity] = field(default_factory=list)

    roles: dict[str, str] = field(default_factory=dict)
    order: list[str] = field(default_factory=list)
    symmetric: bool = False
    keeps: bool = False


def _active(clause: Clause) -> list[Item]:
    """Turns "b is followed by a" into "a followed b"."""
    items, words = clause.items, clause.words
    by = words.index("by") if "by" in words else 0
    if by >= 3 and by < len(words) - 1 and words[by - 2] in grammar.PASSIVE:
        return [*items[by + 1 :], items[by - 1], *items[: by - 2]]
    return items


def _terms(
    items: list[Item], words: list[str]
) -> Iterator[tuple[int, str, str, tuple[meanings.Sense, ...], Quantity | None]]:
    """The words that mean something, each as its place, stem, spelling, senses and value."""
    used: set[int] = set()
    for at, word in enumerate(words):
        if at in used:
            continue
        if found := quantity_at(items, words, at):
            number, end = found
            used.update(range(at, end))
            yield at, f"={number.value}", number.text, meanings.SENSES.get(word, ()), number
        elif word not in _PASSED_OVER and word.isalpha():
            yield at, stem(word), *senses_at(words, at, used), None


def _read_clause(stance: Stance, items: list[Item], *, negated: bool) -> None:
    words = [item.word for item in items]
    content: set[str] = set()
    poles: Poles = {}
    role, halting = "", False
    for at, key, text, senses, number in _terms(items, words):
        word = words[at]
        described = at > 0 and words[at - 1] in grammar.ARTICLES
        if senses:
            place(poles, senses, key, text, content, words[max(0, at - 2) : at])
        if word in _ROLES and not (word == "on" and is_particle(words, at)):
            role = "with" if word == "for" and not grammar.TRADING.isdisjoint(words[:at]) else _ROLES[word]
            stance.order.append(">" + role)
            continue
        if number:
            stance.numbers.append(number)
        elif word in grammar.SYMMETRIC:
            stance.symmetric = True
        elif word in grammar.KEEPING:
            stance.keeps = True
        if word in grammar.LIGHT_VERBS and text == word and not any(sense.firm for sense in senses):
            continue
        content.add(key)
        stance.order.append(key)
        stance.spelling.setdefault(key, text)
        own_role = "of" if words[at + 1 : at + 2] == ["'s"] else role
        stance.roles[key] = own_role if stance.roles.get(key, own_role) == own_role else "*"
        stance.head = stance.head or key
        for root, affix in meanings.affixes(word):
            stance.affixed[root] = (affix, word)
        if halting:
            stance.halted.add(key)
        elif word in grammar.HALTING and not described and words[at + 1 : at + 2] not in (["to"], ["of"]):
            halting, stance.halter = True, word
    if "amount" in poles:
        measure(poles, words)
    stance.words |= content
    polarity = stance.denied if negated else stance.affirmed
    polarity |= content
    for axis, found in poles.items():
        stance.poles.setdefault(axis, []).extend(found)
        polarity.update(f"{axis}:{pole.side}" for pole in found if pole.firm)


def stance_of(text: str, items: list[Item], clauses: list[Clause]) -> Stance:
    stance = Stance(
        text, [(item.mention.value if item.mention else item.word, item.paused) for item in items]
    )
    for clause in clauses:
        if stance.order:
            stance.order.append("&" if clause.opener in ("and", ",") else "&" + clause.opener)
        _read_clause(stance, _active(clause), negated=bool(clause.negator))
        stance.negator = stance.negator or clause.negator
    for axis, poles in stance.poles.items():
        if len(poles) > 1:
            stance.poles[axis] = commands_first(poles)
    stance.wholly_denied = bool(stance.negator) and not stance.affirmed
    return stance
