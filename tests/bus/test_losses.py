"""What the holder of an open file does when the file goes from under it."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from cns_bridge.bus.fs import losses
from cns_bridge.bus.fs.database import DamagedError, Format, open_database, remove_database
from cns_bridge.bus.journal import Follower, Writer, frames
from cns_bridge.bus.journal.audit import audit
from cns_bridge.bus.mailbox.handled import HandledIds
from cns_bridge.protocol.packet import Header

FORMAT = Format(["CREATE TABLE notes (word TEXT);"], "ask the bosun")
WAL = "PRAGMA journal_mode = WAL;"
MODES = [WAL, f"PRAGMA locking_mode = EXCLUSIVE; {WAL}", "PRAGMA journal_mode = TRUNCATE;"]


def filled(path, word, pragmas=WAL, form=FORMAT):
    path.parent.mkdir(parents=True, exist_ok=True)
    db = open_database(path, form, pragmas)
    db.execute("INSERT INTO notes VALUES (?)", (word,))
    return db


def words(path):
    with closing(sqlite3.connect(path)) as db:
        return [word for (word,) in db.execute("SELECT word FROM notes")]


def word_of(path):
    return path.with_name(f"{path.name}.loss").read_text()


@pytest.fixture(autouse=True)
def no_files_of_other_tests():
    for holder in losses.held():
        losses.unwatch(holder)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state/log/notes.sqlite"


@pytest.mark.parametrize("pragmas", MODES)
@pytest.mark.parametrize(
    "delete", [lambda path: path.unlink(), remove_database, lambda path: shutil.rmtree(path.parent)]
)
def test_a_deleted_database_is_noticed_and_put_back(path, pragmas, delete):
    with closing(filled(path, "kept", pragmas)) as db:
        assert db.fault() is None
        delete(path)
        with pytest.raises(OSError, match=f"{path} was deleted"):
            losses.check()
    assert words(path) == ["kept"] and "put back" in word_of(path)
    assert db not in losses.held()


@pytest.mark.parametrize(
    ("pragmas", "put"), [*((mode, shutil.move) for mode in MODES), (WAL, shutil.copyfile)]
)
def test_a_replacement_is_left_as_it_is_and_ours_is_saved_beside_it(path, tmp_path, pragmas, put):
    filled(backup := tmp_path / "backup.sqlite", "theirs").close()
    content = backup.read_bytes()
    with closing(filled(path, "ours", pragmas)) as db:
        assert db.fault() is None
        put(backup, path)
        assert str(path) in db.fault()
    (rescued,) = path.parent.glob("*.rescued-*")
    assert path.read_bytes() == content and (words(path), words(rescued)) == (["theirs"], ["ours"])
    assert rescued.name in word_of(path)


def test_a_deleted_log_is_written_into_the_database(path):
    with closing(filled(path, "kept")) as db, closing(sqlite3.connect(path)) as reader:
        reader.execute("SELECT * FROM notes").fetchall()
        path.with_name("notes.sqlite-wal").unlink()
        assert "-wal" in db.fault()
        db.close()
        assert words(shutil.copy(path, path.with_name("copy"))) == ["kept"]


def test_checkpoints_and_readers_are_no_fault(path):
    with closing(filled(path, "first", WAL + "PRAGMA wal_autocheckpoint = 3;")) as db:
        for _ in range(200):
            db.execute("INSERT INTO notes VALUES (?)", ("x" * 2000,))
            assert words(path) and db.fault() is None
        db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        assert db.fault() is None
    assert not list(path.parent.glob("*.loss"))


def test_an_index_is_not_saved(path):
    with closing(filled(path, "derived", form=FORMAT._replace(is_index=True))):
        path.unlink()
    assert [file.name for file in path.parent.iterdir()] == ["notes.sqlite.loss"]


def test_nothing_is_put_back_in_a_home_that_is_gone(path, tmp_path):
    with closing(filled(path, "gone")):
        shutil.rmtree(tmp_path / "state")
    assert not (tmp_path / "state").exists()


def spoil(path):
    with path.open("r+b") as stream:
        stream.seek(4096)
        stream.write(b"\xff" * 4096)


def test_damage_is_laid_at_the_door_of_the_right_file(path):
    filled(path, "spoilt").close()
    spoil(path)
    with (
        closing(filled(path.with_name("sound.sqlite"), "a")),
        closing(open_database(path, FORMAT)) as db,
        pytest.raises(sqlite3.DatabaseError, match=f"{path} is damaged .*; ask the bosun"),
    ):
        db.execute("SELECT * FROM notes").fetchall()


def test_a_worker_s_record_outlives_deletion_and_names_its_damage(tmp_path):
    path, first, second = tmp_path / "handled.sqlite", Header("ann"), Header("ann")
    with closing(HandledIds(path, flush=False, shared=True)) as handled:
        handled.add(first)
        path.unlink()
        handled.add(second)
    with closing(HandledIds(path, flush=False, shared=True)) as handled:
        assert first in handled and second in handled
    spoil(path)
    with closing(HandledIds(path, flush=False, shared=True)) as handled:
        with pytest.raises(DamagedError, match=f"{path} is damaged"):
            handled.add(first)
        path.rename(tmp_path / "aside")
        assert first not in handled


@pytest.mark.parametrize("fate", ["deleted", "replaced", "cut short", "folder deleted"])
def test_the_live_segment_is_put_back_or_its_loss_is_told(bus, fate):
    home, path = bus.home, frames.segment_path(bus.home.journal, 1)
    with closing(Writer(home, flush=False)) as writer:
        writer.append([{"event": "first"}], [], 0)
        losses.check()
        if fate == "cut short":
            path.write_bytes(b"")
        elif fate == "folder deleted":
            shutil.rmtree(home.journal)
        else:
            path.unlink()
            if fate == "replaced":
                path.write_bytes(b"a stranger")
        writer.append([{"event": "second"}], [], 0)
        with pytest.raises(OSError, match=f"{path} was {fate.removeprefix('folder ')}"):
            losses.check()
    assert str(path) in word_of(path)
    found = [batch.records[0]["event"] for batch in Follower(home).read()]
    assert found == (["second"] if fate == "cut short" else ["first", "second"])
    assert (audit(home).fault is None) == (fate != "cut short")
    assert [file.read_bytes() for file in home.journal.glob("*.stranger-*")] == [b"a stranger"] * (
        fate == "replaced"
    )


def test_a_segment_that_went_while_nothing_ran_is_told_at_the_next_start(bus):
    with closing(Writer(bus.home, flush=False)) as writer:
        writer.append([{"event": "first"}], [], 0)
    (path := frames.segment_path(bus.home.journal, 1)).unlink()
    Writer(bus.home, flush=False, known=writer.cursor).close()
    assert "has lost batches 1 to 1" in word_of(path)
