"""Tells a rule that is meant to last from everything else that a user says. In doubt, it does not last.

A rule is the user's own instruction to the agent: "Never deploy on Fridays", or a convention, "We use pnpm".
An order for the work in hand ("Don't push yet") is none. Nor is a remark ("It never worked"), a question, or
someone else's words. So a word such as "never" proves nothing: a clause must have the form of an instruction.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cns_bridge.context.cues import IMPERATIVES, cues_in, words_of
from cns_bridge.context.quotations import is_disowned, is_report, without_quotations

_CLAUSE_END = re.compile(r"([;:,(—]|\s-\s|\b(?:and|but|then|so)\b)", re.I)
_OPENING = re.compile(
    r"(?:(?:please|ok|okay|also|now|first|just|oh|yes|finally|next|(?:remember|make sure|be sure|ensure)(?: to| that)?"
    r"|go ahead|(?:i|we) (?:want|need|expect|would like) you to|id like you to|lets|try to) )*+"
)
_YOU_MUST = re.compile(
    r"(?:you|we) (?=(?:always |never )?(?:should|must|shall|need to|have to|are to|are not to|may not|may never))"
    r"(always |never )?(?:should|must|shall|need to|have to|are to|are|may)(nt)? "
)
_FOR_NOW = re.compile(
    r"\b(?:for now|right now|just now|for the moment|at the moment|for the time being|temporarily|yet|today|tonight"
    r"|tomorrow|until|till|this once|just once|never mind|while (?:i|im|we|were|you|youre)|dont (?:bother|worry|forget)"
    r"|(?:this|the current) (?:time|task|session|conversation|chat|run|pr|change|commit|ticket|one|morning|afternoon"
    r"|week|step|fix|refactor|migration))\b"
)
_BUT_FIRST = re.compile(r"\b(?:but|now) (?:first|now|just|please)\b|, now\b", re.I)
_HENCEFORTH = (
    r"from now on|from here on(?: out)?|going forward|in (?:the )?future|henceforth|as a rule|by default"
    r"|at all times|under (?:no|any) circumstances"
)
_FOR_GOOD = re.compile(
    rf"\b(?:{_HENCEFORTH}|(?:every|each|any) time|whenever|(?:before|after|on|for|with) (?:every|each|any))\b"
)
_SCOPE = re.compile(
    rf"(?:{_HENCEFORTH}|here|(?:in|for|on) (?:this|our|my) (?:repo\w*|project|codebase|team)) "
)
_CONDITION = re.compile(r"(?:when|whenever|if|before|after|every time|each time|any time|in|for|on)\b")
_BEFORE_RULE = re.compile(r"(?:.* you \w+ .*?|(?:when|before|after) \w+ing .*?)\b(?=always |never )")
_LABEL = re.compile(
    r"(?:rule|policy|policie|convention|guideline|instruction|constraint|requirement|preference|important|note|nb"
    r"|reminder|remember|style|git|test|testing|security|general|workflow|code|commit|do|dont|always|never|also)s?"
)
_RULES_FOLLOW = re.compile(
    r"(?:(?:house|ground|new|one|our|my) )?(?:rules?|policy|conventions?)|always|never|donts"
)

_ALWAYS_OR_NEVER = re.compile(
    r"(?:always|never|(?:dont|do not) ever|i (?:never want you to|dont (?:ever want you to|want you to ever)))"
    r"(?: ever| (?!apply|reply|rely|supply)\w+ly)* (\w+)"
)
_DO_NOT = re.compile(r"(?:dont|do not|not to|not|i (?:dont|do not) want you to|id rather you didnt) (\w+)")
_ABOUT_THIS = re.compile(r"(?:dont|do not) \w+(?: (?:it|this|that|them|these|those|me|anything|first|up))*$")
_HABIT = re.compile(
    r"(?:only )?(?:use|prefer|avoid|stick|follow|indent|format|answer in|reply in|respond in|speak|call me|address me"
    r"|be|ask|stay|keep|leave|write (?:\w+ ){0,3}in)\b"
    r"(?! (?:the|this|that|these|those|it|them|going|joking|kidding|of|cases?)\b)"
)
_CONVENTION = re.compile(
    r"(?:we|(?:this|our) (?:repo\w*|project|codebase|team)) (?:only |always |never |dont |do not )?"
    r"(?:use|prefer|follow|indent|avoid|stick)s? (?!to |up |a lot|too |about |\d)|i (?:always )?prefer "
    r"|(?:our|the) (?:rule|policy|convention) (?:here )?is "
)
_WE_ALWAYS = re.compile(r"we (?:always|never) (?!get|be|finish|make it)(\w+)")
_NO_SUCH = re.compile(
    r"no (?:more )?(?!(?:new |other )?(?:errors?|warnings?|failures?|problems?|issues?|results?|output|idea|luck"
    r"|need|one|worries|rush|thanks|difference|response|sign|logs?|news|progress|change|longer|way|clue)\b)"
    r"(?:\w+ ){1,3}(?:on|in|to|without|after|before|during|allowed|ever|please)\b"
)
_OBLIGATION = re.compile(
    r"(?!(?:i|it|this|that|they|he|she|there|something|someone|you|we)\b)(?P<subject>(?:\w+ ){1,7}?)"
    r"(?:(?:must|should|shall|ha(?:s|ve) to|needs? to|may(?= not| never| only))"
    r"(?P<firm>nt| not| never| always| only)? (?!have \w+(?:ed|en)\b|happen|work|pass now|hate|love|think"
    r"|be (?:fine|ok|broken|wrong|faster|slower|better|easier)\b)"
    r"|(?P<banned>(?:is|are) (?:strictly )?(?:off limits|forbidden|prohibited|banned|mandatory|not to be"
    r"|(?:not|never) (?:allowed|permitted))|(?:isnt|arent) (?:allowed|permitted)))"
)
_OF_A_CLASS = re.compile(r"(?:all|every|each|any|no|nobody|nothing|only|new)\b|(?!the )(?:\w+ )?\w+s ")
_NOBODY_MAY = re.compile(r"(?:nobody|no one) (?:may|is allowed to) ")
_STATEMENT = re.compile(
    r"\b(?:is|are|was|were|has|had|did|been|fail\w*|found|\w{3,}(?<!allow)(?<!cod)ed (?:on|in))\b"
)

_OBJECT = re.compile(r"(?:the|this|that|these|those|all|an?|my|our|it|them|every(?:thing)?)\b")
_DESTRUCTIVE = (
    "drop truncate wipe purge erase reset restart kill stop revert force clear destroy overwrite skip"
)
_VERBS = IMPERATIVES | frozenset(_DESTRUCTIVE.split())
_FUNCTION_WORDS = """in on at for to of from with under by if when whenever unless before after because is are was
    not no nor or even especially except including only all none the a an this that it i you we they he she there
    again too so as like such same good nice happy glad fun sure enough once"""
_SAID_OF_ONESELF = """seen heard been had got gotten did done knew known thought understood saw went gone ran found
    felt made said told meant came took gave wrote written broke broken built kept lost sent know understand see
    think mind care remember recall believe wonder"""
_NOT_VERBS = frozenset(f"{_FUNCTION_WORDS} {_SAID_OF_ONESELF}".split())
_INFLECTED = re.compile(r"\w*(?:[^e]ed|[^sua]s)(?<!embed)|\w*[aeiouy]\w*ing")


class _Clause(NamedTuple):
    """`core` is its words without politeness, and with "you must" turned into an imperative."""

    core: str
    joined_by: str
    is_addressed: bool


def is_lasting(text: str) -> bool:
    own = without_quotations(text)
    spoken = " ".join(words_of(own))
    if not spoken or _FOR_NOW.search(spoken) or _BUT_FIRST.search(own) or is_disowned(own):
        return False
    if own.rstrip("!)* ").endswith(("?", "\uff1f")) or _is_under_a_name(own):
        return False
    if not text.isascii() and " " not in text:
        return True  # a script without spaces, of which only prohibitions are taken for rules
    is_for_good, follows_remark = bool(_FOR_GOOD.search(spoken)), False
    for place, (core, joined_by, is_addressed) in enumerate(_clauses(own)):
        if follows_remark and joined_by in ("and", "but") and not is_addressed:
            continue  # it shares the remark's subject: "They build it and never test it"
        if _is_general(core):
            # What follows belongs to the rule, as in "Never push to main, open a pull request".
            return True
        if _is_an_order(core):
            return is_for_good
        if is_report(core) or (place == 0 and _ABOUT_THIS.match(core) and not is_for_good):
            return False
        if _is_standing(core, is_first=place == 0):
            return not _orders_more(own)
        follows_remark |= not _CONDITION.match(core)
    return False


def _clauses(text: str) -> Iterator[_Clause]:
    parts = ["", *_CLAUSE_END.split(text)]
    for joined_by, clause in zip(parts[::2], parts[1::2], strict=True):
        spoken = " ".join(words_of(clause)) + " "
        core = _OPENING.sub("", spoken, count=1)
        if lead := _SCOPE.match(core) or (_CONDITION.match(core) and _BEFORE_RULE.match(core)):
            core = _OPENING.sub("", core[lead.end() :], count=1)
        if core.startswith("should you "):  # after "under no circumstances"
            core = core.removeprefix("should you ")
        if must := _YOU_MUST.match(core):
            core = ("dont " if must[2] else must[1] or "") + core[must.end() :]
            if re.match(r"(?:\w+ )?have (?:\w+ed|been|done|never)\b", core):
                continue  # a regret
        elif core != spoken and core.startswith(("you always ", "you never ", "you dont ")):
            core = core.removeprefix("you ")  # after "make sure"
        if core.strip():
            yield _Clause(core.strip(), joined_by.lower(), core != spoken or core.startswith("we "))


def _is_under_a_name(text: str) -> bool:
    """As in "Ann: never rebase". One word before a colon may be a speaker, unless it is a usual heading."""
    label, colon, _ = text.partition(": ")
    words = words_of(label)
    return bool(colon) and len(words) == 1 and not _LABEL.fullmatch(words[0])


def _is_general(clause: str) -> bool:
    if found := _ALWAYS_OR_NEVER.match(clause):
        return _may_be_a_verb(found[1]) or clause.startswith("always remember")
    if found := _WE_ALWAYS.match(clause):
        return found[1] in _VERBS
    return bool(_RULES_FOLLOW.fullmatch(clause))


def _is_standing(clause: str, *, is_first: bool) -> bool:
    """Whether it forbids something, or sets a way of working, with no "always" or "never" to say so."""
    if found := _DO_NOT.match(clause):
        return _may_be_a_verb(found[1]) and (found[1] in _VERBS or not clause.startswith("not "))
    if _CONVENTION.match(clause) or _NOBODY_MAY.match(clause):
        return True
    if found := _OBLIGATION.match(clause):
        is_a_guess = clause.endswith(" now") or _STATEMENT.search(found["subject"])
        return not is_a_guess and bool(
            found["firm"] or found["banned"] or _OF_A_CLASS.match(found["subject"])
        )
    if _is_a_habit(clause):
        return True
    return is_first and bool(_NO_SUCH.match(clause)) and not _STATEMENT.search(clause)


def _is_a_habit(clause: str) -> bool:
    keeps_apart = clause.startswith(("leave ", "keep ")) and "apart" in cues_in(clause.split())
    return keeps_apart or bool(_HABIT.match(clause))


def _orders_more(text: str) -> bool:
    """As in "Don't ask, just wipe the cache", which must not last for the sake of its first half."""
    orders = [clause.core for clause in _clauses(text) if _is_an_order(clause.core)]
    orders = [order for order in orders if not order.endswith(" instead")]
    return bool(orders) and not _FOR_GOOD.search(" ".join(words_of(text)))


def _is_an_order(clause: str) -> bool:
    """Whether it tells the agent to do one thing."""
    verb, _, rest = clause.partition(" ")
    if _DO_NOT.match(clause) or _is_a_habit(clause) or _OBLIGATION.match(clause):
        return False
    if re.match(r"(?:\w+ )?(?:is|are|was|were|fail(?:s|ed)?|breaks|crashes|always|never)\b", rest):
        return False  # "Build always fails"
    return verb in _VERBS or (_may_be_a_verb(verb) and bool(_OBJECT.match(rest)))


def _may_be_a_verb(word: str) -> bool:
    """In the form that an imperative has."""
    return word in _VERBS or not (word in _NOT_VERBS or _INFLECTED.fullmatch(word))
