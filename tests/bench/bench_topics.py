"""What a publication costs: each of ten copies against a direct send, and idle subscriptions against none.

A cost is the processor time of the sender and the transport together, from the first send to the transport's
receipt for a query that follows the last.
"""

import time
from statistics import median

from tests.bench.harness import DATA, MESSAGE, QUIET, cpu_seconds, scratch_bus

SUBSCRIBERS, IDLE = 10, 10_000
ROUNDS, COUNT = 15, 100


def cost(bus, sender, send):
    """Of each packet: the processor's seconds, and the clock's."""

    def spent():
        return time.process_time() + cpu_seconds(bus.running["transport"].pid), time.perf_counter()

    before = spent()
    for _ in range(COUNT):
        send()
    sender.ask("transport", timeout=600)
    return [(after - start) / COUNT for start, after in zip(before, spent(), strict=True)]


def compare(trials):
    rounds = [[cost(*trial) for trial in trials] for _ in range(ROUNDS)]
    return [list(map(median, zip(*samples, strict=True))) for samples in zip(*rounds, strict=True)]


def publishing(bus, subscribers):
    sensor = bus.start("transport", **QUIET).connect("sensor")
    for number in range(subscribers):
        bus.connect(f"reader-{number}").subscribe("boat.depth")
    return bus, sensor, lambda: sensor.publish("boat.depth", MESSAGE, DATA)


def copies(report, durability):
    with scratch_bus(durability) as bus:
        _, sensor, publish = publishing(bus, SUBSCRIBERS)
        direct, published = compare(
            [(bus, sensor, lambda: sensor.tell("reader-0", MESSAGE, data=DATA)), (bus, sensor, publish)]
        )
    report.figure(f'"{durability}": a direct send', direct[0] * 1e6, "µs")
    report.figure(f'"{durability}": each of {SUBSCRIBERS} copies', published[0] / SUBSCRIBERS * 1e6, "µs")
    report.target(f'"{durability}": copy / direct send', published[0] / SUBSCRIBERS / direct[0], at_most=0.5)
    report.figure(f'"{durability}": the same by the clock', published[1] / SUBSCRIBERS / direct[1], "x")


def idle_subscriptions(report):
    with scratch_bus() as bare, scratch_bus() as crowded:
        trials = [publishing(bare, 1), publishing(crowded, 1)]
        idle, shapes = crowded.connect("idle"), ("boat.depth.{}", "boat.{}.**", "*.{}", "{}.*")
        requests = [{"data": {"pattern": shapes[number % 4].format(number)}} for number in range(IDLE)]
        idle.send_many(requests, destination_id="transport", intent="command", schema="cns/subscribe/v1")
        assert len(idle.subscriptions(timeout=600)) == IDLE
        (few, _), (many, _) = compare(trials)
    report.target(f"a publication beside {IDLE:,} idle subscriptions / none", many / few, at_most=1.2)


def run(report, options):
    for durability in ("process", "disk"):
        copies(report, durability)
    idle_subscriptions(report)
