"""Who is online: live readers, and whoever sent a register or a heartbeat lately."""

import time

import pytest

from cns_bridge.bus.presence.online import mailbox_state
from tests.support import PATIENCE, until

READER = "import cns_bridge; cns_bridge.connect('pilot').receive(timeout=None)"


def online(bus, name, later=0):
    return mailbox_state(bus.home, bus.record(name), time.time() + later, 30).online


@pytest.mark.parametrize("intent", ["register", "heartbeat"])
def test_a_sign_of_life_counts_until_the_window_closes(routing, intent):
    pilot = routing.connect("pilot")
    assert not online(routing, "pilot")
    pilot.send(intent, destination_id="poller")
    until(lambda: online(routing, "pilot"))
    assert not online(routing, "pilot", later=31)
    pilot.send(message="after", destination_id="human")
    journalled = until(lambda: routing.lines("tail", "--once"))
    assert "heartbeat" not in [line["header"]["intent"] for line in journalled]


def test_a_reader_is_online_for_exactly_as_long_as_it_lives(bus):
    bus.record("pilot")
    reader = bus.python(READER)
    until(lambda: online(bus, "pilot"))
    reader.kill()
    reader.wait()
    assert not online(bus, "pilot")


def test_the_poller_calls_the_roll_and_counts_what_waits(bus):
    bus.start("transport", "poller")
    bus.record("away")
    with bus.connect("scout") as scout:
        scout.send_many(["one", "two"], destination_id="away")
        roll = scout.ask("poller", timeout=PATIENCE).body
        agents = {agent["name"]: agent for agent in roll.data["agents"]}
        assert agents["scout"]["online"] and not agents["away"]["online"]
        assert "scout" in roll.message and "away" not in roll.message
        assert agents["away"]["waiting"] == bus.metric("poller", "cns_inbox_packets") == 2
        assert bus.metric("poller", "cns_agents") == len(agents)
