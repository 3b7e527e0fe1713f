"""Runs the fleet under the supervisor, kills its processes at random, and gathers the evidence."""

import json
import os
import random
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass

import psutil

from cns_bridge.bus.dead.replay import dead_letters
from cns_bridge.bus.journal import Follower
from cns_bridge.bus.journal.audit import audit
from cns_bridge.runtime import roster
from tests.soak import member
from tests.soak.verdict import Evidence
from tests.support import PATIENCE, ROOT, Bus, until

SETTINGS = """
[actions.mark]
run = ["sh", "-c", 'read -r pulse; printf "%s\\n" "$pulse" >> "$CNS_HOME/../actions"']
allow = ["*"]

[nmi]
allow = {names}
energy = 1000000

[nmi.bindings]
reflex = "mark"

[[rules]]
match = "."
reply = "noted"
"""


@dataclass(frozen=True)
class Plan:
    """`rate` is the most packets a second of all agents together, and `every` the seconds between kills."""

    packets: int = 200_000
    agents: int = 20
    rate: float = 1000.0
    every: float = 1.0
    seed: int = 1
    durability: str = "process"

    @property
    def least_between_kills(self):
        """Packets. On a slow machine, kills would otherwise come faster than the processes can start."""
        return self.rate * self.every / 4


class Soak:
    def __init__(self, bus, plan, say):
        self.bus, self.plan, self.say, self.folder = bus, plan, say, bus.path.parent
        self.names = [f"agent{number}" for number in range(plan.agents)]
        self.shares = {name: len(range(at, plan.packets, plan.agents)) for at, name in enumerate(self.names)}
        self.members, self.kills, self.usage = {}, Counter(), defaultdict(list)
        self.chance = random.Random(plan.seed)

    def run(self):
        self._start()
        said = moved = time.monotonic()
        before = killed_at = 0
        while (sent := sum(path.stat().st_size for path in self.folder.glob("*.sent"))) < self.plan.packets:
            if sent > before:
                before, moved = sent, time.monotonic()
            assert time.monotonic() < moved + PATIENCE, f"the fleet stopped after {sent} packets"
            time.sleep(self.plan.every or 1)
            processes = self._processes()
            self._measure(processes)
            if self.plan.every and sent >= killed_at + self.plan.least_between_kills:
                killed_at = sent
                self._kill_one(processes)
            if time.monotonic() > said + 10:
                said = time.monotonic()
                self.say(f"{sent:,} sent, {self.kills.total()} kills")
        sent = {
            packet["packet_id"]: packet["destination_id"]
            for name, share in self.shares.items()
            for packet in member.script(name, self.names, share, self.plan.seed)
        }
        with suppress(AssertionError):  # the verdict names what never came
            until(lambda: self._is_quiet() and not Evidence(sent, *self._handled()).lost(), every=0.5)
        self.bus.cns("down")
        return self._evidence(sent)

    def _start(self):
        self.bus.configure(SETTINGS.format(names=json.dumps(self.names)))
        (self.folder / "actions").touch()
        for name in self.names:
            self.bus.record(name)
        self.bus.up().connect("human").teach("halt", member.STIMULUS, action="mark")
        for name in self.names:
            self._start_member(name)

    def _start_member(self, name):
        plan = self.plan
        arguments = (
            self.folder,
            name,
            " ".join(self.names),
            self.shares[name],
            plan.seed,
            plan.agents / plan.rate,
        )
        self.members[name] = self.bus.spawn(sys.executable, "-m", member.__name__, *arguments, cwd=ROOT)

    def _processes(self):
        for name, process in self.members.items():
            assert process.poll() is None, f"{name} ended by itself with {process.returncode}"
        pids = {state.name: state.pid for state in roster.states(self.bus.home) if state.state == "running"}
        pids[roster.SUPERVISOR] = roster.state_of(self.bus.home, roster.SUPERVISOR).pid
        found = {}
        for name, pid in (pids | {name: process.pid for name, process in self.members.items()}).items():
            with suppress(psutil.NoSuchProcess):
                found[name] = psutil.Process(pid)
        return found

    def _measure(self, processes):
        for name, process in processes.items():
            with suppress(psutil.Error):
                self.usage[name].append((process.memory_info().rss / 1e6, process.num_fds()))

    def _kill_one(self, processes):
        """Every other kill is of an agent. The first agent is spared, so that a leak in it would show."""
        services = ["transport", "transport", "nmi", *roster.SERVICE_CLASSES]
        order = self.chance.sample(services, len(services)) * (self.kills.total() % 2)
        name = next(filter(processes.get, [*order, self.chance.choice(self.names[1:])]))
        with suppress(psutil.NoSuchProcess):
            processes[name].kill()
        self.kills[name] += 1
        if name in self.members:
            self.members[name].wait()
            self._start_member(name)

    def _files(self):
        places = (self.bus.path / "bus" / "agents", self.bus.home.deferred)
        return [f"{at}/{name}" for place in places for at, _, names in os.walk(place) for name in names]

    def _mail(self):
        return [path for path in self._files() if not path.endswith(".tmp") and "/human/inbox/" not in path]

    def _is_quiet(self):
        """One listing can miss a packet that moves meanwhile, but the journal shows the move."""

        def journalled():
            return sum(path.stat().st_size for path in self.bus.home.journal.iterdir())

        before = journalled()
        return not self._mail() and not self._mail() and journalled() == before

    def _handled(self):
        handled, answered = Counter(), set()
        for path in self.folder.glob("*.handled"):
            for line in path.read_text().split("\n")[:-1]:
                packet_id, correlation_id = line.split()
                handled[packet_id, path.stem] += 1
                answered.add(correlation_id)
        return handled, answered

    def _evidence(self, sent):
        home = self.bus.home
        records = (record for batch in Follower(home).read() for record in batch.records)
        actions = (self.folder / "actions").read_text().splitlines()
        return Evidence(
            sent,
            *self._handled(),
            routed=Counter(record["id"] for record in records if record["event"] == "routed"),
            actions=Counter(json.loads(line)["pulse_id"] for line in actions if line),
            kills=self.kills,
            usage=self.usage,
            left=self._mail(),
            temporary=Counter(path.parent.parent.name for path in home.path.glob("bus/agents/*/*/.*.tmp")),
            dead=[found.letter.reason for found in dead_letters(home)],
            journal_fault=audit(home).fault,
        )


def soak(folder, plan, say=print):
    with Bus(folder / "home", plan.durability) as bus:
        return Soak(bus, plan, say).run()
