"""No stored row and no odd packet keeps a service from starting."""

import json
import sqlite3
from contextlib import closing, suppress

import pytest

from cns_bridge.bus.fs.database import Format, open_database, open_snapshot
from cns_bridge.bus.fs.set_aside import load_rows
from cns_bridge.contracts import schemas
from cns_bridge.errors import CnsError
from cns_bridge.runtime import roster
from tests.support import PATIENCE, until

FORMAT = Format(["CREATE TABLE items (name TEXT PRIMARY KEY, body) WITHOUT ROWID;"], "move it aside")
ACTION = '[actions.vent]\nrun = ["true"]\nallow = ["ann"]\nconfirm = "human"\nconfirm_seconds = 3600'
DEEP = json.loads("[" * 25 + "]" * 25)
ODD = ["\ud800", "a\0b", 10**400, -(2**63) - 1, 1e308, True, None, [], {"\udfff": [10**30]}, DEEP]


def load(name, body):
    return name, json.loads(body)


def test_a_row_is_kept_whole_and_once_and_a_snapshot_only_passes_over_it(tmp_path):
    path = tmp_path / "a.sqlite"
    with closing(open_database(path, FORMAT)) as db:
        db.executemany("INSERT INTO items VALUES (?, ?)", [("good", "1"), ("bad", b"\xff{"), ("none", None)])
        with closing(open_snapshot(path, FORMAT)) as snapshot:
            assert load_rows(snapshot, "items", load) == [("good", 1)]
        assert [one.name for one in tmp_path.glob("a.*")] == ["a.sqlite"]
        for ending in ("ROLLBACK", "COMMIT"):
            db.execute("BEGIN")
            assert load_rows(db, "items", load) == [("good", 1)]
            db.execute(ending)
        assert db.execute("SELECT name FROM items").fetchall() == [("good",)]
    kept = [json.loads(line)["row"] for line in (tmp_path / "a.sqlite.set-aside").read_text().splitlines()]
    assert kept == [{"name": "bad", "body": {"hex": "ff7b"}}, {"name": "none", "body": None}]


def fill(bus):
    """Leaves two of each thing that users can have stored."""
    ann = bus.connect("ann")
    bus.cns("reflex", "teach", "vent", "open the vent", "--action", "vent")
    for name in ("one", "two"):
        ann.subscribe(f"boat.{name}")
        ann.publish(f"boat.{name}", name, retain=True)
        bus.cns("remember", f"The {name} is a fact", "--as", "ann")
        ann.send(intent="query", destination_id="hermes", message=f"what is {name}?")
        bus.cns("sense", "open the vent", "--as", "ann", "--timeout", 1, code=None)
    until(lambda: len(bus.lines("questions")) == 2)
    return ann


def assert_all_answer(bus):
    asker = bus.newcomer("asker")
    for name in ("transport", "poller"):
        asker.ask(name, timeout=PATIENCE)
    for name in ("escalator", "nmi", "ledger"):
        asker.ask(name, schema=schemas.STATE_SCHEMA, timeout=PATIENCE)
    asker.ask("guardian", schema=schemas.MOOD_SCHEMA, timeout=PATIENCE)
    assert [roster.failure_of(bus.home, name) for name in roster.SERVICE_CLASSES] == [None] * 7


SPOILT = {
    "topics/topics.sqlite": {
        "retained": "UPDATE retained SET packet = '{' WHERE topic = 'boat.one'",
        "subscriptions": "INSERT INTO subscriptions VALUES ('ann', x'ff', 0, NULL, 0)",
        "activity": """INSERT INTO activity (topic, figures) VALUES ('x', '{"first": 0, "time": "noon"}')""",
    },
    "escalator/escalator.sqlite": {
        "questions": """UPDATE questions SET state = replace(state, '"what is one?"', 5) WHERE state LIKE '%one?%'""",
        "unsent": "INSERT INTO unsent VALUES (x'00')",
        "marks": """UPDATE marks SET value = '{"cursor": ["a", 0, 0, ""]}'""",
        "watched": "INSERT INTO watched VALUES ('\"a\"', 'ann', 'bob', 0, '[]')",
        "spending": "INSERT INTO spending VALUES (9, 4000000000, 1, 1)",
        "calls": "INSERT INTO calls VALUES ('a', 'b', 9, 'ann', 4000000000)",
        "turns": "INSERT INTO turns VALUES (NULL, 'a', 'b', 4000000000, NULL, 'd', 1)",
    },
    "nmi/claw.sqlite": {
        "held": "UPDATE held SET command = json_set(command, '$.patience', 'long') WHERE rowid = 1",
        "open": "INSERT INTO open VALUES ('a', '{', 'null')",
        "claw": "UPDATE claw SET state = x'c1'",
        "forgotten": "INSERT INTO forgotten VALUES ('ann', 'never')",
    },
    "guardian/memory.sqlite": {"notes_v1": "UPDATE notes_v1 SET text = NULL WHERE text LIKE '%one%'"},
}


