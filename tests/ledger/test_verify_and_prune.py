import errno
import shutil
import time

import pytest

from cns_bridge.bus.journal import Cursor, Follower, frames, positions, writer
from cns_bridge.bus.journal.audit import audit
from cns_bridge.bus.journal.checkpoint import Pruned
from cns_bridge.transport.upkeep import pruning
from cns_bridge.transport.upkeep.pruning import Request


def fill(history, count=6):
    """One packet a batch. Returns the batches."""
    for number in range(count):
        history.send("ann", "bob", f"note {number}", packet_id=f"p{number + 1}")
    history.stop()
    return list(Follower(history.bus.home).read())


def prune(history, before):
    return history.until(Request(history.bus.home, before).outcome)


def fault_of(history):
    fault = audit(history.bus.home).fault
    return fault and (fault.batch, fault.problem)


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("lost", [1, 3, 6])
def test_a_deleted_segment_is_named_also_after_a_restart(history, monkeypatch, lost):
    monkeypatch.setattr(writer, "SEGMENT_BYTES", 1)
    fill(history)
    assert fault_of(history) is None
    frames.segment_path(history.bus.home.journal, lost).unlink()
    assert fault_of(history) == (lost, "missing")
    history.send("ann", "bob")
    assert fault_of(history) == (lost, "missing")


def test_any_altered_byte_is_named(history):
    batches = fill(history, 3)
    path = frames.segment_path(history.bus.home.journal, 1)
    for offset in range(0, path.stat().st_size, 7):
        flip(path, offset)
        assert fault_of(history)[0] == next(batch.number for batch in batches if offset < batch.end.offset)
        flip(path, offset)
    flip(path, batches[0].end.offset + 200)
    assert "batch 2 is altered" in history.bus.cns("ledger", "verify", code=1).stderr


@pytest.mark.parametrize("extra", [0, 50])
def test_a_truncated_tail_is_named(history, extra):
    batches = fill(history)
    path = frames.segment_path(history.bus.home.journal, 1)
    path.write_bytes(path.read_bytes()[: batches[3].end.offset + extra])
    assert fault_of(history) == (5, "missing")


def test_a_torn_append_passes_but_a_whole_frame_set_aside_does_not(history):
    fill(history, 2)
    home = history.bus.home
    path = frames.segment_path(home.journal, 1)
    path.write_bytes(path.read_bytes() + path.read_bytes()[:150])
    assert fault_of(history) is None
    history.send("ann", "bob")
    history.stop()
    assert frames.torn_files(home.journal) and fault_of(history) is None
    flip(path, -100)
    shutil.rmtree(home.state / "transport")
    history.send("ann", "bob")
    assert fault_of(history) == (3, "altered")


@pytest.mark.parametrize("segment_bytes", [1, 1000, 1 << 20])
@pytest.mark.parametrize("kept", [0, 3])
def test_pruning_deletes_the_old_and_never_lets_it_be_routed_again(history, monkeypatch, segment_bytes, kept):
    monkeypatch.setattr(writer, "SEGMENT_BYTES", segment_bytes)
    batches, home = fill(history), history.bus.home
    ahead = Follower(home, batches[4].end)
    history.export()
    assert prune(history, batches[-kept].time if kept else time.time()).packets == 6 - kept
    assert b"note 0" not in b"".join(path.read_bytes() for path in home.journal.iterdir())
    history.send("ann", "bob", "note 6", packet_id="p7")
    assert [batch.number for batch in ahead.read()] == [6, 7][not kept :]
    assert history.search("note")[::-1] == [f"p{number}" for number in range(7 - kept, 8)]
    history.stop()
    shutil.rmtree(home.state / "transport")
    history.send("ann", "bob", "note 0", packet_id="p1")
    assert history.messages("bob") == [f"note {number}" for number in range(7)]
    assert fault_of(history) is None


def test_a_follower_holds_pruning_back(history):
    batches = fill(history)
    positions.publish(history.bus.home, "slow", batches[1].end)
    outcome = prune(history, time.time())
    assert outcome.batches == 2 and outcome.held_by.startswith("slow")
    positions.publish(history.bus.home, "slow", Cursor())
    assert prune(history, time.time()).batches == 0


def test_an_inbox_that_may_hold_staged_mail_holds_pruning_back(history):
    history.send("ann", "cat")
    fill(history, 2)
    inbox = history.bus.record("bob").inbox
    inbox.rename(inbox.with_name("away"))
    outcome = prune(history, time.time())
    assert outcome.batches == 1 and "inbox of bob" in outcome.held_by


def test_a_prune_that_was_interrupted_is_finished_at_the_next_start(history, monkeypatch):
    batches = fill(history)
    history.step()
    with monkeypatch.context() as patch:
        patch.setattr(Pruned, "finish", lambda self: None)
        prune(history, batches[3].time)
    history.stop()
    assert fault_of(history) is None
    history.send("ann", "bob")
    assert [batch.number for batch in Follower(history.bus.home).read()] == [4, 5, 6, 7]
    assert fault_of(history) is None


@pytest.mark.parametrize("name", ["checkpoint", "pruned.keys"])
def test_what_pruning_leaves_is_verified_too(history, name):
    prune(history, fill(history)[3].time)
    flip(history.bus.home.journal / name, 100)
    assert fault_of(history)[0] == 1
    (history.bus.home.journal / name).unlink()
    assert fault_of(history)[0] == 1


def test_the_command_borrows_a_transport_that_is_down(history):
    bus = history.bus
    fill(history, 2)
    assert "retention_days" in bus.cns("ledger", "prune", code=2).stderr
    assert bus.json("ledger", "prune", "--before", "now")["packets"] == 2
    assert bus.json("ledger", "verify")["pruned"] == 2
    assert history.export() == []


def test_a_prune_whose_outcome_cannot_be_written_ends_and_mail_goes_on(history, monkeypatch):
    def no_room(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    fill(history, 2)
    request = Request(history.bus.home, time.time())
    assert request.outcome() is None
    monkeypatch.setattr(pruning._FORMAT, "write", no_room)
    history.send("ann", "bob", packet_id="after")
    assert "could not be written" in history.until(request.outcome).error
    assert [node["id"] for node in history.export()] == ["after"]


def test_retention_prunes_unasked(history):
    fill(history, 2)
    history.bus.configure("[ledger]\nretention_days = 0.000001")
    history.until(lambda: Pruned(history.bus.home).end().number == 2)
