"""One packet: its content, its attachments and its story."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Follower, packet_of
from cns_bridge.errors import CnsError
from cns_bridge.integrations.console import drawing
from cns_bridge.integrations.console.views.common import Fields, history
from cns_bridge.integrations.console.watching.watch import Watch
from cns_bridge.ledger import tracing
from cns_bridge.ledger.drawing import step_label
from cns_bridge.ledger.entries import Node, storable
from cns_bridge.ledger.inserter import find
from cns_bridge.operating.dead import content_of
from cns_bridge.operating.wording import without_notes
from cns_bridge.protocol import envelope
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.text import one_line
from cns_bridge.timing.moments import to_datetime

_STEPS, _COPIES = 100, 10
_FILE_SHOWN = 2000  # characters of a refused file that is no packet


def read(watch: Watch, query: Fields) -> dict[str, Any]:
    with history(watch) as db:
        trace = tracing.trace(db, watch.home, query["id"], _STEPS, _COPIES)
        node = find(db, trace["id"])
    story = drawing.story(trace)
    steps = {step["id"]: step for step in story["steps"]}
    for step in steps.values():
        drawn, others = step["causes"][:1], step["causes"][1:3]
        step["after"] = [*map(step_label, drawn), *(_also(edge, steps[edge["source"]]) for edge in others)]
        step["moment"] = step["time"] and to_datetime(step["time"]).timestamp()
        step["is_continued"] = any(edge["source"] == step["id"] for edge in trace["edges"])
        if (step["record"], step["state"]) == ("absent", "dead"):
            step.update(_as_sent(_refused(watch, trace, step)))
    priority, files = (
        _outside_the_index(watch.home, node._replace(message="", data="")) if node else (None, [])
    )
    return {
        "trace": trace,
        "story": story,
        "own": steps[trace["id"]],
        "earliest": next((step for step in steps.values() if step["more_before"]), None),
        "latest": next((step for step in reversed(steps.values()) if step["more_after"]), None),
        "content": node and tracing.in_full(node),
        "refused": _refused(watch, trace, steps[trace["id"]]),
        "unsought": len(node.copies.split()[_COPIES:]) if node else 0,
        "priority": priority,
        "files": files,
    }


def _refused(watch: Watch, trace: dict[str, Any], own: dict[str, Any]) -> dict[str, Any] | None:
    """For a refused packet or its refusal. The journal has only the reason, so the rest is the dead letter's."""
    if own["record"] not in ("absent", "refusal"):
        return None
    refusals = [edge for edge in trace["edges"] if edge["type"] == "refused"]
    ids = {edge["source"] for edge in refusals if own["id"] in (edge["source"], edge["target"])}
    for found in reversed(watch.dead.value):
        letter = found.letter
        if letter.stage == "outbox" and letter.agent == own["agent"] and storable(letter.id) in ids:
            with suppress(OSError, CnsError):  # it has just been replayed or deleted
                packet = found.packet()
                content = content_of(found, _FILE_SHOWN)._asdict()
                return {**content, "letter": letter, "packet": packet and without_notes(packet)}
    return None


def _as_sent(refused: dict[str, Any] | None) -> dict[str, Any]:
    """What the step of a refused packet shows. Without its dead letter, only that it was one."""
    if refused is None:
        return {"kind": "packet"}
    kind = str(refused["packet"].header.intent) if refused["packet"] else "file"
    return {"kind": kind, "to": refused["to"], "summary": one_line(refused["text"], 200)}


def _also(edge: dict[str, Any], cause: dict[str, Any]) -> str:
    """Names a cause to which no line is drawn."""
    verb = "answers" if edge["type"] == "answered" else "also follows"
    return f"{verb} “{one_line(cause['summary'] or cause['kind'], 40)}”"


def attachment(watch: Watch, query: Fields) -> envelope.Attachment:
    with history(watch) as db:
        node = find(db, storable(query["id"]))
    packet = node and _from_journal(watch.home, node)
    if not packet or query.number("number") >= len(files := packet.attachments):
        raise CnsError("there is no such attachment in the journal")
    return files[query.number("number")]


def attachments_of(home: Home, node: Node) -> list[dict[str, Any]]:
    """The index has their names in `spelt`, so the journal is read only for a packet that may have any."""
    return _outside_the_index(home, node._replace(message="", data=""))[1] if node.spelt else []


@lru_cache(maxsize=256)
def _outside_the_index(home: Home, node: Node) -> tuple[str | None, list[dict[str, Any]]]:
    packet = _from_journal(home, node)
    return (str(packet.header.priority), envelope.listed(packet.body.data)) if packet else (None, [])


def _from_journal(home: Home, node: Node) -> Packet | None:
    batch = Follower(home).find(node.batch) if node.record == "packet" else None
    for record in batch.records if batch else ():
        if record["event"] == "routed" and record["origin"] == node.agent:
            own = storable(record["id"])
            if node.id == own or node.id.rstrip("+") == f"{own}@{node.agent}":
                return packet_of(record)
    return None
