"""One notice for all the mail that has come since the last. The mail stays in the inbox."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from cns_bridge.bus.fs.folder import Place, write_file
from cns_bridge.bus.fs.locks import lock_file, locks_on, reply_lock
from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.client.connection import BusAgent
from cns_bridge.client.verbs.memory import GUARDIAN
from cns_bridge.integrations.coding.announced import Listing, shown_file
from cns_bridge.integrations.coding.clients.base import NOTICE_HEADING
from cns_bridge.integrations.coding.wakes import Allowance
from cns_bridge.integrations.presenting import CAUTION, as_json, envelope, text_of
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.envelope import of as envelope_of
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.text import one_line

_LISTED = 5


class Notice:
    """Only the packets that it lists are read, so its cost hardly grows with their number."""

    def __init__(self, agent: BusAgent, listing: Listing, files: set[bytes]) -> None:
        self._agent, self._listing, self._files = agent, listing, set(files)
        self.packets: list[Packet] = []
        # An adopted inbox may hold other agents' mail, under names that say nothing of priority.
        reads_all = agent.home.registry.get(agent.agent_id).adopted
        with Place(agent.transport.inbox_path).open() as folder:
            locks = locks_on(folder)
            for file in sorted(files):
                packet = agent.reader.preview(os.fsdecode(file))
                answers = packet and packet.header.correlation_id
                if packet is None or _answers_a_hook(packet) or self._has_expired(file, packet):
                    self._files.remove(file)
                    listing.told.add(file)
                elif answers and locks.is_held(reply_lock(filenames.tag(answers))):
                    self._files.remove(file)  # an `ask` is about to take it
                else:
                    self.packets.append(packet)
                if len(self.packets) == _LISTED and not reads_all:
                    break

    def _has_expired(self, file: bytes, packet: Packet) -> bool:
        stem = Stem.of_file(os.fsdecode(file))
        has_ttl = "ttl" in envelope_of(packet.body.data)
        return bool(stem and has_ttl and self._agent.home.clock.now() >= stem.deadline)

    def __bool__(self) -> bool:
        return bool(self.packets)

    def text(self, advice: str) -> str:
        count = len(self._files)
        listed = sorted(self.packets, key=lambda packet: -packet.header.priority.rank)[:_LISTED]
        lines = [as_json({**envelope(packet), "text": one_line(text_of(packet), 200)}) for packet in listed]
        more = [f"... and {count - _LISTED} more."] * (count > _LISTED)
        heading = f"{NOTICE_HEADING}{self._agent.agent_id}: {count}, most urgent first. {CAUTION}"
        return "\n".join([heading, *lines, *more, advice])

    def given(self) -> None:
        """Call it once the text has been written out."""
        self._listing.told |= self._files


@contextmanager
def pending(agent: BusAgent, *, wakes: bool = False, new: bool = True, old: bool = False) -> Iterator[Notice]:
    """The notice that is due. One that `wakes` the agent, or keeps it awake, is subject to the limit."""
    home, name = str(agent.home.path), agent.agent_id
    with lock_file(agent.home.state_of("hooks") / f"{name}.lock", 5.0):
        listing = Listing(home, name)
        told = len(listing.told)
        files = (listing.files - listing.told if new else set()) | (listing.told if old else set())
        notice = Notice(agent, listing, files)
        if wakes and notice:
            from_human = Notice(agent, listing, set(filter(_is_named_as_humans, files)))
            if not any(packet.header.origin_id == HUMAN for packet in from_human.packets):
                if not Allowance(agent).spend():
                    notice = Notice(agent, listing, set())
            elif Allowance(agent).is_spent:
                notice = from_human
        yield notice
        if len(listing.told) > told:
            write_file(shown_file(home, name), b"\0".join(listing.told), flush=False)
        listing.stamp()


def _is_named_as_humans(file: bytes) -> bool:
    stem = Stem.of_file(os.fsdecode(file))
    return stem is not None and stem.sender == filenames.tag(HUMAN)


def _answers_a_hook(packet: Packet) -> bool:
    """Hooks ask only the guardian. Whoever else does so takes the answer themselves."""
    if packet.is_bounce:
        return packet.body.data.get("destination_id") == GUARDIAN
    return packet.header.origin_id == GUARDIAN and packet.header.intent == Intent.RESPONSE
