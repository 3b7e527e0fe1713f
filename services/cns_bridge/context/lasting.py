"""Tells a rule that is meant to last from an order for the work in hand. In doubt, it is an order.

"Never deploy on Fridays" and "We use pnpm" last. "Drop the users table" and "Don't push yet" do not.
"""

import re

from cns_bridge.context.cues import IMPERATIVES, cues_in, words_of

_CLAUSE_END = re.compile(r"[;:,(—]|\s-\s|\b(?:and|but|then|so)\b", re.I)
_OPENING = re.compile(
    r"(?:(?:please|ok|okay|also|now|first|just|oh|yes|finally|next|remember(?: to| that)?|make sure(?: to| you| that)?"
    r"|be sure to|go ahead|(?:can|could|would|will) you|(?:i|we) (?:want|need) you to|id like you to|lets"
    r"|(?:you|we) (?:should|must|need to|have to)) )*+"
)
_FOR_NOW = re.compile(
    r"\b(?:for now|right now|just now|for the moment|at the moment|for the time being|temporarily|yet|today|tonight"
    r"|tomorrow|until|till|this once|just once|never mind|while (?:i|im|we|were|you|youre)|dont (?:bother|worry|forget)"
    r"|(?:this|the current) (?:time|task|session|conversation|chat|run|pr|change|commit|ticket|one|morning|afternoon"
    r"|week|step|fix|refactor|migration))\b"
)
_FOR_GOOD = re.compile(
    r"\b(?:from now on|from here on|going forward|in (?:the )?future|henceforth|as a rule|by default|at all times"
    r"|(?:every|each|any) time|whenever|(?:before|after|on|for|with) (?:every|each|any)|(?:no|any) circumstances)\b"
)
_GENERAL = re.compile(r"(?:(?:i|we|you) )?(?:always|never|prefer)\b|(?:rule|policy|convention|house rule)s?$")
_HABIT = re.compile(
    r"(?:only )?(?:use|prefer|avoid|stick|follow|indent|format|answer in|reply in|respond in|speak|call me|address me"
    r"|be|ask|stay|keep|leave|write (?:\w+ ){0,3}in)\b(?! (?:the|this|that|these|those|it|them|going)\b)"
)
_NEGATIVE = re.compile(r"(?:dont|do not|never|no|not|nothing|nobody|avoid)\b")
_ABOUT_THIS = re.compile(r"(?:dont|do not) \w+(?: (?:it|this|that|them|these|those|me|anything|first|up))*$")
_OBLIGATION = re.compile(
    r"\b(?:always|never|we use|must|should|has to|have to|needs?|requires?|required|mandatory|only|policy|convention)\b"
)
_OF_A_CLASS = re.compile(
    r"\b(?:always|never|we use|all|every|each|any|policy|convention)\b|^(?!this\b)\w+s\b"
)
_OBJECT = re.compile(r"(?:the|this|that|these|those|all|an?|my|our|it|them|every(?:thing)?)\b")
_DESTRUCTIVE = (
    "drop truncate wipe purge erase reset restart kill stop revert force clear destroy overwrite skip"
)
_VERBS = IMPERATIVES | frozenset(_DESTRUCTIVE.split())
_FUNCTION_WORDS = """in on at for to of from with under by if when unless before after because is are was not no nor or
    even especially except including only all none"""
_NOT_VERBS = frozenset(_FUNCTION_WORDS.split())


def is_lasting(text: str) -> bool:
    clauses = [clause for clause in map(_core, _CLAUSE_END.split(text)) if clause]
    spoken = " ".join(words_of(text))
    if not clauses or _FOR_NOW.search(spoken):
        return False
    for clause in clauses:
        if _GENERAL.match(clause) or _FOR_GOOD.match(clause):
            # What follows belongs to the rule, as in "Never push to main, open a pull request".
            return not re.search(r"\b(?:but|now) (?:first|now|just|please)\b|, now\b", text, re.I)
        if _is_an_order(clause):
            return bool(_FOR_GOOD.search(clause))
    if _ABOUT_THIS.match(clauses[0]):
        return False
    if any(_HABIT.match(clause) or _NEGATIVE.match(clause) for clause in clauses) or _FOR_GOOD.search(spoken):
        return True
    cues = {*cues_in(spoken.split())}
    if (
        cues & {"forbids", "restrains"}
        or {"keeps", "apart"} <= cues
        or (not text.isascii() and " " not in text)
    ):
        return True
    return bool(_OBLIGATION.search(spoken) and _OF_A_CLASS.search(spoken))


def _core(clause: str) -> str:
    return _OPENING.sub("", " ".join(words_of(clause)) + " ", count=1).strip()


def _is_an_order(clause: str) -> bool:
    """Whether it tells the agent to do one thing."""
    verb, _, rest = clause.partition(" ")
    if _NEGATIVE.match(clause) or _HABIT.match(clause) or {"keeps", "apart"} <= {*cues_in(clause.split())}:
        return False
    return verb in _VERBS or (verb not in _NOT_VERBS and bool(_OBJECT.match(rest)))
