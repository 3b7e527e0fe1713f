"""Eight senders to eight readers, against one to one. Each is a process, and all seven services are up."""

import subprocess
import time
from statistics import median

from tests.bench.bench_brokers import settle
from tests.bench.harness import DATA, MESSAGE, scratch_bus

PAIRS, PACKETS, ROUNDS = 8, 8000, 5

# For each number that it reads, it sends or receives that many packets, and then prints a line.
AGENT = f"""
import sys, cns_bridge
name, _, to = sys.argv[1].partition(">")
with cns_bridge.connect(name) as agent:
    for line in sys.stdin:
        for _ in range(int(line)):
            assert agent.send("sense", {DATA!r}, {MESSAGE!r}, destination_id=to) if to else agent.receive(60)
        print(flush=True)
"""


def rate(bus, processes, each):
    settle(bus)
    began = time.perf_counter()
    for process in processes:
        process.stdin.write(b"%d\n" % each)
        process.stdin.flush()
    for process in processes:
        assert process.stdout.readline(), "an agent ended"
    return each * len(processes) / 2 / (time.perf_counter() - began)


def run(report, options):
    with scratch_bus("process") as bus:
        processes = []
        for pair in range(PAIRS):
            bus.record(f"reader{pair}")
            for role in (f"reader{pair}", f"sender{pair}>reader{pair}"):
                processes.append(bus.python(AGENT, role, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        rate(bus.up(), processes, 10)
        rounds = [
            (rate(bus, processes[:2], PACKETS), rate(bus, processes, PACKETS // PAIRS)) for _ in range(ROUNDS)
        ]
    one, many = map(median, zip(*rounds, strict=True))
    report.figure("one to one", one, "packets/s")
    report.figure("eight to eight", many, "packets/s")
    report.target("eight to eight / one to one", many / one, at_least=1)
