"""Flushed mail beside a program that writes gigabytes to the same disk, and never flushes them."""

import os
import subprocess
from contextlib import closing
from functools import partial
from statistics import median

from cns_bridge.bus.fs import filesystems
from cns_bridge.bus.fs.folder import Folder
from tests.bench.bench_ask import asking_an_echo
from tests.bench.harness import DATA, MESSAGE, scratch_bus, timings
from tests.support import until

SIZES, CALLS, ROUNDS = (16, 256), 5, 5

WRITER = """
import itertools, os, sys
block, fd = os.urandom(1 << 20), os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)
for count in itertools.count():
    os.pwrite(fd, block, count % 1024 << 20)
    if count == 256:
        print(flush=True)
"""


def run(report, options):
    with scratch_bus("disk") as bus, closing(Folder(os.path.realpath(bus.path.parent))) as folder:
        bus.record("sink")
        sender, bulk = bus.connect("sender"), bus.path.parent / "bulk"
        actions = {"ask": asking_an_echo(bus.up())} | {
            f"send_many of {size}": partial(
                sender.send_many, [MESSAGE] * size, data=DATA, destination_id="sink"
            )
            for size in SIZES
        }
        quiet, beside, whole = {name: [] for name in actions}, {name: [] for name in actions}, []
        for _ in range(ROUNDS):
            for name, action in actions.items():
                quiet[name] += timings(action, CALLS)
            until(lambda: not os.listdir(sender.transport.outbox_path))
            writer = bus.python(WRITER, bulk, stdout=subprocess.PIPE)
            assert writer.stdout.readline(), "the writer ended"
            for name, action in actions.items():
                beside[name] += timings(action, CALLS)
            until(lambda: not os.listdir(sender.transport.outbox_path))
            writer.kill()
            writer.wait()
            whole += timings(lambda: filesystems.flush_filesystem(folder.fd), 1)
            bulk.unlink()
    for name in actions:
        report.figure(f"{name}, quiet, p50", median(quiet[name]) * 1000, "ms")
        report.figure(f"{name}, beside the writer, p50", median(beside[name]) * 1000, "ms")
        report.figure(f"{name}, beside the writer, worst", max(beside[name]) * 1000, "ms")
    report.figure("one syncfs of what the writer left, p50", median(whole) * 1000, "ms")
