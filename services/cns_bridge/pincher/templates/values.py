"""The lists of values, and the places in a stimulus that could fill a slot."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from cns_bridge.contracts.slots import SlotError, Value
from cns_bridge.pincher.templates import amounts
from cns_bridge.pincher.templates.syntax import Slot
from cns_bridge.pincher.templates.words import Phrase, split


class Mention(NamedTuple):
    """Words that could fill a slot that `takes` them. `value` is None if they could be read in two ways."""

    start: int
    end: int
    takes: str
    value: Value | None
    said: str

    def fill(self, slot: Slot) -> Value:
        """Raises SlotError if it does not suit the slot."""
        if self.value is None:
            raise SlotError(f'{slot.name} is "{self.said}", which is open to two readings')
        return self.value if slot.kind.list else slot.kind.check(slot.name, self.value)


def spoken_key(spoken: str) -> tuple[str, ...]:
    return tuple(split(spoken).words)


class Lists:
    """It contains the name of each list that has a value."""

    def __init__(self) -> None:
        self._values: dict[tuple[str, ...], dict[str, str]] = {}
        self.spoken: dict[str, set[tuple[str, ...]]] = {}
        # For each first word, the length of the longest value that has ever begun with it.
        self._reach: dict[str, int] = {}

    def __contains__(self, name: object) -> bool:
        return name in self.spoken

    def add(self, name: str, spoken: str, value: str) -> None:
        key = spoken_key(spoken)
        self.spoken.setdefault(name, set()).add(key)
        self._values.setdefault(key, {})[f"@list {name}"] = value
        self._reach[key[0]] = max(len(key), self._reach.get(key[0], 0))

    def discard(self, name: str, spoken: str) -> None:
        key = spoken_key(spoken)
        if key not in self.spoken.get(name, ()):
            return
        del self._values[key][f"@list {name}"]
        self.spoken[name].remove(key)
        if not self._values[key]:
            del self._values[key]
        if not self.spoken[name]:
            del self.spoken[name]

    def mentions(self, phrase: Phrase, wanted: Container[str]) -> list[Mention]:
        """Every number, and the durations and listed values that are `wanted`. They may overlap."""
        words, found = phrase.words, list(read_amounts(phrase, durations="@duration" in wanted))
        for start, word in enumerate(words):
            for end in range(start + 1, min(start + self._reach.get(word, 0), len(words)) + 1):
                for takes, value in self._values.get(key := tuple(words[start:end]), {}).items():
                    if takes in wanted:
                        found.append(Mention(start, end, takes, value, " ".join(key)))
        return found


def read_amounts(phrase: Phrase, *, durations: bool = False) -> Iterator[Mention]:
    words, number_end, duration_end = phrase.words, 0, 0
    for start, word in enumerate(words):
        if not amounts.may_start(word):
            continue
        if start >= number_end and (found := amounts.read_number(words, start)):
            value, number_end = found
            if not phrase.pauses.isdisjoint(range(start + 1, number_end)):
                value = None
            yield Mention(start, number_end, "@number", value, " ".join(words[start:number_end]))
        if durations and start >= duration_end and (found := amounts.read_duration(words, start)):
            value, duration_end = found
            yield Mention(start, duration_end, "@duration", value, " ".join(words[start:duration_end]))
