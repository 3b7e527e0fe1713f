"""Whether a sentence asks for something to be done now, whatever it is."""

from cns_bridge.pincher.guard.actions import grammar
from cns_bridge.pincher.guard.actions.utterance import read
from cns_bridge.pincher.templates.words import split


def why_not_a_request(text: str) -> str:
    """Empty for a request for now, which a wish or a complaint may be. Otherwise the reason, as "it is a question"."""
    phrase = split(text)
    utterance = read(phrase, ())
    if utterance.kind in ("question", "supposition"):
        return f"it is a {utterance.kind}"
    for term in utterance.terms:
        if term.word in grammar.NEGATORS:
            return f'"{term.said}" negates it'
        if term.word in grammar.CONDITIONS:
            return f'"{term.said}" sets a condition'
        if term.word in grammar.TIMES:
            return f'"{term.said}" names a time'
    return ""
