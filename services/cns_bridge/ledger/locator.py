"""Where a packet is now, from the files in its recipients' mailboxes and the log of what left them unread."""

from contextlib import suppress
from functools import cache, partial
from math import inf

from cns_bridge.bus.dead.letters import DeadLetters
from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.home import Home
from cns_bridge.bus.mailbox import filenames, unread
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.errors import CnsError
from cns_bridge.ledger.causes import CANCELLATION
from cns_bridge.ledger.entries import NEVER_MADE, Node, storable
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.names import TRANSPORT
from cns_bridge.protocol.packet import Packet

# A packet with several copies is in the first of these states that any copy is in.
STATES = (
    "dead",
    "cancelled",
    "being handled",
    "waiting",
    "dropped",
    "expired",
    "replaced",
    "unknown",
    "handled",
)

_WITH_NO_FILE = {"": "dropped", NEVER_MADE: "expired"}
_MAX_REVIVED = 1000


def _state_in(name: str) -> str:
    if name.endswith(".expired"):
        return "expired"
    return "being handled" if name.endswith(".claim") else "waiting"


def _may_be_revived(name: str) -> bool:
    stem = filenames.stem_within(name)
    return stem is not None and stem.first_seen is None


def overall(node: Node, copies: dict[str, str]) -> str:
    """With no copy, it was a request that the transport answered itself, or it was for nobody.

    Or it answers a job: then the bus keeps it, for whoever follows that.
    """
    was_request = node.destination == TRANSPORT and not node.topic
    without = "handled" if was_request else "kept" if node.intent == Intent.RESPONSE else "not delivered"
    return min(copies.values(), key=STATES.index, default=without)


class Locator:
    """One look at the mailboxes: each folder is listed once, in the order in which mail moves."""

    def __init__(self, home: Home, most_copies: int | None = None) -> None:
        self._home, self._most_copies = home, most_copies
        self._files, self._dead = cache(self._list_files), cache(self._list_dead)
        self._revived = cache(self._list_revived)
        self._unread = cache(partial(unread.Unread, home))

    def of(self, node: Node, effects: set[tuple[str, str]]) -> dict[str, str]:
        """The state of each recipient's copy. `effects` has the agent and the kind of all that it caused."""
        packet_id = (
            node.id.rstrip("+").removesuffix(f"@{node.agent}") if node.note.startswith("its id") else node.id
        )
        states = {}
        for agent, _, stem in (copy.partition("/") for copy in node.copies.split()[: self._most_copies]):
            try:
                states[agent] = _WITH_NO_FILE.get(stem) or self._state(
                    node, packet_id, agent, Stem(stem), effects
                )
            except (OSError, CnsError, ValueError):
                states[agent] = "unknown"
        return states

    def _state(
        self, node: Node, packet_id: str, agent: str, stem: Stem, effects: set[tuple[str, str]]
    ) -> str:
        if (TRANSPORT, CANCELLATION) in effects:
            return "cancelled"
        if name := self._files(agent).get(stem.key):
            # With the transport down an expired publication stays, though no reader will take it.
            is_stale = node.topic and name[0] != "." and stem.deadline <= self._home.clock.now()
            return "expired" if is_stale else _state_in(name)
        if (packet_id, "inbox") in self._dead(agent):
            return "dead"
        replayed = any(kind == "replay" for _, kind in effects)
        if replayed and (state := self._revived(agent).get((packet_id, node.agent))):
            return state
        log = self._unread(agent)
        if fate := log.fates.get(stem.key) or log.fates.get(unread.key_of_letter(packet_id)):
            return fate
        if replayed or (agent, "response") in effects:
            return "handled"
        if (agent, "bounce") in effects:  # all that is left of its dead letter
            return "dead"
        may_have_expired = (TRANSPORT, "bounce") in effects and stem.deadline < inf
        return "unknown" if (node.topic or may_have_expired) and not log.covers(stem) else "handled"

    def _list_files(self, agent: str) -> dict[str, str]:
        names = []
        with suppress(FileNotFoundError), Place(self._home.deferred / agent).open() as folder:
            names += folder.names()
        with self._inbox(agent).open() as folder:
            names += folder.names()
        return {stem.key: name for name in names if (stem := filenames.stem_within(name))}

    def _list_dead(self, agent: str) -> set[tuple[str, str]]:
        letters = DeadLetters(Place(self._home.registry.get(agent).dead_letters), flush=False).letters(agent)
        return {(storable(letter.id), letter.stage) for letter in letters if letter.agent == agent}

    def _list_revived(self, agent: str) -> dict[tuple[str, str], str]:
        """A replay gives the file a new stem, so only its content says which packet it is."""
        states = {}
        with self._inbox(agent).open() as folder:
            for name in sorted(filter(_may_be_revived, folder.names()), reverse=True)[:_MAX_REVIVED]:
                with suppress(OSError, CnsError):
                    header = Packet.from_bytes(folder.read(name, CEILINGS)[0], limits=CEILINGS).header
                    states[storable(header.packet_id), header.origin_id] = _state_in(name)
        return states

    def _inbox(self, agent: str) -> Place:
        return Place(self._home.registry.get(agent).inbox)
