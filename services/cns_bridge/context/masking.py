"""Masks what looks like a credential. Every pattern is bounded or possessive, so the cost is linear."""

import re

from cns_bridge.context.commands import spans_in_commands
from cns_bridge.context.credentials import INTEGRITY, spans_in

MASK = "[masked]"

_NAME = (
    r"(?:pass(?:word|wd|phrase|code)|(?<=_)pass|pwd|secret|token|credentials?"
    r"|(?:api|access|secret|private|signing|account|licen[sc]e|encryption|master|auth)[ _-]?key|(?-i:(?<=_)KEY))"
)
_VALUE = r"""(?P<value>"[^"\n]{1,500}"|'[^'\n]{1,500}'|`[^`\n]{1,500}`|\S++)"""
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z ]{0,50}-----|\Z)", re.DOTALL
)
# A key may go on past a dot. A full stop that ends the sentence is followed by none of its letters.
_TAIL = r"(?:\.++[\w+/=~-]++)*+"
_ISSUED = re.compile(
    r"(?<![\w-])(?:(?:sk|pk|rk)[-_](?=[\w-]{0,60}[\dA-Z]|live|test|proj|ant)[\w-]{12,}+|sk-[a-z]{20,}+"
    r"|(?:sk|pk|rk)-(?=[\w.-]{0,60}[\dA-Z])(?=[\w.-]{12})[\w-]++(?=\.[\w-])"
    r"|(?:gh[pousr]|github_pat|hf|npm|whsec|gsk|do[por]_v1|shp(?:at|ss|ca)|lin_api|sbp|ntn|figd|glsa|r8)_[A-Za-z0-9]\w{15,}+"
    r"|(?:xox[a-z]|xapp|glpat|glrt|pypi|tskey|pplx|xai|AGE-SECRET-KEY)-[\w-]{10,}+|(?:AKIA|ASIA)[A-Z0-9]{12,}+|AIza[\w-]{20,}+"
    r"|(?:key-|SK|dapi)[0-9a-f]{32}|[0-9a-f]{32}-us\d++|\d{8,10}:AA[\w-]{30,}+|hvs\.[\w-]{20,}+"
    rf"|(?:eyJ[\w-]{{8,}}+|SG|ya29)\.[\w-]{{8,}}+){_TAIL}"
)
_CERTAIN = tuple(
    re.compile(pattern)
    for pattern in (
        r"://[^\s/:@]{0,100}+:(?P<value>[^\s/]{1,200})@",
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<value>[\w/-]++)",
        r"[?&](?:key|sig|signature|auth|X-Amz-Signature)=(?P<value>[^\s&]{8,}+)",
        r"(?i:cookie: ?\w{1,40}+=)(?P<value>[^\s;]++)",
        r"\b(?:redis-cli [^\n]{0,200}?(?<= )-a|(?:login|mongo\w{0,8}|sqlcmd) [^\n]{0,200}?(?<= )-[pP]) (?P<value>\S++)",
        r"(?i:identified by |with password )(?P<value>'[^'\n]{1,200}')",
        r"(?i:authorization[\"']?: ?[\"']?(?:bearer|basic|token) )(?P<value>[\w.~+/=-]++)",
        r"\bcurl [^\n]{0,200}?(?:-u|--user) [^\s:]{1,100}+:(?P<value>\S++)",
        r"\bmysql\w{0,8} [^\n]{0,200}?(?<= )-p(?P<value>\S++)",
        rf"(?i:--[a-z-]{{0,20}}{_NAME} |sshpass -p ?)(?!-){_VALUE}",
        rf"(?i:{_NAME}(?:_(?:base|value|hash|prod|live|dev|test|\d))?[\"'*]{{0,2}} ?[:=]>?\s{{0,9}})"
        + _VALUE,
    )
)
# Whatever _CERTAIN matches holds one of these. Most text has none, and is spared those searches.
_CUES = re.compile(r"pass|pwd|secret|token|credent|key|auth|://|hooks|curl|sql|redis|login|mongo|sig=|cookie")
_DOTTED = r"(?:\.[A-Za-z0-9+/_-]++)*+"
_RANDOM = re.compile(rf"(?<![\w+/=.-])(?=[A-Za-z0-9+/_.-]{{32}})[A-Za-z0-9+/_-]++{_DOTTED}={{0,2}}")
_FILE_ENDING = re.compile(r"\.[a-z]{1,5}$")
_CHANGE = re.compile(r"[a-z][A-Z0-9]|[0-9][A-Za-z]")


def mask(text: str) -> str:
    """The text with MASK for each credential. Paths, hashes and UUIDs stay. Safe to repeat."""
    text = _ISSUED.sub(MASK, mask_private_keys(text))
    if _CUES.search(text.casefold()):
        for pattern in _CERTAIN:
            text = pattern.sub(_mask_value, text)
    return _mask_spans(_RANDOM.sub(_mask_if_random, text))


def _mask_spans(text: str) -> str:
    parts, done = [], 0
    for start, end in sorted([*spans_in(text), *spans_in_commands(text)]):
        if start >= done:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join(parts) + text[done:]


def mask_private_keys(text: str) -> str:
    """These span lines, so they must go before a text is cut into sentences."""
    return _PRIVATE_KEY.sub(MASK, text) if "PRIVATE KEY" in text else text


def _mask_value(found: re.Match[str]) -> str:
    value = found["value"]
    if value.startswith(("$", MASK)) and not value[1:2].isdigit():
        return found[0]
    start = found.start("value") - found.start()
    return found[0][:start] + MASK + found[0][start + len(value.rstrip(".,;")) :]


def _mask_if_random(found: re.Match[str]) -> str:
    word = found[0]
    if INTEGRITY.match(word) or found.string.endswith(("h1:", "SHA256:"), 0, found.start()):
        return word  # also as go.sum and ssh spell a hash
    if not any(len(part) >= 32 and _is_random(part) for part in (word, *word.split("."))):
        return word
    ending = _FILE_ENDING.search(word)
    return MASK + (ending[0] if ending else "")


def _is_random(word: str) -> bool:
    """Random text changes between letter cases and digits far more often than a name or a path does."""
    mixed = word not in (word.lower(), word.upper()) and any(map(str.isdigit, word))
    return mixed and len(_CHANGE.findall(word)) * 5 >= len(word)
