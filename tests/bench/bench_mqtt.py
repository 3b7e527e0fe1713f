"""The bridge's first connection to a Mosquitto that has 50,000 retained values, while it has commands to send."""

import time

from tests.bench.harness import QUIET, resident_megabytes, scratch_bus, start_all
from tests.integrations.mqtt.mosquitto import Device, Mosquitto, configure_bridge
from tests.proxy import Proxy
from tests.support import until

RETAINED, COMMANDS = 50_000, 10
_RECEIVED = 'cns_mqtt_messages_total{outcome="received"}'


def run(report, options):
    with scratch_bus("disk") as bus:
        broker = Mosquitto(bus)
        with Device(broker, "lamp/set") as device, Proxy(broker.port) as line:
            for number in range(RETAINED):
                device.publish(f"house/{number}/state", f'{{"battery": {number % 100}}}', retain=True)
            configure_bridge(bus, line.port, ["house/#"], ["lamp.set"])
            human, began = start_all(bus).connect("human"), time.monotonic()
            bus.start("mqtt", **QUIET)
            waits, memory = [], []
            for _ in range(COMMANDS):
                sent = time.monotonic()
                human.publish("lamp.set", "ON")
                device.heard()
                waits.append(time.monotonic() - sent)
            received_meanwhile = bus.metric("mqtt", _RECEIVED)

            def has_all():
                memory.append(resident_megabytes(bus.running["mqtt"].pid))
                return bus.metric("mqtt", _RECEIVED) >= RETAINED

            until(has_all, timeout=600, every=0.1)
            report.figure("until the bridge has them all", time.monotonic() - began, "s")
            report.target("connections", line.connections, at_most=1, unit="")
    report.figure(f"the slowest of {COMMANDS} commands, from publish to the device", max(waits), "s")
    report.target(
        "values still to come after the commands", RETAINED - received_meanwhile, at_least=1, unit=""
    )
    report.target("the bridge's memory at its peak", max(memory), at_most=100, unit="MB")
