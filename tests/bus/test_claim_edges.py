"""A reader's rarer paths, all in one process."""

import os
import time
from unittest.mock import patch

import pytest

from cns_bridge.bus.dead.letters import DeadLetters
from cns_bridge.bus.fs import filesystems
from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.locks import agent_lock, locks_on
from cns_bridge.bus.mailbox import claims, filenames
from tests.client.mailbox import Mailbox, mail
from tests.support import PATIENCE, until


@pytest.fixture
def box(tmp_path):
    return Mailbox(tmp_path)


@pytest.fixture
def reader(box):
    with box.agent() as agent:
        yield agent.reader


def test_a_released_packet_can_be_reclaimed_and_a_retried_one_comes_back_as_the_next_attempt(box, reader):
    box.put(mail("job"))
    first = reader.claim()
    first.release()
    reader.reclaim(first).retry(0)
    again = reader.claim(PATIENCE)
    assert (again.packet.text, again.attempt) == ("job", 2)


def test_what_was_peeked_stays_first_until_something_more_urgent_comes(box, reader):
    box.put(mail("first"), mail("other", "bosun"), mail("slow", priority="low"))
    shown = reader.peek().text
    assert reader.peek().text == shown == reader.claim().packet.text
    assert reader.peek().text != shown
    box.put(mail("fire", priority="critical"))
    assert reader.claim().packet.text == "fire"
    reader.claim()
    assert reader.claim().packet.text == "slow" and reader.claim() is None


def test_a_file_that_goes_between_its_reading_and_its_claim_is_forgotten_in_silence(box, reader, caplog):
    (path,) = box.put(mail("gone"))
    examine = reader._taker.examine

    def examine_and_lose(*arguments):
        found = examine(*arguments)
        path.unlink()
        return found

    with patch.object(reader._taker, "examine", examine_and_lose):
        assert reader.claim() is None
    assert not caplog.records


def test_claims_that_an_error_left_behind_come_back_while_a_held_one_stays(box, reader):
    box.put(*(mail(word) for word in "abcdef"))
    taken = [reader.claim() for _ in range(6)]
    for claim in taken[1::2]:
        claim._end(lambda: os.rename("/no/such/file", "/nor/this"))
    found = claims.claims_among(box.files())
    assert reader._taker._tidy_claims(reader._inbox.visit, sorted(found, key=lambda claim: claim.stem))
    assert sorted(reader.claim(PATIENCE).packet.text for _ in range(3)) == ["b", "d", "f"]
    assert len(claims.claims_among(box.files())) == 6


def test_a_packet_that_cannot_be_buried_is_not_handled_again_and_is_buried_later(box, reader):
    box.put(mail("poison"))
    with patch.object(DeadLetters, "bury", side_effect=OSError("no room")):
        reader.claim().fail("it is poison")
        assert reader.claim() is None
    until(lambda: reader.claim(0.01) or box.dead_messages())
    assert (box.dead_messages(), box.files()) == (["poison"], [])


def test_a_dead_reader_s_claim_is_returned_whatever_its_token_and_a_living_one_s_is_not(box, reader):
    with box.agent() as other, Place(box.inbox).open() as folder:
        *dead, _ = box.put(mail("low"), mail("high"), mail("held", priority="critical"))
        held = other.reader.claim()
        for path, token in zip(dead, ("0" * 12, "f" * 12), strict=True):
            here = "".join(claims.whereabouts(folder))
            path.rename(box.inbox / f".{here}-{token}-{filenames.Stem.of_file(path.name)}.claim")
        assert {reader.claim(PATIENCE).packet.text for _ in dead} == {"low", "high"}
        assert reader.claim() is None and held.packet.text == "held"


def test_on_a_network_disk_only_a_claim_from_this_host_or_this_view_is_judged(box):
    with Place(box.inbox).open() as folder, patch.object(filesystems, "is_local", return_value=False):
        host, view = claims.whereabouts(folder)
        verdicts = [
            claims.can_judge(folder, claims.ClaimName("", *place, "", ""), shared=True)
            for place in ((host, "other"), ("other", view), ("other", "other"))
        ]
    assert verdicts == [True, True, False]


def test_a_reader_is_online_from_its_announcement(box):
    reader = box.agent().reader
    with Place(box.inbox).open() as folder:
        assert not locks_on(folder).is_held(agent_lock("pilot"))
        reader.announce()
        assert locks_on(folder).is_held(agent_lock("pilot"))


def test_closing_ends_a_wait(reader):
    takes = []

    def close_at_the_third():
        takes.append(None)
        if len(takes) == 3:
            reader.close()
        reader.wake()

    assert reader._inbox.wait_for(close_at_the_third, PATIENCE, lambda: len(takes) > 3) is None
    assert len(takes) == 3


@pytest.mark.parametrize(("waited", "is_taken"), [(0, True), (7200, False)])
def test_without_the_bus_s_clock_a_ttl_is_timed_by_the_file(box, reader, waited, is_taken):
    packet = mail("fresh")
    packet.body.data["cns/v1"] = {"ttl": 3600}
    (path,) = box.put(packet)
    stem = filenames.Stem.of_file(path.name).but(unique=f"{3600 * 1000:08x}")
    os.utime(path.rename(box.inbox / (stem + filenames.EXTENSION)), (time.time() - waited,) * 2)
    assert bool(reader.claim()) == is_taken
