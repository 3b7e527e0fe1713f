"""Negation and opposites: whether a stimulus says the reverse of a taught phrase."""

from collections.abc import Sequence

from cns_bridge.pincher.language import meanings
from cns_bridge.pincher.language.senses import Pole
from cns_bridge.pincher.language.spelling import stem
from cns_bridge.pincher.language.stance import Stance

# Shares of their words that two phrases have in common.
ALIKE = 0.5
NEAR_COPY = 0.75
_WELL_TAUGHT = 6
_FORBIDDING = frozenset({"dont", "not", "never", "no need", "avoid", "refrain", "mustnt", "shouldnt"})
# Axes whose second side ends or removes something, as "cancel" does.
_ENDING_AXES = ("run", "exist", "admit", "sound", "join", "member", "open", "release")


def likeness(one: Stance, other: Stance, *apart: str) -> float:
    """The share of words in common, leaving out those that are `apart`."""
    either = (one.words | other.words).difference(apart)
    return len((one.words & other.words).difference(apart)) / len(either) if either else 1.0


def needed_likeness(examples: Sequence[Stance]) -> float:
    """How alike two phrases must be for weak evidence to count. Many examples show more of what is meant."""
    return ALIKE if len(examples) < _WELL_TAUGHT else NEAR_COPY


def _restates(denier: Stance, affirmer: Stance) -> bool:
    """Whether the two agree: "do not open it" with "keep it shut", "don't water" with "stop watering"."""
    if not denier.wholly_denied or affirmer.negator:
        return False
    if affirmer.keeps != denier.keeps and denier.poles.keys() & affirmer.poles.keys():
        return any(
            pole.firm and all(other.side != pole.side for other in affirmer.poles[axis])
            for axis in denier.poles.keys() & affirmer.poles.keys()
            for pole in denier.poles[axis]
        )
    if denier.halter or denier.head not in affirmer.halted:
        return False
    return denier.negator == "no more" or affirmer.spelling[denier.head].endswith("ing")


def _flipped(denier: Stance, affirmer: Stance) -> set[str]:
    """What the first denies and the second affirms."""
    if not denier.negator or _restates(denier, affirmer):
        return set()
    flipped = (denier.denied - denier.affirmed) & (affirmer.affirmed - affirmer.denied)
    if not affirmer.negator:
        # With no words in common to go by, the negated part is taken to be the one that matched.
        unplaced = denier.negator != "without" and denier.affirmed.isdisjoint(affirmer.affirmed)
        return flipped or ({denier.negator} if unplaced else set())
    if denier.wholly_denied or affirmer.denied & denier.affirmed or affirmer.denied.isdisjoint(denier.denied):
        return flipped
    return set()


def _same_polarity(stimulus: Stance, other: Stance, disputed: set[str], to_beat: float) -> bool:
    """Whether `other` teaches the polarity that the stimulus gives to the `disputed` words."""
    if _flipped(stimulus, other) or _flipped(other, stimulus):
        return False
    # Neither "I can't see" nor "don't leave me in the dark" teaches "don't switch it on".
    forbids = stimulus.wholly_denied and stimulus.negator.replace("'", "") in _FORBIDDING
    if forbids and stimulus.denied.isdisjoint(other.denied):
        return False
    if disputed <= other.words or likeness(stimulus, other) >= to_beat:
        return True

    return to_beat < ALIKE and not (stimulus.wholly_denied and stimulus.head in disputed - other.words)


def negation(stimulus: Stance, examples: Sequence[Stance]) -> str | None:
    for example in examples:
        if not (stimulus.negator or example.negator):
            continue
        if flipped := _flipped(stimulus, example):
            reason = f'"{stimulus.negator}" negates the taught "{example.text}"'
        elif flipped := _flipped(example, stimulus):
            reason = f'it lacks the "{example.negator}" of the taught "{example.text}"'
        else:
            continue
        alike = likeness(stimulus, example)
        if not any(_same_polarity(stimulus, other, flipped & stimulus.words, alike) for other in examples):
            return reason
    return None


