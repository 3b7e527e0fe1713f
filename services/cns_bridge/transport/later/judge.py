"""Judges what a packet asks about time, and runs whatever is due between batches."""

import time
from contextlib import suppress
from math import inf

from cns_bridge.bus.dead.letters import ID_REUSED
from cns_bridge.bus.fs import filesystems
from cns_bridge.bus.home.directory import Directory
from cns_bridge.bus.journal import Record
from cns_bridge.bus.later import label_for
from cns_bridge.bus.mailbox.timetable import Timed
from cns_bridge.errors import PacketError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.runtime.service import Context
from cns_bridge.timing.moments import to_datetime
from cns_bridge.transport.later.delayed import Delayed
from cns_bridge.transport.later.expiry import Expiry, reason_for
from cns_bridge.transport.later.schedules import Schedules
from cns_bridge.transport.later.timing import Timing
from cns_bridge.transport.routing.admission import Refusal
from cns_bridge.transport.routing.batch import Batch, Original
from cns_bridge.transport.routing.mail import Mail
from cns_bridge.transport.routing.routed import Mark, Routed
from cns_bridge.transport.upkeep.timekeeper import Timekeeper

_TRAVEL = 3.0  # from the sender's own check of a time to the outbox


class Later:
    def __init__(self, context: Context, directory: Directory, routed: Routed, clock: Timekeeper) -> None:
        home, metrics = context.home, context.metrics
        self._routed, self.clock = routed, clock
        self._last_written: dict[tuple[str, str], float] = {}  # by sender and priority
        self._limit = context.settings.later.max_packets
        self._delayed = Delayed(home, directory, clock, metrics)
        self._schedules = Schedules(home, context.settings, clock, metrics)
        self._expiry = Expiry(home, directory, clock, metrics)
        self._advance_at = 0.0
        metrics.gauge(
            "next_due_seconds", "Until the next delayed packet or schedule: below 0 if overdue, +Inf if none."
        ).set_function(lambda: min(self._delayed.next_due(), self._schedules.next_due()))

    def look_at_the_clock(self) -> bool:
        """Says whether it has been stepped."""
        if stepped := self.clock.look():
            self._schedules.plan()
            self._advance_at = 0.0
        return stepped

    def advance(self) -> float:
        """Does a slice of what is due, and returns the seconds until the next."""
        now = self.clock.now()
        if now >= self._advance_at:
            pauses = self._delayed.advance(), self._schedules.advance(), self._expiry.advance()
            self._advance_at = now + min(*pauses, 2.0)
        return max(0.0, self._advance_at - now)

    def before_commit(self, batch: Batch) -> None:
        if self._delayed.write():
            self._advance_at = 0.0
        for inbox, copies in batch.copies.items():
            if deadlines := [stem.deadline for stem, _ in copies if stem.ttl is not None]:
                self._expiry.note(inbox.record.name, min(deadlines), max(deadlines))
                self._advance_at = min(self._advance_at, *deadlines)

    def now(self, life: float = inf) -> Timing:
        """For a copy that no sender has just sent."""
        now = self.clock.now()
        return Timing(self.clock.stamp, now, True, now + life)

    def judge(self, batch: Batch, original: Original, mail: Mail, mark: Mark) -> Timing | None:
        """The timing of a packet that is to be delivered now. None if it has been dealt with. Raises Refusal."""
        began, asked = self._first_seen(original), mail.terms.asked
        seen = began is not None
        if not asked:
            return Timing(self.clock.stamp, began or 0.0, seen)
        began, entry = began or self._written(original), original.entry
        if asked.get("delay") or "at" in asked:
            held_id = derived_id("delayed", mail.header.origin_id, mail.header.packet_id)
            held = self._routed.get("", held_id)
            if held and held.digest != mark.digest:
                raise Refusal("duplicate_id", ID_REUSED, mail.header)
            if not (held and entry.ours and entry.stem.waited_ms):
                if not held:
                    self._hold(batch, original, mail, began, held_id, mark)
                batch.originals.append(original)
                return None
            if (due := entry.stem.first_seen) is not None:  # or it is a replayed dead letter
                began, seen = due, True
        deadline = began + asked.get("ttl", inf) - asked.get("age", 0)
        if deadline > self.clock.now():
            if "publish" in asked and entry.stem.first_seen is None:  # a replayed dead letter
                seen = False
            elif "publish" in asked and not seen and self.clock.knows_the_outage:
                began, seen = self._earliest(original), True
            return Timing(self.clock.stamp, began, seen, deadline)
        self._expiry.counts["publication" if "publish" in asked else "mail"].inc()
        if "publish" not in asked:
            raise Refusal("expired", reason_for(asked["ttl"], "before it could be routed"), mail.header)
        batch.originals.append(original)
        return None

    def _hold(
        self, batch: Batch, original: Original, mail: Mail, written: float, held_id: str, mark: Mark
    ) -> None:
        header, asked = mail.header, mail.terms.asked
        if self._delayed.counts[header.origin_id] >= self._limit:
            limit = f"limit max_packets = {self._limit} under [later]"
            raise Refusal("limit", f"{header.origin_id} has too many delayed packets ({limit})", header)
        label = label_for(header, self.clock.stamp())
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

    def _first_seen(self, original: Original) -> float | None:
        if (seen := original.entry.seen) is None:
            return None
        seen += self.clock.setting.offset
        if original.outbox.evented and original.status:
            return self.clock.date(seen, original.status.st_ctime)
        return seen

    def _earliest(self, original: Original) -> float:
        """A bound on the age of a file that came while nobody looked, so that a trigger can judge a reading.

        The time in its name counts too, since in a copy of the home every file has just been changed.
        """
        clock, entry = self.clock, original.entry
        named = entry.stem.stamp / 1e9 + (0.0 if entry.ours else clock.setting.ahead)
        return min(self._written(original) - clock.set_back_by, named)

    def _written(self, original: Original) -> float:
        """For a file that came while nobody looked. Its age is read on the clock of its own filesystem."""
        folder, there = original.outbox.folder(), time.time()
        if not filesystems.is_local(folder.path):
            with suppress(OSError):
                there = folder.now()
        age = there - original.status.st_ctime if original.status else 0.0
        return self.clock.now() - max(0.0, age if age >= 0 else age + self.clock.set_back_by)
