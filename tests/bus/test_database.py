"""Opening, migrating and reporting on SQLite files."""

import sqlite3
from contextlib import closing

import pytest

from cns_bridge.bus.fs.database import DamagedError, Format, open_database, open_snapshot, version_of
from cns_bridge.errors import HomeError

FIRST = Format(["CREATE TABLE notes (text); INSERT INTO notes VALUES ('kept');"], "restore it")
SECOND = Format([*FIRST.steps, "ALTER TABLE notes ADD COLUMN pinned DEFAULT 0;"], "restore it")


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "a b?#%.sqlite"
    open_database(path, FIRST).close()
    return path


def contents(db):
    with closing(db):
        return version_of(db), db.execute("SELECT * FROM notes").fetchall()


def test_an_older_file_is_migrated_whole(path):
    assert contents(open_database(path, SECOND)) == (2, [("kept", 0)])


def test_a_snapshot_of_an_older_file_leaves_it_as_it_was(path):
    before = path.read_bytes()
    assert contents(open_snapshot(path, SECOND)) == (2, [("kept", 0)])
    assert path.read_bytes() == before


def test_a_step_that_fails_half_way_changes_nothing(path):
    def step(db):
        db.execute("DELETE FROM notes")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        open_database(path, Format([*FIRST.steps, step], ""))
    assert contents(sqlite3.connect(path)) == (1, [("kept",)])


@pytest.mark.parametrize("opener", [open_database, open_snapshot])
def test_a_newer_file_is_refused(path, opener):
    open_database(path, SECOND).close()
    with pytest.raises(HomeError, match=r"has format 2.*upgrade"):
        opener(path, FIRST)


@pytest.mark.parametrize("opener", [open_database, open_snapshot])
def test_a_damaged_file_is_named_with_the_way_out_and_kept(path, opener):
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(DamagedError, match="restore it") as raised:
        opener(path, FIRST)
    assert str(path) in str(raised.value)
    assert path.read_bytes() == b"not a database" * 100
