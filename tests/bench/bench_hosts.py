"""An `ask` over a mount that raises no events, and among a thousand idle agents."""

import shutil
import time
from statistics import median

from tests.bench.bench_ask import ECHO, asking_an_echo
from tests.bench.harness import in_turns, scratch_bus, timings
from tests.system.hosts import mounts
from tests.system.hosts.remote import Remote


def over_a_mount(report):
    with scratch_bus("disk") as bus, mounts.bindfs(bus.path.parent) as (near, far):
        remote = Remote(bus.up(), "echo", shared=near.path, mounted=far.path)
        bus.python(ECHO, env=remote.env)
        asker = bus.connect("asker")
        asker.ask("echo")
        busy = median(timings(lambda: asker.ask("echo"), 200))
        idle = []
        for number in range(7):
            time.sleep(5 + number / 35)  # out of step with the polling
            idle += timings(lambda: asker.ask("echo"), 1)
        bus.close()
    report.target("ask over bindfs, busy, p50", busy * 1e3, at_most=50, unit="ms")
    report.target("ask over bindfs, after 5 s idle, worst of 7", max(idle) * 1e3, at_most=500, unit="ms")


def among_idle_agents(report):
    with scratch_bus() as small, scratch_bus() as large:
        for number in range(1000):
            large.record(f"idle-{number}")
        few, many = in_turns([asking_an_echo(bus.up()) for bus in (small, large)], rounds=20, count=200)
    report.figure("ask, p50", few * 1e6, "µs")
    report.figure("ask among 1,000 idle agents, p50", many * 1e6, "µs")
    report.target("with / without the idle agents", many / few, at_most=1.5)


def run(report, options):
    among_idle_agents(report)
    if shutil.which("bindfs"):
        over_a_mount(report)
    else:
        print("  skipped the mount: bindfs is not installed")
