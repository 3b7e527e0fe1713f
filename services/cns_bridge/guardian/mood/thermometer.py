"""The guardian's reading of the bus: exports the dials, answers for them, and rings once an episode.

state/guardian/rings.json holds when each kind of episode was last seen. A ring is written there before it
is sent and struck out afterwards, so a crash between the two sends the same packet again, which the
transport routes once.
"""

import logging
import math
import time
from typing import Any

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.journal import Batch
from cns_bridge.client.agent import Agent
from cns_bridge.contracts.schemas import MOOD_SCHEMA, RING_SCHEMA
from cns_bridge.guardian.mood.dials import DialBank
from cns_bridge.guardian.mood.listener import Listener
from cns_bridge.guardian.mood.room import Message
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.text import one_line
from cns_bridge.runtime.service import Context

log = logging.getLogger(__name__)

_FORMAT = RecordFormat()
_PRIORITIES = {"panic": Priority.CRITICAL, "laugh": Priority.LOW}
_LOOK_EVERY, _EXPORT_EVERY, _FADE_EVERY = 0.2, 1.0, 5.0
_QUOTED = 5
_FIGURES = {
    "warmth": "The warmth of the bus, from -1 to 1.",
    "kappa": "How far the dials are from the middle.",
    "handshake": "Cargo less receipts, as a share of the messages in the window.",
    "agents": "Agents heard in the window.",
}


class Thermometer:
    def __init__(self, context: Context, agent: Agent) -> None:
        self._home, self._settings, self._agent = context.home, context.settings.mood, agent
        metrics = context.metrics
        self._dials = metrics.gauges("mood_dial", "The reading of each dial.", "dial", DialBank().names())
        self._figures = {name: metrics.gauge(f"mood_{name}", text) for name, text in _FIGURES.items()}
        self._rings = metrics.counters("mood_rings_total", "Rings sent.", "kind", _PRIORITIES)
        self._heard = metrics.counter("mood_packets_total", "Packets from agents that were counted.")
        self._read = metrics.counter("mood_packets_read_total", "Packets whose words were read.")
        self._listener = Listener(self._settings, time.time())
        self._looked = self._exported = 0.0
        self._path = self._home.state_of("guardian") / "rings.json"
        self._episodes, unsent = self._load()
        self._saved = dict(self._episodes)
        if unsent:
            self._send(unsent)

    def observe(self, batch: Batch) -> None:
        self._listener.observe(batch)

    def tick(self, now: float) -> None:
        if abs(now - self._looked) < _LOOK_EVERY:
            return
        self._looked = now
        listener = self._listener
        listener.advance(now)
        for kind in self._settings.rings:
            self._consider(kind, now)
        if abs(now - self._exported) >= (_EXPORT_EVERY if listener.heard or listener.read else _FADE_EVERY):
            self._exported = now
            self._export()

    def answer(self, packet: Packet) -> None:
        header = packet.header
        if header.intent == Intent.RESPONSE:
            return
        self._listener.advance(time.time())
        reading = self._export()
        reply_id = derived_id("mood", header.origin_id, header.packet_id)
        self._agent.reply(packet, reading["status"], data=reading, schema=MOOD_SCHEMA, packet_id=reply_id)

    def _export(self) -> dict[str, Any]:
        listener = self._listener
        reading = listener.space().to_dict()
        for name, gauge in self._dials.items():
            gauge.set(reading["dials"][name])
        for name, gauge in self._figures.items():
            gauge.set(reading[name])
        self._heard.inc(listener.heard)
        self._read.inc(listener.read)
        listener.heard = listener.read = 0
        return reading

    def _consider(self, kind: str, now: float) -> None:
        settings = self._settings
        lately = now - settings.ring_within
        if not (cries := self._listener.cries(kind, lately)):
            return
        needed = max(settings.agents, math.ceil(round(settings.share * self._listener.speakers(lately), 6)))
        if len(cries) < needed:
            return
        # Enough agents have cried from `since` on. If that follows the `last` time closely, it is the same episode.
        # Both times come from the journal, so replaying it after a restart finds nothing new.
        since, last = cries[needed - 1].ts, self._episodes.get(kind)
        # `now` bounds it so that a clock that was set back cannot silence the bell for long.
        self._episodes[kind] = min(now, max(since, last or 0.0))
        if last is None or since > last + settings.ring_within:
            ring = self._compose(kind, cries, since)
            self._save(ring)
            self._send(ring)
            self._rings[kind].inc()
        elif abs(self._episodes[kind] - self._saved.get(kind, 0.0)) > settings.ring_within / 10:
            self._save()

    def _compose(self, kind: str, cries: list[Message], since: float) -> dict[str, Any]:
        """The keywords of `send`."""
        to = self._settings.notify.lower()
        if not self._home.registry.reaches(self._home.resolve(to)):
            log.warning("[mood] notify names %r, which is no agent; ringing %s instead", to, HUMAN)
            to = HUMAN
        quotes = "".join(f"\n  {cry.author}: {one_line(cry.prose)}" for cry in cries[:_QUOTED])
        return {
            "packet_id": derived_id("ring", kind, repr(since)),
            "destination_id": to,
            "intent": Intent.ALERT if to == HUMAN else Intent.COMMAND,
            "priority": _PRIORITIES[kind],
            "schema": RING_SCHEMA,
            "message": f"Fleet-wide {kind}: {len(cries)} agents within {self._settings.ring_within:g} s.{quotes}",
            "data": {"kind": kind, "senders": sorted(cry.author for cry in cries), **self._export()},
        }

    def _send(self, ring: dict[str, Any]) -> None:
        self._agent.send(**ring)
        self._save()

    def _save(self, unsent: dict[str, Any] | None = None) -> None:
        state = {"episodes": self._episodes, "unsent": unsent}
        _FORMAT.write(self._path, state, flush=self._home.settings.flushes)
        self._saved = dict(self._episodes)

    def _load(self) -> tuple[dict[str, float], dict[str, Any] | None]:
        try:
            state = _FORMAT.read(self._path)
            if state["unsent"]:
                self._agent.compose(**state["unsent"])
            return {kind: float(since) for kind, since in state["episodes"].items()}, state["unsent"]
        except FileNotFoundError:
            return {}, None
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            log.warning("cannot use %s (%s); an episode in progress may ring again", self._path, error)
            return {}, None
