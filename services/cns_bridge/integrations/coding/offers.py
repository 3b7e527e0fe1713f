"""Tells a pool's members of its tasks, one member at a time: waking them all would cost each a turn.

state/hooks/POOL.offers has, for each task's file, who was told of it and when. A task is still any member's
to take. NAME.held, which the MCP server writes, has the claims of the tasks that it holds.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from cns_bridge.bus.fs.folder import write_file
from cns_bridge.bus.fs.locks import lock_file
from cns_bridge.bus.home import Home
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.bus.pools.membership import readable_pools_of
from cns_bridge.integrations.coding.clients.base import TASK_HEADING
from cns_bridge.integrations.presenting import CAUTION, as_json

HEAD_START = 30.0  # seconds before another member is told of the same task
AGAIN_AFTER = 600.0  # and before the same one is
_LOOKED_AT = 64
_WOKEN = " woken"

Offers = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Offer:
    """What to tell a member of its tasks. False if there is nothing.

    Call `given` once the text has been written out, or `promised` if the member's next prompt is to bring it.
    """

    text: str = ""
    given: Callable[[], None] = lambda: None
    promised: Callable[[], None] = lambda: None

    def __bool__(self) -> bool:
        return bool(self.text)


@contextmanager
def due(home: Home, member: str) -> Iterator[Offer]:
    """A member that holds a task is reminded of that, once, and offered no other."""
    pools = readable_pools_of(home.path, member)
    if pools and (held := _held(home, member)):
        yield _reminder(home, member, held)
        return
    now = home.clock.now()
    for pool in pools:
        if tasks := _some_tasks(home, pool):
            with _offers(home, pool, now) as (file, offers):
                if offer := _offer(pool, member, tasks, offers, now, partial(_write, file)):
                    yield offer
                    return
    yield Offer()


def is_due(home: Home, member: str) -> bool:
    with due(home, member) as offer:
        return bool(offer)


def forget(home: Home, member: str) -> None:
    """What it was told no longer counts: it has acted on that, or its conversation has been cut."""
    for pool in readable_pools_of(home.path, member):
        (home.state_of("hooks") / f"{member}.reminded").unlink(missing_ok=True)
        with _offers(home, pool, home.clock.now()) as (file, offers):
            _write(file, {task: _of_others(told, member) for task, told in offers.items()})


def declined(home: Home, pool: str, member: str, stem: Stem) -> None:
    """Before a claim is retried: the other members are told of the task at once, and this one is not."""
    now, task = home.clock.now(), stem.after_failure().file
    with _offers(home, pool, now) as (file, offers):
        _write(file, {**offers, task: {member: now - HEAD_START}})


def note_held(home: Home, member: str, held: dict[str, Any]) -> None:
    """`held` has a few words on each task, under the path of its claim."""
    _write(home.state_of("hooks") / f"{member}.held", held)


def _offer(
    pool: str, member: str, tasks: list[str], offers: Offers, now: float, store: Callable[[Offers], None]
) -> Offer:
    for task in tasks:
        others = _of_others(told := offers.get(task, {}), member)
        if member not in told and all(now - then >= HEAD_START for then in others.values()):
            # One word covers all that wait, or a member that takes none would be woken for each.
            rest = {one: {member: now - HEAD_START, **offers.get(one, {})} for one in tasks}
            return Offer(
                f"{TASK_HEADING}{member} waits in the pool {pool}. Take it with the cns tool `take_task`, do "
                "it, and answer with `finish_task`.",
                partial(store, {**offers, **rest, task: {**others, member: now}}),
                partial(store, {**offers, task: {**others, f"{member}{_WOKEN}": now}}),
            )
    return Offer()


def _of_others(told: dict[str, float], member: str) -> dict[str, float]:
    return {name: then for name, then in told.items() if name.removesuffix(_WOKEN) != member}


def _reminder(home: Home, member: str, held: dict[str, Any]) -> Offer:
    file = home.state_of("hooks") / f"{member}.reminded"
    if held.keys() <= _read(file).keys():
        return Offer()
    lines = [
        f"{TASK_HEADING}{member}, taken and not finished. {CAUTION}",
        *map(as_json, held.values()),
        "When it is done, answer with the cns tool `finish_task`; or use `give_back_task`.",
    ]
    return Offer("\n".join(lines), partial(_write, file, dict.fromkeys(held)))


def _held(home: Home, member: str) -> dict[str, Any]:
    noted = _read(home.state_of("hooks") / f"{member}.held")
    return {claim: task for claim, task in noted.items() if os.path.exists(claim)}


def _some_tasks(home: Home, pool: str) -> list[str]:
    """However many wait, only so many are looked at."""
    with suppress(FileNotFoundError), os.scandir(home.path / "bus" / "agents" / pool / "inbox") as entries:
        return sorted(islice((one.name for one in entries if Stem.of_file(one.name)), _LOOKED_AT))
    return []


@contextmanager
def _offers(home: Home, pool: str, now: float) -> Iterator[tuple[Path, Offers]]:
    file = home.state_of("hooks") / f"{pool}.offers"
    with lock_file(file.with_suffix(".offering"), 5.0):
        recent = {
            task: {member: then for member, then in told.items() if 0 <= now - then < AGAIN_AFTER}
            for task, told in _read(file).items()
        }
        yield file, {task: told for task, told in recent.items() if told}


def _read(file: Path) -> dict[str, Any]:
    with suppress(FileNotFoundError, ValueError):  # losing it costs only a notice too many
        return dict(json.loads(file.read_bytes()))
    return {}


def _write(file: Path, stored: object) -> None:
    write_file(file, json.dumps(stored).encode(), flush=False)
