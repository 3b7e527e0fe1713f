"""Bytes written to the disk for each retained reading of one 10 Hz sensor. Linux only, and not on tmpfs.

A process's figure is `write_bytes` less `cancelled_write_bytes`, from /proc/PID/io: the kernel counts a page when
it is changed, and takes it back if its file is deleted before it was written out. Another program's `sync` adds to it.
"""

import os
import time
from pathlib import Path

from cns_bridge.protocol import envelope
from tests.bench.harness import scratch_bus, start_all
from tests.support import until

RATE = 10
SECONDS = int(os.environ.get("BENCH_SECONDS", "120"))
HISTORY = int(os.environ.get("BENCH_HISTORY", "0"))  # readings beforehand, since a large index costs more
WARM_UP = 700 if HISTORY else 30  # readings, by which the last of the history has been saved

SUBSCRIBER = """
import cns_bridge
agent = cns_bridge.connect("display")
while True:
    agent.receive(60)
"""


def written(pid):
    counts = dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
    return int(counts["write_bytes"]) - int(counts["cancelled_write_bytes"])


def publish(sensor, count):
    began = time.monotonic()
    for number in range(count):
        sensor.publish("boat.depth", data={"metres": 12 + number % 50 / 10}, retain=True)
        time.sleep(max(0, began + (number + 1) / RATE - time.monotonic()))


def make_history(bus, sensor):
    data = envelope.wrap({"metres": 12.5}, publish="boat.depth")
    for _ in range(HISTORY // 1000):
        sensor.send_many([{}] * 1000, intent="sense", destination_id="transport", data=data)
        until(lambda: not os.listdir(bus.record("sounder").outbox))
    bus.cns("ledger", "search", "nothing", code=None)  # which waits for the index


def kilobytes_for_a_reading(settings, has_subscriber):
    """By process."""
    with scratch_bus("disk") as bus:
        bus.configure(settings)
        start_all(bus)
        pids = {name: process.pid for name, process in bus.running.items()} | {"sender": os.getpid()}
        make_history(bus, sensor := bus.connect("sounder"))
        if has_subscriber:
            bus.connect("display").subscribe("boat.depth")
            pids["subscriber"] = bus.python(SUBSCRIBER).pid
        publish(sensor, WARM_UP)
        before = {name: written(pid) for name, pid in pids.items()}
        publish(sensor, RATE * SECONDS)
        return {name: (written(pid) - before[name]) / (RATE * SECONDS) / 1000 for name, pid in pids.items()}


def run(report, options):
    for label, settings in (("default", ""), ('flush = "5s"', '[topics."boat.*"]\nflush = "5s"')):
        for has_subscriber in (False, True):
            case = f"{label}, {'one' if has_subscriber else 'no'} subscriber"
            by_process = kilobytes_for_a_reading(settings, has_subscriber)
            for name, size in by_process.items():
                if abs(size) >= 0.05:
                    report.figure(f"{case}: {name}", size, "kB")
            if settings:
                report.target(f"{case}: all together", sum(by_process.values()), at_most=2, unit="kB")
            else:
                services = sum(
                    size for name, size in by_process.items() if name not in ("sender", "subscriber")
                )
                report.target(f"{case}: the services", services, at_most=10, unit="kB")
