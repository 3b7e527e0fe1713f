"""A plain file, which is admitted without parsing, gives the files and the journal that parsing it gives."""

import os
import random
import re
import shutil
import time
from dataclasses import replace
from math import inf
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from cns_bridge import connect
from cns_bridge.bus.fs.platform import LINUX
from cns_bridge.bus.journal import Follower, Writer
from cns_bridge.bus.mailbox import filenames
from cns_bridge.errors import PacketError
from cns_bridge.protocol.packet import Body, Header, Packet
from cns_bridge.transport import service
from cns_bridge.transport.later import timekeeper
from cns_bridge.transport.routing import admission, outboxes
from cns_bridge.transport.routing.admission import Admission
from cns_bridge.transport.routing.batch import Batch
from cns_bridge.transport.routing.inboxes import Stage
from cns_bridge.transport.topics import delivery
from tests.native.values import nested
from tests.support import PATIENCE, Bus
from tests.transport.post import Post
from tests.transport.test_routed_once import crash_at

AGENTS = ("ann", "bob", "cat")
LIMITS = "[limits]\nmax_inbox_packets = 40\nmax_reply_depth = 2\nmax_nesting = 8\nmax_packet_bytes = 2000\n"
ENVELOPES = (
    {},
    {"thread": "t", "topic": "forged"},
    {"thread": "u", "ttl": 9999, "age": 5},
    {"ttl": -1},
    {"publish": "depth"},
    {"publish": "depth", "retain": True, "thread": None},
    {"attachments": [{"name": "a", "base64": "QUJD" * 100}]},
    [],
)


def some_file(bus, pick, earlier):
    """The header to name it by, and its content. Most are ordinary, and the rest differ from that in a way or two."""

    def usually(ordinary, *others):
        return pick.choice(others) if pick.random() < 0.07 else ordinary

    header = Header(
        usually("ann", "Ann", "cat"),
        usually(f"p{pick.random()}", "i" * 1001, "é", *earlier[-3:]),
        usually(pick.choice(["sense", "query", "response"]), "heartbeat", "register", "escalation", "alert"),
        usually("normal", "low", "high", "critical"),
        usually(pick.choice(["bob", "bob", "cat"]), "ann", "BOB", "nobody", "*", "transport", "hermes"),
        correlation_id=usually(pick.choice([None, None, *earlier[-2:]]), "", "unknown", "c" * 1001),
    )
    data = usually(
        {"n": pick.random(), "list": [1, None, -2.5e-9, "é\n😀"], "in": {"cns/v1": 1}},
        {},
        {"é": 1, "z": 10**50},
        {"deep": nested(5)},
        {"deep": nested(6)},
    )
    if pick.random() < 0.5:
        beside = pick.choice([{}, {"a": {}}, {"z": []}, {"cns/v": 1, "cns/v1/": 2}, data])
        data = {**beside, "cns/v1": pick.choice(ENVELOPES)}
        if "publish" in data["cns/v1"]:
            header.destination_id = usually("transport", "bob")
    message = usually("hello", ',"header":{"correlation_id":', "x" * pick.randrange(1250, 1650))
    packet = Packet(header, Body(data, message, schema=usually(None, "x/v1", "cns/loose/v1")))
    written = packet.sign(bus.secret(usually("ann", "cat")), "ann").to_bytes()
    earlier.append(header.packet_id)
    spoilt = written.replace(b"hello", b"hullo"), written + b"\n", packet.to_json(indent=1).encode()
    return replace(header, origin_id="ann"), usually(written, *spoilt)


def outcome(post):
    """Everything but times, and the ids and signatures of the transport's own notices, which hold times."""
    records = [record for batch in Follower(post.bus.home).read() for record in batch.records]
    journal = [
        {
            **record,
            "copies": [(name, shape(stem)) for name, stem in record["copies"]],
            "effect": record.get("effect", ())[1:],
        }
        if record["origin"] == "ann" and "copies" in record
        else (record["event"], record.get("cause"), record.get("reason"))
        for record in records
    ]
    files = {
        agent: [
            (shape(path.name), data if b'"origin_id":"ann"' in (data := path.read_bytes()) else None)
            for path in sorted(post.registry.get(agent).inbox.iterdir())
        ]
        for agent in AGENTS
    }
    return journal, files, sorted(letter.reason for letter in post.letters())


def shape(name):
    return name[0] + name[18:27] + re.sub("-w[0-9a-f]{1,7}(?![0-9a-f])", "", name[36:])


