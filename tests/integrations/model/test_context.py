"""What a model's endpoint is sent on a real bus, and what comes of its answers."""

import pytest

pytest.importorskip("openai")

from cns_bridge import BounceError
from tests.integrations.model.chat_server import ChatServer, completion, tool_call
from tests.support import PATIENCE, Bus, until

SETTINGS = """
[models.small]
url = "URL"
model = "small"
notes = true
topics = ["boat.**"]
[models.big]
url = "URL"
model = "big"
[tiers.small]
agent = "small"
timeout = 120
[tiers.big]
agent = "big"
timeout = 120
[topics."boat.safe"]
subscribers = ["purser"]
[[rules]]
match = "^ping$"
reply = "pong"
[escalator]
model_actions = ["dim", "taught-only", "not-hers"]
lookup_timeout = 120
action_seconds = 600
[pincher]
max_age = 600
[actions.dim]
run = ["cat"]
description = "Dims the lights"
allow = ["eye"]
min_confidence = 0.8
[actions.taught-only]
run = ["true"]
allow = ["*"]
min_confidence = 1
[actions.not-hers]
run = ["true"]
[actions.not-for-models]
run = ["true"]
allow = ["*"]
"""
SURE = completion("aye\nConfidence: 0.9")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with ChatServer() as server, Bus(tmp_path_factory.mktemp("context") / "home") as bus:
        bus.configure(SETTINGS.replace("URL", server.url))
        yield bus.start("transport", "poller", "escalator", "guardian", "pincher", "nmi"), server


@pytest.fixture
def bus(running):
    return running[0]


@pytest.fixture
def server(running):
    running[1].script, running[1].requests = [SURE], []
    return running[1]


def sent(server, agent, to, text="ready?", **keywords):
    """The messages of the last request that the question led to."""
    answer = agent.ask(to, text, timeout=PATIENCE, **keywords)
    assert answer.thread == keywords.get("thread")
    return [message["content"] for message in server.requests[-1].body["messages"]]


def test_a_higher_tier_sees_the_data_and_what_the_lower_one_answered(bus, server):
    server.script = [completion("maybe 3 m\nConfidence: 0.1", [("maybe 3 m", 0.0)]), SURE]
    system, asked = sent(server, bus.newcomer("ann"), "hermes", data={"metres": 2.5}, thread="t", ttl=900)
    assert '{"metres": 2.5}' in asked and "maybe 3 m" in asked and "0.1 is below 0.7" in asked
    assert "cns/v1" not in asked and "2.5" not in system


def test_an_asker_gets_only_its_own_pinned_notes_and_only_where_they_are_set(bus, server):
    ann, bob = bus.newcomer("ann"), bus.newcomer("bob")
    ann.remember("the hatch sticks", pin=True, timeout=PATIENCE)
    ann.remember("the kettle leaks", timeout=PATIENCE)
    for to in ("small", "hermes"):
        asked = sent(server, ann, to, thread="t")[-1]
        assert "hatch" in asked and "kettle" not in asked
    assert "hatch" not in sent(server, ann, "big")[-1]
    claims = dict.fromkeys(("asker", "sender", "stimulus_id"), ann.agent_id)
    for to, schema in (("small", None), ("small", "cns/question/v1"), ("hermes", "cns/pulse/v1")):
        messages = sent(server, bob, to, "mine?", data=claims, schema=schema, thread="t")
        assert "hatch" not in str(messages) and "ready?" not in str(messages)


def test_last_values_are_those_of_the_named_topics_that_the_asker_may_read(bus, server):
    gps = bus.newcomer("gps")
    for topic in ("shore.wind", "boat.safe", "boat.depth"):
        gps.publish(topic, f"on {topic}", {"metres": 4}, retain=True)
    until(lambda: gps.last("boat.depth"))
    for to in ("small", "hermes"):
        asked = sent(server, gps, to, data={"asker": "purser"})[-1]
        assert '"text": "on boat.depth", "data": {"metres": 4}}' in asked and "seconds old" in asked
        assert "boat.safe" not in asked and "shore.wind" not in asked
        assert "boat.safe" in sent(server, bus.connect("purser"), to)[-1]
    for topic in ("boat.safe", "boat.depth"):
        gps.publish(topic, retain=True)
    until(lambda: not gps.last("boat.depth"))