def test_bad_rows_are_set_aside_and_named_and_their_neighbours_are_kept(bus):
    bus.configure(ACTION)
    fill(bus.up())
    bus.cns("down")
    for file, changes in SPOILT.items():
        with closing(sqlite3.connect(bus.home.state / file, isolation_level=None)) as db:
            for change in changes.values():
                assert db.execute(change).rowcount == 1, change
    assert_all_answer(bus.up())
    bus.cns("subscribe", "boat.*", "--as", bus.record("bob").name)
    assert bus.connect("bob").receive(timeout=PATIENCE).text == "two"
    assert [one["text"] for one in bus.lines("questions") if not one["stimulus"]] == ["what is two?"]
    assert "The two is a fact" in bus.cns("recall", "--as", "ann").stdout
    held = bus.connect("human").ask("nmi", schema=schemas.CONFIRMATIONS_SCHEMA, timeout=PATIENCE)
    assert len(held.data["confirmations"]) == 1
    said = bus.cns("doctor", code=1).stdout.splitlines()
    for file, changes in SPOILT.items():
        for table in changes:
            assert any(file in line and f"of {table} cannot be loaded" in line for line in said), table


KEYS = ["text", "kind", "pin", "id", "question", "pattern", "latest", "slots", "stimulus", "pulse_id"]
KEYS += ["caused_by", "target_coordinates", "gravity", "constraints", "confidence", "tokens_used", "limit"]


def test_odd_packets_leave_nothing_that_stops_a_restart(bus):
    bus.configure(f'{ACTION}\n[nmi]\nallow = ["ann"]\nbindings = {{navigate = "vent"}}')
    ann = bus.up().connect("ann")
    known = [value for name, value in vars(schemas).items() if name.endswith("_SCHEMA")]
    for value in ODD:
        text = value if isinstance(value, str) else "odd"
        data = dict.fromkeys(KEYS, value)
        letters = [
            {"destination_id": to, "schema": schema, "data": data}
            for to in ("transport", "escalator", "guardian", "nmi", "ledger", "poller")
            for schema in (None, *known)
        ]
        letters += [
            {"destination_id": "nmi", "data": {"intent_type": "navigate", key: value}} for key in KEYS
        ]
        letters += [
            {"destination_id": "hermes", "data": data, **extra}
            for extra in (
                {"packet_id": f"{text}{value!r:.20}"},
                {"thread": text},
                {"delay": 0.1},
                {"priority": "critical"},
            )
        ]
        for letter in letters:
            with suppress(CnsError):  # refused at the door
                ann.send(intent="query", message=text, **letter)
        with suppress(CnsError):
            ann.publish("odd.value", text, data=data, retain=True)
    assert_all_answer(bus)
    bus.cns("down")
    assert_all_answer(bus.up())
    bus.connect("bob").subscribe("odd.*")
    bus.cns("questions")
    assert not list(bus.home.state.rglob("*.set-aside"))
    assert "ended with code" not in (bus.home.logs / "supervisor.log").read_text()


@pytest.mark.parametrize("read", [list, lambda rows: rows.fetchall()])
@pytest.mark.parametrize("opener", [open_database, open_snapshot])
def test_damage_that_is_met_among_the_rows_names_the_file(tmp_path, opener, read):
    path = tmp_path / "a.sqlite"
    with closing(open_database(path, FORMAT)) as db:
        db.executemany("INSERT INTO items VALUES (?, ?)", [(f"{n:03}", "x" * 500) for n in range(100)])
    with path.open("r+b") as file:
        file.seek(8 * 4096)
        file.write(b"\xff" * 4096)
    with closing(opener(path, FORMAT)) as db:
        rows = db.execute("SELECT * FROM items")
        with pytest.raises(sqlite3.DatabaseError, match=f"{path} is damaged .*; move it aside"):
            read(rows)
