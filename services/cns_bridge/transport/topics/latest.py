"""For subscriptions that keep only the newest unread packet of each topic: which file that is.

The names of such copies are marked. After a start, and when an inbox is back in reach, the
marked files are read, so the inbox itself is the only record.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.errors import PacketError
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Packet
from cns_bridge.transport.routing.batch import Batch
from cns_bridge.transport.routing.inboxes import Inbox

_FIRST_SWEEP_AT = 1024  # topics


class Latest:
    """Of one inbox. Making it removes whatever a crash left superseded."""

    def __init__(self, inbox: Inbox, applies_to: Callable[[str], bool]) -> None:
        self.inbox, self._applies_to = inbox, applies_to
        self._stems: dict[str, Stem] = {}
        self._sweep_at = _FIRST_SWEEP_AT
        for _ in self.thin_out(marked_only=True):
            pass

    def thin_out(self, *, marked_only: bool = False) -> Iterator[None]:
        """Removes the superseded copies, yielding after each file that it reads."""
        for place in (self.inbox.place, self.inbox.spool):
            with suppress(OSError), place.open() as folder:
                for name in folder.names():
                    if (stem := Stem.of_file(name)) and (stem.is_latest or not marked_only):
                        with suppress(FileNotFoundError, PacketError):
                            self._meet(
                                stem, Packet.from_bytes(folder.read(name, CEILINGS)[0], limits=CEILINGS)
                            )
                        yield

    def supersede(self, topic: str, stem: Stem) -> Stem | None:
        """Returns the stem of the copy before this one, which may have been read since."""
        older, self._stems[topic] = self._stems.get(topic), stem
        return older

    def is_unread(self, topic: str, batch: Batch) -> bool:
        stem = self._stems.get(topic)
        return bool(stem and (stem in dict(batch.copies.get(self.inbox, ())) or self.inbox.holds(stem)))

    def forget_what_was_read(self) -> None:
        """Between batches. Topics may be made up without end, as from an id."""
        if len(self._stems) >= self._sweep_at:
            self._stems = {topic: stem for topic, stem in self._stems.items() if self.inbox.holds(stem)}
            self._sweep_at = max(_FIRST_SWEEP_AT, 2 * len(self._stems))

    def _meet(self, stem: Stem, packet: Packet) -> None:
        topic = packet.topic
        if topic and packet.header.destination_id == self.inbox.record.name and self._applies_to(topic):
            older, self._stems[topic] = sorted(
                (self._stems.get(topic, stem), stem), key=lambda one: one.stamp
            )
            if older != self._stems[topic]:
                self.inbox.withdraw(older)
