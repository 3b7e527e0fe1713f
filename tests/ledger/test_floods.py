"""The ledger works in the background, but not while readings outrun their budget."""

import os
import sys
from contextlib import closing

import pytest

from cns_bridge.bus.journal import frames
from cns_bridge.bus.journal.budget import Account
from cns_bridge.ledger.service import Ledger
from cns_bridge.runtime.priority import Priority
from cns_bridge.runtime.service import Context
from cns_bridge.runtime.settings import settings_of
from tests.support import PATIENCE, until

NICENESS = """
import os
from cns_bridge.runtime.priority import Priority
before, seen, priority = os.nice(0), [], Priority()
priority.lower()
priority.in_the_foreground(lambda: seen.append(os.nice(0)))
assert (seen, os.nice(0)) == ([before], min(19, before + 10))
"""


class Counted(Priority):
    calls = 0

    def in_the_foreground(self, work):
        self.calls += 1
        work()


@pytest.mark.skipif(sys.platform != "linux", reason="only there has each thread a priority")
def test_the_foreground_keeps_the_first_priority(bus):
    assert bus.python(NICENESS).wait(PATIENCE) == 0


@pytest.mark.parametrize(
    ("budget", "is_hurried"), [(300_000, True), (1_000_000, True), (5_000_000, False), (0, False)]
)
def test_only_a_backlog_that_passes_the_budget_is_done_in_the_foreground(
    bus, monkeypatch, budget, is_hurried
):
    monkeypatch.setattr("cns_bridge.ledger.upkeep.keeper._FLOOD_LASTS", 1.0)
    bus.configure(f"[ledger]\nmax_readings_bytes = {budget}")
    ann = bus.start("transport").connect("ann")
    for _ in range(21):
        ann.publish("depth", os.urandom(40_000).hex())
        until(lambda: not any(bus.record("ann").outbox.iterdir()))
    priority = Counted()
    with closing(Ledger(Context("ledger", bus.home, settings_of(bus.home), priority=priority))) as ledger:

        def has_caught_up():
            calls = priority.calls
            ledger.step()
            account, closed = Account.read(bus.home), frames.segments(bus.home.journal)[:-1]
            is_kept = account.weights.keys() >= set(closed) and (not budget or account.used <= budget)
            return is_kept and priority.calls == calls

        until(has_caught_up)
    assert bool(priority.calls) == is_hurried
