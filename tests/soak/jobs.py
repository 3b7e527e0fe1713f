"""Jobs of five steps, while the planner and its three workers are killed again and again.

Each run of a step notes a token of its own, and gives it as its result. So a job's reply names the runs that
were recorded, and no run of a step may come after that one.
"""

import json
import os
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from uuid import uuid4

import cns_bridge
from cns_bridge.bus.journal import Follower, packet_of
from cns_bridge.protocol import envelope
from tests.support import PATIENCE, ROOT, until

WORKERS = "flights", "hotels", "weather"
STEPS = "flights", "price", "hotels", "weather", "total"
_SECONDS_OF_A_STEP = 0.02
_LONGEST_LINE = 200


def serve(name, log_path):
    log = os.open(log_path, os.O_RDWR | os.O_APPEND)

    def work(job_id, step):
        os.write(log, f"{job_id} {step} {(token := uuid4().hex)}\n".encode())
        if token.encode() in os.pread(log, _LONGEST_LINE, 0).partition(b"\n")[0]:
            threading.Event().wait()  # the very first run, so that one is sure to be cut short
        time.sleep(_SECONDS_OF_A_STEP)
        return token

    def take(step):
        job = cns_bridge.current_job()
        return (
            agent.ask(step, job.id, step=step).text if step in WORKERS else job.step(step, work, job.id, step)
        )

    def handle(packet):
        return work(packet.text, name) if name in WORKERS else json.dumps(list(map(take, STEPS)))

    with cns_bridge.connect(name) as agent:
        print(flush=True)
        agent.serve(handle, workers=4)


def run(bus, count, pause=lambda begun: time.sleep(1)):
    """`pause` waits for the time of the next kill, and is given a function that counts the steps begun."""
    log = bus.path.with_name("runs")
    log.touch()
    names = "planner", *WORKERS
    for name in names:
        bus.record(name)
    asker, tally = bus.start("transport").connect("asker"), Counter()
    jobs = [asker.start("planner") for _ in range(count)]

    def begun():
        return len({line[:-33] for line in log.read_text().splitlines()})

    def start():
        command = sys.executable, "-m", "tests.soak.jobs"
        crew = [bus.spawn(*command, name, log, cwd=ROOT, stdout=subprocess.PIPE) for name in names]
        for process in crew:
            with process.stdout:
                process.stdout.readline()
        return crew

    last_run_at, seen, crew = time.monotonic(), 0, start()
    while seen < count * len(STEPS):
        pause(begun)
        for process in crew:
            process.kill()
        for process in crew:
            process.wait()
        tally["kills"] += len(crew)
        crew = start()
        if (now := begun()) > seen:
            last_run_at, seen = time.monotonic(), now
        assert time.monotonic() < last_run_at + PATIENCE, f"stuck after {seen} steps"

    recorded = {job.id: json.loads(job.result(PATIENCE).text) for job in jobs}
    until(lambda: not any(any(bus.record(name).inbox.glob("*.claim")) for name in names))
    tokens = defaultdict(list)
    for job_id, step, token in map(str.split, log.read_text().splitlines()):
        tokens[job_id, step].append(token)
    for job_id, results in recorded.items():
        for step, token in zip(STEPS, results, strict=True):
            tally["cut short"] += tokens[job_id, step].index(token)
            tally["ran again"] += tokens[job_id, step][::-1].index(token)
    replies = _replies(bus)
    tally["answered once"] = sum(replies[job.id] == 1 for job in jobs)
    return tally


def _replies(bus):
    records = (record for batch in Follower(bus.home).read() for record in batch.records)
    packets = (packet_of(record) for record in records if record["event"] == "routed")
    return Counter(
        packet.header.correlation_id
        for packet in packets
        if packet.header.destination_id == "asker" and "update" not in envelope.of(packet.body.data)
    )


if __name__ == "__main__":
    serve(*sys.argv[1:])
