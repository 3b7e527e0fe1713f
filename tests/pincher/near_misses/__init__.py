"""Sets of paraphrases and near misses. `tuning.txt` says how they are written."""

from pathlib import Path

from cns_bridge.pincher import Matcher

_DOUBTS = ("may not mean", 'it adds "', 'it lacks "', "it has no verb")


def is_doubtful(match):
    """Whether it fits an example but for a liberty that is asked about."""
    return match.reflex is None and any(words in match.reason for words in _DOUBTS)


def fits(match, reflex):
    return match.reflex == reflex or (is_doubtful(match) and match.nearest == reflex)


def verdicts(name, embedder):
    """Yields each sentence, the reflex that it should fire if any, and its match."""
    for block in Path(__file__).with_name(f"{name}.txt").read_text().split("\n\n"):
        lines = [(line[0], line[2:].split(" | ")) for line in block.splitlines() if line[0] != "#"]
        matcher = Matcher(embedder)
        for texts in (texts for sign, texts in lines if sign == "="):
            matcher.set_acting(texts[0], True)
            for text in texts:
                matcher.add(texts[0], text)
        for sign, texts in lines:
            if sign == "=":
                reflex = texts[0]
            else:
                yield from ((text, reflex if sign == "+" else None, matcher.match(text)) for text in texts)
