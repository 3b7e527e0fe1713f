"""Every topic has a last value, retained or not."""

import sqlite3
import time
from contextlib import closing

import pytest

from cns_bridge.bus.topics import store
from cns_bridge.bus.topics.activity import Activity
from cns_bridge.integrations.model.sources import known_of
from cns_bridge.runtime.settings.models import ModelSettings
from tests.support import PATIENCE, until


def test_it_is_the_newest_outlasts_a_stop_and_goes_to_no_new_subscriber(bus):
    bus.configure("[topics.brief]\nhistory = 0")
    ann, bob = bus.connect("ann"), bus.connect("bob")
    bus.start("transport")
    ann.publish("depth", "kept", retain=True)
    ann.publish("depth", "newer")
    ann.publish("speed", "older")
    ann.publish("speed", "kept", retain=True)
    ann.publish("brief", "b")
    expected = [("newer", False), ("kept", True), ("b", False)]

    def values():
        return [(one.text, one.retained) for one in map(ann.last, ("depth", "speed", "brief"))]

    assert values() == expected
    bob.subscribe("**")
    assert [packet.text for packet in bob.poll()] == ["kept", "kept"]
    bus.stop("transport")
    assert values() == expected


def test_a_model_sees_the_newest_at_once(routing):
    ann, settings = (
        routing.connect("ann"),
        ModelSettings(url="http://127.0.0.1:1/v1", model="m", topics=["*"]),
    )
    for topic in ("depth", "speed", "depth"):
        sent = ann.publish(topic, data={"at": time.time()})
        until(lambda: not any(routing.record("ann").outbox.glob("[!.]*")))
        newest = known_of("ann", routing.home, settings)["last value"][0]
        assert (newest["topic"], newest["data"]) == (topic, sent.data)


@pytest.mark.parametrize("retain", [False, True])
def test_a_first_value_that_shares_its_batch_with_a_listing_outlasts_a_kill(bus, retain):
    ann = bus.connect("ann")
    ann.publish("depth", "3 m", retain=retain)
    ann.send(destination_id="transport", intent="query", schema="cns/topics/v1")
    bus.start("transport")
    assert ann.receive(PATIENCE).data["topics"][0]["topic"] == "depth"
    bus.kill("transport")
    bus.start("transport")
    assert ann.last("depth").text == "3 m"


def test_what_ends_it(routing):
    ann = routing.connect("ann")
    for topic in ("cleared", "large", "brief", "erased"):
        first = ann.publish(topic, "1")
    ann.publish("cleared", retain=True)
    ann.publish("large", "x" * store.LARGEST_LAST_VALUE)
    ann.publish("brief", "2", ttl=0.01)
    assert (ann.last("cleared"), ann.last("large")) == (None, None)
    until(lambda: ann.last("brief") is None)
    routing.cns("ledger", "erase", first.id)
    assert ann.last("erased") is None


def test_a_reading_that_was_overtaken_does_not_replace_a_newer_one(bus):
    ann = bus.connect("ann")
    ann.publish("door", "open", priority="low")
    time.sleep(0.3)  # more than the bus's times can be wrong by
    ann.publish("door", "shut", priority="critical")
    bus.start("transport")
    until(lambda: [one["published"] for one in ann.topics()] == [2])
    assert ann.last("door").text == "shut"


def test_a_store_of_format_1_keeps_its_figures(bus):
    bus.home.state_of("topics")
    with closing(sqlite3.connect(store.path_of(bus.home))) as db:
        db.executescript(f"{store.FORMAT.steps[0]} PRAGMA user_version = 1;")
        db.execute("""INSERT INTO activity VALUES ('depth', '{"first": 1.0, "published": 7}')""")
        db.commit()
    for opening in (store.TopicStore.snapshot, store.TopicStore.open):
        with closing(opening(bus.home)) as topics:
            assert (topics.activity(), topics.last("depth", 0)) == (
                {"depth": Activity(1.0, published=7)},
                None,
            )
