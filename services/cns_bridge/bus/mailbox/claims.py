"""Claimed packets: their names, and their return when the reader has died.

    .<host><view>-<reader>-<stem>.claim

A reader shows a sign (see locks.py) under its token for as long as it lives. Only a process that would
see that sign may judge the claim: one on the same host, or one with the same view, which is the same
running kernel and the same mount. The view covers containers, whose host names come and go.

On a local disk every reader shares this kernel, and no lock outlives a reboot, so any claim may be judged.
A folder that is `shared` may be exported to other hosts; there that holds only for claims from before the boot.
"""

import os
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from cns_bridge.bus.fs import filesystems
from cns_bridge.bus.fs.folder import Folder
from cns_bridge.bus.fs.locks import FolderLocks, reader_lock
from cns_bridge.bus.fs.platform import boot_id
from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.mailbox.filenames import Stem

MAX_DEATHS = 5
DEATHS_REASON = f"{MAX_DEATHS} readers died while handling this packet"

SUFFIX, CANCELLED = ".claim", ".cancelled"

_CLAIM = re.compile(r"\.([0-9a-f]{8})([0-9a-f]{8})-([0-9a-f]{12})-(.+)\.(?:claim|cancelled)")


class ClaimName(NamedTuple):
    name: str
    host: str
    view: str
    reader: str
    stem: Stem


def as_cancelled(name: str) -> str:
    """The transport gives a claim this name to tell its reader. Such a packet never returns to the inbox."""
    return name.removesuffix(SUFFIX) + CANCELLED


def host_name() -> str:
    return os.environ.get("CNS_HOST") or os.uname().nodename


def whereabouts(folder: Folder) -> tuple[str, str]:
    """This process's host and view, as tags."""
    view = f"{boot_id() or os.uname().nodename} {os.fstat(folder.fd).st_dev} {os.environ.get('CNS_HOST', '')}"
    return filenames.tag(host_name()), filenames.tag(view)


def claims_among(names: Iterable[str]) -> list[ClaimName]:
    found = (_CLAIM.fullmatch(name) for name in names if name.endswith((SUFFIX, CANCELLED)))
    return [
        ClaimName(match[0], match[1], match[2], match[3], stem)
        for match in found
        if match and (stem := Stem.parse(match[4]))
    ]


def can_judge(folder: Folder, claim: ClaimName, shared: bool) -> bool:
    """Whether this process would see the sign of the claim's reader, if that lived."""
    host, view = whereabouts(folder)
    if claim.host == host or claim.view == view:
        return True
    if not filesystems.is_local(folder.path):
        return False
    uptime = time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))
    return not shared or bool((file := folder.status(claim.name)) and file.st_ctime < time.time() - uptime)


def return_dead_claims(
    folder: Folder,
    locks: FolderLocks,
    claims: Iterable[ClaimName],
    give_up: Callable[[str], bool],
    shared: bool = True,
) -> int:
    """Returns each dead reader's claim to the inbox, and says how many there were.

    On a packet's last allowed death `give_up` is called with the claim's name, and says whether it dealt
    with the file. Any number of processes may do this at once: one rename wins.
    """
    count = 0
    for claim in claims:
        if not locks.is_held(reader_lock(claim.reader)) and can_judge(folder, claim, shared):
            if claim.name.endswith(CANCELLED):
                folder.remove(claim.name)
                continue
            deaths = min(claim.stem.deaths + 1, MAX_DEATHS)
            with suppress(FileNotFoundError):
                if deaths < MAX_DEATHS or not give_up(claim.name):
                    folder.rename(claim.name, claim.stem.but(deaths=deaths).file)
                count += 1
    return count
