"""Measuring and reporting, for every benchmark."""

import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import psutil

from cns_bridge.runtime import roster
from tests.support import Bus

QUIET = {"stderr": subprocess.DEVNULL}

# With these, a packet's file is about 800 bytes.
MESSAGE = "Holding course at six knots; the depth sounder agrees with the chart. " * 3
DATA = {
    "heading": 271.5,
    "knots": 6,
    "waypoints": ["alpha", "bravo", "charlie"],
    "fix": {"lat": 57.05, "lon": -135.33},
}


class Report:
    met = missed = 0

    def figure(self, label, value, unit=""):
        print(f"  {label:62}{value:12,.2f} {unit}", flush=True)

    def target(self, label, value, *, at_most=None, at_least=None, unit="x"):
        met = value <= at_most if at_least is None else value >= at_least
        self.met, self.missed = self.met + met, self.missed + (not met)
        goal = f"at most {at_most}" if at_least is None else f"at least {at_least}"
        print(f"  {label:62}{value:12,.2f} {unit:4} {'met' if met else 'MISSED'} ({goal})", flush=True)


@contextmanager
def scratch_bus(durability="process"):
    """A home under $TMPDIR, which therefore chooses the disk."""
    with (
        tempfile.TemporaryDirectory(prefix="cns-bench-") as folder,
        Bus(Path(folder, "home"), durability) as bus,
    ):
        yield bus


def start_all(bus, but=None):
    """Starts each service alone, so that `bus.running` has its process."""
    return bus.start(*(name for name in roster.SERVICE_CLASSES if name != but), **QUIET)


def timings(action, count):
    """The seconds that each of `count` calls took."""
    taken = []
    for _ in range(count):
        began = time.perf_counter()
        action()
        taken.append(time.perf_counter() - began)
    return taken


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def in_turns(actions, rounds, count):
    """The median seconds of each action. They take turns, so that a change in the machine touches all alike."""
    taken = [[] for _ in actions]
    for _ in range(rounds):
        for samples, action in zip(taken, actions, strict=True):
            samples += timings(action, count)
    return [median(samples) for samples in taken]


def resident_megabytes(pid):
    return psutil.Process(pid).memory_info().rss / 1e6


def cpu_seconds(pid):
    """Of all the process's living threads, to the nanosecond; psutil counts only whole ticks."""
    return (
        sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )
