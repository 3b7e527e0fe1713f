"""Who is online, and how much waits for them."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.locks import agent_lock, locks_on
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.mailbox.claims import claims_among
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.bus.presence import instances


@dataclass(frozen=True)
class MailboxState:
    """`waiting` includes mail that is deferred because the inbox is out of reach."""

    name: str
    online: bool
    last_seen: float | None
    reachable: bool
    waiting: int
    claimed: int
    unsent: int
    oldest_seconds: float | None


def touch(home: Home, name: str) -> None:
    """Records a heartbeat, on this host's clock."""
    (home.presence / name).touch()


def last_seen(home: Home, name: str) -> float | None:
    try:
        return os.stat(f"{home.presence}/{name}").st_mtime
    except OSError:
        return None


def is_online(home: Home, name: str, inbox: Place, now: float, window: float) -> bool:
    """It has a live reader or coding agent on this host, or sent a heartbeat in the last `window` seconds."""
    with suppress(OSError), inbox.open() as folder:
        if locks_on(folder).is_held(agent_lock(name)):
            return True
    seen = last_seen(home, name)
    return (seen is not None and abs(now - seen) <= window) or instances.read(home.path, name).is_running


def mailbox_state(home: Home, record: AgentRecord, now: float, window: float) -> MailboxState:
    inbox, outbox = listing(record.inbox), listing(record.outbox)
    names = (inbox or []) + (listing(home.deferred / record.name) or [])
    waiting = list(filter(filenames.is_packet, names))
    oldest = min((stem.stamp for stem in map(Stem.of_file, waiting) if stem), default=None)
    return MailboxState(
        name=record.name,
        online=is_online(home, record.name, Place(record.inbox), now, window),
        last_seen=last_seen(home, record.name),
        reachable=inbox is not None and outbox is not None,
        waiting=len(waiting),
        claimed=len(claims_among(names)),
        unsent=sum(map(filenames.is_mail, outbox or [])),
        oldest_seconds=max(0.0, now + home.clock.ahead() - oldest / 1e9) if oldest is not None else None,
    )


def listing(path: Path) -> list[str] | None:
    """None if the directory is out of reach."""
    try:
        with Place(path).open() as folder:
            return folder.names()
    except OSError:
        return None
