"""Deals with the packets about context and memory. docs/reference/services/memory.md lists them."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cns_bridge.bus.journal.erased import ERASED
from cns_bridge.bus.presence import instances
from cns_bridge.client.agent import Agent
from cns_bridge.client.verbs import memory as verbs
from cns_bridge.context import health
from cns_bridge.context.extractor import extract
from cns_bridge.context.judge import judge
from cns_bridge.context.notes import RULES, TOP_WEIGHT, Note
from cns_bridge.context.sentences import Sentence
from cns_bridge.context.tokens import estimate_messages
from cns_bridge.contracts.schemas import (
    ALERT_SCHEMA,
    CAPTURE_SCHEMA,
    CONTEXT_SCHEMA,
    FORGET_SCHEMA,
    RECALL_SCHEMA,
    REMEMBER_SCHEMA,
)
from cns_bridge.guardian.context import logbook, reach
from cns_bridge.guardian.context.forgetting import erase_note
from cns_bridge.guardian.context.recall import recall
from cns_bridge.guardian.context.requests import OpenRequests
from cns_bridge.guardian.context.store import Origin, Store
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import HUMAN, did_you_mean
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.service import Context

log = logging.getLogger(__name__)


Outcome = dict[str, Any]

# Above anything that is extracted but a user's prohibition.
_REMEMBERED_WEIGHT = 85
_MOST_NOTES_A_PACKET = 5000
_LARGEST_COUNT = 10**12
# A budget beyond this could make a reply that is over the default packet limit.
_LARGEST_BUDGET = 150_000


class Keeper:
    def __init__(self, context: Context, agent: Agent, requests: OpenRequests) -> None:
        self._home, self._settings = context.home, context.settings.guardian
        self._agent, self._requests = agent, requests
        self._folder = self._home.path / Path(self._settings.folder).expanduser()
        self._store = Store(
            self._home.state_of("guardian") / "memory.sqlite",
            self._settings.max_notes,
            flush=context.settings.durability == "disk",
        )
        self._changes: dict[str | None, Callable[[Packet, float], Outcome]] = {
            CONTEXT_SCHEMA: self._report,
            CAPTURE_SCHEMA: self._capture_now,
            REMEMBER_SCHEMA: self._remember,
            FORGET_SCHEMA: self._forget,
        }
        metrics = context.metrics
        self._calls = metrics.counters(
            "memory_calls_total", "Packets about context and memory.", "outcome", ("done", "refused")
        )
        self._captures = metrics.counters(
            "captures_total", "Captures of an agent's context.", "trigger", ("threshold", "request")
        )
        self._unwritten = metrics.counter("capture_log_failures_total", "Logs that could not be written.")
        self._pressure = metrics.histogram(
            "context_pressure_ratio", "Reported shares of a context window.", (0.2, 0.4, 0.6, 0.8, 0.9, 1.0)
        )
        self._stored = metrics.gauge("memory_notes", "Notes that can be recalled, of all agents.")
        self._stored.set(self._store.total())

    def handle(self, packet: Packet, now: float) -> None:
        """Only a query is answered. One that is refused gets `data.error`; anything else raises ValueError."""
        header = packet.header
        try:
            data = dict(self._outcome(packet, now))
        except ValueError as error:
            self._calls["refused"].inc()
            if header.intent != Intent.QUERY:
                raise
            data = {"message": str(error), "error": str(error)}
        else:
            self._calls["done"].inc()
        message = data.pop("message")
        if packet.body.schema == CONTEXT_SCHEMA and "path" in data:
            self._agent.send(
                Intent.ALERT,
                {**data, "caused_by": [header.packet_id]},
                message,
                Priority.HIGH,
                header.origin_id,
                schema=ALERT_SCHEMA,
                packet_id=derived_id(_key(packet), "alert"),
            )
        if header.intent == Intent.QUERY:
            reply_id = derived_id(_key(packet), message)
            self._agent.reply(packet, message, data=data, schema=packet.body.schema, packet_id=reply_id)

    def close(self) -> None:
        self._store.close()

    def _outcome(self, packet: Packet, now: float) -> Outcome:
        schema = packet.body.schema
        if schema == RECALL_SCHEMA:
            owner = self._owner(packet)
            budget = _count(packet, "max_tokens", verbs.DEFAULT_BUDGET, least=1)
            conversation = self._conversation(packet) if owner == packet.sender else ""
            is_asked_for = "conversation" not in packet.data
            notes = reach.within_reach(self._store.notes(owner), conversation, is_asked_for=is_asked_for)
            text, data = recall(notes, self._requests.of(owner, now), min(budget, _LARGEST_BUDGET))
            return {"message": text, "agent": owner, **data}
        if schema not in self._changes:
            raise ValueError(
                f"the guardian does not know the schema {schema!r:.80}; try 'cns remember', 'cns recall' or 'cns mood'"
            )
        outcome = self._store.once(_key(packet), lambda: self._changes[schema](packet, now))
        if schema == FORGET_SCHEMA:
            self._store.compact()
        if "id" in outcome or "notes" in outcome or outcome.get("over"):
            self._stored.set(self._store.total())
        return outcome

    def _owner(self, packet: Packet) -> str:
        sender = packet.header.origin_id
        owner = str(packet.body.data.get("agent") or sender).lower()
        if owner != sender and sender != HUMAN:
            raise ValueError(f"{sender} may use only its own memory; only {HUMAN} may use another's")
        if owner != sender and owner not in (names := self._home.registry.names()):
            raise ValueError(f"there is no agent {owner!r:.80}{did_you_mean(owner, names)}")
        return owner

    def _conversation(self, packet: Packet) -> str:
        """The one that the packet names, or else the one that a coding agent is in, or was in last."""
        if named := packet.data.get("conversation"):
            return derived_id(str(named))
        instance = instances.read(self._home.path, packet.sender)
        latest = instance.session or next(reversed(instance.sessions), "")
        return derived_id(latest) if latest else ""

    def _remember(self, packet: Packet, now: float) -> Outcome:
        text, kind = packet.body.message, packet.body.data.get("kind")
        text = Note.checked("fact", text).text
        is_users = packet.sender == HUMAN and packet.data.get("by") != "model"
        if kind is None:
            guess = judge(Sentence(text), from_user=True)
            kind = guess.kind if guess else "fact"
            if kind in RULES and not is_users:
                kind = "resolution"
        note = Note.checked(
            kind, text, TOP_WEIGHT if kind == "prohibition" and is_users else _REMEMBERED_WEIGHT
        )
        stored = self._store.remember(
            self._owner(packet),
            note,
            bool(packet.data.get("pin")),
            reach.USER if is_users else reach.AGENT,
            Origin(now, self._conversation(packet)),
        )
        return {"message": stored["id"], **stored}

    def _forget(self, packet: Packet, now: float) -> Outcome:
        owner, prefix = self._owner(packet), str(packet.body.data.get("id") or "").removeprefix("#")
        items = {item["id"]: item for item in (*self._store.notes(owner), *self._requests.of(owner, now))}
        ids = [prefix] if prefix in items else [key for key in items if prefix and key.startswith(prefix)]
        if not ids:
            raise ValueError(f"no id starts with {prefix!r:.80} in the memory of {owner}; see 'cns recall'")
        if len(ids) > 1:
            raise ValueError(f"{prefix!r} is ambiguous: {ids[0]} and {ids[1]} start with it; give more of it")
        if "owed" in items[ids[0]]:
            self._requests.dismiss(owner, ids[0])
            self._requests.save(now)
        else:
            # Before the commit, which takes away the text that a second try would look for.
            logs = [self._folder / path.name for path in self._store.logs(owner)]
            erase_note(self._home, owner, items[ids[0]]["text"], logs)
            self._store.forget(owner, ids[0])
        return {"message": f"forgot {ids[0]}", "id": ids[0]}

    def _report(self, packet: Packet, now: float) -> Outcome:
        agent, data = packet.header.origin_id, packet.body.data
        estimate = (
            estimate_messages(_list(packet, "messages"))
            if "messages" in data and "used" not in data
            else None
        )
        use = (
            _count(packet, "used", estimate, least=0),
            _count(packet, "limit", health.DEFAULT_LIMIT, least=1),
        )
        over = health.should_trigger_creative_break(*use, threshold=self._settings.threshold)
        self._pressure.observe(pressure := health.context_pressure(*use))
        self._take_notes(packet, now)
        level = health.format_health(*use)
        outcome = {"message": level, "used": use[0], "limit": use[1], "pressure": pressure, "over": over}
        outcome["health"] = health.context_health(*use).value
        if self._store.press(agent, over):
            captured = self._capture(packet, now, "threshold", level)
            return {
                **outcome,
                **captured,
                "message": f"Your context is filling up ({level}). {captured['message']}",
            }
        if over:
            # What is learnt between the capture and the compaction must survive too.
            self._store.capture(agent)
        return outcome

    def _capture_now(self, packet: Packet, now: float) -> Outcome:
        for note in self._take_notes(packet, now):
            if self._store.is_forgotten(packet.sender, note.text):  # it is still in the agent's transcript
                erase_note(self._home, packet.sender, note.text, ())
        return self._capture(packet, now, "request", "captured on request")

    def _take_notes(self, packet: Packet, now: float) -> list[Note]:
        given = _list(packet, "notes")
        if len(given) > _MOST_NOTES_A_PACKET or not all(isinstance(note, dict) for note in given):
            raise ValueError(f"data.notes must be up to {_MOST_NOTES_A_PACKET} objects with kind and text")
        notes = [
            Note.checked(note.get("kind", "fact"), note.get("text"), note.get("weight", 50)) for note in given
        ]
        notes = [note for note in notes if note.text != ERASED]  # it was forgotten while the packet waited
        if notes := notes + extract(_list(packet, "messages")):
            self._store.report(packet.header.origin_id, notes, Origin(now, self._conversation(packet)))
        return notes

    def _capture(self, packet: Packet, now: float, trigger: str, level: str) -> Outcome:
        agent, moment = packet.header.origin_id, datetime.fromtimestamp(now, UTC)
        self._store.capture(agent)
        notes = reach.within_reach(self._store.notes(agent), self._conversation(packet), is_asked_for=True)
        requests = self._requests.of(agent, now)
        sections = {
            "Pinned": [note["text"] for note in notes if note["pinned"]],
            "Open requests": [request["text"] for request in requests],
            **logbook.sections_of(()),
        }
        for note in notes:
            if not note["pinned"]:
                sections.setdefault(reach.heading_for(note), []).append(note["text"])
        label = f"{logbook.slug(agent)}-{_key(packet)[-12:]}"
        self._captures[trigger].inc()
        outcome = {"notes": len(notes), "requests": len(requests)}
        kept = f"Notes kept: {len(notes)}; open requests: {len(requests)}. Get them back with 'cns recall'."
        try:
            # The log is there already if a crash came between writing it and the commit.
            path = next(self._folder.glob(f"*-{label}.md"), None) or logbook.write(
                self._folder, moment, label, logbook.render(agent, moment, {"Context": level}, sections)
            )
            for old in self._store.add_log(agent, path, self._settings.max_logs):
                (self._folder / old.name).unlink(missing_ok=True)  # a copied home must spare the original's
        except OSError as error:
            # The folder is the user's choice, and its faults must not cost the memory.
            log.error("the log of %s could not be written in %s: %s", agent, self._folder, error)
            self._unwritten.inc()
            return {**outcome, "path": None, "message": f"{kept} The log could not be written: {error}"}
        return {**outcome, "path": str(path), "message": f"{kept} The log is {path}"}


def _key(packet: Packet) -> str:
    return derived_id(packet.header.origin_id, packet.header.packet_id)


def _count(packet: Packet, name: str, default: int | None, *, least: int) -> int:
    value: Any = packet.body.data.get(name, default)
    if type(value) not in (int, float) or not least <= value <= _LARGEST_COUNT:
        raise ValueError(f"{name} must be a number of tokens from {least} up, not {value!r:.50}")
    return int(value)


def _list(packet: Packet, name: str) -> list[Any]:
    value = packet.body.data.get(name, [])
    if not isinstance(value, list):
        raise ValueError(f"data.{name} must be a list, not {value!r:.50}")
    return value
