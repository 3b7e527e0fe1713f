"""Whether an agent's mail is stuck, and which packets wait for it. Looking changes nothing."""

import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.locks import locks_on, reader_lock
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.mailbox import claims, filenames
from cns_bridge.bus.presence.online import MailboxState, listing
from cns_bridge.bus.presence.stalls import stall_of
from cns_bridge.errors import CnsError
from cns_bridge.operating.wording import counted
from cns_bridge.protocol.limits import CEILINGS, Limits
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.packet import Packet
from cns_bridge.timing.spans import rough_span

_LONGEST_JOB = 900.0  # seconds


class Stuck(NamedTuple):
    """`why` follows the words "NAME has". With `is_fault`, mail is being turned away."""

    why: str
    advice: str
    is_fault: bool = False


def why_stuck(home: Home, state: MailboxState, limits: Limits) -> Stuck | None:
    """A backlog that is being worked through is not stuck, however long, until it fills the inbox.

    Nor is that of human, who reads now and then.
    """
    waiting, look = f"{counted(state.waiting, 'packet')} waiting", f"see 'cns inbox --as {state.name}'"
    if state.waiting >= limits.max_inbox_packets:
        return Stuck(f"{waiting}: its inbox is full, and new mail bounces", look, is_fault=True)
    if state.waiting and not state.reachable:
        return Stuck(f"{waiting} and its mailbox is out of reach", "check that its folder is mounted")
    if state.waiting and not state.online and state.name != HUMAN:
        return Stuck(f"{waiting} and no reader", look)
    if unattended := _unattended_claims(home, state):
        return unattended
    if seconds := _stalled_for(home, state):
        why = f"{waiting}, and its reader has taken none for {rough_span(seconds)}"
        return Stuck(why, "unless it is at a long job, start its program again")
    return None


def _stalled_for(home: Home, state: MailboxState) -> float | None:
    """While no more mail comes, a reader is given time for a long job."""
    if not state.waiting or state.name == HUMAN:
        return None
    if not (stall := stall_of(home, home.registry.get(state.name))):
        return None
    seconds = time.time() - stall.since
    return seconds if seconds > 0 and (state.waiting > stall.waiting or seconds >= _LONGEST_JOB) else None


def _unattended_claims(home: Home, state: MailboxState) -> Stuck | None:
    if not state.claimed:
        return None
    record = home.registry.get(state.name)
    if record.remote and state.online:
        return None
    with suppress(OSError), Place(record.inbox).open() as folder:
        locks = locks_on(folder)
        found = claims.claims_among(folder.names())
        if left := [claim for claim in found if not locks.is_held(reader_lock(claim.reader))]:
            advice = (
                "the poller or the next reader returns them"
                if all(claims.can_judge(folder, claim, record.adopted) for claim in left)
                else "a host of another name claimed them; if it is gone, read with CNS_HOST set to its name"
            )
            return Stuck("claimed packets but no reader on this host holds them", advice)
    return None


def stuck_agents(home: Home, states: list[MailboxState], limits: Limits) -> dict[str, Stuck]:
    return {state.name: stuck for state in states if (stuck := why_stuck(home, state, limits))}


def waiting_files(home: Home, record: AgentRecord) -> list[Path]:
    """Those that `MailboxState.waiting` counts: the most urgent first, and then the oldest."""
    folders = record.inbox, home.deferred / record.name
    found = [
        (name, folder) for folder in folders for name in listing(folder) or [] if filenames.is_packet(name)
    ]
    return [folder / name for name, folder in sorted(found)]


def unsent_packets(home: Home, owner: str, most: int) -> list[Packet]:
    """The last that are still in the agent's outbox, newest first. Those that cannot be read are left out."""
    outbox, packets = home.registry.get(owner).outbox, []
    for name in sorted(filter(filenames.is_packet, listing(outbox) or []), reverse=True)[:most]:
        with suppress(OSError, CnsError):
            packets.append(read_packet(home, owner, outbox / name))
    return packets


def waiting_since(home: Home, file_name: str) -> float | None:
    """By the wall clock. None for a file that the bus did not name."""
    stem = filenames.Stem.of_file(file_name)
    return stem.stamp / 1e9 - home.clock.ahead() if stem else None


def read_packet(home: Home, owner: str, file: Path) -> Packet:
    """From a mailbox of `owner`, and verified with its key. Raises OSError or CnsError."""
    with Place(file.parent).open() as folder:
        content = folder.read(file.name, CEILINGS)[0]
    return Packet.from_bytes(content, home.registry.key(owner).secret(), limits=CEILINGS)
