"""Numbers and arguments: whether a stimulus has the taught words with other values, or in other places."""

from collections.abc import Sequence

from cns_bridge.pincher.guard.opposites.polarity import ALIKE, NEAR_COPY, likeness, needed_likeness
from cns_bridge.pincher.language.quantities import Quantity
from cns_bridge.pincher.language.stance import Stance

# This many examples that differ in an amount teach that the amount is free.
VARIED_FROM = 3
# A free amount may be this many times the largest that was taught.
_REACH = 10
_LONGEST_ORDER = 32
_EVERY = ("all", "every", "each", "both")


def _same(one: Quantity, other: Quantity) -> bool:
    units = {one.unit, other.unit}
    if units == {"pm", ""} and not isinstance(one.value, str) and not isinstance(other.value, str):
        return one.value % 12 == other.value % 12
    return one.value == other.value and (
        len(units) == 1 or "" in units or units in ({"degree", "celsius"}, {"degree", "fahrenheit"})
    )


def _is_free(number: Quantity, examples: Sequence[Stance]) -> bool:
    """Whether the examples vary in amounts like this one. A name such as "pump 2" is never free."""
    if number.owner:
        return False
    amounts = [[n for n in example.numbers if not n.owner] for example in examples]
    if len({frozenset(n.value for n in each) for each in amounts if each}) < VARIED_FROM:
        return False
    taught = [n for each in amounts for n in each]
    if _is_negative(number) and not any(map(_is_negative, taught)):
        return False
    sizes = [abs(n.value) for n in taught if n.unit == number.unit and not isinstance(n.value, str)]
    if (
        len(sizes) >= VARIED_FROM
        and not isinstance(number.value, str)
        and abs(number.value) > _REACH * max(sizes)
    ):
        return False
    units = {n.unit for n in taught} - {""}
    return not number.unit or number.unit in units or len(units) != 1


def _is_negative(number: Quantity) -> bool:
    return not isinstance(number.value, str) and number.value < 0


def _likeness(stimulus: Stance, example: Stance) -> float:
    return likeness(stimulus, example, *(word for word in stimulus.words | example.words if word[0] == "="))


def _changed(numbers: list[Quantity], example: Stance) -> tuple[Quantity, Quantity | None] | None:
    """A number that the example lacks, and the one of its kind that it has instead."""
    spare = list(example.numbers)
    new = []
    for number in numbers:
        if match := next((other for other in spare if _same(number, other)), None):
            spare.remove(match)
        else:
            new.append(number)
    if not new:
        return None
    return new[0], min(spare, key=lambda old: old.unit != new[0].unit, default=None)


def _widened(stimulus: Stance, examples: Sequence[Stance]) -> str | None:
    """A word such as "all" where every example names one thing."""
    every = next((word for word in _EVERY if word in stimulus.words), None)
    if every and all(any(n.owner for n in example.numbers) for example in examples):
        return f'"{every}" is not the "{examples[0].numbers[0].text}" of the taught "{examples[0].text}"'
    return None


def number(stimulus: Stance, examples: Sequence[Stance]) -> str | None:
    if not stimulus.numbers:
        return _widened(stimulus, examples)
    fixed = [each for each in stimulus.numbers if not _is_free(each, examples)]
    if not fixed:
        return None
    changes = [(example, _changed(fixed, example)) for example in examples]
    agreeing = [_likeness(stimulus, example) for example, change in changes if change is None]
    if agreeing and max(agreeing) >= ALIKE:
        return None
    needed = NEAR_COPY if agreeing else needed_likeness(examples)
    # Where most examples state a number it is part of the meaning, however the stimulus is worded.
    essential = not agreeing and 2 * sum(bool(example.numbers) for example in examples) >= len(examples)
    for example, change in changes:
        if change is None:
            continue
        new, old = change
        alike = _likeness(stimulus, example)
        if old and (essential or alike >= (needed if agreeing else ALIKE)):
            return f'"{new.text}" is not the "{old.text}" of the taught "{example.text}"'
        is_article = new.value == 1 and not new.unit and not new.owner
        if (
            not old
            and not is_article
            and (alike >= needed or (essential and example.numbers and needed == ALIKE))
        ):
            return f'"{new.text}" is not in the taught "{example.text}"'
    return None


