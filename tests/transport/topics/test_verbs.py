"""The verbs and the commands, with a transport running and without."""

import asyncio

import pytest

from cns_bridge import AsyncAgent
from cns_bridge.errors import BounceError, PacketError
from tests.support import PATIENCE


@pytest.fixture
def routing(shared_bus):
    return shared_bus.having("transport")


def test_the_verbs(routing):
    gps, helm = routing.newcomer("gps"), routing.newcomer("helm")
    sent = gps.publish("a.position", "here", {"north": 60}, retain=True)
    last = gps.last("a.position")
    assert (last.id, last.sender, last.text, last.data) == (sent.id, gps.agent_id, "here", {"north": 60})
    assert (last.topic, last.retained, last.age >= 0, helm.last("a.other")) == (
        "a.position",
        True,
        True,
        None,
    )
    helm.subscribe("a.*", latest=True)
    assert helm.receive().retained
    gps.publish("a.position", "there")
    news = helm.receive(PATIENCE)
    assert (news.text, news.topic, news.retained, news.age) == ("there", "a.position", False, None)
    assert [(one["topic"], one["published"], one["rate"] > 0) for one in helm.topics("a.**")] == [
        ("a.position", 2, True)
    ]
    assert helm.subscriptions() == {"a.*": True}
    assert [helm.unsubscribe("a.*"), helm.unsubscribe("a.*")] == [True, False]
    with pytest.raises(PacketError, match="not a legal topic"):
        gps.publish("a.*")


def test_the_verbs_as_coroutines(routing):
    async def run():
        async with AsyncAgent(routing.newcomer("both")) as agent:
            await agent.subscribe("b.**")
            await agent.publish("b.depth", "4", retain=True)
            heard, last = await agent.receive(PATIENCE), await agent.last("b.depth")
            return heard.topic, last.text, len(await agent.topics("b.*")), await agent.unsubscribe("b.**")

    assert asyncio.run(run()) == ("b.depth", "4", 1, True)


def test_the_commands(routing):
    name = routing.newcomer("logger").agent_id
    routing.cns("subscribe", "c.**", "--as", name)
    routing.cns("publish", "c.depth", "--retain", "--data", '{"metres": 4}', input="four\n")
    assert "c.depth" in routing.cns("recv", "--wait", PATIENCE, "--as", name).stdout
    done = routing.cns("last", "c.depth")
    assert (done.stdout, "ago by human" in done.stderr) == ("four\n", True)
    assert routing.json("last", "c.depth")["age"] > 0
    assert routing.json("topics", "c.*")["subscribers"] == [name]
    assert "c.**" in routing.cns("topics").stdout
    assert "has no value" in routing.cns("last", "c.speed", code=1).stderr
    assert "did you mean 'c.**'" in routing.cns("unsubscribe", "c.*", "--as", name).stderr
    assert "must come last" in routing.cns("subscribe", "**.c", code=1).stderr


def test_they_work_while_the_transport_is_down(post):
    post.bus.configure('[topics.secret]\nsubscribers = []\npublishers = ["ann"]')
    ann, bob = post.bus.connect("ann"), post.bus.connect("bob")
    ann.publish("depth", "old", retain=True)
    post.drain()
    post.stop()
    ann.publish("speed", "queued", retain=True)
    for pattern in ("depth", "speed", "*"):
        bob.subscribe(pattern)
    assert (bob.unsubscribe("*"), bob.last("depth").text) == (True, "old")
    with pytest.raises(BounceError, match="may not subscribe"):
        bob.subscribe("secret")
    assert "may not publish" in post.bus.cns("publish", "secret", "x", code=1).stderr
    post.drain()
    assert post.messages("bob") == ["old", "queued"]


def test_a_publisher_hears_nothing_of_a_subscribers_answers_and_failures(routing):
    gps, helm = routing.newcomer("gps"), routing.newcomer("helm")
    helm.subscribe("quiet.*")
    for text in ("1", "not a number"):
        gps.publish("quiet.depth", text)
    gps.tell(helm.agent_id, "2")
    gps.ask("transport")
    helm.serve(lambda packet: float(packet.text), timeout=1)
    assert gps.receive(PATIENCE).text == "2.0" and gps.receive() is None
    assert len(list(routing.record(helm.agent_id).dead_letters.glob("[!.]*"))) == 1
