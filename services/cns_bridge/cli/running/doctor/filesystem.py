"""Whether the home and every mailbox can be written, and have room."""

import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from cns_bridge._native.stamps import temporary_name
from cns_bridge.bus.disk.outlook import rough_size
from cns_bridge.bus.fs import filesystems
from cns_bridge.bus.fs.folder import Place
from cns_bridge.cli.running.doctor.finding import Finding, Status
from cns_bridge.cli.session import Session
from cns_bridge.operating.disk import disk_outlook
from cns_bridge.protocol.limits import DEFAULT_LIMITS
from cns_bridge.runtime.settings import Settings

_LOW_SPACE, _NO_SPACE = 1 << 30, 32 << 20


def check_filesystem(session: Session, settings: Settings) -> Iterator[Finding]:
    home = str(session.home.path)
    kind = filesystems.kind_of(home)
    if filesystems.is_local(home):
        yield Finding("ok", f"the home is on {kind}, which reports new files at once")
    else:
        yield Finding("warning", f"the home is on {kind}, so it is polled; keep it on a local disk")
    if kind in ("tmpfs", "ramfs") and settings.flushes:
        yield Finding("warning", f"{kind} keeps nothing through power loss, whatever durability says")
    for record in session.home.registry.all():
        for folder in (record.inbox, record.outbox):
            if os.path.realpath(folder) != str(folder):
                yield Finding("fault", f"{folder} leads through a link, and the bus follows none")
            elif not (folder.is_dir() and os.access(folder, os.R_OK | os.W_OK | os.X_OK)):
                step = "mount or make it" if record.adopted else "'cns init' makes it again"
                yield Finding("fault", f"{folder} of {record.name} is out of reach; {step}")
            elif record.adopted and not filesystems.is_local(str(folder)):
                kind = filesystems.kind_of(str(folder))
                yield Finding("ok", f"{folder} is on {kind}, which raises no events, so it is polled")
        if record.adopted and record.outbox.is_dir():
            yield _probe(record.outbox)


def check_disk(session: Session, settings: Settings) -> Iterator[Finding]:
    free, outlook = shutil.disk_usage(session.home.path).free, disk_outlook(session.home, settings)
    is_short = free < _LOW_SPACE or (outlook is not None and outlook.shortage)
    status: Status = "fault" if free < _NO_SPACE else "warning" if is_short else "ok"
    if outlook is None:
        yield Finding(status, f"{rough_size(free)} is free")
        return
    yield Finding(status, outlook.room_in_words(), outlook.to_dict())
    for words in filter(None, (outlook.holdings_in_words(), outlook.growth_in_words())):
        yield Finding("ok", words)


def _probe(folder: Path) -> Finding:
    """Tries what publishing a packet needs: a flushed write, a rename, and reading it back."""
    name, began = temporary_name(), time.perf_counter()
    with Place(folder).open() as opened:
        try:
            opened.replace(name, name.encode())
            intact = opened.read(name, DEFAULT_LIMITS)[0] == name.encode()
        finally:
            opened.discard(name)
    if not intact:
        return Finding("fault", f"a file written to {folder} did not read back the same")
    took = (time.perf_counter() - began) * 1000
    return Finding("ok", f"{folder} can write, flush and rename a file, in {took:.0f} ms")
