"""Whether the journal, the services' databases and the stored reflexes are whole."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from cns_bridge.bus.fs import losses
from cns_bridge.bus.fs.database import EMPTIED, connect, is_damage
from cns_bridge.bus.fs.watched_database import check_soundness
from cns_bridge.cli.running.doctor.finding import Finding
from cns_bridge.cli.session import Session
from cns_bridge.operating.reflexes import effect, open_store
from cns_bridge.pincher.names import Names
from cns_bridge.pincher.records import HOW_TO_CLEAR
from cns_bridge.runtime.settings import Settings

# Large, and rebuilt by their services as soon as they meet damage.
_INDEXES = ("transport/routed.sqlite", "transport/jobs.sqlite", "ledger/index.sqlite")


def check_losses(session: Session, settings: Settings) -> Iterator[Finding]:
    home = session.home
    for folder in (home.journal, home.state):
        for word in sorted(folder.rglob(f"*{losses.SUFFIX}")):
            for line in word.read_text(encoding="utf-8", errors="replace").splitlines():
                yield Finding("fault", f"{line}. To clear this fault, delete {word}")


def check_databases(session: Session, settings: Settings) -> Iterator[Finding]:
    state = session.home.state
    for path in sorted(state.glob("*/*.sqlite")):
        if path.relative_to(state).as_posix() not in _INDEXES and (damage := _damage_in(path)):
            way_out = "restore it from a backup, or move it aside to start with an empty one"
            yield Finding("fault", f"{path} is damaged ({damage}); {way_out}")


def _damage_in(path: Path) -> str | None:
    """A file that is locked cannot be read here. Its service reports what it meets."""
    if not path.stat().st_size:
        return EMPTIED
    try:
        with closing(connect(path, "ro", patience=0.05)) as db:
            check_soundness(db)
    except sqlite3.DatabaseError as error:
        return str(error) if is_damage(error) else None
    return None


def check_reflexes(session: Session, settings: Settings) -> Iterator[Finding]:
    """Every stored reflex must load, and have a name of its own."""
    from cns_bridge.pincher.survey import set_aside_in

    with open_store(session.home) as store:
        reflexes = {reflex.name: reflex for reflex in store.reflexes()}
        for item in set_aside_in(store, session.home):
            yield Finding("fault", f"in {store.path}, {item}; {HOW_TO_CLEAR}")
    for names in Names(reflexes).clashes():
        listed = " and ".join(f"{name!r} ({effect(reflexes[name])})" for name in names)
        way_out = "teach the examples of one to the other, or forget one"
        yield Finding("warning", f"{listed} differ only in case; {way_out}")
