"""What waits for its time in a home: listing it, and cancelling it. It needs no service."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.home import Home
from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.mailbox.timetable import Timed, timed_among
from cns_bridge.bus.presence.online import listing
from cns_bridge.errors import PacketError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.names import is_legal
from cns_bridge.protocol.packet import Header, Packet


@dataclass(frozen=True)
class Waiting:
    """`due` is on the wall clock, as it is set now."""

    kind: Literal["delayed", "retry"]
    due: float
    folder: Path
    timed: Timed

    def packet(self) -> Packet | None:
        """Not verified. None if it has gone, or is no packet."""
        with suppress(OSError, PacketError), Place(self.folder).open() as folder:
            return Packet.from_bytes(folder.read(self.timed.name, CEILINGS)[0], limits=CEILINGS)
        return None


def label_for(header: Header, stamp: int) -> str:
    """A delayed packet's stem. Its random part is the tag of its id, so it is found without opening others."""
    return filenames.make_stem(header, stamp).but(unique=filenames.tag(header.packet_id))


def senders(home: Home) -> list[str]:
    return sorted(filter(is_legal, listing(home.later) or []))


def waiting(home: Home) -> list[Waiting]:
    """Delayed packets and retries, soonest first."""
    inboxes = {record.inbox for record in home.registry.all()}
    found = [one for sender in senders(home) for one in _waiting_in(home, home.later / sender, "delayed")]
    found += [one for inbox in inboxes for one in _waiting_in(home, inbox, "retry")]
    return sorted(found, key=lambda one: (one.due, one.timed))


def turns(home: Home) -> dict[str, float]:
    """When each schedule is next due, by its label."""
    return {one.timed.label: one.due for one in _waiting_in(home, home.schedules, "delayed")}


def find(home: Home, packet_id: str | None, sender: str | None) -> list[tuple[Waiting, Packet]]:
    """The delayed packets with this id and from this sender. None stands for any."""
    tag = filenames.tag(packet_id or "")
    return [
        (one, packet)
        for name in senders(home)
        if sender in (None, name)
        for one in _waiting_in(home, home.later / name, "delayed")
        if packet_id is None or (one.timed.stem and one.timed.stem.unique == tag)
        if (packet := one.packet()) and packet_id in (None, packet.id)
    ]


def is_unrouted(home: Home, prefix: str) -> bool:
    """Whether an outbox has a packet to be delayed whose id starts so."""
    for outbox in {record.outbox for record in home.registry.all()}:
        for name in filter(filenames.is_mail, listing(outbox) or []):
            with suppress(OSError, PacketError), Place(outbox).open() as folder:
                packet = Packet.from_bytes(folder.read(name, CEILINGS)[0], limits=CEILINGS)
                if packet.id.startswith(prefix) and envelope.of(packet.body.data).keys() & {"delay", "at"}:
                    return True
    return False


def cancel(home: Home, copies: list[Waiting]) -> bool:
    """Removes a delayed packet's files. False if the transport has released one first."""
    in_time = True
    for one in copies:
        with Place(one.folder).open() as folder:
            try:
                os.unlink(one.timed.name, dir_fd=folder.fd)
            except FileNotFoundError:
                in_time = False
            folder.flush()
    os.utime(home.later)  # the transport counts again
    return in_time


def _waiting_in(home: Home, folder: Path, kind: Literal["delayed", "retry"]) -> Iterator[Waiting]:
    ahead = home.clock.ahead()
    for timed in timed_among(listing(folder) or []):
        if kind != "retry" or timed.stem:
            yield Waiting(kind, timed.due - (0 if timed.on_wall else ahead), folder, timed)
