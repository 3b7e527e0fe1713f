"""This bus, Redis Streams and NATS JetStream in turn, on one disk. links.py says how each is used.

All seven services are up throughout. They catch up after each of our turns, so that a broker does not
pay for our ledger. NATS is left out of the flushed runs: before 2.10 it cannot flush each message.
"""

import asyncio
import os
import platform
import shutil
import socket
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from functools import partial
from importlib.util import find_spec
from statistics import median

from cns_bridge.runtime import roster
from tests.bench import chart, links
from tests.bench.harness import DATA, MESSAGE, cpu_seconds, in_turns, scratch_bus
from tests.support import ROOT, free_port, until

PACKETS, FLUSHED_PACKETS, BATCH, TRIPS, ROUNDS = 5000, 2000, 500, 300, 5
CHART = ROOT / "docs" / "internals" / "brokers.svg"
OURS, REDIS, NATS = "CNS Bridge", "Redis Streams", "NATS JetStream"
BARE = "a bare router"
MANY, PIPELINED = f"{OURS}, send_many", f"{REDIS}, pipelined"


def start_server(bus, *command):
    """Runs the command in a folder beside the home, with a free port as its last word, and returns that."""
    port = free_port()
    folder = bus.path.parent / command[0]
    folder.mkdir()
    server = bus.spawn(*command, port, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def listens():
        assert server.poll() is None, f"{command[0]} ended with {server.returncode}"
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    until(listens)
    return port


def start_redis(bus, appendfsync):
    logged = "--appendonly", "yes", "--appendfsync", appendfsync, "--auto-aof-rewrite-percentage", "0"
    return start_server(bus, "redis-server", "--bind", "127.0.0.1", "--save", "", *logged, "--port")


def start_serving(stack, bus, kind, address):
    command = sys.executable, "-m", links.__name__, kind.__name__, address
    process = bus.spawn(*command, cwd=ROOT, stdout=subprocess.PIPE)
    assert process.stdout.readline(), f"{kind.__name__} did not start"
    stack.callback(process.kill)  # before its server, whose loss it would complain of


async def connected(stack, bus, kind, address):
    """The producer's end, once a consumer in another process has answered it."""
    start_serving(stack, bus, kind, address)
    link = kind(address, links.PRODUCER)
    await link.open()
    stack.push_async_callback(link.close)
    await link.ask()
    return link


def settle(bus):
    pids = [state.pid for state in roster.states(bus.home)]
    for _ in range(10):
        before = sum(map(cpu_seconds, pids))
        time.sleep(0.3)
        if sum(map(cpu_seconds, pids)) - before < 0.015:
            return


async def throughput(link, packets, batch=None):
    """Packets a second, until the consumer has answered a query that was sent behind them all."""
    before, began = await link.ask(), time.perf_counter()
    for _ in range(packets // (batch or 1)):
        await (link.send_many(batch) if batch else link.send())
    seen = await link.ask()
    taken = time.perf_counter() - began
    assert seen == before + packets + 1, f"{seen - before - 1} of {packets} packets arrived"
    return [packets / taken]


async def round_trips(link):
    taken = []
    for _ in range(TRIPS):
        began = time.perf_counter()
        await link.ask()
        taken.append((time.perf_counter() - began) * 1e6)
    return taken


async def medians(bus, turns):
    samples = defaultdict(list)
    settle(bus)
    for _ in range(ROUNDS):
        for name, turn in turns.items():
            samples[name] += await turn()
            if name.startswith(OURS):
                settle(bus)
    return {name: median(values) for name, values in samples.items()}


async def unflushed(bus):
    nats = "nats-server", "--jetstream", "--store_dir", ".", "--addr", "127.0.0.1", "--port"
    async with AsyncExitStack() as stack:
        ends = {
            OURS: await connected(stack, bus, links.Ours, bus.path),
            REDIS: await connected(stack, bus, links.Redis, start_redis(bus, "everysec")),
            NATS: await connected(stack, bus, links.Nats, start_server(bus, *nats)),
        }
        streams = {name: partial(throughput, link, PACKETS) for name, link in ends.items()}
        start_serving(stack, bus, links.route, bus.path.parent)
        ends[BARE] = await connected(stack, bus, links.Bare, bus.path.parent)
        trips = {name: partial(round_trips, link) for name, link in ends.items()}
        return await medians(bus, streams), await medians(bus, trips)


async def flushed(bus):
    async with AsyncExitStack() as stack:
        ours = await connected(stack, bus, links.Ours, bus.path)
        redis = await connected(stack, bus, links.Redis, start_redis(bus, "always"))
        turns = {
            MANY: partial(throughput, ours, FLUSHED_PACKETS, BATCH),
            REDIS: partial(throughput, redis, FLUSHED_PACKETS),
            PIPELINED: partial(throughput, redis, FLUSHED_PACKETS, BATCH),
        }
        return await medians(bus, turns), flushed_sends(bus)


def flushed_sends(bus):
    """The median seconds of a bare flushed write and of `send`, whose packets are routed and read meanwhile."""
    folder, agent = bus.path.parent / "bare", bus.connect(links.PRODUCER)
    folder.mkdir()
    keywords = {"intent": "sense", "data": DATA, "message": MESSAGE, "destination_id": links.CONSUMER}
    data, directory = agent.compose(**keywords).to_bytes(), os.open(folder, os.O_RDONLY)

    def bare():
        fd = os.open(".tmp", os.O_WRONLY | os.O_CREAT | os.O_EXCL, dir_fd=directory)
        os.write(fd, data)
        os.fsync(fd)
        os.close(fd)
        os.rename(".tmp", str(time.monotonic_ns()), src_dir_fd=directory, dst_dir_fd=directory)
        os.fsync(directory)

    settle(bus)
    try:
        return in_turns([bare, partial(agent.send, **keywords)], rounds=2 * ROUNDS, count=TRIPS // 6)
    finally:
        os.close(directory)


def run(report, options):
    missing = [name for name in ("redis-server", "nats-server") if not shutil.which(name)]
    if missing := missing + [name for name in ("redis", "hiredis", "nats") if not find_spec(name)]:
        print(f"  skipped: needs {', '.join(missing)}")
        return
    with scratch_bus("process") as bus:
        rates, trips = asyncio.run(unflushed(bus.up()))
    with scratch_bus("disk") as bus:
        flushed_rates, (bare, send) = asyncio.run(flushed(bus.up()))

    for name, rate in rates.items():
        report.figure(f"one to one, {name}", rate, "packets/s")
    report.target("one to one, ours / Redis", rates[OURS] / rates[REDIS], at_least=1.25)
    for name, trip in trips.items():
        report.figure(f"round trip, p50, {name}", trip, "µs")
    report.figure("round trip, a bare router / Redis", trips.pop(BARE) / trips[REDIS], "x")
    report.target("round trip, ours / Redis", trips[OURS] / trips[REDIS], at_most=0.9)
    report.figure("flushed: write, fsync, rename, fsync, p50", bare * 1e6, "µs")
    report.figure("flushed: send, p50", send * 1e6, "µs")
    report.target("flushed: send / bare", send / bare, at_most=1.2)
    for name, rate in flushed_rates.items():
        report.figure(f"flushed: {name}", rate, "packets/s")
    report.target("flushed: send_many / Redis", flushed_rates[MANY] / flushed_rates[REDIS], at_least=1.5)
    report.figure(
        "flushed: send_many / Redis, pipelined", flushed_rates[MANY] / flushed_rates[PIPELINED], "x"
    )

    if options.chart:
        panels = {
            "One producer to one consumer: packets a second (more is better)": rates,
            "Round trip: microseconds at p50 (less is better)": trips,
            "Flushed to disk before it is accepted: packets a second (more is better)": flushed_rates,
        }
        machine = f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
        caption = f"Medians; the same signed packets, acknowledged. {machine}. python -m tests.bench brokers"
        CHART.write_text(chart.draw(panels, OURS, caption), encoding="utf-8")
        print(f"  wrote {CHART}")
