"""Linked buses: rate and round trip, the cost with many peers, memory after an outage, and kills on a cluster."""

import asyncio
import sys
import time
from itertools import combinations, cycle
from statistics import median
from subprocess import PIPE
from threading import Thread

from cns_bridge.protocol.enums import Intent
from tests.bench import links
from tests.bench.bench_ask import ECHO, asking_an_echo
from tests.bench.harness import DATA, MESSAGE, QUIET, cpu_seconds, in_turns, resident_megabytes, start_all
from tests.integrations.link.fleet import leader_of, scratch_fleet, standing, until_linked
from tests.support import until

COUNTER = """
import cns_bridge
with cns_bridge.connect("sink") as sink:
    while packet := sink.receive(None):
        if packet.header.intent == "query":
            sink.reply(packet)
"""


def speed(report):
    with scratch_fleet() as fleet:
        server, near, far = fleet.server(), fleet.bus("near"), fleet.bus("far", "echo", "sink")
        fleet.link(near, far, server.url)
        for bus in (near, far):
            start_all(bus).start("link", **QUIET)
        until_linked(near, far)
        far.python(ECHO), far.python(COUNTER)
        local, asker = asking_an_echo(near), near.connect("pilot")
        here, there = in_turns(
            [local, lambda: asker.ask("far.echo", MESSAGE, data=DATA)], rounds=10, count=100
        )
        report.figure("a far ask, p50", there * 1e6, "µs")
        report.target("a far ask / a local one", there / here, at_most=4)

        def ours(count):
            for _ in range(count):
                asker.send(Intent.SENSE, DATA, MESSAGE, destination_id="far.sink")
            asker.ask("far.sink", timeout=600)

        async def rates(count=4000):
            consumer = near.spawn(sys.executable, "-m", links.__name__, "Nats", server.port, stdout=PIPE)
            consumer.stdout.readline()
            plain, pairs = links.Nats(server.port, links.PRODUCER), []
            await plain.open()
            for _ in range(5):
                began = time.perf_counter()
                for _ in range(count):
                    await plain.send()
                await plain.ask()
                middle = time.perf_counter()
                ours(count)
                pairs.append((count / (middle - began), count / (time.perf_counter() - middle)))
            await plain.close()
            return pairs

        pairs = asyncio.run(rates())
        report.figure("plain acknowledged JetStream", median(plain for plain, _ in pairs), "packets/s")
        report.figure("agent to far agent", median(rate for _, rate in pairs), "packets/s")
        report.target("agent to far agent / JetStream", median(b / a for a, b in pairs), at_least=0.5)


def cost_of_a_packet(count, packets=16_800):
    """The links' processor time for each packet, when every bus sends bursts of 50 to each other in turn."""
    with scratch_fleet() as fleet:
        url, buses = fleet.server().url, [fleet.bus(f"b{number}", "sink") for number in range(count)]
        for near, far in combinations(buses, 2):
            fleet.link(near, far, url)
        for bus in buses:
            bus.start("transport", "link", **QUIET)
        for near, far in combinations(buses, 2):
            until_linked(near, far)
        routes = [(near.connect("pilot"), near, far) for near in buses for far in buses if near is not far]
        before = sum(cpu_seconds(bus.running["link"].pid) for bus in buses)
        for _, (pilot, _, far) in zip(range(packets // 50), cycle(routes)):
            pilot.send_many([MESSAGE] * 50, data=DATA, destination_id=f"{far.path.name}.sink")
        for pilot, near, far in routes:
            pilot.ask("transport", timeout=600)
            until(lambda near=near, far=far: not standing(near, far).backlog, 600, every=0.1)
        return (sum(cpu_seconds(bus.running["link"].pid) for bus in buses) - before) / packets


def outage(report, count=50_000):
    with scratch_fleet() as fleet:
        server, near, far = fleet.server(), fleet.bus("near"), fleet.bus("far", "sink")
        fleet.link(near, far, server.url)
        server.kill()
        for bus in (near, far):
            bus.start("transport", "link", **QUIET)
        pilot, sizes = near.connect("pilot"), []
        pilot.send_many([MESSAGE] * count, data=DATA, destination_id="far.sink")
        pilot.ask("transport", timeout=600)
        server.start()
        while standing(near, far).backlog:
            sizes += [resident_megabytes(bus.running["link"].pid) for bus in (near, far)]
            time.sleep(0.5)
        report.target(f"link's memory, draining {count:,}", max(sizes), at_most=100, unit="MB")


def kills(report, count=100_000):
    with scratch_fleet() as fleet:
        servers, buses = fleet.cluster(), (fleet.bus("near", "pilot"), fleet.bus("far", "pilot"))
        fleet.link(*buses, *(server.url for server in servers))
        for bus in buses:
            bus.start("transport", "link", **QUIET)
        until_linked(*buses)
        got, killed = ([], []), 0

        def talk(pilot, to, into):
            for start in range(0, count, 1000):
                pilot.send_many(map(str, range(start, start + 1000)), destination_id=to)
                while len(into) < start - 5000 and (packet := pilot.receive(120)):
                    into.append(packet.text)
            while packet := pilot.receive(120 if len(into) < count else 10):
                into.append(packet.text)

        ends = zip(buses, ("far.pilot", "near.pilot"), got, strict=True)
        threads = [Thread(target=talk, args=(bus.connect("pilot"), to, into)) for bus, to, into in ends]
        for thread in threads:
            thread.start()
        for bus, victim in cycle(
            [(None, None), *((bus, one) for one in ("link", "transport") for bus in buses)]
        ):
            goal = min(len(got[0]) + count // 22, count)
            until(lambda goal=goal: len(got[0]) >= goal, 300, every=0.1)
            if goal == count:
                break
            if bus:
                bus.kill(victim)
                bus.start(victim, **QUIET)
            else:
                (leader := until(lambda: leader_of(servers), every=0.2)).kill()
                leader.start()
            killed += 1
        for thread in threads:
            thread.join()
        report.figure(f"kills during {count:,} packets each way", killed)
        wrong = sum(texts != list(map(str, range(count))) for texts in got)
        report.target("directions with a packet lost, repeated or out of order", wrong, at_most=0, unit="")


def run(report, options):
    speed(report)
    two, eight = cost_of_a_packet(2), cost_of_a_packet(8)
    report.figure("both links' processor time for a packet, with two buses", two * 1e6, "µs")
    report.target("the same with eight / with two", eight / two, at_most=1.3)
    outage(report)
    kills(report)
