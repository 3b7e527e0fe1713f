"""Closed segments are compressed, and the oldest readings go when their budget is spent."""

import os
import shutil
import time
from contextlib import closing
from datetime import UTC, datetime
from math import inf
from types import SimpleNamespace

import pytest

from cns_bridge.bus.journal import Cursor, Follower, frames, positions, writer
from cns_bridge.bus.journal.audit import audit
from cns_bridge.bus.journal.budget import Account, readings_budget
from cns_bridge.bus.journal.redelivery import redeliver
from cns_bridge.bus.journal.rewriting import rewriting
from cns_bridge.contracts.schemas import EDGE_SCHEMA, SUBSCRIBE_SCHEMA
from cns_bridge.ledger import erasing, queries, tracing
from cns_bridge.ledger.bundles import Bundles
from cns_bridge.ledger.index import Index
from cns_bridge.ledger.upkeep import keeper
from cns_bridge.transport.topics import delivery
from cns_bridge.transport.upkeep import forgetting
from cns_bridge.transport.upkeep.pruning import Request
from tests.ledger.test_verify_and_prune import fault_of, flip, prune
from tests.support import holders

NO_LIMIT, NO_ROOM = 0, 1


@pytest.fixture(autouse=True)
def small_and_soon(monkeypatch):
    monkeypatch.setattr(writer, "SEGMENT_BYTES", 5000)
    monkeypatch.setattr("cns_bridge.bus.journal.compression.BLOCK_BYTES", 1200)
    monkeypatch.setattr("cns_bridge.transport.service.SAVE_EVERY", 1)
    for name in ("_LOOK_EVERY", "_SETTLES_IN"):
        monkeypatch.setattr(keeper, name, 0)
    for name in ("FIRST_LOOK", "_LOOK_EVERY"):
        monkeypatch.setattr(forgetting, name, 0)


def publish(history, name, topic="boat.depth", data=None, origin="ann", **asked):
    data = {**(data or {}), "cns/v1": {"publish": topic, **asked}}
    return history.send(origin, "transport", f"reading {name}", data, packet_id=name, intent="sense")


def flood(history, first, count=30):
    return [publish(history, f"r{number:03}") for number in range(first, first + count)]


def subscribe(history, name="bob"):
    history.send(name, "transport", "", {"pattern": "boat.**"}, SUBSCRIBE_SCHEMA, intent="query")


def keep(history, budget):
    """What the ledger would do with that budget. Returns what it would tell."""
    history.stop()
    one, told = keeper.Keeper(history.bus.home, budget), []
    for _ in range(2):
        one.advance(inf)
        one.report(lambda subject, text: told.append(text))
    return told


def journalled(history):
    return [record["id"] for record in history.records()]


def indexed(history):
    return [node["id"] for node in history.export()]


def batches(history):
    found = Follower(history.bus.home).read()
    return [(one.number, one.time, one.records, one.previous, one.end.mac) for one in found]


def compressed_segments(home):
    paths = (frames.segment_path(home.journal, one) for one in frames.segments(home.journal))
    return list(filter(frames.is_compressed, paths))


def test_a_compressed_journal_reads_as_before_from_any_saved_place(history):
    flood(history, 0)
    history.send("ann", "bob", "né \ud83d")
    flood(history, 30)
    home, before = history.bus.home, batches(history)
    places = [batch.end for batch in Follower(home).read()]
    size = sum(path.stat().st_size for path in home.journal.iterdir())
    keep(history, NO_LIMIT)
    assert len(compressed_segments(home)) == len(frames.segments(home.journal)) - 1 > 3
    assert sum(path.stat().st_size for path in home.journal.iterdir()) < size / 1.5
    assert batches(history) == before and fault_of(history) is None
    for place in [*places, *(batch.end for batch in Follower(home).read())]:
        assert [one.number for one in Follower(home, place).read()] == list(range(place.number + 1, 62))
        assert Follower(home).find(place.number).records == before[place.number - 1][2]


def test_an_altered_byte_costs_one_block_and_is_named(history):
    flood(history, 0)
    keep(history, NO_LIMIT)
    path = compressed_segments(history.bus.home)[0]
    for offset in range(0, path.stat().st_size, 37):
        flip(path, offset)
        assert fault_of(history) and len(journalled(history)) >= 27
        flip(path, offset)
    flip(path, 100)
    damaged = path.read_bytes()
    keep(history, NO_ROOM)
    assert path.read_bytes() == damaged and fault_of(history) == (1, "altered")


