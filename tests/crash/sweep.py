"""Runs one scenario once for each fault at each point, and prints what broke a promise, as JSON.

    LD_PRELOAD=faults.so python -m tests.crash.sweep FOLDER SCENARIO [MUTANT]

Everything is imported once, and each trial is a fork on a copy of the prepared home. After a death, a
second fork recovers. After an error, the same process must carry on once the disk works again.
For a quick look, CRASH_STRIDE=5 tries every fifth point.
"""

import gc
import json
import logging
import os
import shutil
import signal
import sys
import traceback
from collections import Counter
from contextlib import suppress
from pathlib import Path

from cns_bridge.bus.home import Home
from tests.crash import (
    bus_scenarios,
    erasing_scenarios,
    flood_scenarios,
    job_scenarios,
    link_scenarios,
    pool_scenarios,
    rule_scenarios,
    service_scenarios,
    time_scenarios,
    topic_scenarios,
    upkeep_scenarios,
    worker_scenarios,
)
from tests.crash.faults import DEATHS, Injector, points
from tests.crash.mutants import MUTANTS
from tests.crash.world import World, skip_waits
from tests.support import PATIENCE

SCENARIOS = bus_scenarios.SCENARIOS | service_scenarios.SCENARIOS | worker_scenarios.SCENARIOS
SCENARIOS |= topic_scenarios.SCENARIOS | time_scenarios.SCENARIOS | upkeep_scenarios.SCENARIOS
SCENARIOS |= pool_scenarios.SCENARIOS | link_scenarios.SCENARIOS | job_scenarios.SCENARIOS
SCENARIOS |= erasing_scenarios.SCENARIOS | rule_scenarios.SCENARIOS | flood_scenarios.SCENARIOS


def forked(report, work):
    """The exit code of `work` in a child, which leaves any traceback in `report`."""
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    try:
        gc.disable()  # or a collection inside the hook could call back into SQLite
        signal.alarm(PATIENCE)
        work()
    except BaseException:
        report.write_text(traceback.format_exc(-4))
        os._exit(1)
    os._exit(0)


class Sweep:
    def __init__(self, folder, scenario):
        self._folder, self._scenario, self._prepared = folder, scenario, folder / "prepared" / "home"
        self.trials = Counter()
        home = Home(self._prepared)
        home.init("disk")
        home.settings_file.write_text(f'durability = "disk"\n{scenario.settings}')
        for name in ("ann", "bob", "cat"):
            home.registry.ensure(name)
        world = World(self._prepared)
        scenario.prepare(world)
        world.close()

    def list_calls(self):
        """A run with no fault. It is made in this process, so that the forks find everything imported."""
        world = World(self._copy("plain"))
        injector = Injector(world.home.path)
        self._scenario.act(world)
        injector.end()
        self._check(world)
        return injector.calls

    def failures(self, calls, faults):
        for fault in faults:
            for at in points(calls, fault)[:: int(os.environ.get("CRASH_STRIDE", "1"))]:
                self.trials[fault] += 1
                if problem := self._try(fault, at):
                    call = " ".join(calls[at]) if at < len(calls) else "the end"
                    yield f"{fault} at call {at}, {call}\n{problem}"

    def _try(self, fault, at):
        home = self._copy(f"trial-{self.trials.total()}")
        report = home.with_name("report")

        def suffer():
            world, injector = World(home, fault), Injector(home, fault, at)
            self._scenario.act(world)
            injector.end()
            self._check(world)

        code = forked(report, suffer)
        if fault in DEATHS and code == -signal.SIGKILL:
            code = forked(report, lambda: self._check(World(home, fault)))
        problem = code and (report.read_text() if report.exists() else f"it ended with {code}")
        with suppress(OSError):  # an orphaned action may still be writing its note
            shutil.rmtree(home.parent)
        return problem

    def _copy(self, name):
        return shutil.copytree(self._prepared, self._folder / name / "home", copy_function=shutil.copyfile)

    def _check(self, world):
        self._scenario.check(world)
        world.check_records()


def main(folder, scenario, mutant=None):
    """With a mutant, it stops at the first failure under the fault that should expose it."""
    logging.disable()
    skip_waits()
    sweep = Sweep(Path(folder).resolve(), SCENARIOS[scenario]())
    calls = sweep.list_calls()
    if mutant:
        MUTANTS[mutant].apply()
        calls = Sweep(Path(folder).resolve() / "mutant", SCENARIOS[scenario]()).list_calls()
    found = sweep.failures(calls, [MUTANTS[mutant].fault] if mutant else SCENARIOS[scenario].faults)
    failures = list(filter(None, [next(found, None)] if mutant else found))
    print(json.dumps({"calls": calls, "trials": sweep.trials, "failures": failures}))


if __name__ == "__main__":
    main(*sys.argv[1:])
