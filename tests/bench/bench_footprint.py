"""What the command costs to start, and what the services cost while idle."""

import subprocess
import sys
import time
from functools import partial

from cns_bridge.runtime import roster
from tests.bench.harness import cpu_seconds, in_turns, resident_megabytes, scratch_bus
from tests.support import CNS

IDLE_SECONDS = 20


def run(report, options):
    with scratch_bus("disk") as bus:
        bus.configure('[pincher]\nembedder = "minilm"')
        bus.up()
        time.sleep(3)
        pids = {state.name: state.pid for state in roster.states(bus.home)}
        before = {name: cpu_seconds(pid) for name, pid in pids.items()}
        time.sleep(IDLE_SECONDS)
        shares = {name: (cpu_seconds(pid) - before[name]) / IDLE_SECONDS * 100 for name, pid in pids.items()}
        for name in ("transport", "poller"):
            report.target(f"{name} idle, resident", resident_megabytes(pids[name]), at_most=40, unit="MB")
            report.target(f"{name} idle, share of a core", shares[name], at_most=0.3, unit="%")
        memory = sum(map(resident_megabytes, pids.values()))
        report.target("all seven idle, resident", memory, at_most=400, unit="MB")
        report.target("all seven idle, share of a core", sum(shares.values()), at_most=2, unit="%")

        call = partial(subprocess.run, env=bus.env, stdout=subprocess.DEVNULL, check=True)
        commands = [sys.executable, "-c", "pass"], [CNS, "send", "human", "hello"]
        bare, send = in_turns([partial(call, command) for command in commands], rounds=40, count=1)
    report.figure("python -c pass", bare * 1e3, "ms")
    report.figure("cns send", send * 1e3, "ms")
    report.target("cns send / python -c pass", send / bare, at_most=8)
