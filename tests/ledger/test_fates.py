"""A trace says "handled" only of a copy that a reader is known to have taken."""

import pytest

from cns_bridge.bus.mailbox import unread
from tests.integrations.console.client import Console, words
from tests.transport.later.passing import let_pass
from tests.transport.topics.files import request, subscribe


def publish(history, **options):
    packet = history.bus.connect("ann").publish("depth", "4 m", **options)
    history.drain()
    return packet.id


def states(history, *ids):
    return [history.node(one)["state"] for one in ids]


def test_expired_for_one_subscriber_and_handled_by_another(history):
    subscribe(history, "bob", "depth")
    subscribe(history, "cat", "depth")
    reading = publish(history, ttl=600)
    assert history.bus.connect("cat").receive()
    history.stop()
    let_pass(history.bus.home, 601)
    assert states(history, reading) == ["expired"]
    history.until(lambda: not list(history.registry.get("bob").inbox.iterdir()))
    assert history.node(reading)["copies"] == {"bob": "expired", "cat": "handled"}
    assert states(history, reading) == ["expired"]
    assert "bob: expired" in history.bus.cns("trace", reading).stdout


@pytest.mark.parametrize("latest_from_the_start", [True, False])
def test_replaced_unless_it_was_read_first_or_brought_back(history, latest_from_the_start):
    bob = history.bus.connect("bob")
    subscribe(history, "bob", "depth", latest=latest_from_the_start)
    read = publish(history)
    assert bob.receive()
    missed, newest = publish(history), publish(history)
    subscribe(history, "bob", "depth", latest=True)
    assert states(history, read, missed, newest) == ["handled", "replaced", "waiting"]
    bob.redeliver(missed)
    assert len(list(bob.poll())) == 2
    assert states(history, missed) == ["handled"]


def test_dropped_for_a_full_inbox_and_not_delivered_after_an_unsubscribe(history):
    history.bus.configure("[limits]\nmax_inbox_packets = 1")
    subscribe(history, "bob", "depth")
    kept, dropped = publish(history), publish(history)
    request(history, "bob", "unsubscribe", pattern="depth")
    assert states(history, kept, dropped, publish(history)) == ["waiting", "dropped", "not delivered"]
    assert history.node(dropped)["copies"] == {"bob": "dropped"}


def test_a_purged_dead_letter_that_had_no_bounce(history):
    subscribe(history, "bob", "depth")
    reading = publish(history)
    history.bus.connect("bob").reader.claim().fail("no")
    history.bus.cns("dead", "purge", "--all")
    assert states(history, reading) == ["dead"]


def test_a_bounce_counts_though_the_limit_cuts_it_off(history):
    packet = history.send("ann", "bob")
    history.bus.connect("bob").reader.claim().fail("no")
    history.drain()
    for path in history.registry.get("bob").dead_letters.iterdir():
        path.unlink()
    assert [node["state"] for node in history.trace(packet, limit=1)["nodes"]] == ["dead"]


def test_what_a_bounded_log_has_forgotten_is_unknown(history, monkeypatch):
    monkeypatch.setattr(unread, "MAX_BYTES", 1000)
    subscribe(history, "bob", "depth", latest=True)
    readings = [publish(history) for _ in range(30)]
    assert history.bus.connect("bob").receive()
    *older, before_last, last = states(history, *readings)
    assert (older[0], before_last, last) == ("unknown", "replaced", "handled")
    assert "handled" not in older
    assert (history.bus.home.state / "unread" / "bob.log").stat().st_size <= 1000


def test_after_a_reboot_only_what_is_on_record_is_known(history, monkeypatch):
    bob = history.bus.connect("bob")
    subscribe(history, "bob", "depth", latest=True)
    missed, read, mail = publish(history), publish(history), history.send("ann", "bob")
    assert len(list(bob.poll())) == 2
    history.stop()
    monkeypatch.setattr(unread, "boot_id", lambda: "another")
    later = publish(history)
    assert bob.receive()
    assert states(history, missed, read, mail, later) == ["replaced", "unknown", "handled", "handled"]


def test_a_log_that_cannot_be_written_stops_no_mail_and_proves_nothing(history):
    subscribe(history, "bob", "depth", latest=True)
    log = history.bus.home.state / "unread" / "bob.log"
    log.mkdir()
    missed, _ = publish(history), publish(history)
    log.rmdir()
    assert (len(history.mail("bob")), states(history, missed)) == (1, ["unknown"])


def test_the_console_says_the_same(history):
    pytest.importorskip("sse_starlette")
    unheard = publish(history)
    subscribe(history, "bob", "depth", latest=True)
    missed, _ = publish(history), publish(history)
    assert states(history, unheard, missed) == ["not delivered", "replaced"]
    console = Console(history.bus)
    assert "<dt>Now<dd>not delivered" in console.get("/packet", id=unheard)
    assert "bob: replaced" in words(console.get("/packet", id=missed))
    console.stop()
