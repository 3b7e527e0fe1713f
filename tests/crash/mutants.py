"""The product with one flush or one step of recovery taken out. The sweep must notice each."""

from functools import partial
from pkgutil import resolve_name
from typing import NamedTuple

from cns_bridge.bus.fs.folder import write_file


class Mutant(NamedTuple):
    scenario: str
    fault: str
    owner: str
    function: str
    stand_in: object = lambda *arguments, **keywords: None

    def apply(self):
        owner = resolve_name(f"cns_bridge.{self.owner}")
        assert hasattr(owner, self.function)
        setattr(owner, self.function, self.stand_in)


def _create_unflushed(folder, files):
    for name, data in files:
        folder.create(name, data)


MUTANTS = {
    "no directory flush": Mutant("send", "power loss", "bus.fs.folder:Folder", "flush"),
    "no filesystem flush": Mutant("send", "power loss", "bus.fs.filesystems", "flush_filesystem"),
    "no flush of copies": Mutant(
        "route", "power loss", "bus.fs.folder:Folder", "create_flushed", _create_unflushed
    ),
    "no journal flush": Mutant("route", "power loss, removals kept", "bus.journal.writer:Writer", "flush"),
    "spared copies never flushed": Mutant(
        "spared", "power loss", "bus.fs.folder:Folder", "flush_files", lambda folder, names: []
    ),
    "follower ahead of the journal": Mutant("spared", "power loss", "bus.journal.positions", "secure"),
    "empty readings kept": Mutant(
        "spared", "power loss, names kept", "transport.routing.unflushed:Unflushed", "recover"
    ),
    "staged copies forgotten": Mutant(
        "route", "kill", "transport.routing.inboxes:Stage", "_read_listed", lambda stage, number: frozenset()
    ),
    "journal not read back": Mutant("route", "kill", "transport.routing.routed:Routed", "catch_up"),
    "claims not returned": Mutant(
        "claim", "kill", "bus.mailbox.claims", "return_dead_claims", lambda *arguments: 0
    ),
    "leaving a pool not flushed": Mutant(
        "pool-leave",
        "power loss",
        "bus.pools.managing",
        "remove_file",
        lambda path: path.unlink(missing_ok=True),
    ),
    "compressed segment not flushed": Mutant(
        "compress",
        "power loss, names kept",
        "ledger.upkeep.segments",
        "write_file",
        partial(write_file, flush=False),
    ),
    "an answered job not looked for": Mutant(
        "answer-job", "kill", "transport.jobs.keeper:Keeper", "was_answered"
    ),
    "action not recorded": Mutant("actuate", "kill", "nmi.store:Store", "start"),
    "actions not recovered": Mutant("actuate", "kill", "nmi.service:Nmi", "_recover"),
}
