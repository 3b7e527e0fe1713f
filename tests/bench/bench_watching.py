"""An open console must not slow a flood, whichever page it shows, nor that page grow. Needs Chromium.

Each page is open for one burst, between two bursts in which the console and the browser are stopped by a signal.
One pair of bursts is too noisy to judge a page by the clock. So a page is judged by the processor time of the console
and the browser, against that of the sender and the services: what the flood would lose if no core were ever idle.
The clock judges all pages together, and so also counts what the services do for a page.
"""

import os
import signal
import time
from contextlib import contextmanager, suppress
from statistics import median
from typing import NamedTuple

import psutil

from tests.bench.harness import DATA, MESSAGE, scratch_bus, start_all
from tests.integrations.console.client import SETTINGS, VIEWS, Console, chromium
from tests.support import until

SECONDS = float(os.environ.get("CNS_BENCH_SECONDS", "5"))  # of a burst; a page is drawn at least that often
PAGES = os.environ.get("CNS_BENCH_PAGES", "").split() or [
    *VIEWS,
    "/job?id={packet}",
    "/waiting?agent=receiver",
    "/packet?id={packet}",
]
TRIGGER = '[triggers.shallow]\ntopic = "depth"\nbelow = 2\naction = "steer"\n'
AT_ONCE, AHEAD = 250, 2000  # packets in one call, and at most in the outbox
MOST = 95_000  # in a burst, so that the inbox is never full


class Burst(NamedTuple):
    """The last three are processor seconds."""

    packets: int
    seconds: float
    bus: float
    console: float
    browser: float

    @property
    def rate(self):
        return self.packets / self.seconds


def used(processes):
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:2])
    return total


@contextmanager
def stopped(processes):
    def send(number):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    send(signal.SIGSTOP)
    try:
        yield
    finally:
        send(signal.SIGCONT)


class Flood:
    def __init__(self, bus, console):
        self._sender, self._inbox = bus.connect("sender"), bus.record("receiver").inbox
        self._bus = [psutil.Process(), *(psutil.Process(one.pid) for one in bus.running.values())]
        self._console = psutil.Process(console.process.pid)

    def watchers(self):
        return [self._console, *self._browser()]

    def burst(self, seconds):
        """Its mail is removed afterwards, so that each burst meets the same inbox."""
        groups = self._bus, [self._console], self._browser()
        before, began, packets = list(map(used, groups)), time.perf_counter(), 0
        while time.perf_counter() - began < seconds and packets < MOST:
            self._sender.send_many([MESSAGE] * AT_ONCE, destination_id="receiver", data=DATA)
            packets += AT_ONCE
            if packets % AHEAD == 0:
                until(lambda: self._unrouted() <= AHEAD, every=0.01)
        until(lambda: not self._unrouted(), every=0.01)
        took = time.perf_counter() - began
        burst = Burst(packets, took, *(used(group) - was for group, was in zip(groups, before, strict=True)))
        for file in os.scandir(self._inbox):
            if file.name[0].isdecimal():
                os.unlink(file)
        return burst

    def _unrouted(self):
        return len(os.listdir(self._sender.transport.outbox_path))

    def _browser(self):
        return [one for one in psutil.Process().children(recursive=True) if "chrom" in one.name()]


def furnish(bus):
    """Gives each page something to show. Returns the id of a packet."""
    bus.configure(SETTINGS + TRIGGER)
    start_all(bus)
    human, worker = bus.connect("human"), bus.connect("worker")
    human.teach("anchor", "drop the anchor", action="anchor")
    worker.sense("drop the anchor")
    worker.publish("depth", "9", retain=True)
    jobs = [human.start("worker", f"survey {number}") for number in range(10)]
    return jobs[0].id


def size_of(session):
    session.send("HeapProfiler.collectGarbage")
    return {one["name"]: one["value"] for one in session.send("Performance.getMetrics")["metrics"]}


def run(report, options):
    with scratch_bus() as bus, chromium() as browser:
        packet = furnish(bus)
        console, page = Console(bus), browser.new_page()
        page.goto(console.url)
        flood = Flood(bus, console)
        flood.burst(SECONDS / 2)

        def alone():
            with stopped(flood.watchers()):
                return flood.burst(SECONDS / 2)

        ratios, before = [], alone()
        for path in PAGES:
            assert page.goto(console.origin + path.format(packet=packet)).ok, path
            flood.burst(SECONDS / 2)  # the page loads, and the console catches up
            watched, after = flood.burst(SECONDS), alone()
            ratios.append((before.rate + after.rate) / 2 / watched.rate)
            server, client = (100 * part / watched.bus for part in (watched.console, watched.browser))
            label = f"{path.partition('?')[0]} (server {server:.1f}, browser {client:.1f}; clock {ratios[-1]:.2f} x)"
            report.target(label, server + client, at_most=10, unit="%")
            before = after
        report.figure("the flood alone", before.rate, "packets/s")
        slower = 100 * (median(ratios) - 1)
        report.target("by the clock, a flood is slower with a page open by", slower, at_most=10, unit="%")

        page.goto(f"{console.origin}/traffic")
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")
        first = size_of(session)
        flood.burst(2 * SECONDS)
        last = size_of(session)
        for label, name in (("heap", "JSHeapUsedSize"), ("nodes", "Nodes")):
            report.target(f"Traffic's {label}, after a flood / before", last[name] / first[name], at_most=1.2)
