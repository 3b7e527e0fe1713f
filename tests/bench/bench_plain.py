"""Plain mail against an earlier release, whose interpreter is given by --against. They take turns."""

import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from tests.bench.harness import DATA, MESSAGE

ROUNDS = 15

# Run by either interpreter, so it uses only what 1.0 had. For each line that it reads, it prints the
# seconds of a packet's way alone, and of one among a stream.
DRIVER = f"""
import subprocess, sys, time
import cns_bridge

def cns(*arguments):
    return [sys.executable, "-m", "cns_bridge", *arguments, "--home", sys.argv[1]]

def seconds(rounds, size):
    began = time.perf_counter()
    for _ in range(rounds):
        for _ in range(size):
            ann.send(message={MESSAGE!r}, data={DATA!r}, destination_id="bob")
        for _ in range(size):
            assert bob.receive(60)
    return (time.perf_counter() - began) / rounds / size

subprocess.run(cns("init", "--durability", "process"), check=True, stdout=subprocess.DEVNULL)
ann, bob = (cns_bridge.connect(name, sys.argv[1]) for name in ("ann", "bob"))
with subprocess.Popen(cns("run", "transport"), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as transport:
    try:
        for line in sys.stdin:
            print(seconds(300, 1), seconds(1, 600), flush=True)
    finally:
        transport.terminate()
"""


def run(report, options):
    if not options.against:
        print("  skipped: it needs --against PYTHON, an interpreter that has the earlier release")
        return
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="cns-bench-"))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": folder}
        drivers = [
            stack.enter_context(subprocess.Popen([python, "-c", DRIVER, Path(folder, name)], **pipes))
            for name, python in (("ours", sys.executable), ("earlier", options.against.absolute()))
        ]

        def turn(driver):
            print(file=driver.stdin, flush=True)
            return list(map(float, driver.stdout.readline().split()))

        _, *rounds = [list(map(turn, drivers)) for _ in range(ROUNDS + 1)]
    for place, label in enumerate(("a packet alone", "a packet in a stream")):
        report.figure(label, median(ours[place] for ours, _ in rounds) * 1e6, "µs")
        ratio = median(ours[place] / earlier[place] for ours, earlier in rounds)
        report.target(f"{label} / the earlier release", ratio, at_most=1)
