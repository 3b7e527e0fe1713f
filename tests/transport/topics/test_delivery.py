"""Publications, subscriptions and retained values, through a stepped transport."""

import shutil

import pytest

from cns_bridge.bus.topics.store import path_of
from cns_bridge.cli.running.doctor.agents import check_subscribers
from cns_bridge.cli.session import Session
from cns_bridge.runtime.settings import settings_of
from cns_bridge.transport.upkeep.pruning import Request
from tests.transport.topics.files import answer, envelopes, figures, publish, request, subscribe


def test_each_subscriber_gets_one_copy_of_a_packet_that_is_journalled_once(post):
    subscribe(post, "bob", "boat.*")
    subscribe(post, "bob", "**")
    subscribe(post, "cat", "boat.depth")
    subscribe(post, "human", "shore.**")
    post.stop()
    publish(post, "ann", "boat.depth", "4.2", "4.2", data={"metres": 4.2}, packet_id="once")
    assert [post.messages(name) for name in ("ann", "bob", "cat", "human")] == [[], ["4.2"], ["4.2"], []]
    assert post.mail("bob")[0]["body"]["data"] == {"metres": 4.2, "cns/v1": {"topic": "boat.depth"}}
    (record,) = (record for record in post.records() if record["origin"] == "ann")
    assert sorted(name for name, _ in record["copies"]) == ["bob", "cat"]


def test_with_no_subscriber_it_is_no_error(post):
    subscribe(post, "bob", "boat.depth")
    request(post, "bob", "unsubscribe", pattern="boat.depth")
    publish(post, "ann", "boat.depth", "4.2")
    assert (post.mail("bob"), post.mail("ann"), post.letters()) == ([], [], [])


def test_a_topic_cannot_be_forged(post):
    post.drop("ann", post.packet("ann", "bob", body={"data": {"cns/v1": {"topic": "a", "retained": True}}}))
    post.drain()
    assert post.mail("bob")[0]["body"]["data"] == {}


