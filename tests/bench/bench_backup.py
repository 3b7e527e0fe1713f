"""A backup of a large home: its memory, and the reflex's latency while it runs.

Two fifths of the home is journal, two fifths waiting attachments, a tenth a database and a tenth small waiting packets.
"""

import base64
import os
import sqlite3
import subprocess
import time
from contextlib import closing

from cns_bridge import Attachment
from tests.bench.harness import DATA, MESSAGE, percentile, scratch_bus, start_all
from tests.support import CNS, until

MEGABYTES = int(os.environ.get("BENCH_MEGABYTES", "1000"))
ATTACHMENT = 300_000  # bytes, which are a third more in a packet
STIMULI_A_SECOND = 20


def fill(bus):
    sender, outbox = bus.connect("sender"), bus.record("sender").outbox
    for number in range(MEGABYTES * 1_000_000 * 2 // 5 // (ATTACHMENT * 4 // 3)):
        bus.record(name := f"reader-{number % 4}")
        sender.tell(name, attachments=[Attachment("photo", os.urandom(ATTACHMENT))])
    for number in range(MEGABYTES * 25 // 500):  # each takes a block of 4 kB
        bus.record(name := f"absent-{number % 10}")
        sender.send_many([{"message": MESSAGE, "data": DATA}] * 500, destination_id=name)
    until(lambda: not os.listdir(outbox), timeout=3600, every=0.5)
    with closing(sqlite3.connect(bus.home.state_of("models") / "large.sqlite")) as db, db:
        db.execute("CREATE TABLE turns (text)")
        db.executemany(
            "INSERT INTO turns VALUES (?)",
            ((base64.b64encode(os.urandom(750)),) for _ in range(MEGABYTES * 100)),
        )


def peak_megabytes(pid):
    with open(f"/proc/{pid}/status") as status:
        return next((int(line.split()[1]) / 1000 for line in status if line.startswith("VmHWM")), 0)


def run(report, options):
    with scratch_bus("disk") as bus:
        bus.configure('[actions.act]\nrun = ["true"]\nallow = ["sensor"]')
        start_all(bus)
        fill(bus)
        bus.connect("human").teach("act", "stop the engine", action="act")
        bus.cns("ledger", "search", "engine", timeout=3600)  # which waits for the index
        sensor = bus.connect("sensor")

        def sense():
            time.sleep(1 / STIMULI_A_SECOND)
            began = time.perf_counter()
            assert sensor.sense("stop the engine").body.data["fulfillment_status"] == "Success"
            return (time.perf_counter() - began) * 1e3

        before = [sense() for _ in range(10 * STIMULI_A_SECOND)]
        size = sum(path.stat().st_blocks * 512 for path in bus.path.rglob("*.*") if path.exists())
        file, began = bus.path.with_name("backup"), time.monotonic()
        backup = bus.spawn(CNS, "backup", file, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        during, memory = [], 0
        while backup.poll() is None:
            memory = max(memory, peak_megabytes(backup.pid))
            during.append(sense())
        assert backup.returncode == 0
        report.figure("the home", size / 1e6, "MB")
        report.figure("its backup", file.stat().st_size / 1e6, "MB")
        report.figure("making it", time.monotonic() - began, "s")
        report.target("its peak memory", memory, at_most=100, unit="MB")
        report.figure("a reflex before it, p99", percentile(before, 0.99), "ms")
        report.target("a reflex meanwhile, p99", percentile(during, 0.99), at_most=50, unit="ms")
