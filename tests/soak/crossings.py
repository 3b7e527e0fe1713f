"""Crossings, half of them through MQTT, while the processes on their way are killed and reloaded in turn.

    python -m tests.soak.crossings [COUNT]

Each must end as exactly one action or in a report to `human`, and a door that was shut in time must cause no action.
"""

import json
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from itertools import cycle
from pathlib import Path

from cns_bridge.contracts.schemas import CROSSING_SCHEMA
from tests.integrations.mqtt.mosquitto import Device, Mosquitto, configure_bridge, start_bridge
from tests.nmi.rig import action
from tests.pincher.triggers.rig import trigger
from tests.support import Bus, until

VICTIMS = ("transport", "pincher", "nmi", "mqtt")
HOLD = 2.0
_RULES = action("note", 'printf "%s\\n" "$(cat)" >> ran', allow=["sensor", "mqtt"]) + "".join(
    trigger(f"{name}{number}", "note", topic=prefix + name, above=0, hold=hold)
    for number, prefix in enumerate(("", "mqtt."))
    for name, hold in (("level", 0), ("door", HOLD))
)


def run(bus, count, seed=0):
    """Returns the counts of what happened. Each crossing has a value of its own, by which it is followed."""
    broker, chance, done = Mosquitto(bus), random.Random(seed), threading.Event()
    configure_bridge(bus, broker.port, ["level", "door"], settings=_RULES)
    sensor, human, watch = map(bus.connect, ("sensor", "human", "watch"))
    watch.subscribe("**")
    bus.start("transport", "nmi", "pincher")
    start_bridge(bus)
    tally, crossings, brief = Counter(), set(), set()

    def disturb():
        for turn, name in enumerate(cycle(VICTIMS)):
            if done.wait(chance.uniform(0.3, 1)):
                return
            bus.kill(name)
            time.sleep(12 if turn % 9 == 8 else chance.uniform(0, 1))  # now and then for longer than max_age
            bus.start(name)
            bus.configure(f'[topics."unrelated.t{turn}"]\nledger = false')
            bus.cns("reload", code=None)
            tally.update(["kills", "reloads"])

    disturber = threading.Thread(target=disturb)
    disturber.start()
    try:
        with Device(broker) as device:
            for value in range(1, count + 1):
                publish = device.publish if value % 2 else sensor.publish
                publish("level", str(value))
                crossings.add(value)
                opened = time.monotonic()
                publish("door", str(count + value))
                time.sleep(chance.uniform(0.05, 0.15))
                publish("level", "0")
                publish("door", "0")
                if time.monotonic() - opened < HOLD:
                    brief.add(count + value)
    finally:
        done.set()
        disturber.join()

    values, reported, doubted = {}, set(), set()

    def actions():
        lines = (bus.path / "ran").read_text().split("\n")[:-1] if (bus.path / "ran").exists() else []
        return Counter(json.loads(line)["value"] for line in lines if line)

    def is_settled():
        values.update((packet.id, float(packet.text)) for packet in list(watch.poll()))
        for alert in list(human.poll()):
            if alert.body.schema == CROSSING_SCHEMA:
                reported.add(alert.data["value"])
                doubted.update(alert.data["caused_by"])
        reported.update(values[cause] for cause in doubted if cause in values)
        return crossings <= reported | actions().keys()

    until(is_settled, every=0.5)
    ran = actions()
    tally["acted"], tally["only reported"] = len(crossings & ran.keys()), len(crossings - ran.keys())
    tally["acted twice"] = sum(times > 1 for times in ran.values())
    tally["acted on a door that was shut in time"] = len(brief & ran.keys())
    return tally


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Bus(Path(folder, "home"), "disk") as bus:
        tally = run(bus, int(sys.argv[1]) if sys.argv[1:] else 1000)
    print(json.dumps(tally, indent=1))
    sys.exit(bool(tally["acted twice"] or tally["acted on a door that was shut in time"]))