def _endings(stance: Stance) -> set[str]:
    """The words that end, remove or negate something."""
    found = {pole.key for axis in _ENDING_AXES for pole in stance.poles.get(axis, ()) if pole.side}
    return found | {stem(word) for word in (stance.halter, stance.negator) if word}


def _calls_off(halter: Stance, other: Stance) -> bool:
    if halter.halted.isdisjoint(other.words):
        return False
    endings = _endings(other)
    if not endings:
        word = stem(halter.halter)
        return not any(_synonyms(word, theirs, halter, other, firm=False) for theirs in other.words)
    return endings == {other.head} and other.head in halter.halted


def halting(stimulus: Stance, examples: Sequence[Stance]) -> str | None:
    """A verb such as "cancel" that is put before what was taught, or taken away from it."""
    if stimulus.halter:
        for example in examples:
            if _calls_off(stimulus, example) and not any(
                _endings(other) and not _calls_off(stimulus, other) for other in examples
            ):
                return f'"{stimulus.halter}" calls off the taught "{example.text}"'
    elif any(example.halter for example in examples) and all(map(_endings, examples)):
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
    if any(map(pole.agrees, taught)):
        return None
    kept = {
        p.side
        for p in own
        if p is not pole
        and (
            p.clause is pole.clause or len(p.clause & taught[0].clause) > len(pole.clause & taught[0].clause)
        )
    }
    return next((other for other in taught if other.side not in kept and other.text != pole.text), None)


def _taught_too(stimulus: Stance, example: Stance, other: Stance, axis: str, pole: Pole, rival: Pole) -> bool:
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
    missing = subject - other.words
    is_general = other.words <= {p.key for p in poles}
    return not missing or is_general or len(subject) > 2 * len(missing)


def _synonyms(word: str, their_word: str, one: Stance, other: Stance, *, firm: bool = True) -> bool:
    """Whether two words lie on the same side of some axis."""
    return any(
        mine.key == word and theirs.key == their_word and mine.side == theirs.side and mine.firm >= firm
        for axis, poles in one.poles.items()
        for mine in poles
        for theirs in other.poles.get(axis, ())
    )


def opposite(stimulus: Stance, examples: Sequence[Stance]) -> str | None:
    faint_from = needed_likeness(examples)
    for axis, own in stimulus.poles.items():
        for example in examples:
            taught = example.poles.get(axis)
            # Where just one of the two is negated, `negation` has already decided.
            if not taught or stimulus.wholly_denied != example.wholly_denied:
                continue
            for pole in own:
                rival = _rival(pole, own, taught)
                if rival is None:
                    continue
                firm = pole.firm and rival.firm
                if not firm and likeness(stimulus, example, pole.key, rival.key) < faint_from:
                    continue
                if any(_taught_too(stimulus, example, other, axis, pole, rival) for other in examples):
                    continue
                if pole.side == rival.side or not _synonyms(pole.key, rival.key, stimulus, example):
                    return f'"{pole.text}" is opposed to "{rival.text}" in the taught "{example.text}"'
    return None


def _reverses(affix: str, word: str) -> bool:
    return ("", affix) in meanings.RIVAL_AFFIXES and word not in meanings.NOT_REVERSED


def _reversal(affixed: Stance, other: Stance) -> tuple[str, str] | None:
    for root, (affix, word) in affixed.affixed.items():
        if root in other.affixed:
            their_affix, theirs = other.affixed[root]
            if (affix, their_affix) in meanings.RIVAL_AFFIXES and theirs not in affixed.spelling.values():
                return word, theirs
        elif root in other.words and root not in affixed.words and _reverses(affix, word):
            return word, other.spelling[root]
    return None


def affix(stimulus: Stance, examples: Sequence[Stance]) -> str | None:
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
