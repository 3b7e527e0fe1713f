"""Runs the modules tests/bench/bench_NAME.py. Each has `run(report, options)`."""

import argparse
import os
import platform
import sys
from importlib import import_module
from pathlib import Path

from tests.bench.harness import Report

NAMES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))

parser = argparse.ArgumentParser(prog="python -m tests.bench")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(NAMES)} (default: all)")
parser.add_argument("--clinc", type=Path, help="CLINC150's data_full.json, for the benchmarks that need it")
parser.add_argument("--homes", type=Path, help="with asking: the folder of its two data sets")
parser.add_argument(
    "--against", type=Path, metavar="PYTHON", help="with plain: an earlier release's interpreter"
)
parser.add_argument(
    "--chart", action="store_true", help="with brokers: draw its figures as docs/internals/brokers.svg"
)
options = parser.parse_args()
if unknown := set(options.names) - set(NAMES):
    parser.error(f"no benchmark is named {', '.join(sorted(unknown))}; there are: {', '.join(NAMES)}")

print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
report = Report()
for name in options.names or NAMES:
    print(f"\n{name}", flush=True)
    import_module(f"tests.bench.bench_{name}").run(report, options)
print(f"\n{report.met} targets met, {report.missed} missed")
sys.exit(report.missed > 0)
