"""What a hook costs when there is no mail, and how soon an idle waiter wakes."""

import subprocess
import sys
import time
from functools import partial

from cns_bridge.bus.fs.watcher import Watcher
from cns_bridge.integrations.coding.program import program
from tests.bench.harness import QUIET, in_turns, scratch_bus


def run(report, options):
    with scratch_bus("disk") as bus:
        coder, human = bus.up().connect("coder"), bus.connect("human")
        call = partial(subprocess.run, env=bus.env, input=b"{}", check=True)
        commands = [sys.executable, "-c", "pass"], [*program(), "hook", "PostToolUse", "--as", "coder"]
        bare, hook = in_turns([partial(call, command) for command in commands], rounds=40, count=1)
        watcher, wakes = Watcher(), []
        watcher.add(str(coder.transport.inbox_path), None)
        for _ in range(8):
            waiter = bus.spawn(*program(), "hook", "Stop", "--as", "coder", "--wait", 60, **QUIET)
            time.sleep(0.6)
            human.send(destination_id="coder")
            while not watcher.drain():
                watcher.sleep(1)
            delivered = time.perf_counter()
            assert waiter.wait() == 2
            wakes.append(time.perf_counter() - delivered)
    report.figure("a hook with no mail", hook * 1e3, "ms")
    report.target("that / python -c pass", hook / bare, at_most=5)
    report.target(
        "from delivery until the waiter has exited, worst of 8", max(wakes) * 1e3, at_most=100, unit="ms"
    )
