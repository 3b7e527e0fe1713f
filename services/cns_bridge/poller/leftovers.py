"""Removes the replies that were only for a call that has gone. A reader would, but an agent may have none."""

import os
from contextlib import suppress
from pathlib import Path

from cns_bridge.bus.fs.folder import Folder
from cns_bridge.bus.fs.locks import locks_on, reply_lock
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.contracts.jobs import is_only_for_a_waiter
from cns_bridge.errors import PacketError
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Packet

_READS_AT_ONCE = 100


class Leftovers:
    """Only for inboxes whose readers are all on this host, since no other's waiting call can be seen."""

    def __init__(self) -> None:
        self._kept: dict[Path, set[str]] = {}  # the replies that have been read, and are mail

    def clear(self, inbox: Path, folder: Folder, names: list[str]) -> bool:
        """Says whether every reply among `names` has been judged."""
        kept = self._kept[inbox] = self._kept.get(inbox, set()).intersection(names)
        stems = (Stem.of_file(name) for name in names if name not in kept)
        replies = {stem.file: stem.answers for stem in stems if stem and stem.answers}
        locks = locks_on(folder)
        unawaited = [name for name, tag in replies.items() if not locks.is_held(reply_lock(tag))]
        for name in unawaited[:_READS_AT_ONCE]:
            with suppress(FileNotFoundError):
                if _is_leftover(folder, name):
                    os.unlink(name, dir_fd=folder.fd)
                else:
                    kept.add(name)
        return len(replies) == len(unawaited) <= _READS_AT_ONCE


def _is_leftover(folder: Folder, name: str) -> bool:
    try:
        return is_only_for_a_waiter(Packet.from_bytes(folder.read(name, CEILINGS)[0], limits=CEILINGS))
    except PacketError:
        return False  # the next reader will refuse it, with the reason
