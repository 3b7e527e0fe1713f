"""An `ask` between two processes, through the transport, against a bare file ping-pong."""

import sys

from tests.bench import pingpong
from tests.bench.harness import DATA, MESSAGE, in_turns, percentile, scratch_bus, timings

ECHO = """
import cns_bridge
with cns_bridge.connect("echo") as echo:
    while True:
        with echo.claim(None) as packet:
            echo.reply(packet, packet.body.message, data=packet.body.data)
"""


def asking_an_echo(bus):
    """Starts the echo agent, and returns a function that asks it once."""
    bus.record("echo")
    bus.python(ECHO)
    asker = bus.connect("asker")
    asker.ask("echo")
    return lambda: asker.ask("echo", MESSAGE, data=DATA)


def run(report, options):
    with scratch_bus("process") as bus:
        ask = asking_an_echo(bus.up())
        here, there = bus.path.parent / "here", bus.path.parent / "there"
        here.mkdir()
        there.mkdir()
        end = pingpong.End(here, there)
        bus.spawn(sys.executable, pingpong.__file__, there, here)
        end.receive()
        floor, ours = in_turns([lambda: (end.send(b"x" * 800), end.receive()), ask], rounds=20, count=200)
    report.figure("bare ping-pong, p50", floor * 1e6, "µs")
    report.figure('ask with durability = "process", p50', ours * 1e6, "µs")
    report.target("ask / ping-pong", ours / floor, at_most=5)
    with scratch_bus("disk") as bus:
        report.figure(
            'ask with durability = "disk", p50',
            percentile(timings(asking_an_echo(bus.up()), 500), 0.5) * 1e6,
            "µs",
        )
