"""Keeps the index up with the journal, tells senders of what it refused, and answers for traces."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from cns_bridge.bus.fs.database import is_damage
from cns_bridge.bus.journal.reserve import is_short_of_room
from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.client.verbs.ledger import LEDGER
from cns_bridge.contracts.bounce import bounce
from cns_bridge.contracts.schemas import (
    DECISION_SCHEMA,
    EDGE_SCHEMA,
    ERASE_SCHEMA,
    RECORDED_SCHEMA,
    STATE_SCHEMA,
    TRACE_SCHEMA,
)
from cns_bridge.ledger import drawing, erasing, tracing
from cns_bridge.ledger.entries import storable
from cns_bridge.ledger.index import Index, bytes_in
from cns_bridge.ledger.upkeep.keeper import LOOK_IN_A_FLOOD, Keeper
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.service import Context, MailService

Result = TypeVar("Result")

MAX_TRACE = 2000

_READ_EVERY = 0.3
_GAUGES = {
    "ledger_lag_batches": "Batches in the journal that are not yet in the index.",
    "ledger_lag_seconds": "How long ago the index was last level with the journal.",
    "ledger_index_bytes": "Size of the index on disk.",
    "journal_bytes": "Size of the journal on disk.",
}


def _reply_id(packet: Packet) -> str:
    return derived_id(LEDGER, packet.sender, packet.id)


class Ledger(MailService):
    takes_loose = True
    erasing_schemas = (ERASE_SCHEMA,)

    def __init__(self, context: Context) -> None:
        self._index = Index(context.home)
        self._keeper = Keeper(context.home, context.settings.ledger.max_readings_bytes)
        if is_short_of_room(context.home):
            self._keeper.make_room()
        super().__init__(context)
        self._is_level = self._is_hurried = False
        self._level_at = self._judge_at = time.monotonic()
        self._indexed = self.metrics.counter(
            "ledger_records_indexed_total", "Journal records that it indexed."
        )
        self._traces = self.metrics.counter("ledger_traces_total", "Traces sent in answer to packets.")
        self.metrics.sampled(_GAUGES, self._sample)

    def step(self) -> None:
        """In the background, a flood on a busy machine would outrun the budget for readings."""
        if time.monotonic() >= self._judge_at:
            self._judge_at = time.monotonic() + _READ_EVERY
            self._keeper.watch_for_a_flood()
            self._is_hurried = self._keeper.is_flooded() or (self._is_hurried and not self._is_level)
        if self._is_hurried:
            self.context.priority.in_the_foreground(self._step)
        else:
            self._step()

    def _step(self) -> None:
        """Mail waits while the index is behind, since no answer could be trusted."""
        self._keeper.advance(index_is_level=self._is_level)
        self._keeper.report(self._tell_human)
        try:
            if self._is_level:
                super().step()
            else:
                self._advance()
        except sqlite3.OperationalError:  # the index may need more room than there is
            self._keeper.make_room()
            raise

    def tick(self, now: float) -> float:
        self._advance(gently=True)
        return LOOK_IN_A_FLOOD if self._keeper.is_flooded() else _READ_EVERY

    def handle(self, claim: Claim) -> None:
        """Every packet is indexed from the journal, so most need nothing here."""
        packet = claim.packet
        if packet.is_notice or packet.is_loose:
            return
        if packet.body.schema in (DECISION_SCHEMA, EDGE_SCHEMA):
            self._give_verdict(packet)
        elif packet.header.intent == Intent.QUERY:
            try:
                self._answer(packet)
            except ValueError as error:  # the asker's mistake, so there is nothing to keep as a dead letter
                notice = bounce(LEDGER, packet.sender, packet.header, str(error), None, packet.thread)
                notice.header.packet_id = _reply_id(packet)
                self.agent.transport.send(self.agent.signed(notice))

    def close(self) -> None:
        self._index.close()
        super().close()

    def _answer(self, packet: Packet) -> None:
        if packet.body.schema == ERASE_SCHEMA:
            outcome = erasing.erase(self.home, self._index, packet.sender, packet.data.get("ids"))
            self._reply(packet, "erased", outcome, ERASE_SCHEMA)
        elif packet.body.schema == STATE_SCHEMA:
            self._advance()
            state = {name.removeprefix("ledger_"): value for name, value in self._sample().items()}
            self._reply(packet, f"{state['lag_batches']} batches behind", state, STATE_SCHEMA)
        else:
            self._send_trace(packet)

    def _advance(self, *, gently: bool = False) -> None:
        self._is_level = False
        with suppress(BlockingIOError), self._index.writing(_READ_EVERY):  # else a command is doing the work
            self._advance_as_writer(gently=gently)

    def _advance_as_writer(self, *, gently: bool = False) -> None:
        before = self._index.added
        self._is_level = not self._index.advance(gently=gently)
        self._indexed.inc(self._index.added - before)
        if self._is_level:
            self._level_at = time.monotonic()

    def _read_when_level(self, read: Callable[[sqlite3.Connection], Result]) -> Result:
        """Reads as the writer, so that no rebuild takes the index away in the meantime."""
        while not self.context.stopping.is_set():
            with suppress(BlockingIOError), self._index.writing(_READ_EVERY):
                self._advance_as_writer()
                try:
                    if self._is_level:
                        return read(self._index.db)
                except sqlite3.DatabaseError as error:
                    if is_damage(error):
                        self._index.discard()
                    raise OSError(f"the index cannot be read: {error}") from error
        raise InterruptedError("the service is stopping, so the packet will wait")

    def _give_verdict(self, packet: Packet) -> None:
        def look_up(db: sqlite3.Connection) -> list[tuple[str | None]]:
            key = storable(packet.header.packet_id), packet.header.origin_id
            return db.execute("SELECT reason FROM verdicts WHERE id = ? AND origin = ?", key).fetchall()

        verdicts = []
        with suppress(FileNotFoundError, sqlite3.DatabaseError):  # a burst is then indexed once, not for each
            verdicts = look_up(self._index.db)
        verdicts = verdicts or self._read_when_level(look_up)
        if verdicts and verdicts[0][0]:
            raise ValueError(verdicts[0][0])
        if packet.header.intent == Intent.QUERY:
            if not verdicts:
                raise ValueError("it is no longer in the journal; see 'cns ledger verify'")
            self._reply(packet, "recorded", {}, RECORDED_SCHEMA)

    def _send_trace(self, packet: Packet) -> None:
        data = packet.body.data
        wanted, limit = data.get("id", packet.body.message.strip()), data.get("limit", tracing.DEFAULT_LIMIT)
        if not (isinstance(wanted, str) and wanted):
            raise ValueError("give the id to trace as the message, or as data.id")
        if type(limit) is not int or not 1 <= limit <= MAX_TRACE:
            raise ValueError(f"limit must be a whole number from 1 to {MAX_TRACE}, not {limit!r:.40}")
        asker = packet.header.origin_id

        def trace(db: sqlite3.Connection) -> dict[str, Any]:
            start = wanted if asker == HUMAN else tracing.resolve_for(db, wanted, asker)
            return tracing.trace(db, self.home, start, limit)

        story = self._read_when_level(trace)
        lines = [*drawing.tree(story), *([drawing.CUT] if story["truncated"] else [])]
        self._reply(packet, "\n".join(lines), story, TRACE_SCHEMA)
        self._traces.inc()

    def _reply(self, packet: Packet, message: str, data: dict[str, Any], schema: str) -> None:
        self.agent.reply(packet, message, data=data, schema=schema, packet_id=_reply_id(packet))

    def _tell_human(self, subject: str, text: str) -> None:
        """The bus routes an id once, so each subject is told once."""
        packet_id = derived_id("ledger", "readings", subject)
        self.agent.send(Intent.ALERT, message=text, destination_id=HUMAN, packet_id=packet_id)

    def _sample(self) -> dict[str, float]:
        lag = self._index.lag()
        return {
            "ledger_lag_batches": lag,
            "ledger_lag_seconds": time.monotonic() - self._level_at if lag else 0.0,
            "ledger_index_bytes": self._index.size(),
            "journal_bytes": bytes_in(list(self.home.journal.iterdir())),
        }
