"""From a reading to the command that its rule publishes, among 1,000 rules and one; and the memory of a pattern."""

import time
from contextlib import ExitStack
from statistics import median

from tests.bench.harness import percentile, resident_megabytes, scratch_bus, start_all
from tests.pincher.triggers.rig import trigger
from tests.support import PATIENCE

RULES, HERTZ, TURNS, PRESSES, TOPICS = 1000, 200, 5, 200, 10_000

_ACTION = (
    '[actions.lamp]\npublish = "lamp.set"\nmessage = "ON"\nallow = ["*"]\n[pincher]\nembedder = "hashed"\n'
)
_WHEN = 'last("light").lux < 20 and hour >= 0'
_CHATTER = """
import itertools, sys, time, cns_bridge
count, hertz = map(int, sys.argv[1:])
sensor, began = cns_bridge.connect("chatter"), time.monotonic()
for beat in itertools.count():
    time.sleep(max(0, began + beat / hertz - time.monotonic()))
    sensor.publish(f"room.r{beat % count}", data={"motion": False})
"""


def house(stack, count):
    bus = stack.enter_context(scratch_bus("disk"))
    rules = (
        trigger(f"r{n}", "lamp", topic=f"room.r{n}", field="motion", equals=True, each=True, when=_WHEN)
        for n in range(count)
    )
    bus.configure(_ACTION + "".join(rules))
    sensor = start_all(bus).connect("sensor")
    sensor.publish("light", data={"lux": 3})
    bus.connect("lamp").subscribe("lamp.set")
    return bus, count


def waits(bus, count):
    """While readings that meet no bound come at HERTZ, spread over all the rules."""
    chatter, taken = bus.python(_CHATTER, count, HERTZ), []
    with bus.connect("sensor") as sensor, bus.connect("lamp") as lamp:
        time.sleep(1)
        for press in range(PRESSES):
            time.sleep(0.02)
            began = time.perf_counter()
            sensor.publish(f"room.r{press % count}", data={"motion": True})
            assert lamp.receive(PATIENCE).text == "ON"
            taken.append(time.perf_counter() - began)
    chatter.kill()
    return taken


def growth_of_a_pattern():
    with scratch_bus() as bus:
        bus.configure(_ACTION + trigger("low", "lamp", topic="device.*", field="battery", below=20))
        sensor = start_all(bus).connect("sensor")
        sensor.triggers(timeout=PATIENCE)
        before = resident_megabytes(bus.running["pincher"].pid)
        for number in range(TOPICS):
            sensor.publish(f"device.d{number}", data={"battery": 90})
        assert sensor.triggers(timeout=5 * PATIENCE)[0]["topic_count"] == TOPICS
        return resident_megabytes(bus.running["pincher"].pid) - before


def run(report, options):
    with ExitStack() as stack:
        houses = house(stack, 1), house(stack, RULES)
        turns = [[waits(*one) for one in houses] for _ in range(TURNS)]
    one, many = (median(percentile(turn[side], 0.99) for turn in turns) for side in (0, 1))
    report.target(f"reading to command among {RULES:,} rules, p99", many * 1000, at_most=50, unit="ms")
    report.target("against one rule, at p99", many / one, at_most=1.3)
    one, many = (median(median(turn[side]) for turn in turns) for side in (0, 1))
    report.target("against one rule, at p50", many / one, at_most=1.3)
    report.target(f"pincher's growth with {TOPICS:,} topics", growth_of_a_pattern(), at_most=30, unit="MB")
