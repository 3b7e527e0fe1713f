"""A worker's changes on disk: serving, and bringing back what was taken."""

from contextlib import suppress
from unittest.mock import patch

from cns_bridge import CnsError
from tests.crash.bus_scenarios import Scenario, same, send


class Serve(Scenario):
    """Each job is answered once, wherever the worker is struck."""

    def prepare(self, world):
        send(world, "a", "b")
        world.settle()

    def act(self, world, timeout=0):
        bob = world.agent("bob")
        with patch("time.sleep", lambda seconds: bob.close()):  # or it would wait for room on the disk
            bob.serve(lambda packet: packet.text.upper(), timeout=timeout)

    def check(self, world):
        world.settle(also=lambda: self.act(world, 2))
        same((sorted(world.messages("ann")), world.mail("bob"), world.letters()), (["A", "B"], [], []))


class Redeliver(Scenario):
    """Two packets were taken, and a third still waits."""

    def prepare(self, world):
        send(world, "a", "b", "c")
        world.settle()
        same([world.agent("bob").receive().id for _ in "ab"], ["a", "b"])

    def act(self, world):
        for word in "abc":
            with suppress(OSError, CnsError):
                world.agent("bob").redeliver(word)
                world.note("redelivered", word)

    def check(self, world):
        back = world.messages("bob")
        same(back, sorted({*back, *world.noted("redelivered"), "c"}))
        self.act(world)
        world.settle()
        same((world.messages("bob"), world.letters()), (["a", "b", "c"], []))


SCENARIOS = {"serve": Serve, "redeliver": Redeliver}
