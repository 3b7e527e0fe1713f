"""Places the words of a clause on their axes, in the light of the words around them."""

from typing import NamedTuple

from cns_bridge.pincher.language import grammar, meanings
from cns_bridge.pincher.language.meanings import Sense

_PARTICLE_REACH = 6
_SEPARABLE = frozenset({"off", "out", "away"})
_PLACING = grammar.SWITCHING | grammar.KEEPING | {"put"}
_ENDING = frozenset({*grammar.ROLES, *grammar.FILLERS, "asap", "thanks", "too"}) - {"it", "them"}
_COPULAS = frozenset({"is", "are", "was", "were", "'s"})


class Pole(NamedTuple):
    """A word on an axis, with the words of its clause. `mood` is "is" for a state, and "too" for a complaint."""

    side: int
    firm: bool
    text: str
    key: str
    clause: set[str]
    mood: str

    def agrees(self, other: "Pole") -> bool:
        # "It is too cold" asks for what "make it warmer" does.
        return (self.side == other.side) != ({self.mood, other.mood} == {"too", ""})


Poles = dict[str, list[Pole]]


def _ends_phrase(words: list[str], at: int) -> bool:
    return at + 1 == len(words) or words[at + 1] in _ENDING


def is_particle(words: list[str], at: int) -> bool:
    """Tell "turn on the fan" and "fan on" from "the fan on the roof"."""
    if _ends_phrase(words, at) or (at and words[at - 1] in _PLACING):
        return True
    governed = not grammar.SWITCHING.isdisjoint(words[:at])
    return governed and words[at + 1] not in grammar.ARTICLES and "off" not in words


def senses_at(words: list[str], at: int, used: set[int]) -> tuple[str, tuple[Sense, ...]]:
    """A word's spelling and senses. A verb claims its particle, whose place is added to `used`."""
    word = words[at]
    if particles := meanings.PHRASAL_SENSES.get(word):
        for later in range(at + 1, min(len(words), at + _PARTICLE_REACH)):
            particle = words[later]
            if particle in particles and (
                later == at + 1 or particle in _SEPARABLE or _ends_phrase(words, later)
            ):
                used.add(later)
                axes = {sense.axis for sense in particles[particle]}
                literal = (
                    s._replace(firm=False) for s in meanings.SENSES.get(particle, ()) if s.axis not in axes
                )
                return f"{word} {particle}", (*particles[particle], *literal)
    senses = meanings.SENSES.get(word, ())
    if word == "on" and not is_particle(words, at):
        return word, tuple(sense for sense in senses if sense.axis.startswith("faint"))
    return word, senses


def place(
    poles: Poles, senses: tuple[Sense, ...], key: str, text: str, clause: set[str], before: list[str]
) -> None:
    """Add one word's senses to the poles of its clause. `before` is the few words that lead up to it."""
    previous = before[-1] if before else ""
    governor = (
        (poles.get("run") or poles.get("grip"))
        if text in meanings.RESTRAINTS and previous != "with"
        else None
    )
    reverse = previous in ("less", "fewer")
    if reverse:
        poles.pop("amount", None)
        text = f"{previous} {text}"
    elif governor:
        reverse = governor[0].side == 1
        text = f"{governor[0].text} {text}"
        poles.clear()
    mood = "" if _COPULAS.isdisjoint(before) else "is"
    # In "close the open door" and "show hidden files" the second word only says which.
    describes = previous in grammar.ARTICLES or text.endswith(("ed", "den", "ing"))
    for axis, side, firm in senses:
        earlier = poles.setdefault(axis, [])
        side = 1 - side if reverse and side < 2 else side
        if not earlier or not (earlier[-1].side == side or (describes and axis not in meanings.CLOSED_SETS)):
            own_mood = "too" if previous == "too" and axis in meanings.COMFORT_AXES else mood
            earlier.append(Pole(side, firm, text, key, clause, own_mood))


def measure(poles: Poles, words: list[str]) -> None:
    """Read "increase the speed" as "faster", and "turn down the heat" as "cooler"."""
    for word in words:
        if axis := meanings.MEASURES.get(word):
            poles[axis] = [pole._replace(text=f"{pole.text} {word}") for pole in poles["amount"]]


def commands_first(poles: list[Pole]) -> list[Pole]:
    """In "the oven is on, turn it off" the state only gives the reason for the command."""
    return [pole for pole in poles if not pole.mood] or poles
