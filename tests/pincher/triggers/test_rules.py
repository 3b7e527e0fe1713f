"""Events, patterns and timers."""

import json
import time

import pytest

from cns_bridge.errors import CnsError
from cns_bridge.runtime.settings.triggers import TimerSettings
from tests.nmi.rig import action, heard, starts
from tests.pincher.triggers.rig import Bench, outcome, phases, trigger
from tests.support import PATIENCE, until

OFF = TimerSettings("off", 300)
NOTE = action("note", 'printf "%s\\n" "$(cat)" >> note', allow=["sensor"])
LAMP = action("on", "echo >> on", allow=["sensor"]) + action("off", "echo >> off", allow=["sensor"])


def start(bus, settings):
    bus.configure(settings + "\n[pincher]\nmax_age = 600")
    sensor, human = bus.connect("sensor"), bus.connect("human")
    bus.start("nmi", "pincher")
    return sensor, human


def noted(bus, count):
    until(lambda: starts(bus, "note") >= count)
    return [json.loads(line) for line in (bus.path / "note").read_text().splitlines()]


def test_each_fires_on_every_fresh_matching_reading():
    one = Bench(equals="single", each=True)
    steps = [
        {},
        {},
        {"data": {"m": "double"}},
        {"age": 11},
        {"age": 11},
        {"retained": True},
        {"ttl": 1, "age": 2},
    ]
    found = [outcome(one.read("single", at, **fields).crossing) for at, fields in enumerate(steps)]
    assert found == ["acts", "acts", None, "reported", "reported", "reported", "reported"]
    assert outcome(one.read("single", 1, now=7, priority="low").crossing) == "acts"


def test_a_chain_of_rules_is_stopped():
    one = Bench(each=True)
    assert [outcome(one.read(1, depth, depth=depth).crossing) for depth in (7, 8)] == ["acts", "reported"]


def test_a_timer_starts_with_the_action_and_again_with_each_reading_that_meets_the_bound():
    one = Bench(equals=True, when="hour < 1", then=OFF)
    one.wall = 12 * 3600 + 1800
    one.read(True, 1)
    assert one.ends(1000) is None
    one.wall = time.timezone
    assert outcome(one.read(True, 1000).crossing) == "acts"
    one.wall += 7200  # the lamp itself may make the condition false
    for at, value in ((1100, False), (1200, True), (1250, False)):
        assert not one.read(value, at).crossing
    one = one.restarted(1300, Bench(equals=True, then=OFF))
    assert [one.ends(now) for now in (1499, 1500, 9000)] == [None, "then", None]


def test_a_timer_outlasts_a_change_of_the_bound_and_arms_the_trigger():
    one = Bench(above=1, then=OFF)
    one.read(5, 1)
    changed = one.restarted(2, Bench(above=2, then=OFF))
    assert (one.ends(301), changed.ends(301), outcome(one.read(5, 302).crossing)) == ("then", "then", "acts")


def test_events_fire_once_across_a_kill_and_a_redelivery(routing):
    bus = routing
    sensor, _ = start(bus, NOTE + trigger("bell", "note", field="action", equals="single", each=True))
    sensor.publish("bell", data={"action": "single"})
    until(lambda: starts(bus, "note"))
    bus.kill("pincher")
    for _ in range(3):
        sensor.publish("bell", data={"action": "single"})
    inbox = bus.record("pincher").inbox
    waiting = until(lambda: len(files := list(inbox.glob("*.uscp.json"))) >= 3 and files)
    copies = {file: file.read_bytes() for file in waiting}
    bus.start("pincher")
    until(lambda: starts(bus, "note") == 4)
    bus.kill("pincher")
    for file, content in copies.items():
        file.write_bytes(content)
    bus.start("pincher")
    sensor.publish("bell", data={"action": "single"})
    assert len(noted(bus, 5)) == 5 and len({one["pulse_id"] for one in noted(bus, 5)}) == 5


def test_each_topic_of_a_pattern_has_its_own_state_and_triggers_says_why(routing):
    bus = routing
    sensor, human = start(bus, NOTE + trigger("low", "note", topic="z.*", field="battery", below=20))
    for name, data in (
        ("a", {"battery": 5}),
        ("b", {"battery": 90}),
        ("c", {"battery": 7}),
        ("d", {"on": 1}),
    ):
        sensor.publish(f"z.{name}", data=data)
    assert sorted((one["topic"], one["value"]) for one in noted(bus, 2)) == [("z.a", 5), ("z.c", 7)]
    phases(sensor)
    assert "it has no battery: its keys are on" in bus.cns("triggers").stdout

    bus.kill("pincher")
    bus.start("pincher")
    again = sensor.publish("z.a", data={"battery": 4})
    sensor.publish("z.b", data={"battery": 50})
    phases(sensor)
    found = bus.json("triggers", "low")
    assert [(one["topic"], one["state"], one["why"]) for one in found["topics"]] == [
        ("z.a", "fired", "it has fired already, and the bound has been met ever since"),
        ("z.c", "fired", None),
        ("z.b", "armed", "the reading does not meet the bound"),
    ]
    assert found["topics"][0]["last_reading"]["id"] == again.id and found["last_fire"] <= time.time()
    assert "z.c" in bus.cns("triggers", "low").stdout and starts(bus, "note") == 2
    with pytest.raises(CnsError, match="did you mean 'low'"):
        human.triggers("lwo", timeout=PATIENCE)


def test_a_pattern_finds_the_one_sensor_that_fell_silent(routing):
    sensor, _ = start(routing, NOTE + trigger("quiet", "note", topic="z.*", silent=5))
    sensor.publish("z.dead")
    until(lambda: sensor.publish("z.alive") and starts(routing, "note"), every=0.2)
    assert [one["topic"] for one in noted(routing, 1)] == ["z.dead"]


def test_triggers_shows_no_reading_that_the_asker_may_not_subscribe_to(routing):
    hidden = '[topics."safe"]\nsubscribers = []\n'
    sensor, human = start(routing, NOTE + hidden + trigger("safe", "note", above=9))
    sensor.publish("safe", "4")
    assert sensor.triggers(timeout=PATIENCE)[0]["last_reading"] is None
    assert human.triggers(timeout=PATIENCE)[0]["last_reading"]["value"] == 4


def test_a_light_comes_on_after_dark_and_goes_off_once_though_the_bus_was_down(routing):
    bus = routing
    rule = trigger(
        "hall", "on", equals=True, when='last("light").lux < 20', then={"action": "off", "after": 3}
    )
    sensor, human = start(bus, LAMP + rule)
    sensor.publish("hall", "true")
    assert "light has no value" in heard(human).text
    sensor.publish("light", data={"lux": 300}, retain=True)
    sensor.publish("hall", "true")
    assert sensor.triggers(timeout=PATIENCE)[0]["why"] == 'its condition is false: last("light").lux < 20'

    sensor.publish("light", data={"lux": 3}, retain=True)
    phases(sensor)
    bus.kill("pincher")
    bus.start("pincher")
    sensor.publish("hall", "true")
    while "fulfillment_status" not in heard(sensor).data:
        pass
    for name in ("pincher", "nmi", "transport"):
        bus.kill(name)
    time.sleep(3)  # the timer
    bus.start("transport", "pincher")
    until(lambda: phases(sensor) == {"hall": "armed"})
    bus.kill("pincher")
    bus.start("pincher", "nmi")
    until(lambda: starts(bus, "off"))
    assert (sensor.triggers(timeout=PATIENCE)[0]["then_at"], starts(bus, "on"), starts(bus, "off")) == (
        None,
        1,
        1,
    )
