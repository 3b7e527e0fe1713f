"""A reading must not cost more with history, and the guardian must keep up with a flood cheaply."""

import time
from itertools import cycle, islice

from cns_bridge.bus_space import BusSpace
from tests.bench.harness import DATA, MESSAGE, QUIET, cpu_seconds, in_turns, scratch_bus, start_all
from tests.guardian.mood.talk import CHATTER
from tests.support import until


def history(report, few=1_000, many=100_000):
    talk = cycle(
        {"from": f"agent-{number % 7}", "type": "status", "text": text} for number, text in enumerate(CHATTER)
    )
    spaces = [BusSpace("bench").ingest(*islice(talk, count)) for count in (few, many)]
    for label, actions in (
        ("ingest", [lambda space=space: space.ingest(next(talk)) for space in spaces]),
        ("read_field", [space.read_field for space in spaces]),
    ):
        early, late = in_turns(actions, rounds=20, count=10)
        report.figure(f"{label}, after {few:,}", early * 1e6, "µs")
        report.target(f"{label}, after {many:,} / after {few:,}", late / early, at_most=1.1)


def flood(report, senders, count=40_000):
    """The packets wait in the outboxes before the transport starts, so that it runs at its full rate."""
    with scratch_bus() as bus:
        human, outboxes = bus.connect("human"), []
        bus.record("receiver")
        for number in range(senders):
            sender = bus.connect(f"sender-{number}")
            items = [MESSAGE] * (count // senders)
            packets = [sender.compose(message=text, data=DATA, destination_id="receiver") for text in items]
            outboxes.append(sender.transport.send_many(packets)[-1])
        guardian = start_all(bus, but="transport").running["guardian"].pid
        bus.start("transport", **QUIET)
        began, before = time.perf_counter(), cpu_seconds(guardian)
        until(lambda: not any(path.exists() for path in outboxes), timeout=300, every=0.05)
        elapsed = time.perf_counter() - began
        human.ask("guardian", schema="cns/mood/v1", timeout=60)  # answered once it has caught up
        used = cpu_seconds(guardian) - before
        assert bus.metric("guardian", "cns_mood_packets_total") == count
        assert human.receive() is None, "the flood rang"
    report.figure(f"flood from {senders}: routed", count / elapsed, "a second")
    report.figure(f"flood from {senders}: guardian, each packet", used / count * 1e6, "µs")
    report.target(
        f"flood from {senders}: guardian's share of a core", 100 * used / elapsed, at_most=10, unit="%"
    )


def run(report, options):
    history(report)
    for senders in (1, 20):
        flood(report, senders)