def test_a_compressed_segment_that_has_become_the_last_is_not_appended_to(history):
    flood(history, 0)
    keep(history, NO_LIMIT)
    home = history.bus.home
    frames.segment_path(home.journal, last := frames.segments(home.journal)[-1]).unlink()
    shutil.rmtree(home.state / "transport")
    history.send("ann", "bob", packet_id="after")
    assert frames.segments(home.journal)[-1] == last and journalled(history)[-1] == "after"
    assert fault_of(history) is None


@pytest.mark.parametrize("budget", [NO_LIMIT, NO_ROOM])
@pytest.mark.parametrize("pruned", [1, 4, 12, 23])
def test_pruning_cuts_a_compressed_segment_anywhere(history, budget, pruned):
    sent = []
    for number in range(25):
        publish(history, f"r{number}")
        sent.append((history.send("ann", "bob", packet_id=f"m{number}"), time.time()))
    history.export()
    keep(history, budget)
    assert not prune(history, sent[pruned - 1][1]).error
    left = journalled(history)
    assert [one for one in left if one[0] == "m"] == [name for name, _ in sent[pruned:]]
    assert indexed(history) == left and fault_of(history) is None


def test_a_packet_in_a_compressed_segment_is_redelivered_and_erased(history):
    subscribe(history)
    history.send("ann", "cat", "the key is hunter2-9f8e7d6c5b4a", packet_id="mail")
    publish(history, "told", data={"token": "zebra7-1a2b3c4d5e6f"})
    flood(history, 0)
    history.export()
    keep(history, NO_LIMIT)
    home = history.bus.home
    next(home.registry.get("cat").inbox.iterdir()).unlink()
    assert redeliver(home, "cat", "mail").text.endswith("5b4a")
    with closing(Index(home)) as index:
        assert erasing.erase(home, index, "human", ["mail", "told"])["left_in"] == []
    assert [b"[erased]" in one["packet"] for one in history.records() if one["id"] in ("mail", "told")] == [
        True
    ] * 2
    assert history.search("zebra7") == [] and history.node("told")["summary"] == "[erased]"
    assert holders(home.path, "hunter2", "zebra7") == []
    assert (audit(home).fault, audit(home).erased) == (None, 2)


def test_bundled_readings_are_searched_traced_and_summed_up_like_any(history, monkeypatch):
    subscribe(history)
    flood(history, 0, 12)
    publish(history, "0a1b2c3d-early", "boat.wind", {"confidence": 0.5, "note": "±"})
    history.send("ann", "bob", "reading glasses ±", packet_id="mail")
    middle = time.time()
    flood(history, 12)
    history.export()
    history.send("bob", "cat", "seen", {"caused_by": ["r001"]}, packet_id="effect")
    publish(history, "r002", origin="cat")
    history.send("bob", "ledger", "", {"source": "mail", "target": "r003"}, EDGE_SCHEMA)

    def answers(db):
        filters = [{}, {"text": "reading"}, {"text": "±"}, {"topic": "boat.wind"}, {"agent": "bob"}]
        filters += [{"until": middle}, {"text": "reading", "since": middle}, {"text": "±", "scan": 32}]
        wanted = [queries.Filter(**one) for one in filters]
        return [
            [queries.search(db, one, 7, before) for one in wanted for before in ("", "r013")],
            [list(queries.export(db, one)) for one in wanted],
            [tracing.trace(db, history.bus.home, one) for one in ("0a1", "0a1b2c3d", "r001", "r002", "r003")],
            tracing.resolve_for(db, "0a1b", "bob"),
            queries.summary(db, datetime.fromtimestamp(middle, UTC).date()),
        ]

    bundled = history.read(answers)
    assert history.read(lambda db: Bundles(db).count()) > 30
    with pytest.raises(tracing.UnknownId, match="ambiguous"):
        history.trace("r00")
    monkeypatch.setattr(Bundles, "gather", lambda self, after: None)
    shutil.rmtree(history.bus.home.state / "ledger")
    assert bundled == history.read(answers)


