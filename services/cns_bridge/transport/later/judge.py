"""Judges what a packet asks about time, and runs whatever is due between batches."""

import time
from contextlib import suppress
from math import inf

from cns_bridge.bus.backup.mark import Restoration
from cns_bridge.bus.dead.letters import ID_REUSED
from cns_bridge.bus.fs import filesystems
from cns_bridge.bus.home.directory import Directory
from cns_bridge.bus.journal import Record
from cns_bridge.bus.mailbox.timetable import Timed
from cns_bridge.bus.timing.later import label_for
from cns_bridge.errors import PacketError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.runtime.service import Context
from cns_bridge.timing.moments import to_datetime
from cns_bridge.transport.later.delayed import Delayed
from cns_bridge.transport.later.expiry import Expiry, kind_of, reason_for
from cns_bridge.transport.later.schedules import Schedules
from cns_bridge.transport.later.timekeeper import Timekeeper, Timing
from cns_bridge.transport.routing.admission import Refusal
from cns_bridge.transport.routing.batch import Batch, Original
from cns_bridge.transport.routing.floods import Floods
from cns_bridge.transport.routing.mail import Mail
from cns_bridge.transport.routing.routed import Mark, Routed
from cns_bridge.transport.upkeep.chores import Chore

_TRAVEL = 3.0  # from the sender's own check of a time to the outbox


class Later:
    def __init__(
        self, context: Context, directory: Directory, routed: Routed, clock: Timekeeper, floods: Floods
    ) -> None:
        home, metrics = context.home, context.metrics
        self._routed, self.clock = routed, clock
        self._restored = Restoration.of(home)
        self._last_written: dict[tuple[str, str], float] = {}  # by sender and priority
        self._limit = context.settings.later.max_packets
        self._delayed = Delayed(home, directory, clock, metrics)
        self._schedules = Schedules(home, context.settings, clock, metrics)
        self._expiry = Expiry(home, directory, clock, floods, metrics)
        self._releasing, self._expiring = Chore(self._delayed.advance), Chore(self._expiry.advance)
        self.chores = [self._releasing, Chore(self._schedules.advance), self._expiring]
        metrics.gauge(
            "next_due_seconds", "Until the next delayed packet or schedule: below 0 if overdue, +Inf if none."
        ).set_function(lambda: min(self._delayed.next_due(), self._schedules.next_due()))

    def follow_the_clock(self) -> None:
        """After it has been stepped."""
        self._schedules.plan()

    def before_commit(self, batch: Batch) -> None:
        if self._delayed.write():
            self._releasing.hasten()
        for inbox, copies in batch.copies.items() if batch.expires else ():
            if deadlines := [stem.deadline for stem, _ in copies if stem.ttl is not None]:
                self._expiry.note(inbox.record.name, min(deadlines), max(deadlines))
                self._expiring.hasten(min(deadlines) - self.clock.now())

    def now(self, ttl: float = inf) -> Timing:
        """For a copy that no sender has just sent."""
        now = self.clock.now()
        return Timing(self.clock, now, True, now + ttl)

    def judge(self, batch: Batch, original: Original, mail: Mail, mark: Mark) -> Timing | None:
        """The timing of a packet that is to be delivered now. None if it has been dealt with. Raises Refusal."""
        entry, asked, began = original.entry, mail.terms.asked, 0.0
        seen = entry.seen is not None
        if entry.seen is not None:
            began = entry.seen + self.clock.setting.offset
            if original.outbox.evented and original.status:
                began = self.clock.date(began, original.status.st_ctime)
        if not asked:
            return Timing(self.clock, began, seen)
        if not seen:
            began = self._written(original)
        if asked.get("delay") or "at" in asked:
            held_id = derived_id("delayed", mail.header.origin_id, mail.header.packet_id)
            held = self._routed.get("", held_id)
            if held and held.digest != mark.digest:
                raise Refusal("duplicate_id", ID_REUSED, mail.header)
            if not (held and entry.ours and entry.stem.waited_ms):
                # A backup may have the original and its record, and have missed the file that was held.
                if not held or entry.stem.stamp / 1e9 <= self._restored.clock:
                    self._hold(batch, original, mail, began, held_id, mark)
                batch.originals.append(original)
                return None
            if (due := entry.stem.first_seen) is not None:  # or it is a replayed dead letter
                began, seen = due, True
        deadline = began + asked.get("ttl", inf) - asked.get("age", 0)
        if deadline != inf and deadline <= self.clock.now():
            kind = kind_of(mail.header, is_published="publish" in asked)
            self._expiry.counts[kind].inc()
            if kind == "mail":
                raise Refusal("expired", reason_for(asked["ttl"], "before it could be routed"), mail.header)
            if kind == "turn":  # a publication goes on, to the journal and to the services
                batch.originals.append(original)
                return None
        if "publish" in asked and entry.stem.first_seen is None:  # a replayed dead letter
            seen = False
        elif "publish" in asked and not seen and self.clock.knows_the_outage:
            began, seen = self._earliest(original), True
        return Timing(self.clock, began, seen, deadline)

    def _hold(
        self, batch: Batch, original: Original, mail: Mail, written: float, held_id: str, mark: Mark
    ) -> None:
        header, asked = mail.header, mail.terms.asked
        if self._delayed.counts[header.origin_id] >= self._limit:
            limit = f"limit max_packets = {self._limit} under [later]"
            raise Refusal("limit", f"{header.origin_id} has too many delayed packets ({limit})", header)
        label = label_for(header, next(self.clock.stamps))
        if "at" in asked:
            try:
                envelope.check_time_to_come(asked["at"], written - self.clock.setting.ahead - _TRAVEL)
            except PacketError as error:
                raise Refusal.of(error, header) from None
            timed = Timed.at(to_datetime(asked["at"]).timestamp(), label, on_wall=True)
        else:
            # When a file was written is known only roughly, and equal delays must keep their sender's order.
            line = header.origin_id, header.priority
            written = self._last_written[line] = max(written, self._last_written.get(line, 0.0) + 2e-6)
            timed = Timed.at(written + asked["delay"], label)
        self._delayed.hold(
            header.origin_id, timed, original.outbox.folder().read(original.entry.name, CEILINGS)[0]
        )
        record: Record = {"event": "delayed", "origin": "", "id": held_id, "mark": Mark(mark.digest, 0)}
        self._routed.add_record(record)
        batch.records.append(record)

    def _earliest(self, original: Original) -> float:
        """A bound on the age of a file that came while nobody looked, so that a trigger can judge a reading.

        The time in its name counts too, since in a copy of the home every file has just been changed.
        """
        clock, entry = self.clock, original.entry
        named = entry.stem.stamp / 1e9 + (0.0 if entry.ours else clock.setting.ahead)
        return min(self._written(original) - clock.set_back_by, named)

    def _written(self, original: Original) -> float:
        """For a file that came while nobody looked. Its age is read on the clock of its own filesystem."""
        entry = original.entry
        if entry.ours and entry.stem.stamp / 1e9 <= self._restored.clock:  # the restore has changed its file
            return entry.stem.stamp / 1e9
        folder, there = original.outbox.folder(), time.time()
        if not filesystems.is_local(folder.path):
            with suppress(OSError):
                there = folder.now()
        age = there - original.status.st_ctime if original.status else 0.0
        return self.clock.now() - max(0.0, age if age >= 0 else age + self.clock.set_back_by)
