"""Runs the soak, prints what it saw, and exits with 1 if a promise was broken."""

import argparse
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.soak.run import Plan, soak

parser = argparse.ArgumentParser(
    prog="python -m tests.soak", formatter_class=argparse.ArgumentDefaultsHelpFormatter
)
parser.add_argument("--packets", type=int, default=Plan.packets, help="sent by all the agents together")
parser.add_argument("--agents", type=int, default=Plan.agents, help="each is a process")
parser.add_argument("--rate", type=float, default=Plan.rate, help="the most packets a second")
parser.add_argument(
    "--every", type=float, default=Plan.every, help="seconds between kills; 0 shows slow leaks"
)
parser.add_argument("--seed", type=int, default=Plan.seed, help="of the traffic and the victims")
parser.add_argument("--durability", choices=["process", "disk"], default=Plan.durability, help="of the home")
plan = Plan(**vars(parser.parse_args()))
if plan.agents < 2 or plan.packets < 1 or plan.rate <= 0 or plan.every < 0:
    parser.error("it takes two agents, a packet, a rate above 0, and no negative --every")

folder, began = Path(tempfile.mkdtemp(prefix="cns-soak-")), time.monotonic()
print(f"{plan}\nin {folder}, which is kept only if something fails", flush=True)
evidence = soak(folder, plan, partial(print, flush=True))

print(f"\n{'':12}{'kills':>6}{'MB, early and late':>22}{'descriptors':>14}")
for name, (early, late) in evidence.growth().items():
    print(f"{name:12}{evidence.kills[name]:6}{early[0]:15.1f}{late[0]:7.1f}{early[1]:9.0f}{late[1]:5.0f}")
print(
    f"\n{len(evidence.sent):,} packets sent and {len(evidence.routed):,} routed, replies included, "
    f"in {time.monotonic() - began:.0f} s; {evidence.kills.total()} kills; {len(evidence.actions):,} actions run; "
    f"{evidence.handled.total() - len(evidence.handled)} handled again; {evidence.temporary.total()} temporary files"
)
if faults := evidence.faults():
    sys.exit("\n".join(faults))
print("none lost, none routed twice, no action run twice")
shutil.rmtree(folder)
