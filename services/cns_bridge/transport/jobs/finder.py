"""Finds the jobs that an agent may see: in the index, or else as a plain packet that is still to be handled."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from cns_bridge.bus.journal import Record, Writer, packet_of
from cns_bridge.bus.mailbox import claims, filenames
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.contracts.jobs import JobKey, State
from cns_bridge.errors import CnsError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import with_id
from cns_bridge.protocol.names import EVERYONE, HUMAN, SERVICES
from cns_bridge.protocol.packet import Packet
from cns_bridge.transport.jobs.files import JobFiles
from cns_bridge.transport.jobs.index import Entry, JobIndex
from cns_bridge.transport.jobs.keeper import Keeper

_LISTED_FILES = 200  # of one inbox, that are opened in search of plain asks


class UnknownJobError(CnsError):
    """The message is for the agent that asked."""


def foremost(copies: Iterable[Entry]) -> Entry:
    """The copy that stands for a broadcast: an open one, or else a cancelled one, or else the first."""
    return min(copies, key=lambda one: (one.outcome is not None, one.outcome != State.CANCELLED))


class Finder:
    def __init__(
        self,
        index: JobIndex,
        journal: Writer,
        keeper: Keeper,
        files: Callable[[], JobFiles],
        awaits: Callable[[str, str], bool],
    ) -> None:
        self._index, self._journal, self._keeper = index, journal, keeper
        self._files, self._awaits = files, awaits

    def find(self, agent: str, job_id: str, asker: str | None = None, *, is_prefix: bool = False) -> Entry:
        """`asker` chooses among jobs that share an id. Raises CnsError."""
        if not is_prefix and (own := self._index.of_asker(asker or agent, job_id)):
            found = own
        else:
            found = [
                one
                for one in self._index.with_id(job_id, is_prefix=is_prefix)
                if asker in (None, one.key.asker)
            ]
        visible = [one for one in found if self._may_see(agent, one)] or [
            entry
            for entry in self._plain(agent, job_id)
            if (is_prefix or entry.key.id == job_id) and asker in (None, entry.key.asker)
        ]
        if not visible:
            if found:
                raise CnsError(
                    f"the job {job_id!r:.80} is another agent's; only its asker and {HUMAN} may use it"
                )
            whose = "" if agent == HUMAN else f" of {agent}'s"
            raise UnknownJobError(
                f"there is no job {job_id!r:.80}{whose}; it was never asked, has been handled, or was pruned"
            )
        visible = with_id(job_id, visible, lambda one: one.key.id, "among the jobs")
        visible = [one for one in visible if one.key.asker == agent] or visible
        if len(askers := sorted({one.key.asker for one in visible})) > 1:
            raise CnsError(f"{' and '.join(askers)} each have a job with that id; say whose it is")
        return foremost(self.as_it_stands(self._adopted(entry)) for entry in visible)

    def copies_of(self, entry: Entry) -> list[Entry]:
        """The job at each of its workers, since a broadcast has several. It may list every inbox."""
        asker, job_id, _ = entry.key
        for copy in self._plain(asker, job_id, _LISTED_FILES) if entry.may_be_a_copy else ():
            if copy.key[:2] == (asker, job_id):
                self._adopted(copy)
        return list(map(self.as_it_stands, self._index.of_asker(asker, job_id)))

    def as_it_stands(self, entry: Entry) -> Entry:
        """A failed job is open while the replay of its dead letter, which has a new stem, is in the inbox."""
        if entry.outcome == State.FAILED and entry.stem and entry.parent is None:
            with suppress(OSError):
                name = self._files().name_of(entry)
                if name and Stem(entry.stem).key not in name:
                    return replace(entry, outcome=None, ended_at=None)
        return entry

    def adopt_uncommitted(self, agent: str, prefix: str, records: list[Record]) -> None:
        """A plain packet in the batch that is being made is in no inbox yet, where `find` would look."""
        for record in records:
            is_plain = record["event"] == "routed" and "jobs" not in record and len(record["copies"]) == 1
            if is_plain and record["id"].startswith(prefix) and agent in (HUMAN, record["origin"]):
                packet = packet_of(record)
                key = JobKey(packet.sender, packet.id, packet.header.destination_id)
                if not (packet.topic or key.worker == EVERYONE or self._index.get(key)):
                    self._index.put(self._entry(key, packet, record["copies"][0][1].file))

    def listed(self, agent: str, thread: str | None, ended: bool, before: float, limit: int) -> list[Entry]:
        """Newest first, with the plain asks that are being handled or waited for."""
        files = self._files()
        found = [
            entry
            for entry in self._index.newest(None if agent == HUMAN else agent, thread, ended, before, limit)
            if ended or self.is_alive(entry, files)
        ]
        for key, packet, name in files.packets_from(agent, _LISTED_FILES):
            is_asked = packet.header.intent in (Intent.QUERY, Intent.COMMAND) and not packet.topic
            is_held = name is not None and name.endswith(claims.SUFFIX)
            if not is_asked or key.asker in SERVICES or thread not in (None, packet.thread):
                continue
            is_a_job = (is_held and key.worker not in SERVICES) or self._awaits(key.asker, key.id)
            if (is_a_job or "job" in envelope.of(packet.body.data)) and not self._index.get(key):
                found.append(self._entry(key, packet, name))
        found = [entry for entry in found if entry.since < before]
        return sorted(found, key=lambda entry: -entry.since)[:limit]

    def holding_history(self, agent: str) -> list[Entry]:
        """The open job at which pruning stops, if there is one and the agent may see it."""
        oldest = self._index.oldest_in_need()
        return [oldest] if oldest and self._may_see(agent, oldest) else []

    def _adopted(self, entry: Entry) -> Entry:
        if known := self._index.get(entry.key):
            return known
        self._index.put(entry)
        return entry

    def _may_see(self, agent: str, entry: Entry) -> bool:
        if agent in (HUMAN, entry.key.asker):
            return True
        return entry.parent is not None and self._keeper.owner(agent, entry.parent) == entry.owner

    def is_alive(self, entry: Entry, files: JobFiles) -> bool:
        """A worker says nothing when it leaves a plain ask unanswered."""
        if entry.needs_the_journal or files.is_waiting(entry):
            return True
        if (question := entry.passed_on) and files.is_waiting(question):
            return True
        with suppress(OSError):
            return bool(files.name_of(entry)) or self._awaits(*entry.key[:2])
        return True

    def _plain(self, agent: str, prefix: str, most: int | None = None) -> list[Entry]:
        return [
            self._entry(key, packet, name)
            for key, packet, name in self._files().packets_from(agent, most)
            if key.id.startswith(prefix) and not packet.topic and not self._keeper.was_served(key)
        ]

    def _entry(self, key: JobKey, packet: Packet, name: str | None) -> Entry:
        stem = filenames.stem_within(name) if name else None
        since = min(stem.stamp / 1e9, time.time()) if stem else time.time()
        number = self._journal.next_number
        return Entry(key, since, number, number, thread=packet.thread, stem=stem and str(stem))
