"""Follows the journal for open requests and the bus's mood, and answers for agents' memory."""

import time

from cns_bridge.bus.journal import Follower, positions
from cns_bridge.bus.journal.pace import Pace
from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.contracts.schemas import FORGET_SCHEMA, MOOD_SCHEMA
from cns_bridge.guardian.context.keeper import Keeper
from cns_bridge.guardian.context.requests import OpenRequests
from cns_bridge.guardian.mood.thermometer import Thermometer
from cns_bridge.runtime.service import Context, MailService

_READ_EVERY = 0.25
_SAVE_EVERY = 5.0
# The mood's window is not saved, so this much of the journal is read again at each start.
_REPLAYED_SEGMENTS = 2


class Guardian(MailService):
    erasing_schemas = (FORGET_SCHEMA,)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        settings = self.settings.guardian
        self._requests = OpenRequests(
            self.home.state_of("guardian") / "requests.json",
            settings.max_requests,
            settings.request_days * 86_400,
        )
        self._keeper = Keeper(context, self.agent, self._requests)
        self._thermometer = Thermometer(context, self.agent)
        self._records = self.metrics.counter("journal_records_read_total", "Journal records read.")
        self._open = self.metrics.gauge("open_requests", "Unanswered requests that the guardian holds.")
        self._saved, self._pace = self._requests.cursor, Pace(_SAVE_EVERY)
        self._follower = Follower(self.home)
        self._follower.seek_recent(_REPLAYED_SEGMENTS)
        if self._saved.segment < self._follower.cursor.segment:
            self._follower.cursor = self._saved
        positions.publish(self.home, context.name, self._saved)
        self._follow()

    def handle(self, claim: Claim) -> None:
        packet = claim.packet
        # Notices, and answers to the guardian's own alerts and commands, need nothing.
        if packet.is_notice or packet.header.correlation_id:
            return
        self._follow()
        if packet.body.schema == MOOD_SCHEMA:
            self._thermometer.answer(packet)
        else:
            self._keeper.handle(packet, time.time())

    def tick(self, now: float) -> float:
        self._follow()
        self._thermometer.tick(now)
        if self._requests.cursor != self._saved and self._pace.is_due():
            positions.secure(self.home, self._requests.cursor)
            self._requests.save(now)
            self._saved = self._requests.cursor
            self._pace.note_saved()
            positions.publish(self.home, self.context.name, self._saved)
        return _READ_EVERY

    def close(self) -> None:
        self._keeper.close()
        super().close()

    def _follow(self) -> None:
        records = 0
        for batch in self._follower.read():
            self._requests.observe(batch)
            self._thermometer.observe(batch)
            self._pace.observe(batch.records)
            records += len(batch.records)
            if self.context.stopping.is_set():
                break
        if records:
            self._records.inc(records)
            self._open.set(len(self._requests))
