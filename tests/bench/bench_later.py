"""A delayed packet is on time however many wait, and they take little memory. CNS_BENCH_LATER sets how many."""

import os
import time

from tests.bench.harness import DATA, MESSAGE, percentile, resident_megabytes, scratch_bus, start_all
from tests.support import until

WAITING = int(os.environ.get("CNS_BENCH_LATER", "100000"))
PROBES, SPREAD = 300, 5.0
LEAD = 2.0  # seconds in which to send them all, before the first is due
AT_ONCE = 2_000


def memory(bus):
    return sum(resident_megabytes(process.pid) for process in bus.running.values())


def lateness(sender, receiver):
    """From each probe's time, counted from before it is sent, until a reader has it."""
    due = {}
    for number in range(PROBES):
        began, delay = time.monotonic(), LEAD + SPREAD * number / PROBES
        due[sender.send(destination_id="receiver", delay=delay).id] = began + delay
    late = []
    while due:
        packet = receiver.receive(60)
        late.append(time.monotonic() - due.pop(packet.id))
    assert min(late) > -0.06, f"one came {-min(late):.3f} s early"
    return late


def run(report, options):
    with scratch_bus() as bus:
        sender, receiver = bus.connect("sender"), bus.connect("receiver")
        start_all(bus)
        report.figure("late with none waiting, p99", percentile(lateness(sender, receiver), 0.99), "s")
        before = memory(bus)
        for sent in range(0, WAITING, AT_ONCE):
            items = ({"delay": 3600 + (sent + number) * 7919 % 86400} for number in range(AT_ONCE))
            sender.send_many(items, message=MESSAGE, data=DATA, destination_id="receiver")
            until(lambda: not os.listdir(bus.record("sender").outbox), every=0.02)
        assert bus.metric("transport", "cns_delayed_packets") >= WAITING
        late = percentile(lateness(sender, receiver), 0.99)
        report.target(f"late with {WAITING:,} waiting, p99", late, at_most=0.25, unit="s")
        report.target("growth of all seven services", memory(bus) - before, at_most=20, unit="MB")
        bus.kill("transport")
        bus.start("transport")
        report.figure("late after a restart, p99", percentile(lateness(sender, receiver), 0.99), "s")
