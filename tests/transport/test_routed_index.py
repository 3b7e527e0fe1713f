"""The index of routed ids, while its id_filter is empty, part read and whole."""

from contextlib import closing

from cns_bridge._native.ids import SLICE, IdFilter, key_of
from cns_bridge.bus.journal import Cursor
from cns_bridge.transport.routing.routed import Mark, Routed


def test_every_stored_id_is_found_however_much_has_been_read_since_the_start(bus):
    ids = [f"old {number}" for number in range(3 * SLICE)]
    with closing(Routed(bus.home)) as routed:
        for packet_id in ids:
            routed.add("scout", packet_id, Mark(7, 2))
        routed.save(Cursor())
    with closing(Routed(bus.home)) as routed:
        for turn in range(5):
            assert all(routed.get("scout", packet_id) == (7, 2) for packet_id in ids)
            assert all(routed.depth_after(packet_id) == 3 for packet_id in ids[::50])
            new = [f"new {turn} {number}" for number in range(100)]
            assert not any(routed.get("scout", packet_id) for packet_id in new)
            for packet_id in new:
                routed.add("scout", packet_id, Mark(7, 2))
            routed.save(Cursor())
            ids += new


def test_the_sieve_tells_the_readings_of_one_period_apart():
    keys = [key_of(f"abc{number:05}-0123-8000-8000-456000000000") for number in range(200)]
    assert {key[:7] for key in keys} == {b"0123456"}
    id_filter = IdFilter(lambda after, count: sorted(keys[:100]))
    id_filter.read_on()
    assert list(map(id_filter.may_hold, keys)) == [True] * 100 + [False] * 100


def test_the_sieve_rules_out_only_what_it_has_read_past():
    stored = [b"k" + number.to_bytes(3) for number in range(0, 4 * SLICE, 2)]
    id_filter = IdFilter(lambda after, count: [key for key in stored if key > after][:count])
    early, late = (b"k" + number.to_bytes(3) for number in (1, 4 * SLICE - 3))
    seen = []
    for _ in range(3):
        seen.append((id_filter.may_hold(early), id_filter.may_hold(late)))
        id_filter.read_on()
    assert seen == [(True, True), (False, True), (False, False)]
    assert all(map(id_filter.may_hold, stored))
