"""A thousand concurrent AsyncAgent.ask calls."""

import asyncio
import threading
import time

from cns_bridge import AsyncAgent
from tests.bench.bench_ask import asking_an_echo
from tests.bench.harness import scratch_bus

COUNT = 1000


async def ask_all(home):
    async with AsyncAgent("crowd", home=home) as crowd:
        began = time.perf_counter()
        replies = await asyncio.gather(*(crowd.ask("echo", str(number)) for number in range(COUNT)))
        took = time.perf_counter() - began
    own = sum(reply.body.message == str(number) for number, reply in enumerate(replies))
    return own, took, threading.active_count()


def run(report, options):
    with scratch_bus("disk") as bus:
        asking_an_echo(bus.up())
        own, took, threads = asyncio.run(ask_all(bus.path))
    report.target("of 1,000 concurrent asks, got their own reply", own, at_least=COUNT, unit="")
    report.figure("all answered in", took, "s")
    report.figure("threads in the asking process", threads)
