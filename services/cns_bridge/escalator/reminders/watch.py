"""Follows the journal for packets that go unanswered, and for mail that reaches a person.

The cursor is committed with what was learnt up to it, so a restart neither misses a packet nor reports one
twice. Notices go out only when the journal has been read to the present, where a reply may still be found.
"""

import json
import time
from contextlib import suppress
from math import inf
from typing import Any

from cns_bridge.bus.fs.set_aside import NUMBER, check_rows, require
from cns_bridge.bus.journal import Batch, Cursor, Follower, packet_of, positions
from cns_bridge.bus.journal.pace import Pace
from cns_bridge.client.connection import BusAgent
from cns_bridge.contracts.jobs import State
from cns_bridge.contracts.schemas import NOTICE_SCHEMA
from cns_bridge.errors import PacketError
from cns_bridge.escalator.reminders import unanswered
from cns_bridge.escalator.reminders.notify import Notifier
from cns_bridge.escalator.store import Store
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import EVERYONE, HUMAN, SERVICES
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.text import one_line
from cns_bridge.runtime.metrics import Metrics
from cns_bridge.runtime.settings import Settings

_MOST_WATCHED = 100_000
_AT_ONCE = 100
_READ_SECONDS = 0.03
_SAVE_EVERY = 5.0
_FIRST_START_GRACE = 60.0  # what fell due longer ago than this, at the very first start, is history
_PRIORITY_KEY = b'"priority":"'


def _load_mark(saved: dict[str, Any]) -> dict[str, Any]:
    segment, offset, number, mac = saved["cursor"]
    count, lines, ran = saved.get("notify") or (0, [], 0.0)
    require(int, segment, offset, number, count)
    require(NUMBER, saved.get("since", 0), ran)
    require(list, lines)
    return {**saved, "cursor": Cursor(segment, offset, number, bytes.fromhex(mac))}


def _check_watched(quoted_id: str, origin: str, recipient: str, due: float, facts: str) -> None:
    intent, priority, bumped, sent, gist = json.loads(facts)
    require(str, quoted_id, json.loads(quoted_id), origin, recipient, intent, priority, gist)
    require(NUMBER, due, sent)
    Priority(bumped)