def test_a_stream_is_bundled_as_it_is_indexed_and_leaves_no_free_pages(history, monkeypatch):
    monkeypatch.setattr(writer, "SEGMENT_BYTES", 1 << 20)
    monkeypatch.setattr("cns_bridge.ledger.bundles.MOST_NODES", 20)
    sent = flood(history, 0, 1)
    assert indexed(history) == sent
    sent += flood(history, 1, 5)
    assert indexed(history) == sent and history.read(lambda db: Bundles(db).count()) <= 1
    sent += flood(history, 6, 55)
    assert indexed(history) == sent and history.read(lambda db: Bundles(db).count()) == 61
    assert history.read(lambda db: db.execute("PRAGMA freelist_count").fetchall()) == [(0,)]
    history.send("bob", "ledger", "", {"source": "r001", "target": "r060"}, EDGE_SCHEMA)
    assert history.search("reading r060") == ["r060"] and len(history.trace("r060")["nodes"]) == 2


def test_the_oldest_readings_go_and_no_more_than_need_be(history):
    sent = flood(history, 0, 90)
    home = history.bus.home
    history.export()
    assert keep(history, NO_LIMIT) == [] and journalled(history) == sent
    limit = readings_budget(home, None).used // 2 + 2 * writer.SEGMENT_BYTES
    (told,) = keep(history, limit)
    assert "max_readings_bytes" in told
    left = journalled(history)
    assert left == sent[-len(left) :] == indexed(history) and 35 < len(left) < 60
    assert (audit(home).fault, audit(home).dropped) == (None, 90 - len(left))
    assert keep(history, NO_ROOM) == []
    assert len(frames.segments(home.journal)) == 2 and history.search("reading")[::-1] == journalled(history)


@pytest.mark.parametrize("index_is", ["level", "missing"])
def test_mail_stories_and_values_stay(history, index_is):
    history.send("ann", "bob", packet_id="mail")
    publish(history, "ordered", cause="mail")
    publish(history, "also-ordered", cause="mail")
    publish(history, "retained", "boat.name", retain=True)
    publish(history, "last", "boat.name")
    flood(history, 0)
    publish(history, "derived", cause="r001")
    publish(history, "idle", cause="r002")
    flood(history, 30)
    history.send("bob", "cat", "act", {"caused_by": ["derived"]}, packet_id="action")
    history.send("bob", "cat", "why?", {"cns/v1": {"cause": "r005"}}, packet_id="question")
    history.send("bob", "ann", "thanks", correlation_id="r020", packet_id="answer")
    if index_is == "level":
        history.export()
    keep(history, NO_ROOM)
    left = journalled(history)
    assert left[:8] == ["mail", "ordered", "retained", "last", "r001", "r005", "r020", "derived"]
    assert left[-3:] == ["action", "question", "answer"] and all(one >= "r050" for one in left[8:-3])
    assert indexed(history) == left and fault_of(history) is None
    assert history.edges("action") == {("r001", "derived", "caused"), ("derived", "action", "caused")}


def test_mail_stays_when_it_shares_a_batch_with_readings(history):
    for number in range(12):
        history.drop("ann", history.packet("ann", "bob", packet_id=f"m{number:02}"))
        publish(history, f"r{number}")
    assert any(len(records) > 1 for _, _, records, _, _ in batches(history))
    flood(history, 100)
    keep(history, NO_ROOM)
    assert journalled(history)[:12] == [f"m{number:02}" for number in range(12)]
    assert fault_of(history) is None


def test_the_repeats_of_a_reading_go_with_it(history):
    for _ in range(3):
        publish(history, "again")
        history.send("ann", "bob", packet_id="mail")
    flood(history, 0)
    keep(history, NO_ROOM)
    assert [record["id"] for record in history.records("repeated")] == ["mail", "mail"]


