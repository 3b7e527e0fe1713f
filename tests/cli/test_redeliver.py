"""What was taken and then lost comes back from the journal."""

import asyncio

import pytest

from cns_bridge import AsyncAgent, CnsError
from cns_bridge.bus.dead.replay import dead_letters, replay
from tests.support import CNS, PATIENCE, until


@pytest.fixture
def desk(shared_bus):
    return shared_bus.newcomer("desk")


def post(desk, *texts, **keywords):
    sent = [desk.tell(desk.agent_id, text, **keywords) for text in texts]
    until(lambda: len(desk.reader.waiting()) == len(texts))
    return sent


def test_a_packet_comes_back_as_it_was(shared_bus, desk):
    name, (_, second, _) = desk.agent_id, post(desk, "a", "b", "c", thread="log")
    before = desk.reader.waiting()
    assert [got["body"]["message"] for got in shared_bus.lines("recv", "--max", 2, "--as", name)] == [
        "a",
        "b",
    ]
    assert shared_bus.json("redeliver", second.id[:13], "--as", name)["id"] == second.id
    assert desk.reader.waiting() == before[1:]  # the file's name holds its age
    assert "still waiting" in shared_bus.cns("redeliver", second.id, "--as", name, code=1).stderr


def test_what_poll_took_comes_back(desk):
    async def through_poll():
        agent = AsyncAgent(desk)
        (packet,) = await agent.poll()
        await agent.redeliver(packet.id)

    (sent,) = post(desk, "job")
    assert len(list(desk.poll())) == 1
    desk.redeliver(sent.id)
    asyncio.run(through_poll())
    assert desk.receive().id == sent.id


def test_a_packet_that_is_somewhere_is_not_doubled(shared_bus, desk):
    def refused(reason):
        with pytest.raises(CnsError, match=reason):
            desk.redeliver(sent.id)

    (sent,) = post(desk, "job")
    claim = desk.reader.claim()
    refused("claimed")
    claim.fail("no")
    refused("dead letter")
    replay(shared_bus.home, *(found for found in dead_letters(shared_bus.home) if found.letter.id == sent.id))
    refused("still waiting")
    desk.reader.claim(PATIENCE).retry(3600)
    refused("still waiting")


def test_only_ones_own_mail_comes_back_and_never_a_services(shared_bus, desk):
    (sent,) = post(desk, "private")
    with pytest.raises(CnsError, match="another agent, or was pruned"):
        shared_bus.newcomer("nosy").redeliver(sent.id)
    assert "services" in shared_bus.cns("redeliver", sent.id, "--as", "nmi", code=1).stderr


def test_senders_who_share_an_id_are_told_apart(shared_bus, desk):
    other = shared_bus.newcomer("other")
    for sender in (desk, other):
        sender.tell(desk.agent_id, packet_id="1")
        assert desk.receive(PATIENCE)
    with pytest.raises(CnsError, match="--from"):
        desk.redeliver("1")
    desk.redeliver("1", sender=other.agent_id)
    assert desk.receive().sender == other.agent_id


def test_a_broadcast_comes_back_but_not_to_a_command_that_handled_it(routing):
    scout, pilot = routing.connect("scout"), routing.connect("pilot")
    routing.record("echo")
    routing.spawn(CNS, "serve", "echo", "--", "cat")
    (reply,) = scout.broadcast("all hands", expect=1, timeout=PATIENCE)
    taken = pilot.receive(PATIENCE)
    pilot.redeliver(taken.id)
    assert pilot.receive() == taken
    until(
        lambda: (
            "handled by echo"
            in routing.cns("redeliver", reply.header.correlation_id, "--as", "echo", code=1).stderr
        )
    )


def test_a_publication_comes_back_and_a_retained_value_still_says_so(shared_bus, desk):
    late, topic = shared_bus.newcomer("late"), f"depth.{desk.agent_id}"
    desk.subscribe(topic)
    desk.publish(topic, "12", retain=True)
    live = desk.receive(PATIENCE)
    late.subscribe(topic)
    for agent, taken in ((desk, live), (late, late.receive(PATIENCE))):
        agent.redeliver(taken.id)
        again = agent.receive()
        assert (again.id, again.topic, again.retained) == (live.id, topic, agent is late)


def test_an_expired_or_pruned_packet_does_not_come_back(routing, monkeypatch):
    desk = routing.connect("desk")
    (sent,) = post(desk, "depth", ttl=3600)
    desk.receive()
    later = desk.home.clock.now() + 3601
    with monkeypatch.context() as patch:
        patch.setattr(type(desk.home.clock), "now", lambda self: later)
        with pytest.raises(CnsError, match="expired"):
            desk.redeliver(sent.id)
    routing.cns("ledger", "prune", "--before", "now")
    assert "pruned" in routing.cns("redeliver", sent.id, "--as", "desk", code=1).stderr