def _exchanged_roles(stimulus: Stance, example: Stance, shared: set[str]) -> tuple[str, str] | None:
    moves: dict[tuple[str, str], str] = {}
    for word in stimulus.roles:
        if word in shared and (now := stimulus.roles[word]) != (was := example.roles[word]):
            is_exchange = (now, was) in moves and "*" not in (now, was)
            if is_exchange and ({now, was} == {"from", "to"} or likeness(stimulus, example) >= NEAR_COPY):
                return moves[now, was], word
            moves[was, now] = word
    return None


def _exchanged_places(stimulus: Stance, example: Stance) -> tuple[str, str] | None:
    """Two runs of words that changed places around a third: "a follows b" and "b follows a"."""
    common = set(stimulus.order) & set(example.order)
    mine, theirs = ([word for word in r.order if word in common] for r in (stimulus, example))
    if len(mine) == 2 and len(stimulus.order) == len(example.order) == 3:
        # The verbs differ, and may be synonyms.
        mine, theirs = ([word if word in common else "?" for word in r.order] for r in (stimulus, example))
        if mine[1] != "?" or not (stimulus.order[1] in stimulus.words and example.order[1] in example.words):
            return None
    if mine == theirs or len(mine) > _LONGEST_ORDER or sorted(mine) != sorted(theirs):
        return None
    if _parts(mine) == _parts(theirs):
        return None
    for first in range(len(mine)):
        for last in range(len(mine), first + 2, -1):
            same_ends = mine[:first] == theirs[:first] and mine[last:] == theirs[last:]
            if same_ends and (found := _turned(mine[first:last], theirs[first:last])):
                return found
    return None


def _parts(order: list[str]) -> list[str]:
    """The parts that "and" joins, whose order means nothing."""
    return sorted(map(str.strip, " ".join([*order, ""]).split("& ")))


def _turned(mine: list[str], theirs: list[str]) -> tuple[str, str] | None:
    for start in range(1, len(mine) - 1):
        if mine[:start] != theirs[-start:]:
            continue
        for end in range(start + 1, len(mine)):
            one, middle, other = mine[:start], mine[start:end], mine[end:]
            are_words = all(word[0] not in ">&" for word in (one[0], one[-1], other[0], other[-1]))
            if are_words and middle != ["&"] and other + middle + one == theirs:
                pairs = zip(one, other, strict=False)
                differing = ((a, b) for a, b in pairs if a != b and a[0] not in ">&" and b[0] not in ">&")
                return next(differing, (one[-1], other[-1]))
    return None


def _swap(stimulus: Stance, example: Stance) -> str | None:
    shared = stimulus.words & example.words
    if not shared:
        return None
    found = None
    if len(shared) > 1 and not (stimulus.symmetric and example.symmetric):
        found = _exchanged_roles(stimulus, example, shared)
        if not found and 2 * len(shared) > max(len(stimulus.words), len(example.words)):
            found = _exchanged_places(stimulus, example)
    if found:
        return '"{}" and "{}" have changed places'.format(*(stimulus.spelling[word] for word in found))
    if ">from" in stimulus.order or ">from" in example.order:
        for word, now in stimulus.roles.items():
            was = example.roles.get(word)
            if {now, was} == {"from", "to"} and likeness(stimulus, example) >= ALIKE:
                return f'"{now} {stimulus.spelling[word]}" reverses "{was} {example.spelling[word]}"'
    return None


def swap(stimulus: Stance, examples: Sequence[Stance]) -> str | None:
    for example in examples:
        if reason := _swap(stimulus, example):
            moved = stimulus.words & example.words
            needed = {word for word in moved if stimulus.roles[word] != example.roles[word]} or moved
            if not any(needed <= other.words and not _swap(stimulus, other) for other in examples):
                return f'{reason} in the taught "{example.text}"'
    return None
