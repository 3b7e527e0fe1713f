"""A packet goes from an outbox to an inbox, as a copy that 0.2 can read and verify."""

import json
import shutil

import pytest

from cns_bridge.bus.journal import packet_of
from cns_bridge.bus.presence import online as presence
from tests.support import Bus
from tests.transport.post import signature


@pytest.mark.parametrize("durability", ["process", "disk"])
def test_a_running_transport_carries_mail_in_order(tmp_path, durability):
    with Bus(tmp_path / durability, durability) as bus:
        bus.start("transport")
        ann, bob = bus.connect("ann"), bus.connect("bob")
        ann.send_many(map(str, range(40)), destination_id="bob")
        assert [bob.receive(60).body.message for _ in range(40)] == list(map(str, range(40)))
        assert ann.ask("transport", timeout=60).body.schema == "cns/receipt/v1"


def test_the_copy_is_signed_for_its_recipient_and_journalled(post):
    data = {"float": 1e22, "text": "é\U0001f600\ud800", "destination_id": "bob"}
    sent = post.packet("ann", "bob", body={"data": data})
    post.drop("ann", sent)
    post.drain()
    (copy,) = post.mail("bob")
    assert copy["body"]["data"] == data
    assert copy["signature"]["value"] != signature(copy, post.bus.secret("ann"))
    (record,) = post.records()
    assert packet_of(record).header.packet_id == copy["header"]["packet_id"] == sent["header"]["packet_id"]


def test_the_copy_has_defaults_lower_case_and_no_unknown_fields(post):
    post.drop("ann", post.packet("ANN", "Bob", body={"odd": 1}, priority="MEDIUM", intent="Alert", odd=1))
    post.drain()
    (copy,) = post.mail("bob")
    header = copy["header"]
    assert [header[key] for key in ("origin_id", "priority", "intent")] == ["ann", "normal", "alert"]
    assert (header["version"], copy["body"]["data"]) == ("1.0", {})
    assert "odd" not in {*header, *copy["body"]}


def test_hermes_is_the_escalator_until_an_agent_has_that_name(post):
    post.drop("ann", post.packet("ann", "hermes", "first"))
    post.drain()
    post.bus.record("hermes")
    post.drop("ann", post.packet("ann", "hermes", "second"))
    post.drain()
    assert (post.messages("escalator"), post.messages("hermes")) == (["first"], ["second"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_packet_saved_by_an_editor_is_delivered(post, encoding, indent):
    text = json.dumps(post.packet("ann", "bob", "café"), indent=indent, ensure_ascii=False) + "\n"
    post.drop("ann", text.replace("\n", "\r\n").encode(encoding), "note.json")
    post.drain()
    assert post.messages("bob") == ["café"]


@pytest.mark.parametrize(("to", "copies"), [("hermes", 0), ("*", 0), ("bob", 1)])
def test_a_heartbeat_marks_presence_and_stays_out_of_the_journal(post, to, copies):
    post.drop("ann", post.packet("ann", to, intent="heartbeat"))
    post.drain()
    assert presence.last_seen(post.bus.home, "ann")
    assert not post.records()
    assert len(post.mail("bob") + post.mail("escalator")) == copies


def test_mail_for_an_agent_added_a_moment_ago_never_bounces(routing):
    agents = [routing.connect("a0")]
    for number in range(1, 40):
        agents.append(routing.connect(f"a{number}"))
        agents[-2].send(message="welcome", destination_id=f"a{number}")
    assert [agent.receive(60).body.message for agent in agents[1:]] == ["welcome"] * 39


def test_adopted_agents_share_directories_but_not_keys(post, tmp_path):
    for name in ("old1", "old2"):
        post.registry.add(name, inbox=tmp_path / "old/in", outbox=tmp_path / "old/out", secret=name * 2)
    post.drop("old1", post.packet("old1", "old2", "neighbour"))
    post.drop("old2", post.packet("old2", "bob", "outward"))
    forged = post.packet("old2", "bob", "forged")
    forged["signature"]["value"] = signature(forged, "old1old1")
    post.drop("old1", forged)
    assert "does not match" in post.refusal("old2")
    assert "neighbour" in post.messages("old2")
    assert (post.messages("old1"), post.messages("bob")) == ([], ["outward"])
    assert len(list((tmp_path / "old/cns_dead_letter").glob("*.uscp.json"))) == 1


def test_a_directory_that_appears_is_no_agent(post):
    mailbox = post.bus.record("bob").inbox.parent
    shutil.copytree(mailbox, mailbox.with_name("zed"))
    post.drop("ann", post.packet("ann", "zed"))
    assert "no agent named 'zed'" in post.refusal("ann")


def test_a_broadcast_reaches_all_but_the_sender_and_the_services(post):
    post.drop("ann", post.packet("ann", "*", body={"data": {"destination_id": "*"}}))
    post.drain()
    assert [name for name in post.registry.names() if post.mail(name)] == ["bob", "cat", "human"]
    assert post.mail("bob")[0]["body"]["data"] == {"destination_id": "*"}


def test_the_copy_of_a_broadcast_that_a_full_inbox_missed_can_be_replayed(post):
    post.bus.configure("[limits]\nmax_inbox_packets = 1")
    post.bus.connect("ann").send_many([{"destination_id": "bob"}, {"destination_id": "*", "message": "all"}])
    assert "the inbox of bob is full" in post.refusal("ann")
    assert post.bus.connect("bob").receive().body.message == ""
    post.stop()
    post.replay()
    post.drain()
    assert post.messages("bob") == post.messages("cat") == ["all"]