class Watch:
    def __init__(
        self, agent: BusAgent, settings: Settings, store: Store, metrics: Metrics, now: float
    ) -> None:
        self._agent, self._store = agent, store
        self._terms = {priority: unanswered.first_met(settings.escalation, priority) for priority in Priority}
        self._initials = {priority.encode()[0] for priority, terms in self._terms.items() if terms}
        self._follower, self._pace = Follower(agent.home), Pace(_SAVE_EVERY)
        check_rows(store.db, "watched", _check_watched)
        saved = store.mark("journal", _load_mark) or {}
        if saved:
            self._follower.cursor = saved["cursor"]
        else:
            self._follower.seek_recent(2)
        self._since: float = saved.get("since", now - _FIRST_START_GRACE)
        self.notifier = Notifier(settings.escalator, agent.home.path, metrics, saved.get("notify"))
        self.count: int = store.one("SELECT count(*) FROM watched")
        self._changed = False
        self._notices = metrics.counter("escalations_total", "Packets reported as unanswered.")
        self._unwatched = metrics.counter("packets_unwatched_total", "Packets not watched, for lack of room.")
        metrics.gauge("packets_watched", "Packets that will be reported if no reply comes.").set_function(
            lambda: self.count
        )
        with store.change():
            self._save(now)
        positions.publish(agent.home, agent.agent_id, self._saved)

    def tick(self, now: float) -> bool:
        """Says whether there is more to do at once."""
        backlog, saved_at = self.notifier.backlog, self._saved_at
        with self._store.change():
            read_to = self._read()
            more = read_to != inf
            if read_to > now - 1:
                more |= self._report(min(now, read_to))
                self.notifier.tick(now)
            moved = self._follower.cursor != self._saved and self._pace.is_due()
            if moved or self._changed or backlog != self.notifier.backlog:
                self._save(now)
        if self._saved_at // _SAVE_EVERY != saved_at // _SAVE_EVERY:
            positions.publish(self._agent.home, self._agent.agent_id, self._saved)
        return more

    def _read(self) -> float:
        """Reads for a moment. Returns the time that it reached: infinity at the journal's end."""
        stop = time.monotonic() + _READ_SECONDS
        for batch in self._follower.read():
            self._observe(batch)
            self._pace.observe(batch.records)
            if time.monotonic() >= stop:
                return batch.time
        return inf

    def _observe(self, batch: Batch) -> None:
        notifying = self.notifier.command and batch.time >= self._since
        for record in batch.records:
            if (
                record["event"] != "routed"
                or not (record["copies"] or record.get("jobs"))
                or "topic" in record
            ):
                continue
            for _, (_, job_id, worker), facts in record.get("jobs", ()):
                if worker == HUMAN and facts.get("state") == State.CANCELLED:
                    self.notifier.withdraw(job_id)
            for_a_person = notifying and any(name == HUMAN for name, _ in record["copies"])
            # Most packets need no parsing. The header comes last, and a quote inside a string is escaped.
            text = record["packet"]
            covered = text[text.rfind(_PRIORITY_KEY) + len(_PRIORITY_KEY)] in self._initials
            if not (covered or for_a_person or self.count):
                continue
            packet = packet_of(record)
            if self.count and unanswered.is_a_reply(packet):
                self._cancel(packet)
            if covered and unanswered.is_owed_a_reply(packet):
                self._add(packet, batch.time)
            if for_a_person and packet.header.intent != Intent.RESPONSE:
                self.notifier.add(packet)

    def _add(self, packet: Packet, sent: float) -> None:
        header = packet.header
        terms = self._terms[header.priority]
        if terms is None or sent + terms[0] < self._since or unanswered.lapses_within(packet, terms[0]):
            return
        if self.count >= _MOST_WATCHED:
            self._unwatched.inc()
            return
        facts = header.intent, header.priority, terms[1], sent, one_line(packet.body.message, 200)
        row = json.dumps(header.packet_id), header.origin_id, header.destination_id, sent + terms[0]
        added = self._store.run(
            "INSERT OR IGNORE INTO watched VALUES (?, ?, ?, ?, ?)", (*row, json.dumps(facts))
        )
        self.count += added.rowcount
        self._changed = True

    def _cancel(self, reply: Packet) -> None:
        """The reply must come from the recipient or a service. An agent with no home may address it to hermes."""
        header = reply.header
        removed = self._store.run(
            "DELETE FROM watched WHERE id = ? AND ? IN (origin, 'escalator') AND (? OR recipient IN (?, ?))",
            (
                json.dumps(header.correlation_id),
                header.destination_id,
                header.origin_id in SERVICES,
                header.origin_id,
                EVERYONE,
            ),
        ).rowcount
        self.count -= removed
        self._changed |= bool(removed)

    def _report(self, now: float) -> bool:
        if not self.count:
            return False
        due = self._store.run(
            "SELECT * FROM watched WHERE due <= ? ORDER BY due LIMIT ?", (now, _AT_ONCE)
        ).fetchall()
        for quoted_id, origin, recipient, _, facts in due:
            self._store.run("DELETE FROM watched WHERE id = ? AND origin = ?", (quoted_id, origin))
            self.count -= 1
            self._changed = True
            self._notices.inc()
            intent, priority, bumped, sent, gist = json.loads(facts)
            about, waited = json.loads(quoted_id), now - sent
            who = (
                "nobody has"
                if recipient == EVERYONE
                else f"{HUMAN if recipient == 'escalator' else recipient} has not"
            )
            message = f"{who} answered this {intent} from {origin} in {waited:,.0f} s: {gist}"
            data = {
                "sender": origin,
                "recipient": recipient,
                "intent": intent,
                "priority": priority,
                "waited_seconds": round(waited, 3),
            }
            for to in unanswered.told_about(recipient):
                notice_id = derived_id("escalator", "notice", origin, about, to)
                with suppress(PacketError):  # only an id as large as a packet could cause it
                    self._store.post(
                        self._agent.compose(
                            Intent.ESCALATION,
                            data,
                            message,
                            bumped,
                            to,
                            about,
                            NOTICE_SCHEMA,
                            packet_id=notice_id,
                        )
                    )
        return len(due) == _AT_ONCE

    def _save(self, now: float) -> None:
        cursor = self._saved = self._follower.cursor
        positions.secure(self._agent.home, cursor)
        self._pace.note_saved()
        place = [*cursor[:3], cursor.mac.hex()]
        self._store.set_mark(
            "journal", {"cursor": place, "since": self._since, "notify": self.notifier.backlog}
        )
        self._saved_at, self._changed = now, False
