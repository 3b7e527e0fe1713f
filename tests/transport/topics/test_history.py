"""Topics that are left out of the ledger, or have a short life in history."""

import sqlite3
from contextlib import closing

import pytest

from cns_bridge.bus.journal.audit import audit
from cns_bridge.bus.journal.brief import AllTraffic
from cns_bridge.bus.journal.redelivery import redeliver
from cns_bridge.transport.topics import history
from tests.transport.topics.files import answer, publish, subscribe


@pytest.fixture
def post(post, monkeypatch):
    monkeypatch.setattr(history, "LEAST_SPAN", 0.05)
    post.bus.configure(
        '[topics.fast]\nhistory = 0.1\n[topics.slow]\nhistory = "1h"\n[topics.quiet]\nledger = false'
    )
    subscribe(post, "bob", "**")
    return post


def remembered(post):
    records = (record for batch in AllTraffic(post.bus.home).read() for record in batch.records)
    return {record["topic"] for record in records if "topic" in record}


def test_nothing_is_kept_of_a_reading_whose_time_is_up(post):
    ann = post.bus.connect("ann")
    for _ in range(300):
        ann.publish("fast", "fathoms", retain=True)
        ann.publish("slow", "knots")
    post.until(
        lambda: len(list(post.bus.record("bob").inbox.iterdir())) == 600 and remembered(post) == {"slow"}
    )
    post.stop()
    home = post.bus.home
    assert not any(b"fathoms" in file.read_bytes() for file in home.journal.rglob("*.journal"))
    assert sum(file.stat().st_size for file in home.journal.glob("*.journal")) < 10_000
    with closing(sqlite3.connect(home.state / "transport/routed.sqlite")) as db:
        assert db.execute("SELECT count(*) FROM routed_v1 WHERE origin = 'ann'").fetchone()[0] <= 300
    assert audit(home).fault is None
    assert answer(post, "cat", "last", topic="fast")["message"] == "fathoms"


@pytest.mark.parametrize("index_is_lost", [False, True])
def test_within_its_history_a_reading_is_routed_once(post, monkeypatch, index_is_lost):
    monkeypatch.setattr(history, "SEGMENT_BYTES", 1)
    monkeypatch.setattr("cns_bridge.transport.service.SAVE_EVERY", 2)
    for _ in range(2):
        for word in "abc":
            publish(post, "ann", "slow", word, packet_id=word)
        post.stop()
        for file in (post.bus.home.state / "transport").glob("routed.sqlite*") if index_is_lost else ():
            file.unlink()
    assert post.messages("bob") == list("abc")


def test_tail_and_redeliver_see_what_the_ledger_does_not(post):
    for topic in ("slow", "quiet", "plain"):
        publish(post, "ann", topic, f"sounding {topic}", packet_id=topic)
    bus = post.bus
    assert [one["id"] for one in bus.lines("tail", "--once", "--agent", "ann")] == ["slow", "quiet", "plain"]
    assert [one["id"] for one in bus.lines("ledger", "search", "sounding")] == ["plain"]
    assert bus.connect("bob").receive().id == redeliver(bus.home, "bob", "slow").id


def test_top_shows_topics(post):
    publish(post, "ann", "slow", "x")
    post.stop()
    (topic,) = post.bus.json("top", "--once")["topics"]
    assert (topic["topic"], topic["published"], topic["subscribers"]) == ("slow", 1, ["bob"])
    assert "READERS" in post.bus.cns("top", "--once").stdout
