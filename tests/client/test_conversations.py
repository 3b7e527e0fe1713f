"""The verbs of a connected agent, through a real transport."""

from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE

import pytest

import cns_bridge
from cns_bridge import AgentNameError, BounceError, Intent, PacketError
from tests.client.mailbox import messages
from tests.support import PATIENCE

GREEDY_READER = """
import cns_bridge
scout = cns_bridge.connect("scout")
while (message := scout.receive(None).body.message) != "stop":
    print(message, flush=True)
"""


def echoing(bus, name):
    agent = bus.connect(name)
    agent.on_response(lambda packet: agent.reply(packet, f"{name}: {packet.body.message}"))
    agent.start_heartbeat()
    return agent


def test_connect_makes_the_home_and_takes_its_name_from_the_environment(tmp_path, monkeypatch):
    assert cns_bridge.connect().agent_id == "human"
    monkeypatch.setenv("CNS_AGENT", "Scout")
    assert cns_bridge.connect().secret == (tmp_path / "home/keys/scout.key").read_text().strip()
    with pytest.raises(AgentNameError):
        cns_bridge.connect("../scout")


def test_send_receive_and_reply(shared_bus):
    scout, pilot = shared_bus.newcomer("scout"), shared_bus.newcomer("pilot")
    assert pilot.receive(timeout=0.01) is None
    sent = scout.send(message="hello", destination_id=pilot.agent_id.title(), priority="high", data={"a": 1})
    got = pilot.receive(timeout=PATIENCE)
    assert (got.body, got.signature.verified) == (sent.body, True)
    pilot.reply(got, "done")
    with scout.claim(timeout=PATIENCE) as reply:
        assert (reply.header.intent, reply.header.priority) == (Intent.RESPONSE, "high")
        assert reply.header.correlation_id == sent.header.packet_id
    with scout.claim() as nothing:
        assert nothing is None


def test_send_many_keeps_the_order_and_is_all_or_nothing(shared_bus):
    scout, pilot = shared_bus.newcomer("scout"), shared_bus.newcomer("pilot")
    with pytest.raises(PacketError):
        scout.send_many(["never", {"data": {"x": float("nan")}}], destination_id=pilot.agent_id)
    items = [*map(str, range(200)), {"message": "keywords"}, scout.builder().to(pilot.agent_id).build()]
    sent = scout.send_many(items, destination_id=pilot.agent_id)
    assert messages(pilot.receive(PATIENCE) for _ in items) == messages(sent)


def test_a_timeout_says_why(bus):
    bus.connect("pilot")
    with pytest.raises(TimeoutError, match="the bus is not running"):
        bus.connect("scout").ask("pilot", timeout=0.01)
    bus.start("transport")
    with pytest.raises(TimeoutError, match="nothing is reading the inbox of pilot"):
        bus.connect("scout").ask("pilot", timeout=0.01)


def test_ask_raises_on_a_bounce(shared_bus):
    scout, pilot = shared_bus.newcomer("scout"), shared_bus.newcomer("pilot")
    with pytest.raises(BounceError, match="nobody"):
        scout.ask("nobody", timeout=PATIENCE)
    pilot.on_response(lambda packet: 1 / 0)
    pilot.start_heartbeat()
    with pytest.raises(BounceError, match="ZeroDivisionError") as bounced:
        scout.ask(pilot.agent_id, timeout=PATIENCE)
    assert scout.reply(bounced.value.packet, "thanks") is None


def test_no_other_thread_or_process_takes_an_awaited_reply(routing):
    pilot, scout, stolen = echoing(routing, "pilot"), routing.connect("scout"), []
    other = routing.python(GREEDY_READER, stdout=PIPE, text=True)
    pilot.send(message="ready", destination_id="scout")
    assert other.stdout.readline() == "ready\n"
    scout.on_response(stolen.append)
    scout.start_heartbeat()
    with ThreadPoolExecutor(5) as pool:
        pool.submit(lambda: stolen.extend(filter(None, [scout.receive(1)])))
        replies = pool.map(lambda number: scout.ask("pilot", str(number), timeout=20), range(100))
        assert messages(replies) == [f"pilot: {number}" for number in range(100)]
    scout.stop_heartbeat()
    pilot.send(message="stop", destination_id="scout")
    assert (other.communicate(timeout=PATIENCE)[0], stolen) == ("", [])


def test_broadcast_gathers_everyones_reply(routing):
    for name in "abc":
        echoing(routing, name)
    scout = routing.connect("scout")
    assert sorted(messages(scout.broadcast("here?", timeout=None))) == ["a: here?", "b: here?", "c: here?"]
    routing.connect("silent")
    assert len(scout.broadcast(timeout=PATIENCE, expect=2)) == 2
    assert len(scout.broadcast(timeout=0.05)) <= 3
