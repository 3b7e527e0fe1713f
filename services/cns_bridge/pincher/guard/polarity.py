"""Negation and opposites: whether a stimulus says the reverse of a taught phrase."""

from collections.abc import Sequence

from cns_bridge.pincher.guard import lexicon
from cns_bridge.pincher.guard.reading import Pole, Reading
from cns_bridge.pincher.guard.tokens import stem

# Shares of their words that two phrases have in common.
ALIKE = 0.5
NEAR_COPY = 0.75
# Axes whose second side ends or removes something, as "cancel" does.
_ENDING_AXES = ("run", "exist", "admit", "sound", "join", "member", "open", "release")


def likeness(one: Reading, other: Reading, *apart: str) -> float:
    """The share of words in common, leaving out those that are `apart`."""
    either = (one.words | other.words).difference(apart)
    return len((one.words & other.words).difference(apart)) / len(either) if either else 1.0


def _flipped(denier: Reading, affirmer: Reading) -> bool:
    """Whether the first denies what the second affirms."""
    if not denier.negator:
        return False
    if denier.wholly_denied and not affirmer.negator:
        return True
    flipped = (denier.denied - denier.affirmed) & (affirmer.affirmed - affirmer.denied)
    if not flipped:
        return False
    # "Stop the engine, it is not safe to run the engine" still affirms all that was taught.
    return (
        denier.wholly_denied
        or not affirmer.negator
        or bool(affirmer.denied & denier.affirmed)
        or not affirmer.denied & denier.denied
    )


def negation(stimulus: Reading, examples: Sequence[Reading]) -> str | None:
    for example in examples:
        if _flipped(stimulus, example):
            reason = f'"{stimulus.negator}" negates the taught "{example.text}"'
        elif _flipped(example, stimulus):
            reason = f'it lacks the "{example.negator}" of the taught "{example.text}"'
        else:
            continue
        alike = likeness(stimulus, example)
        if not any(_same_polarity(stimulus, other, alike) for other in examples):
            return reason
    return None


def _same_polarity(stimulus: Reading, other: Reading, rival: float) -> bool:
    if _flipped(stimulus, other) or _flipped(other, stimulus):
        return False
    return rival < ALIKE or likeness(stimulus, other) >= rival


def _ends(reading: Reading) -> bool:
    poles = reading.poles
    return bool(reading.halter or reading.negator) or any(
        p.side for axis in _ENDING_AXES for p in poles.get(axis, ())
    )


def _calls_off(halter: Reading, other: Reading) -> bool:
    if not halter.halter:
        return False
    if other.head in halter.halted and other.head != halter.head and not other.negator:
        return True
    return not _ends(other) and not halter.halted.isdisjoint(other.words)


def halting(stimulus: Reading, examples: Sequence[Reading]) -> str | None:
    """A verb such as "cancel" that is put before what was taught, or taken away from it."""
    if stimulus.halter:
        for example in examples:
            if _calls_off(stimulus, example) and not any(
                _ends(other) and not _calls_off(stimulus, other) for other in examples
            ):
                return f'"{stimulus.halter}" calls off the taught "{example.text}"'
    elif all(map(_ends, examples)):
        for example in examples:
            if _calls_off(example, stimulus) and not any(
                not other.halter and other.head == stimulus.head for other in examples
            ):
                return f'it lacks the "{example.halter}" of the taught "{example.text}"'
    return None


def _rival(pole: Pole, own: list[Pole], taught: list[Pole]) -> Pole | None:
    """The taught word that `pole` reverses. With several, it is set against those said of the same thing."""
    if len(taught) > 1:
        keys = {p.key for p in taught}
        shared = [len((pole.clause & other.clause) - keys) for other in taught]
        taught = [other for other, count in zip(taught, shared, strict=True) if count == max(shared)]
    if any(other.side == pole.side for other in taught):
        return None
    kept = {
        p.side
        for p in own
        if p.clause is pole.clause or len(p.clause & taught[0].clause) > len(pole.clause & taught[0].clause)
    }
    return next((other for other in taught if other.side not in kept and other.text != pole.text), None)


def _taught_too(
    stimulus: Reading, example: Reading, other: Reading, axis: str, pole: Pole, rival: Pole
) -> bool:
    """Whether `other` teaches the side that the stimulus takes against `example`."""
    poles = other.poles.get(axis)
    if not poles or other.wholly_denied != stimulus.wholly_denied or all(p.side != pole.side for p in poles):
        return False
    if _rival(pole, stimulus.poles[axis], poles):
        return False
    if likeness(stimulus, example, pole.key, rival.key) < NEAR_COPY:
        return True
    # "Open the door" and "close the window" do not teach "close the door".
    subject = (stimulus.words & example.words) - {pole.key, rival.key}
    return (
        2 * len(subject & other.words) >= len(subject)
        and (subject <= other.words or len(subject) > 2)
        or other.words <= {p.key for p in poles}
    )


def _synonyms(pole: Pole, rival: Pole, stimulus: Reading, example: Reading) -> bool:
    """Whether two words that one axis opposes lie together on another."""
    return any(
        mine.key == pole.key and theirs.key == rival.key and mine.side == theirs.side and mine.firm
        for axis, poles in stimulus.poles.items()
        for mine in poles
        for theirs in example.poles.get(axis, ())
    )


def opposite(stimulus: Reading, examples: Sequence[Reading]) -> str | None:
    for axis, own in stimulus.poles.items():
        for example in examples:
            taught = example.poles.get(axis)
            if not taught:
                continue
            for pole in own:
                rival = _rival(pole, own, taught)
                if rival is None:
                    continue
                if (
                    not (pole.firm and rival.firm)
                    and likeness(stimulus, example, pole.key, rival.key) < ALIKE
                ):
                    continue
                if any(_taught_too(stimulus, example, other, axis, pole, rival) for other in examples):
                    continue
                if not _synonyms(pole, rival, stimulus, example):
                    return f'"{pole.text}" is opposed to "{rival.text}" in the taught "{example.text}"'
    return None


def _reversal(affixed: Reading, other: Reading) -> tuple[str, str] | None:
    for root, (affix, word) in affixed.affixed.items():
        if root in other.affixed:
            their_affix, theirs = other.affixed[root]
            if (affix, their_affix) in lexicon.RIVAL_AFFIXES and theirs not in affixed.spelling.values():
                return word, theirs
        elif root in other.words and root not in affixed.words and word not in lexicon.NOT_REVERSED:
            if affix in lexicon.REVERSING or affix == "less":
                return word, other.spelling[root]
    return None


def affix(stimulus: Reading, examples: Sequence[Reading]) -> str | None:
    """Opposites made by a prefix or suffix, which no list has to hold."""
    for example in examples:
        if stimulus.affixed and (found := _reversal(stimulus, example)):
            mine, theirs = found
        elif example.affixed and (found := _reversal(example, stimulus)):
            theirs, mine = found
        else:
            continue
        key = stem(mine.split()[0])
        if not any(
            key in other.words and other.wholly_denied == stimulus.wholly_denied for other in examples
        ):
            return f'"{mine}" is opposed to "{theirs}" in the taught "{example.text}"'
    return None
