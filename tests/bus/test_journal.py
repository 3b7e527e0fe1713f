"""The journal keeps what was committed, and reading goes on past damage."""

import os
from contextlib import closing
from itertools import pairwise

import msgpack
import pytest

from cns_bridge.bus.journal import Damage, Follower, Writer, writer
from cns_bridge.errors import HomeError


def write(home, *values, known=None):
    with closing(Writer(home, flush=False, known=known)) as journal:
        for value in values:
            journal.append([{"value": value}], [], 1.5)
        return journal.cursor


def values(follower):
    return [batch.records[0]["value"] for batch in follower.read()]


def segments(home):
    return sorted(home.journal.glob("*.journal"))


@pytest.mark.parametrize(("size", "count"), [(1 << 20, 1), (1, 4)])
def test_batches_are_chained_across_restarts_and_segments(bus, monkeypatch, size, count):
    monkeypatch.setattr(writer, "SEGMENT_BYTES", size)
    follower = Follower(bus.home)
    write(bus.home, "a", "b")
    assert values(follower) == ["a", "b"]
    write(bus.home, "c", "\ud800")
    assert values(Follower(bus.home, follower.cursor)) == ["c", "\ud800"]
    batches = list(Follower(bus.home).read())
    assert [batch.number for batch in batches] == [1, 2, 3, 4]
    assert all(later.previous == earlier.end.mac for earlier, later in pairwise(batches))
    assert len(segments(bus.home)) == count
    assert (follower.find(3), follower.find(5)) == (batches[2], None)


def test_each_batch_of_a_long_segment_is_found_whatever_its_neighbours_hold(bus):
    written = [
        b"\x96\xadcns-journal-1\xcf" * (40_000 if n == 30 else n % 4 * 200) + b"%d" % n for n in range(60)
    ]
    write(bus.home, *written)
    follower = Follower(bus.home)
    assert [follower.find(n + 1).records[0]["value"] for n in range(60)] == written


def test_a_segment_is_plain_msgpack(bus):
    write(bus.home, "a", "b")
    with segments(bus.home)[0].open("rb") as stream:
        assert [frame[:2] for frame in msgpack.Unpacker(stream)] == [["cns-journal-1", n] for n in (1, 2)]


@pytest.mark.parametrize("kept", [1, 20, 80, -1])
@pytest.mark.parametrize("size", [1 << 20, 1])
def test_a_torn_frame_is_set_aside_and_a_follower_misses_nothing(bus, monkeypatch, kept, size):
    monkeypatch.setattr(writer, "SEGMENT_BYTES", size)
    first, second = write(bus.home, "a"), write(bus.home, "torn")
    start = first.offset if first.segment == second.segment else 0
    os.truncate(segments(bus.home)[-1], (start if kept > 0 else second.offset) + kept)
    follower = Follower(bus.home)
    assert values(follower) == ["a"]
    assert write(bus.home, "b").number == 2
    assert values(follower) == ["b"]
    assert len(list(bus.home.journal.glob("*.torn"))) == 1


def test_an_altered_batch_is_reported_and_the_rest_is_kept(bus):
    write(bus.home, "a", "true", "c")
    (segment,) = segments(bus.home)
    segment.write_bytes(segment.read_bytes().replace(b"true", b"fake"))
    write(bus.home, "d")
    assert values(Follower(bus.home)) == ["a", "c", "d"]
    assert sum(isinstance(item, Damage) for item in Follower(bus.home).read_with_damage()) == 1


def test_a_lost_tail_stays_visible_as_a_gap(bus):
    first, known = write(bus.home, "a"), write(bus.home, "b", "c")
    os.truncate(segments(bus.home)[0], first.offset)
    write(bus.home, "d", known=known)
    assert [batch.number for batch in Follower(bus.home).read()] == [1, 4]
    assert values(Follower(bus.home, known)) == ["d"]


@pytest.mark.parametrize("size", [1 << 20, 1])
def test_the_wrong_key_is_refused_before_anything_is_changed(bus, monkeypatch, size):
    monkeypatch.setattr(writer, "SEGMENT_BYTES", size)
    write(bus.home, "a", "b", "c")
    before = {path: path.read_bytes() for path in bus.home.journal.iterdir()}
    bus.home.journal_key.write("another")
    with pytest.raises(HomeError, match="right key"):
        write(bus.home)
    assert {path: path.read_bytes() for path in bus.home.journal.iterdir()} == before
