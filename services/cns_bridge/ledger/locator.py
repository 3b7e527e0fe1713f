"""Where a packet is now, from the names of the files in its recipients' mailboxes."""

import re
from collections.abc import Container
from contextlib import suppress
from functools import cache

from cns_bridge.bus.dead.letters import DeadLetters
from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.home import Home
from cns_bridge.bus.mailbox import filenames
from cns_bridge.errors import CnsError
from cns_bridge.ledger.entries import Node, storable
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Packet

# A packet with several copies is in the first of these states that any copy is in.
STATES = ("dead", "being handled", "waiting", "unknown", "handled")

_LASTING_PART = re.compile(r"[0-3]-[0-9a-f]{16}-[0-9a-f]{8}-[0-9a-f]{8}")
_REVIVED = f"-w{filenames.UNKNOWN_WAIT:x}"
_MAX_REVIVED = 1000


def _state_in(name: str) -> str:
    return "being handled" if name.endswith(".claim") else "waiting"


class Locator:
    """One look at the mailboxes: each folder is listed once, in the order in which mail moves."""

    def __init__(self, home: Home, most_copies: int | None = None) -> None:
        self._home, self._most_copies = home, most_copies
        self._files, self._dead = cache(self._list_files), cache(self._list_dead)
        self._revived = cache(self._list_revived)

    def of(self, node: Node, replayed: bool, bounced_by: Container[str]) -> dict[str, str]:
        """The state of each recipient's copy."""
        packet_id = (
            node.id.rstrip("+").removesuffix(f"@{node.agent}") if node.note.startswith("its id") else node.id
        )
        states = {}
        for agent, _, stem in (copy.partition("/") for copy in node.copies.split()[: self._most_copies]):
            try:
                if name := self._files(agent).get(stem[:36]):
                    states[agent] = _state_in(name)
                elif (packet_id, "inbox") in self._dead(agent):
                    states[agent] = "dead"
                elif replayed:
                    states[agent] = self._revived(agent).get((packet_id, node.agent), "handled")
                else:  # a dead letter that was purged has left only its bounce
                    states[agent] = "dead" if agent in bounced_by else "handled"
            except (OSError, CnsError):
                states[agent] = "unknown"
        return states

    def _list_files(self, agent: str) -> dict[str, str]:
        names = []
        with suppress(FileNotFoundError), Place(self._home.deferred / agent).open() as folder:
            names += folder.names()
        with self._inbox(agent).open() as folder:
            names += folder.names()
        return {found[0]: name for name in names if (found := _LASTING_PART.search(name))}

    def _list_dead(self, agent: str) -> set[tuple[str, str]]:
        letters = DeadLetters(Place(self._home.registry.get(agent).dead_letters), flush=False).letters(agent)
        return {(storable(letter.id), letter.stage) for letter in letters if letter.agent == agent}

    def _list_revived(self, agent: str) -> dict[tuple[str, str], str]:
        """A replay gives the file a new stem, so only its content says which packet it is."""
        states = {}
        with self._inbox(agent).open() as folder:
            for name in sorted((name for name in folder.names() if _REVIVED in name), reverse=True)[
                :_MAX_REVIVED
            ]:
                with suppress(OSError, CnsError):
                    header = Packet.from_bytes(folder.read(name, CEILINGS)[0], limits=CEILINGS).header
                    states[storable(header.packet_id), header.origin_id] = _state_in(name)
        return states

    def _inbox(self, agent: str) -> Place:
        return Place(self._home.registry.get(agent).inbox)
