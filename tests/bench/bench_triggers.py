"""Reading to telemetry through a trigger, beside a matched stimulus, while 20 sensors publish at 10 Hz."""

import time
from statistics import median

from tests.bench.harness import percentile, scratch_bus, start_all
from tests.support import PATIENCE, until

SENSORS, HERTZ, CROSSINGS = 20, 10, 500

_SETTINGS = '[actions.act]\nrun = ["true"]\nallow = ["*"]\n[pincher]\nembedder = "minilm"\n'
_TRIGGER = '[triggers.{0}]\ntopic = "boat.{0}"\nfield = "metres"\nbelow = 2\naction = "act"\n'
_CHATTER = """
import itertools, sys, time, cns_bridge
count, hertz = map(int, sys.argv[1:])
sensors, began = [cns_bridge.connect(f"sensor-{n}") for n in range(count)], time.monotonic()
for beat, sensor in enumerate(itertools.cycle(sensors)):
    time.sleep(max(0, began + beat / count / hertz - time.monotonic()))
    sensor.publish(f"boat.{sensor.agent_id}", data={"metres": 5 + beat % 7})
"""
_USED = 'cns_trigger_readings_total{outcome="used"}'


def answered(agent, send):
    """Seconds from the start of `send`, which is given the packet's id, to the telemetry."""
    packet_id = f"bench-{time.monotonic_ns()}"
    time.sleep(0.01)  # so that neither pays for what the other left to do
    began = time.perf_counter()
    with agent.reader.expect(packet_id) as replies:
        send(packet_id=packet_id)
        claim = replies.claim(lambda reply: True, PATIENCE)
    took = time.perf_counter() - began
    claim.finish()
    assert claim.packet.data.get("fulfillment_status") == "Success", claim.packet.body
    return took


def run(report, options):
    with scratch_bus("disk") as bus:
        names = ["depth", *(f"sensor-{n}" for n in range(SENSORS))]
        bus.configure(_SETTINGS + "".join(map(_TRIGGER.format, names)))
        sounder = start_all(bus).connect("sounder")
        bus.connect("human").teach("horn", "sound the horn", "blow the horn", "give a blast", action="act")
        bus.python(_CHATTER, SENSORS, HERTZ)
        before = until(lambda: bus.metric("pincher", _USED))
        began, readings, stimuli = time.monotonic(), [], []

        def cross(**keywords):
            sounder.publish("boat.depth", data={"metres": 1}, **keywords)

        def sense(**keywords):  # not a taught phrase, which would not be embedded
            sounder.send("sense", None, "ok, sound the horn please", None, "pincher", **keywords)

        for _ in range(CROSSINGS):
            readings.append(answered(sounder, cross))
            stimuli.append(answered(sounder, sense))
            sounder.publish("boat.depth", data={"metres": 9})
        heard = bus.metric("pincher", _USED) - before - 2 * CROSSINGS
        rate = heard / (time.monotonic() - began)
    report.target(
        "readings of the other sensors, each second", rate, at_least=0.95 * SENSORS * HERTZ, unit=""
    )
    report.figure("stimulus to telemetry, p50", median(stimuli) * 1000, "ms")
    report.figure("stimulus to telemetry, p99", percentile(stimuli, 0.99) * 1000, "ms")
    report.figure("reading to telemetry, p50", median(readings) * 1000, "ms")
    report.target("reading to telemetry, p99", percentile(readings, 0.99) * 1000, at_most=50, unit="ms")
    report.target("reading / stimulus, at p50", median(readings) / median(stimuli), at_most=1)
