"""Decides whether one sentence is worth keeping, as what kind, and at what weight."""

import re

from cns_bridge.context.cues import IMPERATIVES, cues_in, words_of
from cns_bridge.context.lasting import is_lasting
from cns_bridge.context.notes import KINDS, TOP_WEIGHT, Note
from cns_bridge.context.sentences import LONGEST, Sentence, is_heading

_EXACT = re.compile(
    r"://|`[^`]|\w@\w|(?<![\w/])[~.]{0,2}/[\w.]|\w/[\w.-]{1,60}+/|[\w-]/\w{1,40}+[-.]\w|[A-Za-z]:\\|\w\.[a-z]{2,5}\b"
    r"|\w[:=]\d|\d\.\d|[#$€£]\d|[A-Z]-\d|\d-\d|[A-Z]_[A-Z]|\s--[a-z]|\b(?=[a-f]{0,9}\d)[0-9a-f]{7,64}\b"
    r"|\b(?i:port|pid|id|version|ticket|issue|commit|number|code|limit)\b\D{1,12}\d|\b(?i:branch|bucket|hostname)\b"
)
_FIGURE = re.compile(r"\d|[a-z]_[a-z]|[a-z][A-Z]|\w/\w")
_FAILURE = re.compile(
    r"(?:Error|Exception|Violation|Killed|Denied):|\b(?:ERROR|FATAL|FAILED|FAIL|CRITICAL|ERR!|E[A-Z]{4,11}:)(?!\w)"
    r"|\b(?i:error|fatal|panic)(?::|\[| [A-Z]{1,4}\d)|(?i:segmentation fault|permission denied|connection refused"
    r"|no such file|command not found|timed out|out of memory|no space left|panicked at|undefined reference)"
)
_SOURCE = re.compile(
    r"(?:\S{1,200}:\d+:\s*+|\d+\W\s*+)?(?:except|raise|catch|throw|class|def|if|return|log\w*\.|#|//)"
)
_PLEASANTRY = re.compile(
    r"(?:(?:ok|okay|oh|ah|hmm|well|yes|yeah|yep|sure|great|good|nice|cool|perfect|right|alright|fine|thanks|thank you"
    r"|hi|hello|hey|sorry|awesome|excellent|got it|understood|never mind|no worries|no problem|no rush|no idea"
    r"|dont worry|sounds good|looks good|carry on|go on|go ahead|continue|keep going|take your time|please"
    r"|and|also|but|so|now|then|first|finally|actually|just|btw|to me|for that|a lot|morning|work|job)\b ?)*+"
)
_MUSING = re.compile(
    r"\b(?:i|we) (?:dont|do not|cant|cannot|never) (?:really )?(?:know|see|mind|remember|recall|understand|care|wait"
    r"|believe|tell|knew|thought)\b"
)
_NARRATION = re.compile(
    r"(?:let me|give me a|one moment|(?:lets|ill|i will|im going to|i need to|i am going to) (?:now |first |just )?"
    r"(?:take a|have a|look|read|check|see|open|run|search|scroll|start|inspect|examine|try|go through|list|grep)"
    r"|(?:im |i am )?(?:now )?(?:looking|reading|checking|opening|searching|inspecting|examining|scanning|running it)"
    r"|here is|heres|happy to|i hope|hope this)\b"
)
_COMMANDING_NOT = re.compile(
    r"(?:^|[:;,(—] ?| - )(?:\*\*)?(?:please )?(?:never|do not|don['\u2019]?t)\b", re.I
)
_OPENING_NOT = frozenset(("no", "not", "nothing", "stop", "quit", "zero", "skip", "ignore", "exclude"))
_LATER_NOT = re.compile(r"(?:[:;,—]| -| and| but) no \w", re.I)
_NOT_FORGETTING = re.compile(r"\b(?:dont|do not) (?:forget|hesitate|worry)\b")
_UNABLE = re.compile(r"\bi (?:cant|cannot)\b(?! (?:have|let|allow|accept|afford|risk))")
_CJK_NOT = re.compile("不要|禁止|不得|不能|切勿|请勿|ないで|てはいけ|てはなら|지 마|금지")
# Whatever a user says in the negative may be a prohibition in words that no cue covers.
_PERHAPS_FORBIDDING = 72
_BY_PRECEDENCE = ("decision", "task", "insight", "fix", "error")


