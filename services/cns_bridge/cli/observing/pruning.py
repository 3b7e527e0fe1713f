"""Asks the transport to prune, or stands in for it when it is down."""

import time
from collections.abc import Iterator
from contextlib import closing

from cns_bridge.cli.progress import track
from cns_bridge.cli.session import Session
from cns_bridge.runtime import roster
from cns_bridge.transport.upkeep.pruning import Outcome, Request, prune_alone

# A running follower notes its position only every few seconds.
_FOLLOWERS_MOVE_WITHIN = 12


def prune_journal(session: Session, before: float, timeout: float) -> Outcome:
    total = Outcome()
    for _ in track(_seconds_pruning(session, before, timeout, total), "Seconds spent pruning"):
        pass
    return total


def _seconds_pruning(session: Session, before: float, timeout: float, total: Outcome) -> Iterator[None]:
    began, seconds = time.monotonic(), 0
    while True:
        with closing(Request(session.main_home, before)) as request:
            while (outcome := request.outcome()) is None:
                if time.monotonic() >= began + timeout:
                    raise TimeoutError("the transport has not finished pruning; see 'cns logs transport'")
                if session.is_running():
                    time.sleep(0.02)
                else:
                    with roster.sole_copy(session.home, "transport"):
                        prune_alone(session.home, None)
                if time.monotonic() >= began + seconds + 1:
                    seconds += 1
                    yield
        total.batches += outcome.batches
        total.packets += outcome.packets
        total.held_by, total.error = outcome.held_by, outcome.error
        is_patient = time.monotonic() < began + min(_FOLLOWERS_MOVE_WITHIN, timeout - 2)
        if not (outcome.follower and session.is_running(outcome.follower) and is_patient):
            return
        time.sleep(0.5)
