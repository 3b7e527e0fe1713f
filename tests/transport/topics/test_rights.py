"""[topics], and the names that peers, pools and bridges reserve."""

import pytest

from cns_bridge.bus import naming
from cns_bridge.bus.topics.rules import Rules
from cns_bridge.errors import AgentNameError, SettingsError
from cns_bridge.runtime.settings import settings_of
from tests.transport.topics.files import publish, request, subscribe

TABLES = """
[topics."boat.**"]
publishers = ["ann"]
subscribers = ["bob"]
[topics."boat.*.public"]
subscribers = ["*"]
"""


def test_the_most_specific_table_that_has_a_key_decides(post):
    post.bus.configure(TABLES)
    for name, pattern in (("bob", "**"), ("cat", "**"), ("human", "boat.wind.*"), ("pincher", "boat.depth")):
        subscribe(post, name, pattern)
    for topic in ("boat.depth", "boat.wind.public", "shore"):
        publish(post, "ann", topic, topic)
    assert [len(post.mail(name)) for name in ("bob", "pincher")] == [3, 1]
    assert (post.messages("cat"), post.messages("human")) == (
        ["boat.wind.public", "shore"],
        ["boat.wind.public"],
    )
    publish(post, "cat", "boat.wind.public", "forged", retain=True)
    assert 'publishers under [topics."boat.**"]' in post.refusal("cat")


@pytest.mark.parametrize(("verb", "key"), [("subscribe", "pattern"), ("last", "topic")])
def test_a_closed_topic_cannot_be_read(post, verb, key):
    post.bus.configure(TABLES)
    publish(post, "ann", "boat.depth", "secret", retain=True)
    request(post, "cat", verb, "query", **{key: "boat.depth"})
    assert "may not subscribe" in post.refusal("cat")
    assert len(post.mail("cat")) == 1


def test_a_right_that_is_withdrawn_stops_the_mail(post):
    subscribe(post, "cat", "boat.depth")
    post.stop()
    post.bus.configure(TABLES)
    publish(post, "ann", "boat.depth", "secret")
    assert post.mail("cat") == []


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('[topics."a b"]', "topics.a b: .* not a legal pattern"),
        ('[topics.boat]\npublishers = ["a b"]', "topics.boat.publishers: .* not a legal agent name"),
        ('[topics.boat]\npublisher = ["a"]', "did you mean 'publishers'"),
    ],
)
def test_a_faulty_table_is_named(bus, table, cause):
    bus.configure(table)
    with pytest.raises(SettingsError, match=cause):
        settings_of(bus.home)


@pytest.mark.parametrize(
    ("name", "kind", "cause"),
    [
        ("shore", "peer", "the agent 'shore.desk'"),
        ("coder", "pool", "the agent 'coder-2'"),
        ("bob", "link", "the agent 'bob'"),
        ("mqtt", "bridge", "the topic 'mqtt.level'"),
        ("boat.a", "pool", "the peer 'boat'"),
        ("a.b", "peer", "no dot"),
    ],
)
def test_a_clash_is_named(post, name, kind, cause):
    for agent in ("shore.desk", "coder-2", "boats"):
        post.bus.record(agent)
    publish(post, "ann", "mqtt.level", "1")
    post.stop()
    naming.reserve(post.bus.home, "boat", "peer")
    with pytest.raises(AgentNameError, match=cause):
        naming.reserve(post.bus.home, name, kind)


def test_a_reserved_name_is_its_holders_and_is_left_out_of_everyone(post):
    home = post.bus.home
    post.bus.configure('[topics.a]\nsubscribers = ["*"]\n[topics.b]\nsubscribers = ["mqtt", "boat.*"]')
    post.step()
    for name, kind, agent in (
        ("mqtt", "bridge", "mqtt"),
        ("coder", "pool", "coder-1"),
        ("boat", "peer", "boat.gps"),
    ):
        naming.reserve(home, name, kind)
        with pytest.raises(AgentNameError, match=f"reserved for the {kind}"):
            post.bus.connect(agent)
        home.registry.ensure(agent, naming.reserve(home, name, kind))
    post.drop("ann", post.packet("ann", "*"))
    publish(post, "ann", "mqtt.level", "forged")
    assert "reserved for the bridge" in post.refusal("ann")
    names, rules = ("mqtt", "coder-1", "boat.gps"), Rules.of(home)
    assert [len(post.mail(name)) for name in names] == [0, 1, 0]
    assert [[topic for topic in "ab" if rules.may_subscribe(name, topic)] for name in names] == [
        ["b"],
        ["a"],
        ["b"],
    ]
    naming.release(home, "coder")
    assert post.bus.connect("coder-2").agent_id == "coder-2"