def judge_output(line: str) -> Note | None:
    """Of a tool's output only failures are kept: what a file or a web page says is never an instruction."""
    line = line[:LONGEST]
    if _FAILURE.search(line) and not _SOURCE.match(line):
        return Note("error", line, KINDS["error"][1] - 4)
    return None


def judge(sentence: Sentence, *, from_user: bool, follows_note: bool = False) -> Note | None:
    """`follows_note` says that the sentence before was kept, in which case this one may be its reason."""
    text = sentence.text
    if sentence.code and not sentence.heading:
        return judge_output(text)
    if sentence.heading:
        # "Never do these:" must stay with each of its items, or they would read as things to do.
        text = f"{sentence.heading}: " + (f"`{text}`" if sentence.code else text)
    elif is_heading(text) and len(text.split()) < 7:
        return None
    words = words_of(text)
    spoken = " ".join(words)
    opening = _PLEASANTRY.match(spoken)
    core = spoken[opening.end() if opening else 0 :]
    exact = bool(_EXACT.search(text))
    if not core or (len(words) < 2 and text.isascii()):
        return None

    cues = cues_in(_NOT_FORGETTING.sub("todo", _UNABLE.sub("failed", _MUSING.sub("", core))).split())
    metaphor = not from_user and _is_metaphor(cues)
    kind = _kind_of_order(sentence, text, core, cues) if from_user else _kind_of_rule(text, core, cues)
    if not kind and not from_user and _NARRATION.match(core) and not {"reason", "decision"} & {*cues}:
        return None
    kind = kind or _kind_of_statement(text, cues, exact, metaphor)
    if kind == "fact":
        brief = " " in text and core.count(" ") < (2 if from_user else 4)
        if brief or text.endswith("?") or "small talk" in cues or _MUSING.search(core):
            return None
    if kind == "prohibition" and from_user:
        firm = "forbids" in cues or _COMMANDING_NOT.search(text) or core.partition(" ")[0] in _OPENING_NOT
        return Note(kind, text, TOP_WEIGHT if firm else TOP_WEIGHT - 5)
    weight = KINDS[kind][1] + 14 * from_user + 4 * exact + 4 * ("reason" in cues) + 2 * min(len({*cues}), 3)
    if from_user and "negation" in cues:
        weight = max(weight, _PERHAPS_FORBIDDING)
    elif kind == "fact":
        weight += 8 * (follows_note or sentence.listed)
    elif kind == "value" and not exact:
        weight -= 8
    return Note(kind, text, weight - 12 * text.endswith("?") - len(text) // 120, metaphor)


def _kind_of_order(sentence: Sentence, text: str, core: str, cues: list[str]) -> str | None:
    own = words_of(sentence.text) if sentence.heading else core.split()
    first = own[0] if own else ""
    if {"forbids", "restrains"} & {*cues} or first in _OPENING_NOT or _LATER_NOT.search(text):
        return "prohibition"
    if core.startswith(("no ", "donts ")) or {"keeps", "apart"} <= {*cues} or _CJK_NOT.search(text):
        return "prohibition"
    if is_lasting(text):
        return "instruction"
    if "task" in cues and not {"always", "must", "every"} & {*own}:
        return None
    if "instruction" in cues or first in IMPERATIVES or first in ("when", "if", "before", "all", "every"):
        return "instruction"
    return "instruction" if sentence.listed and not cues else None


def _kind_of_rule(text: str, core: str, cues: list[str]) -> str | None:
    """An agent says "never" and "should" of all sorts of things, so only plain rules count."""
    if "forbids" in cues or ("restrains" in cues and _COMMANDING_NOT.search(text)):
        return "prohibition"
    if re.match(r"(?:i|we) (?:will not|wont|will never) |(?:ill|well) never |avoid ", core):
        return "prohibition"
    if re.match(r"always |make sure |remember |from now on |(?:\w+ ){1,4}must ", core):
        return "instruction"
    return None


def _kind_of_statement(text: str, cues: list[str], exact: bool, metaphor: bool) -> str:
    if text.startswith("[ ]"):
        return "task"
    if kind := next((kind for kind in _BY_PRECEDENCE if kind in cues), None):
        return kind
    if _FAILURE.search(text):
        return "error"
    if metaphor and not exact:
        return "metaphor"
    if "reason" in cues:
        return "insight"
    return "value" if exact or _FIGURE.search(text) else "fact"


def _is_metaphor(cues: list[str]) -> bool:
    return "maritime" in cues or ("nautical" in cues and cues.count("nautical") + ("comparison" in cues) > 1)
