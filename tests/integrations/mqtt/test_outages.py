"""Triggers on a device's readings, while the bridge restarts and the path to the broker stalls."""

import time

import pytest

from tests.integrations.mqtt.mosquitto import Mosquitto, configure_bridge, start_bridge
from tests.nmi.rig import action, heard, starts
from tests.pincher.triggers.rig import phases, trigger
from tests.proxy import Proxy
from tests.support import until


class House:
    def __init__(self, bus, line, broker):
        self.bus, self.line, self.broker, self.human = bus, line, broker, bus.connect("human")

    def start(self, max_age=600, **settings):
        rules = action("alarm", "echo >> alarm", allow=["mqtt"]) + f"[pincher]\nmax_age = {max_age}\n"
        rules += trigger("leak", "alarm", topic="mqtt.leak", equals="wet", **settings)
        configure_bridge(self.bus, self.line.port, ["leak"], settings=rules)
        self.bus.start("transport", "nmi", "pincher")
        start_bridge(self.bus)
        self.watch = self.bus.connect("watch")
        self.watch.subscribe("mqtt.leak")

    def say(self, word, *flags, qos=1):
        self.broker.publish("leak", word.encode(), *flags, qos=qos)

    def reach(self, phase):
        until(lambda: phases(self.human)["leak"] == phase)

    @property
    def alarms(self):
        return starts(self.bus, "alarm")


@pytest.fixture
def house(bus):
    broker = Mosquitto(bus)
    with Proxy(broker.port) as line:
        yield House(bus, line, broker)


@pytest.mark.parametrize(("qos", "flags"), [(1, []), (0, ["-r"])], ids=["held", "retained"])
def test_a_reading_from_a_restart_arms_the_trigger_again(house, qos, flags):
    house.start()
    house.say("wet", *flags, qos=qos)
    until(lambda: house.alarms == 1)
    house.bus.kill("mqtt")
    house.say("dry", *flags, qos=qos)
    start_bridge(house.bus)
    house.reach("armed")
    house.say("wet", *flags, qos=qos)
    until(lambda: house.alarms == 2)


def test_a_leak_that_begins_during_a_restart_acts_if_its_age_is_known_and_is_reported_if_not(house):
    house.start()
    house.bus.kill("mqtt")
    house.say("wet")
    start_bridge(house.bus)
    until(lambda: house.alarms == 1)
    house.say("dry", "-r", qos=0)
    house.reach("armed")

    house.bus.kill("mqtt")
    house.say("wet", "-r", qos=0)
    start_bridge(house.bus)
    assert "replay of a retained value" in heard(house.human).text
    assert (phases(house.human), house.alarms) == ({"leak": "armed"}, 1)


def test_a_reading_that_a_stall_held_up_is_reported_and_the_next_acts(house):
    house.start(max_age=3)
    house.line.stall()
    house.say("wet")
    time.sleep(3.1)  # max_age
    house.line.flow()
    assert "max_age is 3 s" in heard(house.human).text
    assert house.alarms == 0
    until(lambda: house.say("wet") or house.alarms, every=0.3)


def test_messages_whose_acknowledgements_were_lost_come_once(house):
    house.start()
    house.line.stall("up")
    for word in ("wet", "dry", "wet", "dry"):
        house.say(word)
    assert [heard(house.watch).text for _ in range(4)] == ["wet", "dry", "wet", "dry"]
    house.bus.kill("mqtt")
    house.line.cut()
    house.line.flow()
    start_bridge(house.bus)
    house.say("end")
    assert heard(house.watch).text == "end"
    until(lambda: house.alarms == 2)


def test_a_hold_waits_for_a_stalled_path(house):
    house.start(hold=4)
    house.say("wet")
    house.reach("holding")
    house.line.stall()
    house.say("dry")
    time.sleep(4.5)  # the hold
    house.line.flow()
    house.reach("armed")
    assert house.alarms == 0


@pytest.mark.parametrize("qos", [1, 0])
def test_a_hold_outlasts_a_restart_only_if_the_broker_would_have_kept_its_end(house, qos):
    house.start(hold=4)
    house.say("wet", qos=qos)
    house.reach("holding")
    time.sleep(0.2)  # the times of a reading and of a connection are compared only so finely
    house.bus.kill("mqtt")
    start_bridge(house.bus)
    if qos:
        until(lambda: house.alarms == 1)
    else:
        assert "may have missed its end" in heard(house.human).text and house.alarms == 0


def test_reloads_keep_the_connection_and_lose_no_crossing(house):
    house.start()
    for number in range(3):
        house.say("wet", qos=0)
        house.bus.configure(f'[topics."other.t{number}"]\nledger = false')
        house.bus.cns("reload")
        house.say("dry", qos=0)
    until(lambda: house.alarms == 3)
    assert house.line.connections == 1
