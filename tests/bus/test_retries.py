"""A claim that is put back for later."""

import pytest

from cns_bridge.bus.mailbox import filenames, timetable
from tests.support import PATIENCE


def put(bus, *messages):
    agent = bus.connect("worker")
    for message in messages:
        packet = agent.compose(message=message, destination_id="worker")
        name = filenames.make_stem(packet.header, filenames.next_stamp()) + filenames.EXTENSION
        (bus.record("worker").inbox / name).write_bytes(packet.to_bytes())
    return agent.reader


def test_a_waiting_retry_holds_up_nothing(bus):
    reader = put(bus, "first", "second")
    reader.claim().retry(3600)
    with reader.claim() as packet:
        assert packet.text == "second"
    assert reader.claim() is None


def test_attempts_are_counted_on_disk_and_a_release_adds_none(bus):
    put(bus, "work").close()
    for attempt, after in enumerate((0, 0.05, 0), 1):
        reader = bus.connect("worker").reader
        reader.claim(PATIENCE).release()
        claim = reader.claim(PATIENCE)
        assert (claim.attempt, claim.packet.text) == (attempt, "work")
        claim.retry(after)
        reader.close()


@pytest.mark.parametrize("after", [-1, float("nan"), float("inf")])
def test_a_bad_pause_leaves_the_claim_in_hand(bus, after):
    reader = put(bus, "work")
    claim = reader.claim()
    with pytest.raises(ValueError, match="from 0 up"):
        claim.retry(after)
    claim.release()
    assert reader.claim().attempt == 1


def test_pauses_grow_to_a_bound():
    assert [timetable.pause_after(attempt) for attempt in (1, 2, 3, 9, 10, 999_999)] == [
        1,
        2,
        4,
        256,
        300,
        300,
    ]