def test_what_an_earlier_release_stored_stays(history, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(
            delivery.Publication, "journal", lambda self, batch, record: batch.records.append(record)
        )
        old = flood(history, 0, 20)
    flood(history, 20)
    history.export()
    keep(history, NO_ROOM)
    left = journalled(history)
    assert left[:20] == old and "r025" not in left and indexed(history) == left


def test_a_follower_finds_all_the_mail_from_a_place_that_was_dropped(history):
    for number in range(5):
        flood(history, 10 * number, 10)
        history.send("ann", "bob", packet_id=f"m{number}")
    home = history.bus.home
    places = [batch.end for batch in Follower(home).read()]
    keep(history, NO_ROOM)
    for place in places:
        found = [one["id"] for batch in Follower(home, place).read() for one in batch.records]
        assert [one for one in found if one[0] == "m"] == [f"m{one}" for one in range(place.number // 11, 5)]


def test_an_absent_subscriber_still_gets_what_was_dropped_from_the_history(history):
    subscribe(history)
    sent = flood(history, 0)
    keep(history, NO_ROOM)
    assert "r000" not in journalled(history)
    assert [one for one in history.messages("bob") if one.startswith("reading")] == [
        f"reading {one}" for one in sent
    ]


def test_a_reader_that_is_behind_keeps_its_readings_on_record(history):
    subscribe(history)
    sent = flood(history, 0)
    bob = history.bus.connect("bob")
    bob.receive(0)
    keep(history, NO_ROOM)
    assert journalled(history)[-30:] == sent
    while bob.receive(0):
        pass
    keep(history, NO_ROOM)
    assert "r000" not in journalled(history)


def test_the_record_of_a_copy_that_may_be_staged_stays(history):
    subscribe(history)
    flood(history, 0, 3)
    inbox = history.bus.record("bob").inbox
    inbox.rename(inbox.with_name("away"))
    flood(history, 3)
    keep(history, NO_ROOM)
    assert "r002" in journalled(history) and "r001" not in journalled(history)


def test_a_follower_of_the_users_holds_readings_back_and_human_is_told(history):
    sent, home = flood(history, 0), history.bus.home
    positions.publish(home, "guardian", Cursor())
    positions.publish(home, "archiver", Cursor())
    (told,) = keep(history, NO_ROOM)
    assert "archiver" in told and journalled(history) == sent
    (home.state / "followers" / "archiver.json").unlink()
    keep(history, NO_ROOM)
    assert "r000" not in journalled(history)


def test_nothing_changes_while_another_holds_the_lock(history):
    flood(history, 0)
    home = history.bus.home
    with rewriting(home, 0):
        keep(history, NO_ROOM)
        request = Request(home, time.time())
        for _ in range(20):
            history.step()
        assert compressed_segments(home) == [] and request.outcome() is None
    assert history.until(request.outcome).packets == 30


@pytest.mark.parametrize("way", ["dropped", "pruned"])
def test_a_repeat_that_is_older_than_the_history_is_delivered_again(history, way):
    subscribe(history)
    flood(history, 0)
    history.send("ann", "cat", "act", {"caused_by": ["r001"]}, packet_id="mail")
    before = time.time()
    flood(history, 30, 3)
    keep(history, NO_ROOM) if way == "dropped" else prune(history, before)
    history.until(lambda: history.transport._routed.get("ann", "r000") is None)
    history.until(lambda: history.transport._routed.forgotten_to)
    for name in ("r000", "r001", "r032"):
        publish(history, name)
    history.send("ann", "cat", "act", {"caused_by": ["r001"]}, packet_id="mail")
    again = [one for one in history.messages("bob") if one.startswith("reading")][33:]
    assert again == (["reading r000"] if way == "dropped" else ["reading r000", "reading r001"])
    assert history.messages("cat") == ["act"]


def test_a_lost_account_is_made_again(history):
    flood(history, 0, 60)
    home = history.bus.home
    keep(history, NO_LIMIT)
    used = Account.read(home).used
    (home.state / "ledger" / "readings.json").write_text("{")
    keep(history, NO_LIMIT)
    assert Account.read(home).used == used > 0


@pytest.mark.parametrize(("disk", "limit"), [(8 * 10**9, 8 * 10**8), (10**12, 2 * 10**9), (0, 2 * 10**9)])
def test_the_default_is_a_tenth_of_the_filesystem_up_to_2_gb(bus, monkeypatch, disk, limit):
    monkeypatch.setattr(os, "statvfs", lambda path: SimpleNamespace(f_blocks=disk // 1000, f_frsize=1000))
    assert readings_budget(bus.home, None) == (limit, 0)
