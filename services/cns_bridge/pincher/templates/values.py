"""The lists of values, and the places in a stimulus that could fill a slot."""

from collections.abc import Container

from cns_bridge.contracts.slots import SlotError, Value
from cns_bridge.pincher.language.sentence import Sentence, read
from cns_bridge.pincher.language.words import Mention, split
from cns_bridge.pincher.templates.syntax import Slot


def value_for(slot: Slot, mention: Mention) -> Value:
    """Raises SlotError if it does not suit the slot."""
    if mention.value is None:
        raise SlotError(f'{slot.name} is "{mention.said}", which is open to two readings')
    return mention.value if slot.kind.list else slot.kind.check(slot.name, mention.value)


def spoken_key(spoken: str) -> tuple[str, ...]:
    return tuple(split(spoken).words)


class Lists:
    """It contains the name of each list that has a value."""

    def __init__(self, language: str = "en") -> None:
        self.language = language
        self.spoken: dict[str, set[tuple[str, ...]]] = {}
        # By spelling, then by list, then by the very words: "pump 2" and "pump two" may be listed as two things.
        self._values: dict[str, dict[str, dict[tuple[str, ...], str]]] = {}
        self._longest = 0  # of the spellings that were ever listed

    def __contains__(self, name: object) -> bool:
        return name in self.spoken

    def add(self, name: str, spoken: str, value: str) -> None:
        key, spelling = spoken_key(spoken), Sentence(spoken, self.language).spelling
        self.spoken.setdefault(name, set()).add(key)
        self._values.setdefault(spelling, {}).setdefault(f"@list {name}", {})[key] = value
        self._longest = max(self._longest, len(spelling))

    def discard(self, name: str, spoken: str) -> None:
        key, spelling = spoken_key(spoken), Sentence(spoken, self.language).spelling
        self.spoken.get(name, set()).discard(key)
        if not self.spoken.get(name):
            self.spoken.pop(name, None)
        lists = self._values.get(spelling, {})
        lists.get(takes := f"@list {name}", {}).pop(key, None)
        if not lists.get(takes):
            lists.pop(takes, None)
        if not lists:
            self._values.pop(spelling, None)

    def mentions(self, text: str, wanted: Container[str]) -> list[Mention]:
        """Every number, and the durations and listed values that are `wanted`. They may overlap."""
        sentence = read(text, self.language)
        words = sentence.phrase.words
        found = [*sentence.numbers, *(sentence.durations if "@duration" in wanted else ())]
        for start in range(len(words) if self._values else 0):
            for spelling, end in sentence.spellings_from(start, self._longest):
                for takes, values in self._values.get(spelling, {}).items():
                    if takes in wanted:
                        key = tuple(words[start:end])
                        meant = {values[key]} if key in values else set(values.values())
                        value = meant.pop() if len(meant) == 1 else None
                        found.append(Mention(start, end, takes, value, " ".join(key)))
        return found

    def read(self, slot: Slot, given: Value) -> Value:
        """What the slot would give for just those words: 19 for "nineteen". If it would give nothing, `given`."""
        text = given if isinstance(given, str) else f"{given:.15g}"
        phrase = read(text, self.language).phrase
        if slot.kind.kind == "text":
            return phrase.source(0, len(phrase.words)) if phrase.words else given
        # A value stands for itself, though its words may be listed as a way to say another.
        lists = self._values.values() if slot.kind.list else ()
        if any(given in by_list.get(slot.takes, {}).values() for by_list in lists):
            return given
        takes = (slot.takes, "@number") if slot.kind.kind == "duration" else (slot.takes,)
        for one in self.mentions(text, {slot.takes}):
            if (
                (one.start, one.end) == (0, len(phrase.words))
                and one.takes in takes
                and one.value is not None
            ):
                return one.value
        return text if slot.kind.list else given
