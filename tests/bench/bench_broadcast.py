"""A critical packet, from `send` to `receive`, during broadcasts to a large fleet and on the quiet bus."""

import os
import random
import time

from tests.bench.harness import DATA, MESSAGE, QUIET, percentile, scratch_bus

AGENTS = int(os.environ.get("CNS_BENCH_AGENTS", "2000"))
SAMPLES = 300


def measure(report, durability):
    with scratch_bus(durability) as bus:
        for number in range(AGENTS):
            bus.record(f"agent-{number}")
        crier, lookout, helm = map(bus.connect, ("crier", "lookout", "helm"))
        bus.start("transport", **QUIET)
        outbox, pauses = bus.record("crier").outbox, random.Random(0)

        def probe():
            time.sleep(pauses.uniform(0.002, 0.01))  # so that it meets any point of a step
            began = time.perf_counter()
            sent = lookout.tell("helm", "rocks", priority="critical")
            while helm.receive(60).id != sent.id:
                pass
            return time.perf_counter() - began

        probe()
        quiet, busy, lengths = [], [], []
        while len(busy) < SAMPLES:
            began = time.perf_counter()
            crier.tell("*", MESSAGE, data=DATA)
            while os.listdir(outbox):
                busy.append(probe())
            lengths.append(time.perf_counter() - began)
            quiet += [probe() for _ in range(len(busy) - len(quiet))]
    quiet, busy = percentile(quiet, 0.99), percentile(busy, 0.99)
    report.figure(f'"{durability}": a broadcast to {AGENTS:,}', percentile(lengths, 0.5), "s")
    report.figure(f'"{durability}": quiet, p99', quiet * 1e3, "ms")
    report.figure(f'"{durability}": during the broadcast, p99', busy * 1e3, "ms")
    report.target(f'"{durability}": during / quiet', busy / quiet, at_most=3)


def run(report, options):
    for durability in ("process", "disk"):
        measure(report, durability)
