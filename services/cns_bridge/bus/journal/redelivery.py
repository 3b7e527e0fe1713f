"""Puts a packet that an agent took back in its inbox, from the journal.

The copy gets the name that it first had, which holds its age and its deadline. One rename publishes it.
"""

from collections.abc import Iterator
from contextlib import closing, suppress
from typing import NamedTuple

from cns_bridge.bus.dead.letters import DeadLetters
from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.locks import lock_file
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.journal.brief import AllTraffic
from cns_bridge.bus.journal.frames import Record, packet_of
from cns_bridge.bus.mailbox import filenames, unread
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.bus.mailbox.handled import HandledIds
from cns_bridge.contracts.schemas import MEMORY_SCHEMAS
from cns_bridge.errors import CnsError, PacketError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.ids import with_id
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Packet

_PATIENCE = 30.0


class _Copy(NamedTuple):
    record: Record
    stem: Stem
    retained_for: float | None


def redeliver(home: Home, name: str, prefix: str, sender: str | None = None) -> Packet:
    """`sender` chooses among packets that share an id. Raises CnsError with the reason why it cannot be done."""
    agent = home.require_services().registry.get(name)
    if agent.is_service:
        raise CnsError(f"{name} is one of the bus's own services, and never gets a packet twice")
    copies = [copy for copy in _copies(home, name, prefix) if sender in (None, copy.record["origin"])]
    missing = (
        f"among the packets delivered to {name}; it went to another agent, or was pruned from the journal"
    )
    copies = with_id(prefix, copies, lambda copy: copy.record["id"], missing)
    if len(senders := sorted({copy.record["origin"] for copy in copies})) > 1:
        raise CnsError(f"{' and '.join(senders)} each sent a packet with that id; choose one with --from")
    record, stem, retained_for = copies[-1]
    packet = packet_of(record)
    if "erased" in record:
        raise CnsError(f"packet {packet.id!r:.80} was erased")
    if packet.body.schema in MEMORY_SCHEMAS:
        raise CnsError(f"packet {packet.id!r:.80} is about {name}'s memory; 'cns recall' gives that")
    packet.header.destination_id = name
    if retained_for is not None:
        packet.body.data = envelope.wrap(packet.body.data, retained=True, age=retained_for)
    with lock_file(home.state_of("taken") / f"{name}.lock", _PATIENCE):
        if obstacle := _obstacle(home, agent, packet, stem):
            raise CnsError(f"packet {packet.id!r:.80} {obstacle}")
        packet.sign(home.registry.key(name).secret(), name)
        with Place(agent.inbox).open() as inbox:
            inbox.replace(stem.file, packet.to_bytes(CEILINGS))
        unread.note_return(home, name, stem, packet.id)
    return packet


def _copies(home: Home, name: str, prefix: str) -> Iterator[_Copy]:
    """A later record may hold a copy too: the rest of a fan-out, or a retained value for a new subscriber."""
    routed: dict[tuple[str, ...], tuple[Record, float]] = {}
    for batch in AllTraffic(home).read():
        for record in batch.records:
            if record["event"] == "routed" and record["id"].startswith(prefix):
                key = record["origin"], record["id"]
                routed[key] = record, batch.time
            else:
                key = tuple(record.get("of", ()))
            if key in routed:
                first, began = routed[key]
                age = round(max(0.0, batch.time - began), 3) if record.get("retained") else None
                yield from (
                    _Copy(first, Stem(stem), age) for agent, stem in record["copies"] if agent == name
                )


def _obstacle(home: Home, agent: AgentRecord, packet: Packet, stem: Stem) -> str | None:
    name = agent.name
    if file := _file_of(home, agent, packet, stem):
        state = "claimed by a reader of" if file.endswith(".claim") else "still waiting for"
        return f"is {state} {name}"
    asked = envelope.of(packet.body.data)
    if "ttl" in asked and home.clock.now() >= stem.deadline:
        return "has expired"
    if (path := home.state_of("handled") / f"{name}.sqlite").exists():
        with closing(HandledIds(path, flush=False, shared=True)) as handled:
            if packet.header in handled:
                return f"is on record as handled by {name}, which acts on each packet once; send a new one"
    letters = DeadLetters(Place(agent.dead_letters), flush=False).letters(name)
    if any((letter.id, letter.agent, letter.stage) == (packet.id, name, "inbox") for letter in letters):
        return "is a dead letter; 'cns dead replay' brings it back"
    return None


def _file_of(home: Home, agent: AgentRecord, packet: Packet, stem: Stem) -> str | None:
    """The file that holds the packet now. The folders are listed in the order in which mail moves."""
    with suppress(FileNotFoundError), Place(home.deferred / agent.name).open() as deferred:
        if found := next((file for file in deferred.names() if stem.key in file), None):
            return found
    with Place(agent.inbox).open() as inbox:
        for file in inbox.names():
            if stem.key in file:
                return file
            there = filenames.stem_within(file)
            if there and there.first_seen is None and there.sender == stem.sender:  # a replay has a new stem
                with suppress(FileNotFoundError, PacketError):
                    other = Packet.from_bytes(inbox.read(file, CEILINGS)[0], limits=CEILINGS)
                    if (other.id, other.sender) == (packet.id, packet.sender):
                        return file
    return None
