"""Finds what makes a job need input."""

from collections.abc import Callable

from cns_bridge.bus.home.reservations import Reservations
from cns_bridge.contracts.jobs import JobKey
from cns_bridge.protocol.names import HUMAN
from cns_bridge.transport.jobs.index import Entry

DEEPEST = 50  # of steps within steps


def question_of(
    job: Entry, steps_of: Callable[[JobKey], list[Entry]], reserved: Reservations
) -> Entry | None:
    """The first open step, at any depth, that is addressed to a person or to the job's own asker.

    If the question is on another bus, this is the job or step that was sent there.
    """
    level = [job]
    for _ in range(DEEPEST):
        for one in level:
            if one.passed_on or waits_afar(one, reserved):
                return one.passed_on or one
        parents = (one.key for one in level if one.is_active)
        level = [step for key in parents for step in steps_of(key) if not step.outcome]
        for step in level:
            if step.key.worker == job.key.asker or is_a_person(step.key.worker, reserved):
                return step
        if not level:
            break
    return None


def waits_afar(entry: Entry, reserved: Reservations) -> bool:
    return "input" in entry.places and bool(reserved.peer_of(entry.key.worker))


def is_a_person(agent: str, reserved: Reservations) -> bool:
    peer = reserved.peer_of(agent)
    return agent == (f"{peer}.{HUMAN}" if peer else HUMAN)
