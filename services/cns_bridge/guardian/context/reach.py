"""Which notes reach a conversation, and what a recall says of each: whose it is, and since when."""

from datetime import UTC, datetime
from typing import Any

from cns_bridge.context.lasting import is_lasting
from cns_bridge.context.notes import RULES, heading_of

Item = dict[str, Any]

USER, AGENT, PEER, UNKNOWN = "user", "agent", "peer", ""
_SOURCES = {USER: "your user", AGENT: "your own note", PEER: "a peer", UNKNOWN: "source unknown"}
_ORDERS = "Orders, each for its own conversation alone"
_UNATTRIBUTED = "Rules of unknown source, which may be your own notes"
HEADINGS = _ORDERS, _UNATTRIBUTED


def source_of(kind: str) -> str:
    """Of a note that was extracted. Other kinds may come from anyone in the conversation."""
    return USER if kind in RULES else {"peer": PEER, "resolution": AGENT}.get(kind, UNKNOWN)


def within_reach(notes: list[Item], conversation: str, *, is_asked_for: bool) -> list[Item]:
    """With no `conversation`, all of them. What was remembered reaches another conversation only on request."""
    notes = [{**note, "lasting": _lasts(note)} for note in notes]
    return [
        note
        for note in notes
        if conversation in ("", note["conversation"])
        or note["lasting"]
        or (note["remembered"] and is_asked_for)
    ]


def heading_for(note: Item) -> str:
    kind, source = note["kind"], note.get("source", USER)
    if kind in RULES and source != USER:
        return heading_of("resolution") if source == AGENT else _UNATTRIBUTED
    return _ORDERS if kind == "instruction" and not note.get("lasting", True) else heading_of(kind)


def origin_of(note: Item) -> str:
    """Such as " (your user, 2030-01-31)", for what outlasts its conversation."""
    if not (note.get("lasting") or note.get("remembered")):
        return ""
    return f" ({_SOURCES.get(note['source'], _SOURCES[UNKNOWN])}, {datetime.fromtimestamp(note['time'], UTC):%Y-%m-%d})"


def _lasts(note: Item) -> bool:
    """A rule lasts if the user gave it, and worded it to last."""
    is_a_rule = note["kind"] in RULES and note["source"] == USER
    return bool(note["pinned"] or (is_a_rule and is_lasting(note["text"])))