@pytest.mark.parametrize("seed", range(4))
def test_both_readings_leave_the_same_files_and_the_same_journal(post, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(delivery, "_PROMPT", inf)  # or only the slower run would note when a publication came
    post.bus.configure(LIMITS)
    pick, earlier = random.Random(seed), []
    rounds = [[some_file(post.bus, pick, earlier) for _ in range(40)] for _ in range(3)]
    rounds[2] += pick.sample(rounds[0], 5)
    post.bus.connect("cat").subscribe("depth")
    shutil.copytree(post.bus.path, tmp_path / "twin")

    def run(post):
        with patch.object(Admission, "admit", autospec=True, side_effect=Admission.admit) as parse:
            for files in rounds:
                for header, data in files:
                    post.drop("ann", data, filenames.make_stem(header, filenames.next_stamp()) + ".uscp.json")
                post.drain()
        post.stop()
        return outcome(post), parse.call_count

    with Bus(tmp_path / "twin") as twin, patch.object(Admission, "admit_plain", return_value=None):
        assert twin.record("bob").inbox.is_relative_to(tmp_path / "twin")
        wanted, all_parsed = run(Post(twin))
    with patch.object(service, "BATCH_PACKETS", 1 if seed % 2 else service.BATCH_PACKETS):
        found, some_parsed = run(post)
    for ours, theirs in zip(found[0], wanted[0], strict=True):
        assert ours == theirs
    assert found == wanted
    assert some_parsed <= all_parsed - 30


def test_what_this_package_sends_is_never_parsed(post):
    ann, bob = post.bus.connect("ann"), post.bus.connect("bob")
    post.bus.connect("cat").subscribe("depth")
    post.drain()
    with patch.object(Admission, "admit", side_effect=AssertionError):
        ann.send_many(map(str, range(70)), destination_id="bob", data={"a": 0.1})
        post.drain()
        assert post.messages("bob") == list(map(str, range(70)))
        bob.reply(bob.receive(), "thanks", thread="t", ttl=9999)
        bob.publish("depth", "3 m")
        post.drain()
    assert (post.messages("ann"), post.messages("cat")) == (["thanks"], ["3 m"])


@pytest.mark.parametrize("plain", [True, False])
@pytest.mark.parametrize("extra", [{}, {"thread": "t", "ttl": 9999}, {"data": {"cns/v1": {"publish": "a"}}}])
def test_one_rule_holds_for_every_file(post, monkeypatch, plain, extra):
    def check(header):
        raise PacketError("a new rule")

    monkeypatch.setattr(admission, "_check", check)
    packet = post.bus.connect("ann").compose(destination_id="transport", **extra)
    post.drop("ann", packet.to_bytes() if plain else packet.to_json(indent=1).encode())
    assert post.refusal("ann") == "a new rule"


def test_a_kind_that_was_admitted_admits_no_forgery_and_no_other_outbox(post):
    ann = post.bus.connect("ann")
    ann.tell("bob", "true")
    post.drain()
    post.drop("ann", ann.compose(message="true", destination_id="bob").to_bytes().replace(b"true", b"fake"))
    post.drop("cat", ann.compose(message="stolen", destination_id="bob").to_bytes())
    post.drain()
    assert (post.messages("bob"), len(post.letters())) == (["true"], 2)


def test_what_was_decided_for_a_kind_ends_when_the_registry_changes(post):
    ann = post.bus.connect("ann")
    ann.tell("hermes", "before")
    post.drain()
    post.bus.record("hermes")
    ann.tell("hermes", "after")
    post.drain()
    assert (post.messages("escalator"), post.messages("hermes")) == (["before"], ["after"])


def test_a_member_that_has_left_its_pool_cannot_answer_in_its_name(post):
    crew = connect("ann", post.bus.path, pool="crew")
    crew.send("response", message="in", destination_id="bob", correlation_id="q1")
    post.drain()
    (post.registry.folder / "ann.pools").unlink()
    crew.send("response", message="out", destination_id="bob", correlation_id="q2")
    assert "no member" in post.refusal("ann")
    assert post.messages("bob") == ["in"]


def test_a_name_says_how_long_its_packet_waited(post):
    ann = post.bus.connect("ann")
    ann.tell("bob", "during an outage")
    post.drain()
    began = post.bus.home.clock.now()
    ann.tell("bob", "while watched")
    post.drain()
    unseen, seen = (filenames.Stem(record["copies"][0][1]).first_seen for record in post.records())
    assert unseen is None
    assert began - 3 <= seen <= post.bus.home.clock.now()


@pytest.mark.skipif(not LINUX, reason="a polled outbox has no long idle wait")
@pytest.mark.parametrize("step", [0, -3600, 3600, -0.2, 0.2])
@pytest.mark.parametrize("extra", [{}, {"ttl": 9999}])
def test_a_stop_within_an_idle_wait_counts_though_the_clock_was_stepped(post, monkeypatch, extra, step):
    ann, clock = post.bus.connect("ann"), post.bus.home.clock
    post.drain()
    monkeypatch.setattr(outboxes, "_STALL", PATIENCE)
    monkeypatch.setattr(timekeeper, "_UNNOTICED", PATIENCE)
    before = clock.now()
    ann.tell("bob", "hello", **extra)
    after = clock.now()
    time.sleep(0.6)
    monkeypatch.setattr(timekeeper, "time", SimpleNamespace(time=lambda: time.time() + step))
    post.drain()
    (record,) = post.records()
    unsure = abs(step) if abs(step) < 1 else 0
    assert before - 0.05 <= filenames.Stem(record["copies"][0][1]).first_seen <= after + unsure + 0.05


def test_a_batch_that_one_inbox_cannot_take_holds_up_no_other(post, tmp_path):
    post.step()
    inbox = post.bus.record("cat").inbox
    inbox.rename(tmp_path / "away")
    items = [{"message": word, "destination_id": to} for word in "abc" for to in ("bob", "cat")]
    post.bus.connect("ann").send_many(items)
    post.drain()
    assert len(os.listdir(post.bus.record("bob").inbox)) == 3
    (tmp_path / "away").rename(inbox)
    post.until(lambda: len(post.mail("cat")) == 3)
    assert post.messages("bob") == post.messages("cat") == list("abc")


@pytest.mark.parametrize(
    ("owner", "method"), [(Writer, "append"), (Stage, "publish"), (Batch, "clear_originals")]
)
def test_a_crash_at_each_step_delivers_once(post, monkeypatch, owner, method):
    items = [{"message": word, "destination_id": to} for word in "abc" for to in ("bob", "cat")]
    post.bus.connect("ann").send_many(items)
    crash_at(post, monkeypatch, owner, method)
    post.drain()
    assert post.messages("bob") == post.messages("cat") == list("abc")
    assert len(os.listdir(post.bus.record("cat").inbox)) == 3
