import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from cns_bridge import Agent, EscalationRule, Intent, Packet, Priority, ProtocolContext
from tests.client.mailbox import mail, messages
from tests.support import PATIENCE, until


def test_send_signs_and_uses_the_contexts_defaults(box):
    agent = box.agent(context=ProtocolContext(Intent.ALERT, Priority.HIGH), secret="s")
    packet = agent.send(data={"a": 1}, message="hi", schema="x/v1", correlation_id="p0")
    (path,) = agent.transport.list_outbox()
    assert Packet.from_bytes(path.read_bytes(), "s") == packet
    for header in (packet.header, agent.builder().build().header):
        assert (header.origin_id, header.destination_id) == ("pilot", "hermes")
        assert (header.intent, header.priority) == ("alert", "high")
    assert agent.builder().build().verify("s")
    assert not os.path.exists(os.environ["CNS_HOME"])


def test_only_what_verifies_is_handed_over(box):
    edited = mail("real").sign("s")
    edited.body.message = "edited"
    box.put(mail("unsigned"), mail("wrong").sign("x"), edited, mail("own").sign("s"), mail("peer").sign("p"))
    got = list(box.agent(secret="s", context=ProtocolContext(secrets={"scout": "p"})).poll())
    assert messages(got) == ["own", "peer"]
    assert all(packet.signature.verified for packet in got)
    assert box.dead_messages() == ["unsigned", "wrong", "edited"]


def test_two_agents_share_an_inbox(box):
    box.put(*(mail(f"{to}{number}", to=to).sign(to) for number in range(20) for to in "ab"))
    assert messages(box.agent("A", secret="a").poll()) == [f"a{number}" for number in range(20)]
    assert messages(box.agent("b", secret="b").poll()) == [f"b{number}" for number in range(20)]
    assert not box.dead.exists()


def test_an_agent_does_not_take_its_own_broadcast(box):
    box.put(mail("all", origin="pilot", to="*"))
    assert box.agent("pilot").receive() is None
    assert box.agent("scout").receive().body.message == "all"


def test_handle_must_be_overridden(box):
    with pytest.raises(NotImplementedError):
        box.agent().handle(mail())


def test_the_heartbeat_gives_responses_to_their_handler_and_the_rest_to_handle(box):
    handled, responses = [], []

    class Pilot(Agent):
        def handle(self, packet):
            handled.append(packet)

    with Pilot("pilot", box.transport()) as pilot:
        assert pilot.on_response(responses.append) == responses.append
        poller = pilot.start_heartbeat(interval=0.05)
        assert pilot.start_heartbeat() is poller
        box.put(mail("question"), mail("answer", intent="response"))
        until(lambda: handled and responses)
        pilot.stop_heartbeat()
        assert not poller.is_running()
    assert (messages(handled), messages(responses)) == (["question"], ["answer"])


def test_escalate_if_needed(box):
    agent = box.agent(context=ProtocolContext(escalation_rules=[EscalationRule()]))
    old = mail(priority="high", timestamp="2020-01-01T00:00:00+00:00")
    assert agent.escalate_if_needed(old) is Priority.CRITICAL
    assert agent.escalate_if_needed(old, has_response=True) is Priority.HIGH
    assert agent.escalate_if_needed(mail(priority="high")) is Priority.HIGH


def test_ask_takes_only_the_answer_of_whom_it_asked(box):
    with ThreadPoolExecutor() as pool, box.agent() as pilot:
        asking = pool.submit(pilot.ask, "scout", packet_id="q", timeout=PATIENCE)
        until(pilot.transport.list_outbox)
        box.put(mail("unrelated"), mail("meddling", "other", correlation_id="q"))
        box.put(mail("answer", correlation_id="q"))
        assert asking.result().body.message == "answer"
        assert sorted(messages(pilot.receive(PATIENCE) for _ in range(2))) == ["meddling", "unrelated"]


def test_ask_sees_a_reply_that_was_half_written_when_it_first_looked(box):
    with ThreadPoolExecutor() as pool, box.agent() as pilot:
        with (box.inbox / "reply.uscp.json").open("w") as stream:
            pilot.receive(0.01)
            asking = pool.submit(pilot.ask, "scout", packet_id="q", timeout=PATIENCE)
            until(pilot.transport.list_outbox)
            stream.write(mail("answer", correlation_id="q").to_json())
        assert asking.result().body.message == "answer"


def test_a_repeated_ask_finds_the_reply_that_came_late(box):
    with box.agent() as pilot:
        with pytest.raises(TimeoutError):
            pilot.ask("scout", packet_id="q", timeout=0)
        box.put(mail("other"), mail("late", correlation_id="q"))
        assert pilot.receive().body.message == "other"
        assert pilot.ask("scout", packet_id="q", timeout=0).body.message == "late"
