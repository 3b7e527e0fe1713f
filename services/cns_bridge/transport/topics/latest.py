"""For subscriptions that keep only the newest unread packet of each topic: which file that is.

The stamps of such copies end in the same digits. After a start, and when an inbox is back in reach, the
files that have those are read, so the inbox itself is the only record.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

from cns_bridge.bus.mailbox import filenames
from cns_bridge.errors import PacketError
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Packet
from cns_bridge.transport.routing.batch import Batch
from cns_bridge.transport.routing.inboxes import Inbox

MARK = "7e"  # the last 256 ns of a stamp, which order nothing
_FIRST_SWEEP_AT = 1024  # topics


class Latest:
    """Of one inbox. Making it removes whatever a crash left superseded."""

    def __init__(self, inbox: Inbox, applies_to: Callable[[str], bool]) -> None:
        self.inbox, self._applies_to = inbox, applies_to
        self._stems: dict[str, str] = {}
        self._sweep_at = _FIRST_SWEEP_AT
        for _ in self.thin_out(MARK):
            pass

    def thin_out(self, mark: str = "") -> Iterator[None]:
        """Removes the superseded copies among the files with `mark`, yielding after each that it reads."""
        for place in (self.inbox.place, self.inbox.spool):
            with suppress(OSError), place.open() as folder:
                for name in folder.names():
                    if name[:18].endswith(mark) and (stem := filenames.stem_of(name)):
                        with suppress(FileNotFoundError, PacketError):
                            self._meet(
                                stem, Packet.from_bytes(folder.read(name, CEILINGS)[0], limits=CEILINGS)
                            )
                        yield

    def supersede(self, topic: str, stem: str) -> str | None:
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

    def _meet(self, stem: str, packet: Packet) -> None:
        topic = packet.topic
        if topic and packet.header.destination_id == self.inbox.record.name and self._applies_to(topic):
            older, self._stems[topic] = sorted((self._stems.get(topic, stem), stem), key=filenames.stamp_of)
            if older != self._stems[topic]:
                self.inbox.withdraw(older)
