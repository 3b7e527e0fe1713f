"""The transport's state, as the native route for ordinary packets (cext/express.pyx) asks for it."""

import time
from collections.abc import Mapping
from dataclasses import replace

from cns_bridge._native import reaper
from cns_bridge._native.plain import MOST_BYTES
from cns_bridge._native.signing import Key
from cns_bridge.bus.home.directory import Directory
from cns_bridge.bus.journal import Record, Writer
from cns_bridge.protocol.limits import SIGNATURE_ROOM, Limits
from cns_bridge.protocol.names import TRANSPORT
from cns_bridge.protocol.signed import key_for
from cns_bridge.transport.routing.batch import clear_later
from cns_bridge.transport.routing.inboxes import Inbox, Stage
from cns_bridge.transport.routing.outbox import Outbox
from cns_bridge.transport.routing.routed import Routed
from cns_bridge.transport.routing.shares import Kind
from cns_bridge.transport.upkeep.timekeeper import Timekeeper


class Desk:
    """`written_to` gains each inbox that gets a copy."""

    clear_later = staticmethod(clear_later)

    def __init__(
        self,
        directory: Directory,
        inboxes: Mapping[str, Inbox],
        routed: Routed,
        stage: Stage,
        journal: Writer,
        clock: Timekeeper,
        limits: Limits,
    ) -> None:
        self._directory, self._inboxes, self._stage, self._journal = directory, inboxes, stage, journal
        self.routed, self.clock, self.flushes = routed, clock, stage.flushes
        self.limits = replace(
            limits, max_packet_bytes=min(MOST_BYTES, limits.max_packet_bytes - SIGNATURE_ROOM)
        )
        self.written_to: list[Inbox] = []

    def key_of(self, agent: str) -> Key:
        return key_for(self._directory.keys[agent].secret())

    def recipient(self, name: str) -> tuple[Inbox | None, Key | None, int]:
        """With how many packets it can take as a matter of course: none, unless it is a local agent."""
        inbox, reserved = self._inboxes.get(name), self._directory.reserved
        if inbox is None or name == TRANSPORT or (reserved and reserved.peer_of(name)):
            return None, None, 0
        return inbox, self.key_of(name), inbox.room(self.limits.max_inbox_packets)

    def staged_name(self) -> list[str]:
        """What comes before and after a stem, in the next batch."""
        return self._stage.name(self._journal.cursor.number + 1, "/").split("/")

    def commit(self, records: list[Record], deferred: list[str]) -> None:
        if records:
            self._journal.append(records, deferred, time.time())
            self._stage.committed = self._journal.cursor.number

    def remove(self, outbox: Outbox, name: str) -> None:
        """An original, once it is routed."""
        if outbox.evented:
            reaper.remove(outbox.folder(), name)
        else:
            outbox.folder().remove(name)

    def delivered(self, inbox: Inbox, kinds: list[Kind]) -> None:
        inbox.count_published(kinds)
        self.written_to.append(inbox)
