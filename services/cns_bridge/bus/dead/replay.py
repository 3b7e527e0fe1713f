"""The dead letters of a whole home: finding them, and sending them on their way again."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cns_bridge.bus.dead.letters import ID_REUSED, DeadLetter, DeadLetters
from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.mailbox import filenames, unread
from cns_bridge.bus.mailbox.outbox import Outbox
from cns_bridge.errors import PacketError
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Packet


@dataclass(frozen=True)
class Found:
    letter: DeadLetter
    owner: AgentRecord
    store: DeadLetters

    @property
    def path(self) -> Path:
        """Of its own file, or of the bundle that it shares with others."""
        return Path(self.store.path_of(self.letter))

    @property
    def key(self) -> str:
        """Tells it from every other."""
        return f"{self.path}:{self.letter.file}" if self.letter.bundle else str(self.path)

    def packet(self) -> Packet | None:
        """Not verified. None if the file is no packet."""
        with suppress(PacketError):
            return Packet.from_bytes(self.store.read(self.letter), limits=CEILINGS)
        return None


def count_dead_letters(records: list[AgentRecord]) -> int:
    folders = {record.dead_letters for record in records}
    return sum(DeadLetters(Place(folder), flush=False).count() for folder in folders)


def dead_letters(home: Home) -> list[Found]:
    """Oldest first. A letter belongs to an owner of the folder that it lies in, whatever its note says."""
    sharers: dict[Path, dict[str, AgentRecord]] = defaultdict(dict)
    for record in home.registry.all():
        sharers[record.dead_letters][record.name] = record
    found = []
    for folder, owners in sharers.items():
        store, first = DeadLetters(Place(folder), flush=home.settings.flushes), next(iter(owners.values()))
        for letter in store.letters(first.name):
            owner = owners.get(letter.agent, first)
            found.append(Found(replace(letter, agent=owner.name), owner, store))
    return sorted(found, key=lambda one: one.letter.time)


def purge(home: Home, *chosen: Found) -> None:
    """Deletes them. With no note of that, a trace would take their packets for handled."""
    by_store: dict[DeadLetters, list[DeadLetter]] = defaultdict(list)
    for found in chosen:
        if found.letter.stage == "inbox":
            unread.note(home, found.owner.name, unread.key_of_letter(found.letter.id), unread.DEAD)
        by_store[found.store].append(found.letter)
    for store, letters in by_store.items():
        store.purge(*letters)


def replay(home: Home, found: Found) -> None:
    """Puts the file back where it failed. It is verified there again, so a forgery stays refused."""
    letter, owner, packet = found.letter, found.owner, found.packet()
    stamp = filenames.next_stamp() + int(home.clock.ahead() * 1e9)
    stem = filenames.make_stem(packet.header if packet else None, stamp).but(waited_ms=filenames.UNKNOWN_WAIT)
    if letter.stage == "inbox":
        found.store.revive(letter, Place(owner.inbox), stem.file)
    elif letter.reason == ID_REUSED:
        secret = home.registry.key(owner.name).secret()
        packet = Packet.from_bytes(found.store.read(letter), secret, limits=CEILINGS)
        packet.header.packet_id = derived_id("replay", letter.file)
        Outbox(Place(owner.outbox), home.settings).put(packet.sign(secret, owner.name))
        found.store.purge(letter)
        found.store.flush()
    else:
        name = stem.file if packet else filenames.renamed_stray(letter.original_name)
        found.store.revive(letter, Place(owner.outbox), name)
