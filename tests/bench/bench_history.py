"""What readings leave in a home: the bytes that each keeps, and whether a budget holds them flat."""

import os
import random
from contextlib import suppress
from functools import partial
from statistics import median
from typing import NamedTuple

from cns_bridge.bus.journal import Follower, frames
from cns_bridge.bus.journal.budget import Account
from cns_bridge.bus.journal.rewriting import rewriting
from tests.bench.harness import percentile, resident_megabytes, scratch_bus, start_all, timings
from tests.support import PATIENCE, until

TOPIC = "boat.depth"
BYTES_A_READING = 250  # roughly, to know how many make ten budgets
BUDGET_OF_FULL_SEGMENTS = 64 << 20
REFLEX_SETTINGS = """
[actions.act]
run = ["true"]
allow = ["sensor"]
"""


class Sample(NamedTuple):
    size: int
    files: int
    megabytes: float


def sample(bus):
    sizes = []
    for folder, _, names in os.walk(bus.path):
        for name in names:
            with suppress(FileNotFoundError):
                sizes.append(os.stat(os.path.join(folder, name)).st_blocks * 512)
    memory = sum(resident_megabytes(process.pid) for process in bus.running.values())
    return Sample(sum(sizes), len(sizes), memory)


class Sensor:
    def __init__(self, bus):
        self._sensor, self._reader = bus.connect("sounder"), bus.connect("plotter")
        self._reader.subscribe(TOPIC)
        self._random = random.Random(1)

    def send(self, count, at_once=1):
        """One at a time, each has a batch to itself, as a real sensor's does."""
        for _ in range(count // at_once):
            for _ in range(at_once):
                self._sensor.publish(TOPIC, data={"metres": round(self._random.uniform(2, 90), 2)})
            for _ in range(at_once):
                assert self._reader.receive(PATIENCE)


def is_compressed(home):
    """Every segment but the open one."""
    return len(Account.read(home).weights) >= len(frames.segments(home.journal)) - 1


def kept_for_each(report, count):
    with scratch_bus() as bus:
        sensor = Sensor(start_all(bus))
        before = sample(bus)
        sensor.send(count)
        until(lambda: is_compressed(bus.home))
        grown = sample(bus).size - before.size
        report.target(f"kept for each of {count:,} readings", grown / count, at_most=300, unit="B")
        for name, folder in (
            ("journal", bus.home.journal),
            ("ledger", bus.home.state / "ledger"),
            ("transport", bus.home.state / "transport"),
        ):
            size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
            report.figure(f"of which the {name}'s", size / count, "B")
        report.figure("counted against the budget", Account.read(bus.home).used / count, "B")
        follower, numbers = Follower(bus.home), random.Random(2)
        taken = timings(lambda: follower.find(numbers.randrange(1, count)), 200)
        report.figure("to read one batch at random", median(taken) * 1e3, "ms")


def soak(bus, budget, samples=40):
    """Writes ten budgets of readings. Returns the largest figures of the middle of the run, and of its end."""
    sensor, seen = Sensor(bus), []
    for _ in range(samples):
        sensor.send(10 * budget // BYTES_A_READING // samples, at_once=10)
        seen.append(sample(bus))
    parts = seen[samples * 2 // 5 : samples * 7 // 10], seen[samples * 7 // 10 :]
    return [Sample(*map(max, zip(*part, strict=True))) for part in parts]


def held_flat(report, budget):
    with scratch_bus() as bus:
        bus.configure(f"[ledger]\nmax_readings_bytes = {budget}")
        empty = sample(start_all(bus))
        middle, end = soak(bus, budget)
    report.figure(
        f"the home's growth with a budget of {budget / 1e6:g} MB", (end.size - empty.size) / 1e6, "MB"
    )
    report.target("its size at the end / in the middle", end.size / middle.size, at_most=1.1)
    report.target("its files at the end / in the middle", end.files / middle.files, at_most=1.1)
    report.target(
        "the services' memory at the end / in the middle", end.megabytes / middle.megabytes, at_most=1.03
    )


def reflex_meanwhile(report, count):
    """The lock holds the work back while the readings are sent, so that it is all done during the second timing."""
    with scratch_bus("disk") as bus:
        bus.configure(f"{REFLEX_SETTINGS}\n[ledger]\nmax_readings_bytes = {BUDGET_OF_FULL_SEGMENTS}")
        sensor, camera = start_all(bus).connect("sensor"), bus.connect("camera")
        bus.cns("reflex", "teach", "stop", "stop the engine", "--action", "act")
        with rewriting(bus.home, PATIENCE):
            for _ in range(count):
                camera.publish("boat.sonar", os.urandom(2000).hex())
            until(lambda: not any(bus.record("camera").outbox.iterdir()))
            until(lambda: not bus.metric("ledger", "cns_ledger_lag_batches"))
            quiet = timings(partial(sensor.sense, "stop the engine"), 500)
        busy = []
        while not ((account := Account.read(bus.home)).dropped_to and account.used < BUDGET_OF_FULL_SEGMENTS):
            busy += timings(partial(sensor.sense, "stop the engine"), 20)
    report.figure("a reflex, p99", percentile(quiet, 0.99) * 1e3, "ms")
    report.target(
        "the same while compressing and dropping", percentile(busy, 0.99) * 1e3, at_most=50, unit="ms"
    )


def run(report, options):
    scale = float(os.environ.get("CNS_BENCH_SCALE", 1))
    kept_for_each(report, int(200_000 * scale))
    held_flat(report, int(5_000_000 * scale))
    reflex_meanwhile(report, max(12_000, int(30_000 * scale)))
