"""What a hook costs with 10,000 waiting packets, against 10."""

import json
import os
import subprocess
import time
from statistics import median

from cns_bridge.integrations.coding.announced import shown_file
from cns_bridge.integrations.coding.program import program
from tests.bench.harness import MESSAGE, QUIET, scratch_bus
from tests.support import until

BACKLOGS, ROUNDS = {"few": 10, "many": 10_000}, 15


def run(report, options):
    with scratch_bus() as bus:
        ann = bus.start("transport", "guardian", **QUIET).connect("ann")

        def deliver(name, count=1):
            inbox = bus.record(name).inbox
            before = len(os.listdir(inbox))
            ann.send_many([MESSAGE] * count, destination_id=name)
            until(lambda: sum(file[0] != "." for file in os.listdir(inbox)) == before + count, 600, 0.05)

        def hook(name, event):
            command = [*program(), "hook", event, "--as", name, "--client", "claude"]
            given = json.dumps({"session_id": name, "source": "startup"}).encode()
            time.sleep(0.03)
            began = time.perf_counter()
            printed = subprocess.run(command, env=bus.env, input=given, capture_output=True).stdout
            return time.perf_counter() - began, b"New mail" in printed

        def take_one(name):
            min(bus.record(name).inbox.iterdir()).unlink()

        def replace_one(name):
            take_one(name)
            deliver(name)

        def only_take_one(name):
            deliver(name)
            hook(name, "PostToolUse")
            take_one(name)

        for name, count in BACKLOGS.items():
            deliver(name, count)
            hook(name, "SessionStart")
        cases = {
            "nothing new": ("PostToolUse", lambda name: None, False),
            "one was taken": ("PostToolUse", only_take_one, False),
            "one is new": ("PostToolUse", replace_one, True),
            "all are new": ("PostToolUse", lambda name: os.unlink(shown_file(bus.path, name)), True),
            "a session starts": ("SessionStart", lambda name: None, True),
        }
        for label, (event, prepare, announces) in cases.items():
            taken = {name: [] for name in BACKLOGS}
            for name in [*BACKLOGS] * ROUNDS:
                prepare(name)
                seconds, announced = hook(name, event)
                assert announced == announces, label
                taken[name].append(seconds)
            report.target(
                f"10,000 waiting / 10: {label}", median(taken["many"]) / median(taken["few"]), at_most=1.5
            )
