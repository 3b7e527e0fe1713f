"""The cost of a packet must not grow with the backlog, for the transport or for a reader."""

import time
from contextlib import closing
from statistics import median

from cns_bridge.runtime.service import Context
from cns_bridge.runtime.settings import settings_of
from cns_bridge.transport.service import Transport
from tests.bench.harness import DATA, MESSAGE, scratch_bus, start_all

ROUNDS = 3


def drain(count):
    """Seconds a packet to route `count` waiting packets, first scan included, and then to receive them."""
    with scratch_bus() as bus:
        sender, receiver = bus.connect("sender"), bus.connect("receiver")
        last = sender.transport.send_many(
            sender.compose(message=MESSAGE, data=DATA, destination_id="receiver") for _ in range(count)
        )[-1]
        start_all(bus, but="transport")
        began = time.perf_counter()
        with closing(Transport(Context("transport", bus.home, settings_of(bus.home)))) as transport:
            while last.exists():
                transport.step()
            routed = time.perf_counter()
        reading = time.perf_counter()
        received = sum(1 for _ in receiver.poll())
        ended = time.perf_counter()
        assert received == count
    return (routed - began) / count, (ended - reading) / count


def run(report, options):
    runs = [(drain(5_000), drain(50_000)) for _ in range(ROUNDS)]
    for part, label in enumerate(("route", "receive")):
        few, many = (median(one[size][part] for one in runs) for size in (0, 1))
        report.figure(f"{label}, each of 5,000", few * 1e6, "µs")
        report.figure(f"{label}, each of 50,000", many * 1e6, "µs")
        report.target(f"{label}, 50,000 / 5,000", many / few, at_most=1.5)
