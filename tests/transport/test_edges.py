"""Routing at the exact bound of a limit, and rules that only a second kind of packet shows."""

import json
from contextlib import closing

import pytest

from cns_bridge._native.batches import seal
from cns_bridge.bus.journal import Writer
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.bus.presence import reader_hosts
from cns_bridge.contracts.schemas import SIGHTING_SCHEMA
from cns_bridge.protocol.names import HERMES
from cns_bridge.protocol.signed import key_for
from cns_bridge.transport.routing import routed
from cns_bridge.transport.routing.admission import MAX_ID_LENGTH
from cns_bridge.transport.routing.inboxes import Inbox, Stage
from cns_bridge.transport.routing.routed import Mark, rows_of
from tests.transport.post import signature


@pytest.mark.parametrize("field", ["packet_id", "correlation_id"])
def test_an_id_may_have_just_the_most_characters(post, field):
    for length in (1, MAX_ID_LENGTH, MAX_ID_LENGTH + 1):
        post.drop("ann", post.packet("ann", "bob", str(length), **{field: "x" * length}))
    assert "at most" in post.refusal("ann")
    assert sorted(post.messages("bob")) == ["1", str(MAX_ID_LENGTH)]


@pytest.mark.parametrize("addressed", ["ann", "bob", "cat"])
def test_a_copy_names_its_recipient_however_the_names_sort(addressed):
    parts = {"body": {"message": '"destination_id":"ann"'}, "header": {"destination_id": addressed}}
    copy = json.loads(
        seal(json.dumps(parts, separators=(",", ":")).encode(), addressed, "bob", key_for("s" * 32))
    )
    assert (copy["header"], copy["body"]) == ({"destination_id": "bob"}, parts["body"])
    assert copy["signature"]["value"] == signature(copy, "s" * 32)


def test_only_a_heartbeat_with_its_schema_is_a_sighting(post):
    for agent, intent, schema in (
        ("ann", "heartbeat", SIGHTING_SCHEMA),
        ("bob", "heartbeat", "other/v1"),
        ("cat", "command", SIGHTING_SCHEMA),
    ):
        body = {"schema": schema, "data": {"place": "here", "host": "boat"}}
        post.drop(agent, post.packet(agent, "poller", agent, body, intent=intent))
    post.drain()
    assert [name for name in ("ann", "bob", "cat") if reader_hosts.sightings(post.bus.home, name)] == ["ann"]
    assert post.messages("poller") == ["cat"]


def test_an_agent_named_hermes_gets_its_own_mail(post):
    post.bus.record(HERMES)
    post.drop("ann", post.packet("ann", HERMES))
    post.drain()
    assert (post.messages(HERMES), post.messages("escalator")) == (["hello"], [])


def test_the_index_keeps_a_mark_s_digest_and_depth_apart():
    ((_, *row),) = rows_of([{"id": "a", "origin": "ann", "mark": Mark(7, 2)}])
    assert row == ["ann", 7, 2]


def test_an_inbox_knows_what_it_holds_and_counts_it_against_the_limit(post):
    post.drop("ann", post.packet("ann", "bob"))
    post.drain()
    record, header = post.registry.get("bob"), post.bus.connect("ann").compose().header
    (file,) = record.inbox.glob("*.uscp.json")
    inbox = Inbox(post.bus.home, record, Stage(post.bus.home))
    inbox.reach()
    stem = Stem.of_file(file.name)
    assert inbox.holds(stem) and not inbox.holds(stem.made_unique())
    assert [inbox.reserve(3, header) for _ in range(3)] == [True, True, False]


def test_a_latest_copy_takes_the_place_of_the_one_before_even_in_a_full_inbox(post):
    post.bus.configure("[limits]\nmax_inbox_packets = 1")
    ann, bob = post.bus.connect("ann"), post.bus.connect("bob")
    bob.subscribe("depth", latest=True)
    for metres in "123":
        ann.publish("depth", metres)
        post.drain()
    assert post.messages("bob") == ["3"]


def test_a_packet_must_leave_256_bytes_of_the_limit_for_its_copy_s_signature(post):
    post.bus.configure("[limits]\nmax_packet_bytes = 4096")
    ann = post.bus.connect("ann")
    for spare in (256, 255):
        packet = ann.compose(destination_id="bob", packet_id=str(spare))
        parts = {name: part for name, part in packet.to_dict().items() if name != "signature"}
        packet.body.message = "x" * (4096 - spare - len(json.dumps(parts, separators=(",", ":"))))
        post.drop("ann", packet.sign(post.bus.secret("ann"), "ann").to_bytes())
    assert "max_packet_bytes" in post.refusal("ann")
    assert [packet["header"]["packet_id"] for packet in post.mail("bob")] == ["256"]


def test_a_broadcast_that_a_restart_cuts_short_goes_on_and_is_no_repeat(post):
    names = [post.bus.record(f"crew-{number}").name for number in range(40)]
    post.drop("ann", post.packet("ann", "*", "muster"))
    post.until(lambda: post.records())
    post.stop()
    assert not all(post.messages(name) for name in names)
    post.drain()
    assert [post.messages(name) for name in names] == [["muster"]] * len(names)


def test_catching_up_keeps_only_a_bounded_number_of_keys_in_memory(bus, monkeypatch):
    monkeypatch.setattr(routed, "SAVE_EVERY", 1)
    with closing(Writer(bus.home, flush=False)) as journal, closing(routed.Routed(bus.home)) as index:
        for number in range(25):
            journal.append([{"event": "routed", "origin": "ann", "id": str(number), "mark": (1, 0)}], [], 0)
        index.catch_up()
        assert (index.cursor.number, index.unsaved) == (20, 5)
