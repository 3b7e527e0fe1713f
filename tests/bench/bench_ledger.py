"""The index must outrun the transport, and neither it nor the graph in memory may slow down with size."""

import gc
import os
import time
from contextlib import closing
from functools import partial
from statistics import median

from cns_bridge.bus.journal import Writer
from cns_bridge.ledger import tracing
from cns_bridge.ledger.index import Index
from cns_bridge.personal_log import PersonalLog
from cns_bridge.protocol.packet import Body, Header, Packet
from cns_bridge.runtime.service import Context
from cns_bridge.runtime.settings import settings_of
from cns_bridge.transport.service import Transport
from tests.bench.harness import DATA, MESSAGE, QUIET, in_turns, resident_megabytes, scratch_bus, timings
from tests.support import until

STEPS = 20


def route_and_index(count):
    """Seconds a packet for each. Every second packet answers the one before."""
    with scratch_bus() as bus:
        sender, packets = bus.connect("sender"), []
        bus.record("receiver")
        for number in range(count):
            answers = packets[-1].header.packet_id if number % 2 else None
            packets.append(sender.compose(None, DATA, MESSAGE, None, "receiver", answers))
        last = sender.transport.send_many(packets)[-1]
        del packets
        began = time.process_time()
        with closing(Transport(Context("transport", bus.home, settings_of(bus.home)))) as transport:
            while last.exists():
                transport.step()
        routed = time.process_time()
        with closing(Index(bus.home)) as index, index.writing(0):
            while index.advance():
                pass
        assert index.added == count
        return (routed - began) / count, (time.process_time() - routed) / count


def write_stories(home, count):
    """A journal of chains of STEPS packets, as the transport would write it. Returns some of their ends."""
    ends = []
    with closing(Writer(home, flush=False)) as journal:
        for _ in range(count // STEPS):
            records, previous = [], None
            for step in range(STEPS):
                packet = Packet(
                    Header("human", destination_id="transport", correlation_id=previous),
                    Body({}, f"step {step}"),
                )
                previous = packet.header.packet_id
                records.append(
                    {
                        "event": "routed",
                        "origin": "human",
                        "id": previous,
                        "copies": [],
                        "packet": packet.signing_payload(),
                    }
                )
            journal.append(records, [], time.time())
            ends.append(previous)
    return ends[:: max(1, len(ends) // 400)]


def index_by_service(bus, count):
    """Returns the ends of some stories, and the most memory that the process was seen to hold."""
    ends, sizes = write_stories(bus.home, count), []
    bus.start("ledger", **QUIET)

    def is_done():
        sizes.append(resident_megabytes(bus.running["ledger"].pid))
        return bus.metric("ledger", "cns_ledger_records_indexed_total") >= count

    until(is_done, timeout=900, every=0.2)
    bus.stop("ledger")
    return ends, max(sizes)


def trace_next(index, home, ends):
    ends.append(ends.pop(0))
    assert len(tracing.trace(index.db, home, ends[0])["nodes"]) == STEPS


def chain(count):
    log, last = PersonalLog(), None
    for _ in range(count):
        last = log.record("ann", "step", parent_id=last).id
    return log, last


def ladder(count):
    log, last = chain(1)
    for _ in range(count):
        left, right = (log.record("ann", "step", parent_id=last).id for _ in "lr")
        last = log.record("ann", "join", parent_id=left).id
        log.link(right, last)
    return log, last


def walk_times(log, last):
    gc.collect()
    walks = partial(log.graph.trace, last), log.graph.stats, log.daily_summary
    return [min(timings(walk, 3)) for walk in walks]


def run(report, options):
    scale = float(os.environ.get("CNS_BENCH_SCALE", 1))
    runs = [route_and_index(int(20_000 * scale)) for _ in range(3)]
    report.figure("route, each packet", median(route for route, _ in runs) * 1e6, "µs")
    report.figure("index, each packet", median(index for _, index in runs) * 1e6, "µs")
    report.target("indexing rate / routing rate", median(route / index for route, index in runs), at_least=3)

    few, many = int(10_000 * scale), int(1_000_000 * scale)
    with scratch_bus() as small, scratch_bus() as large:
        (small_ends, _), (large_ends, megabytes) = index_by_service(small, few), index_by_service(large, many)
        with closing(Index(small.home)) as one, closing(Index(large.home)) as other:
            actions = (
                partial(trace_next, one, small.home, small_ends),
                partial(trace_next, other, large.home, large_ends),
            )
            quick, slow = in_turns(actions, 8, 50)
    report.figure(f"a {STEPS}-step trace among {few:,} nodes", quick * 1e3, "ms")
    report.target(f"the same among {many:,} / among {few:,}", slow / quick, at_most=2)
    report.target(f"the process, indexing {many:,} nodes", megabytes, at_most=100, unit="MB")

    for build, size in ((chain, int(100_000 * scale)), (ladder, int(10_000 * scale))):
        tenth, whole = walk_times(*build(size // 10)), walk_times(*build(size))
        for name, short, long in zip(("trace", "stats", "daily_summary"), tenth, whole, strict=True):
            # A quadratic walk would give 10. Cache misses alone can give over 2.
            report.target(
                f"{name} a node, {build.__name__} of {size:,} / of a tenth", long / short / 10, at_most=3
            )
