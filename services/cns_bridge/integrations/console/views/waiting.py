"""The packets that wait for one agent, read from its inbox, so that the ledger need not have them."""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any

from cns_bridge.errors import CnsError
from cns_bridge.integrations.console.views.common import Fields, history, paged
from cns_bridge.integrations.console.watching.watch import Watch
from cns_bridge.ledger.entries import storable
from cns_bridge.ledger.inserter import find
from cns_bridge.operating.backlogs import read_packet, waiting_files, waiting_since
from cns_bridge.operating.wording import without_notes


def read(watch: Watch, query: Fields) -> dict[str, Any]:
    record = watch.home.registry.get(query["agent"])
    page = paged(waiting_files(watch.home, record), query)
    page["rows"] = rows = [row for file in page["rows"] if (row := _row(watch, record.name, file))]
    with suppress(CnsError, OSError, sqlite3.Error), history(watch) as db:
        for row in rows:
            row["has_story"] = bool(row["packet"] and find(db, storable(row["packet"].id)))
    return {"agent": record.name, "stuck": watch.fleet.value.stuck.get(record.name), "waiting": page}


def _row(watch: Watch, agent: str, file: Path) -> dict[str, Any] | None:
    """None if it has just been taken."""
    packet, problem = None, None
    try:
        packet = without_notes(read_packet(watch.home, agent, file))
    except FileNotFoundError:
        return None
    except (CnsError, OSError) as error:
        problem = str(error)
    since = waiting_since(watch.home, file.name)
    return {"file": file.name, "since": since, "packet": packet, "problem": problem, "has_story": False}