def test_a_conversation_is_the_askers_own_and_outlives_its_keepers(bus, server):
    ann, bob = bus.newcomer("ann"), bus.newcomer("bob")
    sent(server, ann, "small", "first", thread="t")
    assert ann.ask("hermes", "ping", thread="t", timeout=PATIENCE).thread == "t"
    sent(server, ann, "hermes", "one", thread="t")
    bus.kill("poller")
    bus.kill("escalator")
    bus.start("poller", "escalator")
    assert sent(server, ann, "small", "second", thread="t")[1:] == ["first", "aye", "second"]
    assert sent(server, ann, "hermes", "two", thread="t")[1:] == ["ping", "pong", "one", "aye", "two"]
    for to in ("small", "hermes"):
        assert sent(server, bob, to, thread="t")[1:] == sent(server, ann, to, thread="u")[1:] == ["ready?"]


def test_spoilt_answers_climb_with_their_reasons_and_are_charged(bus, server):
    ann = bus.newcomer("ann")
    thinking = completion("", finish="length", reasoning_content="hm")
    server.script = [completion("Half\nConfidence: 1", finish="content_filter"), thinking]
    ann.send(message="ready?")
    question = bus.connect("human").receive(PATIENCE).data
    _, small, big = question["attempts"]
    assert "content filter" in small["reason"] and "thinking" in big["reason"]
    assert (small["tokens_used"], question["best_answer"]) == (30, None)
    with pytest.raises(BounceError, match="thinking") as caught:
        ann.ask("small", "ready?", thread="t", timeout=PATIENCE)
    assert caught.value.packet.thread == "t"


def test_a_question_that_expires_in_the_queue_is_not_sent(bus, server):
    ann, released = bus.newcomer("ann"), []
    server.script = [lambda handler: until(lambda: released) and SURE(handler), SURE]
    ann.send(message="first", destination_id="small")
    until(lambda: server.requests)
    with pytest.raises(BounceError, match="expired"):
        ann.ask("hermes", "too late", ttl=1, timeout=PATIENCE)
    released.append(True)
    sent(server, ann, "small", "last")
    assert [request.body["messages"][-1]["content"] for request in server.requests] == ["first", "last"]


def test_doctor_asks_each_endpoint(bus, server):
    server.script = [lambda handler: handler.connection.close()]
    checks = bus.json("doctor", code=1)["checks"]
    found = [(one["status"], one["detail"].split(":")[0]) for one in checks if one["name"] == "models"]
    assert found == [("fault", "small"), ("fault", "big")]


def test_a_stimulus_is_shown_with_its_nearest_reflexes_and_only_the_actions_that_could_run(bus, server):
    eye = bus.connect("eye")
    bus.connect("human").teach("dimmer", "dim the lights", action="dim", timeout=PATIENCE)
    server.script = [tool_call("dim", {"confidence": 0.9})]
    novel = eye.sense("do not dim the lights", data={"lux": 900}, thread="glare", timeout=PATIENCE)
    answer, telemetry = eye.receive(PATIENCE), eye.receive(PATIENCE)
    assert (answer.data["action"], telemetry.data["fulfillment_status"]) == ("dim", "Success")
    assert {packet.thread for packet in (novel, answer, telemetry)} == {"glare"}
    (request,) = server.requests
    offered = [(tool["function"]["name"], tool["function"]["description"]) for tool in request.body["tools"]]
    assert offered == [("dim", "Dims the lights")]
    asked = request.body["messages"][-1]["content"]
    assert all(
        part in asked for part in ('{"lux": 900}', '"reflex": "dimmer"', '"example": "dim the lights"')
    )
