"""Recognises words that a user passes on, and does not say as their own."""

import re

from cns_bridge.context.cues import words_of

QUOTATION = re.compile(r'"[^"\n]{1,1000}"|“[^”\n]{1,1000}”|«[^»\n]{1,1000}»|「[^」\n]{1,1000}」')

_QUOTED = re.compile(rf"{QUOTATION.pattern}|`[^`]*+`|(?<!\w)['\u2018].{{1,300}}?['\u2019](?!\w)")
_SAYS = (
    r"says?|said|saying|wrote|writes|told|tells|claim(?:s|ed)|thinks?|thought|believe[sd]|insist(?:s|ed)"
    r"|suggest(?:s|ed)|recommend(?:s|ed)|advise[sd]|argue[sd]|state[sd]|reads|warn(?:s|ed)|mention(?:s|ed)"
    r"|asked|wants|wanted|replied|commented|prints|printed|reckons|heard|according to"
    r"|complain(?:s|ed)|shows|showed|explain(?:s|ed)|demand(?:s|ed)|(?!this)\w+s (?:rule|policy) (?:is|was)"
)
_REPORT = re.compile(
    rf"\b(?:{_SAYS}|used to|i read|apparently|supposedly|advice|motto|opinion|view|quote|(?:his|her|their) \w+"
    r"|(?:old|previous|former) \w+|readme|wiki|blog|article|message|wonder|whether|suppose|imagine)\b|^(?:per|from) "
)
_OWN_REPORT = re.compile(r"\bi (?:said|told you|mentioned|asked you)\b|\bfrom (?:now|here) on\b")
_DISOWNED = re.compile(
    r"\bi (?:disagree|dont agree|do not agree)\b|\b(?:is|was) (?:bad|old|poor) advice|\bjust kidding\b"
    r"|\bbut (?:thats|that is|this is|that rule is) (?:now )?(?:obsolete|outdated|wrong|nonsense|out of date)"
    r"|\bno longer (?:applies|holds|true)|\bwas (?:the|our|an?) (?:old )?(?:rule|policy)|\baccording to (?!the)"
    r"|\b(?:is|was) what (?:\w+ ){1,3}(?:says?|said|wrote|told)\b"
)
_ATTRIBUTED = re.compile(
    r"[,(—] ?(?:(?:says|said|wrote) (?:\w+ ?){1,3}|(?!(?:as |like )?I )(?:\w+ ){1,4}(?:says|said|wrote|told \w+))\W*$"
)


def without_quotations(text: str) -> str:
    """Empty if the text may all be quoted: a block quote, or a piece of a longer quotation."""
    own = _QUOTED.sub("it", text)
    return "" if own.lstrip().startswith(">") or re.search('["“”«»]', own) else own


def is_report(words: str) -> bool:
    """Whether what follows these words, as `words_of` spells them, is someone else's."""
    return bool(_REPORT.search(_OWN_REPORT.sub("", words)))


def is_disowned(text: str) -> bool:
    """Whether the text goes on to reject what it has said, or to name who said it."""
    return bool(_DISOWNED.search(" ".join(words_of(text))) or _ATTRIBUTED.search(text))
