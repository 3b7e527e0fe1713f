"""A `serve` worker that is killed every second loses no job, and answers none twice."""

import os
import subprocess
import time
from collections import Counter

from cns_bridge.bus.dead.replay import dead_letters
from tests.bench.harness import scratch_bus, start_all

JOBS = int(os.environ.get("CNS_BENCH_JOBS", "10000"))
GIVE_UP_AFTER = 30  # seconds with no new reply
WORKER = """
import os, sys, time
import cns_bridge

runs = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND | os.O_CREAT)

def handle(packet):
    os.write(runs, b".")
    time.sleep(0.005)
    return packet.text

worker = cns_bridge.connect("worker")
print(flush=True)
worker.serve(handle, workers=4)
"""


def run(report, options):
    with scratch_bus() as bus:
        boss, runs = bus.connect("boss"), bus.path.with_name("runs")
        jobs = [str(number) for number in range(JOBS)]
        boss.send_many(jobs, destination_id=bus.record("worker").name)
        start_all(bus)
        replies, kills, last_reply = Counter(), 0, time.monotonic()
        while len(replies) < JOBS and time.monotonic() - last_reply < GIVE_UP_AFTER:
            worker = bus.python(WORKER, runs, stdout=subprocess.PIPE)
            worker.stdout.readline()  # its second begins once Python has started
            time.sleep(1)
            worker.kill()
            worker.wait()
            kills += 1
            for packet in boss.poll():
                replies[packet.text] += 1
                last_reply = time.monotonic()
        bus.connect("worker").serve(lambda packet: packet.text, timeout=2)  # answered, but not yet removed
        replies.update(packet.text for packet in boss.poll())
        report.figure("kills", kills)
        report.figure("runs of the handler beyond one a job", runs.stat().st_size - JOBS)
        report.target(
            f"of {JOBS:,} jobs, with no reply", sum(not replies[job] for job in jobs), at_most=0, unit=""
        )
        report.target("with more than one", sum(replies[job] > 1 for job in jobs), at_most=0, unit="")
        report.target("dead letters", len(dead_letters(bus.home)), at_most=0, unit="")
