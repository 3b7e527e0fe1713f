"""What a stream of readings writes, and what a kill leaves of it. The crash sweep has the power cuts."""

import uuid
from contextlib import closing

import pytest

from cns_bridge import connect
from cns_bridge._native.ids import key_of
from cns_bridge.bus.fs import folder
from cns_bridge.bus.fs.locks import lock_file
from cns_bridge.bus.journal import pace
from cns_bridge.bus.topics.rules import Rules
from cns_bridge.bus.topics.store import TopicStore
from cns_bridge.ledger.index import Index
from tests.support import Bus, until

SETTINGS = '[topics."boat.*"]\nflush = "1h"\n[topics."boat.log"]\nflush = 0\n[topics.brief]\nhistory = "1h"'


@pytest.fixture
def bus(tmp_path):
    with Bus(tmp_path / "home", "disk") as bus:
        bus.configure(SETTINGS)
        yield bus


@pytest.fixture
def flushes(monkeypatch):
    """The paths of the folders that are flushed."""
    flushed = []
    monkeypatch.setattr(folder.Folder, "flush", lambda self: flushed.append(self.path))
    return flushed


def test_a_sender_spares_only_such_a_topic_and_only_while_the_transport_runs(bus, flushes):
    ann = bus.connect("ann")

    def is_flushed(send, *arguments, **keywords):
        flushes.clear()
        send(*arguments, **keywords)
        return bool(flushes)

    assert is_flushed(ann.publish, "boat.depth", "1")
    with lock_file(bus.home.run / "transport.lock", 0):
        assert not is_flushed(ann.publish, "boat.depth", "2")
        assert is_flushed(ann.publish, "boat.log", "3")
        assert is_flushed(ann.publish, "wind", "4")
        assert is_flushed(ann.tell, "human", data={"publish": "boat.depth"})
        bus.configure('[topics.wind]\nflush = "1h"')
        assert not is_flushed(ann.publish, "wind", "5")
        bus.configure("[not toml")
        assert is_flushed(ann.publish, "wind", "6")


def test_a_sender_flushes_what_the_transport_is_slow_to_take(bus, flushes):
    bus.configure("[topics.wind]\nflush = 0.05")
    ann = bus.connect("ann")
    flushes.clear()
    with lock_file(bus.home.run / "transport.lock", 0):
        until(lambda: ann.publish("wind", "1") and flushes)


@pytest.mark.parametrize("topic", ["boat.depth", "plain", "brief"])
@pytest.mark.parametrize("retain", [False, True])
def test_a_kill_loses_no_reading_value_or_count(bus, topic, retain):
    bus.start("transport")
    ann, bob = bus.connect("ann"), bus.connect("bob")
    bob.subscribe(topic)
    for number in range(20):
        ann.publish(topic, str(number), retain=retain)
        assert bob.receive(60).text == str(number)
    with closing(TopicStore.snapshot(bus.home)) as store:
        assert store.last(topic, 0).replay(0).text == "19"
    bus.kill("transport")
    assert (bob.last(topic).text, bob.last(topic).retained) == ("19", retain)
    bus.start("transport")
    assert [one["published"] for one in bob.topics()] == [20]
    assert bob.receive(0) is None


def test_the_ledger_lets_readings_gather_but_not_mail_and_a_search_sees_them(bus, monkeypatch):
    monkeypatch.setattr(pace, "_SILENCE", 3600)
    monkeypatch.setattr(pace, "LONGEST", 3600)
    bus.start("transport")
    ann, bob = bus.connect("ann"), bus.connect("bob")
    bob.subscribe("boat.depth")
    with closing(Index(bus.home)) as index:

        def indexed_after(send, *arguments):
            before = index.added
            send(*arguments)
            bob.receive(60)
            with index.writing(60):
                index.advance(gently=True)
            return index.added - before

        assert indexed_after(ann.tell, "bob", "first")
        assert indexed_after(ann.publish, "boat.depth", "shoal") == 0
        assert indexed_after(ann.tell, "bob", "second") == 2
        assert indexed_after(ann.publish, "boat.depth", "reef") == 0
    assert "reef" in bus.cns("ledger", "search", "reef").stdout


@pytest.mark.parametrize("is_killed_first", [False, True])
def test_a_value_outlasts_a_kill_and_the_pruning_of_its_record(bus, is_killed_first):
    ann, bob = bus.start("transport").connect("ann"), bus.connect("bob")
    bob.subscribe("plain")
    for text in "abc":
        ann.publish("plain", text, retain=True)
        bob.receive(60)
    if is_killed_first:
        bus.kill("transport")
    assert bus.json("ledger", "prune", "--before", "0s")["packets"] >= 3
    if not is_killed_first:
        bus.kill("transport")
    assert bob.last("plain").text == "c"


def test_the_ids_of_a_stream_lie_together_in_every_index_and_differ_when_shortened(bus):
    ann = bus.connect("ann")
    data = {"cns/v1": {"publish": "depth"}}
    ids = [ann.compose(data=data, destination_id="transport").id for _ in range(2000)]
    assert {uuid.UUID(one).version for one in ids} == {8}
    assert len(set(ids)) == 2000 and len({one[:8] for one in ids}) > 1980
    assert len({one[:3] for one in ids}) < 12 and len({key_of(one)[:7] for one in ids}) < 6


def test_a_process_reads_the_settings_once_however_often_it_connects(bus, monkeypatch):
    readings, read = [], Rules.of
    monkeypatch.setattr(Rules, "of", lambda home: readings.append(home) or read(home))
    for _ in range(3):
        with connect("sounder", bus.home) as sounder:
            sounder.publish("depth", "4")
    assert len(readings) == 1