@pytest.mark.parametrize(
    ("to", "body", "cause"),
    [
        ("transport", {"data": {"cns/v1": {"publish": "a boat"}}}, "not a legal topic"),
        ("bob", {"data": {"cns/v1": {"publish": "boat"}}}, "destination_id"),
        ("bob", {"data": {"cns/v1": {"retain": True}}}, "only a publication"),
        ("transport", {"schema": "cns/subscribe/v1", "data": {"pattern": 7}}, "not a legal pattern"),
        ("transport", {"schema": "cns/subscribe/v1", "data": {"pattern": "a", "latest": 1}}, "true or false"),
        ("transport", {"schema": "cns/last/v1", "data": {"topic": "a.*"}}, "name one topic"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(post, to, body, cause):
    post.drop("ann", post.packet("ann", to, body=body))
    assert cause in post.refusal("ann")


def test_a_full_subscriber_is_counted_and_holds_up_no_other(post):
    post.bus.configure("[limits]\nmax_inbox_packets = 3")
    subscribe(post, "bob", "depth")
    publish(post, "ann", "depth", *"abc")
    subscribe(post, "cat", "depth")
    publish(post, "ann", "depth", *"de")
    assert [post.messages(name) for name in ("ann", "bob", "cat")] == [[], list("abc"), list("de")]
    post.stop()
    found = figures(post, "depth")
    assert (found["published"], found["dropped_for"], found["subscribers"]) == (5, {"bob": 2}, ["bob", "cat"])
    assert not post.letters()
    (finding,) = check_subscribers(Session({"home": post.bus.path}), settings_of(post.bus.home))
    assert "bob is full, and has missed 2" in finding.detail


def test_latest_keeps_one_packet_a_topic_across_restarts_and_in_a_full_inbox(post):
    post.bus.configure("[limits]\nmax_inbox_packets = 3")
    subscribe(post, "bob", "boat.*", latest=True)
    post.bus.connect("ann").send(message="letter", destination_id="bob")
    publish(post, "ann", "boat.speed", "s1")
    publish(post, "ann", "boat.depth", "d1")
    post.stop()
    publish(post, "ann", "boat.depth", "d2")
    publish(post, "ann", "boat.depth", *(f"d{number}" for number in range(3, 9)))
    assert post.messages("bob") == ["letter", "s1", "d8"]


def test_latest_leaves_a_claimed_packet_and_a_more_specific_subscription_alone(post):
    subscribe(post, "bob", "**", latest=True)
    subscribe(post, "bob", "alarm")
    publish(post, "ann", "depth", "d1")
    claim = post.bus.connect("bob").reader.claim(0)
    publish(post, "ann", "depth", "d2", "d3")
    publish(post, "ann", "alarm", "a1", "a2")
    assert (claim.packet.text, post.messages("bob")) == ("d1", ["d3", "a1", "a2"])


def test_turning_to_latest_thins_out_the_backlog(post):
    subscribe(post, "bob", "depth")
    publish(post, "ann", "depth", *map(str, range(70)))
    subscribe(post, "bob", "depth", latest=True)
    assert post.messages("bob") == ["69"]


def test_latest_bounds_deferred_mail_too(post):
    subscribe(post, "bob", "depth", latest=True)
    publish(post, "ann", "depth", "before")
    inbox = post.registry.get("bob").inbox
    inbox.rename(away := inbox.with_name("away"))
    publish(post, "ann", "depth", *"abc")
    assert len(list((post.bus.home.deferred / "bob").iterdir())) == 1
    away.rename(inbox)
    post.until(lambda: post.messages("bob") == ["c"])


def test_a_retained_value_outlasts_restarts_and_pruning_and_is_replayed_once(post):
    publish(post, "ann", "boat.depth", "old", "4.2", retain=True)
    publish(post, "ann", "boat.depth", "passing")
    pruning = Request(post.bus.home, before=float("inf"))
    assert post.until(pruning.outcome).packets == 3
    post.stop()
    subscribe(post, "bob", "boat.**")
    subscribe(post, "bob", "boat.**")
    ((copy,), (said,)) = post.mail("bob"), envelopes(post, "bob")
    assert (copy["header"]["origin_id"], copy["body"]["message"]) == ("ann", "4.2")
    assert said == {"topic": "boat.depth", "retaining": True, "retained": True, "age": said["age"]}
    last = answer(post, "cat", "last", topic="boat.depth")
    assert (said["age"] > 0, last["data"]["cns/v1"]["age"] > 0, last["message"]) == (True, True, "passing")


def test_many_retained_values_come_before_the_receipt(post):
    for number in range(120):
        post.bus.connect("ann").publish(f"t.{number}", str(number), retain=True)
    post.drain()
    request(post, "bob", "subscribe", "query", pattern="t.*")
    assert post.messages("bob") == [*map(str, range(120)), "subscribed"]


def test_an_empty_value_clears_and_a_ttl_ends_one(post):
    publish(post, "ann", "cleared", "x", "", retain=True)
    publish(post, "ann", "brief", "x", retain=True, ttl=0.2)
    post.until(lambda: answer(post, "cat", "last", topic="brief")["message"] == "there is no value")
    subscribe(post, "bob", "**")
    assert post.mail("bob") == []


def test_the_limits_are_named(post):
    post.bus.configure("[transport]\nmax_subscriptions = 1\nmax_retained_topics = 1")
    for pattern in "aab":
        subscribe(post, "bob", pattern)
    for topic in "ccd":
        publish(post, "ann", topic, "x", retain=True)
    first, second = (letter.reason for letter in post.letters())
    assert "max_subscriptions = 1" in first
    assert "max_retained_topics = 1" in second


def test_subscriptions_end_with_their_agent(post):
    subscribe(post, "bob", "depth")
    post.registry.remove("bob")
    publish(post, "ann", "depth", "a")
    post.bus.record("bob")
    publish(post, "ann", "depth", "b")
    assert (post.mail("bob"), figures(post, "depth")["dropped"]) == ([], 0)


def test_a_damaged_store_is_left_alone_and_holds_up_only_topics(post, tmp_path):
    subscribe(post, "bob", "depth")
    post.stop()
    path = path_of(post.bus.home)
    shutil.copy(path, tmp_path / "back-up")
    path.write_bytes(b"damage" * 1000)
    post.bus.connect("ann").publish("depth", "reading")
    post.bus.connect("cat").send(message="letter", destination_id="bob")
    post.until(lambda: post.messages("bob") == ["letter"])
    assert path.read_bytes() == b"damage" * 1000
    shutil.copy(tmp_path / "back-up", path)
    post.until(lambda: post.messages("bob") == ["letter", "reading"])
