"""A link on slow lines with 600 ms of delay each way, which are cut each minute. The cases run side by side."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Thread

from tests.bench.harness import DATA, MESSAGE, QUIET
from tests.integrations.link.fleet import noise, scratch_fleet, until_linked

DELAY, CUT_EVERY = 0.6, 60.0
LARGE, SMALL = 300_000, 300
URGENT_EVERY = 7.0  # so that some meet a cut


def cross(rate, slow):
    """Returns the time taken over the line's need, the slowest critical packet, and whether all came in order."""
    with scratch_fleet() as fleet:
        server, near, far = fleet.server(), fleet.bus("near", "pilot"), fleet.bus("far", "sink")
        fleet.link(near, far, server.url)
        ends = {"sender": [(near, far)], "receiver": [(far, near)], "both": [(near, far), (far, near)]}[slow]
        lines = [fleet.line(bus, peer, server, up=rate, down=rate, delay=DELAY) for bus, peer in ends]
        for bus in (near, far):
            bus.start("transport", "link", **QUIET)
        until_linked(near, far)
        pilot, sink, alarm = near.connect("pilot"), far.connect("sink"), near.connect("alarm")
        done, raised, waits, got = Event(), {}, [], []

        def cut():
            pause = min(CUT_EVERY / 2, LARGE / rate / 2)  # the first falls within the large packet
            while not done.wait(pause):
                pause = CUT_EVERY
                for line in lines:
                    line.cut()

        def raise_alarms():
            while not done.wait(URGENT_EVERY):
                raised[text := f"fire {len(raised)}"] = time.monotonic()
                alarm.send(message=text, destination_id="far.sink", priority="critical")

        began = time.monotonic()
        sent = [pilot.send(message=noise(LARGE), destination_id="far.sink")]
        sent += [pilot.send(message=MESSAGE, data=DATA, destination_id="far.sink") for _ in range(SMALL)]
        threads = [Thread(target=cut), Thread(target=raise_alarms)]
        for thread in threads:
            thread.start()
        while packet := sink.receive(15 if done.is_set() else 4 * LARGE / rate):
            if packet.text in raised:
                waits.append(time.monotonic() - raised[packet.text])
                continue
            got.append(packet.id)
            if len(got) == len(sent):
                ended = time.monotonic()
                done.set()
        if not done.is_set():
            ended = time.monotonic()
            done.set()
        for thread in threads:
            thread.join()
        need = sum(len(packet.signing_payload()) for packet in sent) / rate
        is_right = got == [packet.id for packet in sent] and len(waits) == len(raised)
        return (ended - began) / need, max(waits, default=float("inf")), is_right


def run(report, options):
    cases = [(rate, slow) for rate in (20_000, 2_500) for slow in ("receiver", "sender", "both")]
    with ThreadPoolExecutor(len(cases)) as pool:
        results = pool.map(lambda case: cross(*case), cases)
        for (rate, slow), (ratio, wait, is_right) in zip(cases, results, strict=True):
            case = f"{rate / 1000:g} kB/s at {slow}"
            report.target(f"{case}: time / the line's need", ratio, at_most=2)
            report.target(f"{case}: the slowest critical packet", wait, at_most=10, unit="s")
            report.target(f"{case}: lost, repeated or out of order", not is_right, at_most=0, unit="")
