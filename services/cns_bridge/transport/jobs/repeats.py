"""Gives an ask that has been routed before its stored reply."""

from collections.abc import Callable

from cns_bridge.contracts.bounce import bounce
from cns_bridge.contracts.jobs import JobKey, State
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.names import TRANSPORT
from cns_bridge.protocol.packet import Header, Packet
from cns_bridge.transport.jobs.finder import Finder
from cns_bridge.transport.jobs.history import JobHistory
from cns_bridge.transport.jobs.index import Entry, JobIndex
from cns_bridge.transport.jobs.waiters import Waiters
from cns_bridge.transport.routing.batch import Batch
from cns_bridge.transport.routing.mail import Mail
from cns_bridge.transport.upkeep.chores import Chore

_PRUNED = "that id was asked before, and its reply has been pruned or erased"
_AGAIN = 0.2
_MOST_CALLS = 100


class Repeats:
    """An open job's reply goes to one call. Each other call that still waits then gets the stored one."""

    def __init__(
        self,
        index: JobIndex,
        finder: Finder,
        history: JobHistory,
        waiters: Waiters,
        deliver: Callable[[Batch], None],
    ) -> None:
        self._index, self._finder, self._history = index, finder, history
        self._waiters, self._deliver = waiters, deliver
        self._of_open_jobs: dict[JobKey, int] = {}  # how many repeats there were
        self._owed: dict[JobKey, int] = {}
        self.chore = Chore(self._give_what_is_owed)

    def meet(self, batch: Batch, mail: Mail) -> bool:
        ask, step = mail.header, mail.terms.asked.get("step")
        entries = self._index.of_asker(ask.origin_id, ask.packet_id)
        if not entries:
            self._refuse(batch, ask, _PRUNED)
        elif step and step["digest"] != entries[0].digest:
            self._refuse(batch, ask, f"the step {step['name']!r} was taken with other arguments")
        elif _is_settled(entry := self._finder.as_it_stands(entries[0])):
            self._give(batch, entry)
        else:
            self._of_open_jobs[entry.key] = min(self._of_open_jobs.get(entry.key, 0) + 1, _MOST_CALLS)
        batch.records.append({"event": "repeated", "origin": ask.origin_id, "id": ask.packet_id})
        return True

    def note_change(self, entry: Entry) -> None:
        if entry.outcome and entry.key in self._of_open_jobs:
            self._owed[entry.key] = self._of_open_jobs.pop(entry.key)
            self.chore.hasten(_AGAIN)

    def _give_what_is_owed(self) -> float | None:
        batch = Batch()
        owed, self._owed = self._owed, {}
        for key, count in owed.items():
            entry = self._index.get(key)
            if entry and _is_settled(entry) and self._waiters.is_awaited(key.asker, key.id):
                self._give(batch, entry)
                if count > 1:
                    self._owed[key] = count - 1
        if batch.copies:
            self._deliver(batch)
        return _AGAIN if self._owed else None

    def _give(self, batch: Batch, entry: Entry) -> None:
        key = entry.key
        payload = self._history.payload(entry.places["outcome"], batch.records)
        if payload is None:
            self._refuse(batch, Header(key.asker, key.id, destination_id=key.worker), _PRUNED)
        elif self._waiters.may_be_awaited(key.asker, key.id):
            self._waiters.give(batch, Packet.from_bytes(payload, limits=CEILINGS))

    def _refuse(self, batch: Batch, ask: Header, reason: str) -> None:
        if self._waiters.may_be_awaited(ask.origin_id, ask.packet_id):
            notice = bounce(TRANSPORT, ask.origin_id, ask, reason, None)
            notice.body.data["pruned"] = reason == _PRUNED
            self._waiters.give(batch, notice)


def _is_settled(entry: Entry) -> bool:
    """A plain ask whose handler returned nothing may yet be answered by hand."""
    return entry.outcome is not None and (entry.has_reply or entry.is_kept or entry.outcome != State.DONE)
