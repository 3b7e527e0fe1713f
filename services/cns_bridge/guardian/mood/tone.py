"""Scores one message. The dials are averages of these scores."""

import re
from collections import Counter
from typing import NamedTuple

from cns_bridge.guardian.mood.words import FIRST_WORDS, KINDS, LONGEST_PHRASE, NEGATIONS

# Names such as on_panic stay whole, and clause marks are kept because they end a negation.
_TOKEN = re.compile(r"\w+(?:'\w+)?|[.,;:!?\u2600-\u27bf\U0001f100-\U0001faff]")
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,32}m")
_LAUGHTER = re.compile(r"\b(?:b?w?a?(?:ha){2,}h?|(?:he){2,}|lo+l(?:ol)*)\b")
_EXCLAMATION = re.compile(r"!(?![=(\[\w])")
_CODE = re.compile(r"[{}\[\]=<>`|\\]|\w\(|\w_\w|::|\w\.[a-z]\w|;$|^(?:def|import|class|return) ", re.M)
_SENSORY_INTENTS = ("sense", "sensor", "sensory", "vision", "image", "observation", "perception")
_NEGATION_REACH = 3
_CRY_LENGTH = 40


class Tone(NamedTuple):
    """`mood`, `humour` and `prose` run from -1 to 1, and the rest from 0 to 1."""

    mood: float
    loudness: float
    earnestness: float
    cynicism: float
    humour: float
    panic: float
    sensory: bool
    prose: float


def tone_of(intent: str, prose: str) -> Tone:
    prose = _COLOUR.sub("", prose)
    lowered = prose.lower().replace("\u2019", "'")
    tokens = _TOKEN.findall(_LAUGHTER.sub("haha", lowered))
    said, denied = _count(tokens)
    words = max(1, len(prose.split()))
    # A few strong words make a cry; the same words scattered through a report do not.
    density = min(1.0, _CRY_LENGTH / words)
    loudness = _loudness(prose, density)
    panic = _panic(said, loudness, intent == "alert") * density**0.5
    # Noise and a crowd add warmth, so an alarm must chill the mood and the laughter by more than they do.
    alarm = panic if panic >= 0.3 and not said["laugh"] else 0

    warm = 0 if said["cynical"] and density == 1 else said["warm"] + said["laugh"]
    cold = said["cold"] + denied["warm"] + said["cynical"] + 10 * alarm
    landed, flat = said["laugh"] + min(0.3, 0.15 * said["joke"]), said["groan"] + alarm
    code = min(1.0, 2.5 * len(_CODE.findall(prose)) / words)
    return Tone(
        mood=(warm - cold) / (warm + cold + 0.5),
        loudness=loudness,
        earnestness=_saturate(said["earnest"] * density),
        cynicism=_saturate(said["cynical"] * density),
        humour=(landed - flat) / (landed + flat + 0.5) * density**0.5,
        panic=panic,
        sensory=intent in _SENSORY_INTENTS or said["sight"] * density >= 0.5,
        prose=(1 - 2 * code) * min(1.0, max(words, len(tokens)) / 4) if prose else 0.0,
    )


def _count(tokens: list[str]) -> tuple[Counter[str], Counter[str]]:
    """Phrases of each kind that are said, and denied. The longest wins, and each counts at most twice."""
    found: Counter[tuple[str, bool]] = Counter()
    end = 0
    for start in [index for index, token in enumerate(tokens) if token in FIRST_WORDS]:
        if start < end:
            continue
        for stop in range(start + LONGEST_PHRASE, start, -1):
            if (phrase := " ".join(tokens[start:stop])) in KINDS:
                found[phrase, _is_denied(tokens[max(end, start - _NEGATION_REACH) : start])] += 1
                end = stop
                break
    said: Counter[str] = Counter()
    denied: Counter[str] = Counter()
    for (phrase, negated), times in found.items():
        for kind in KINDS[phrase]:
            (denied if negated else said)[kind] += min(2, times)
    return said, denied


def _is_denied(before: list[str]) -> bool:
    for token in reversed(before):
        if token in NEGATIONS:
            return True
        if not token[0].isalnum():
            break
    return False


def _loudness(prose: str, density: float) -> float:
    marks = len(_EXCLAMATION.findall(prose)) if "!" in prose else 0
    words = prose.split()
    capitals = sum(map(str.isupper, words)) / max(1, len(words))
    # A label such as ERROR, or an acronym, is not shouting.
    return min(1.0, 0.5 * marks * density + (capitals if capitals > 0.5 else 0))


def _panic(said: Counter[str], loudness: float, is_alert: bool) -> float:
    score = 0.6 * said["distress"] + 0.4 * said["danger"] + min(0.4, 0.1 * said["urgent"])
    if not score:
        return 0.0
    if is_alert and score >= 0.3:  # routine alerts also say "critical" and "down"
        score += 0.15
    if loudness:
        score += 0.15 + 0.2 * loudness
    if said["laugh"] or (said["settled"] and not said["distress"]):
        score *= 0.4
    return min(1.0, score)


def _saturate(count: float) -> float:
    return count / (count + 0.5)
