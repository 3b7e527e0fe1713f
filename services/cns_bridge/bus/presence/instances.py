"""Which running coding agent has which name, what it says that it does, and whether it is busy.

state/instances/NAME.json is replaced whole, under the folder's lock. NAME.turn holds one word. Every hook
reads them, so this module imports nothing that is slow, dataclasses included.
"""

import os
from contextlib import suppress

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.presence import blocks
from cns_bridge.bus.presence.processes import is_running

_FORMAT = RecordFormat()
IDLE, TYPED, WOKEN = "idle", "typed", "woken"  # a turn is begun by a person, or by something else


class Instance:
    base = ""  # the name given to `cns setup`, if that made this one
    added = 0.0  # as in the registry, which tells the agent from a later one of its name
    role = says = ""  # what `cns setup` was told that it does, and what it says itself
    client = folder = ""
    project = ""  # where `cns setup` gave it the name
    hooks = ""  # which set of hooks serves it, as a client may load those of several projects
    inherited = ""  # the CNS_AGENT that its client was started with, and so hands down to its shell
    process = session = transcript = ""  # of whoever has the name now
    sessions: tuple[str, ...] = ()  # those that had it lately, oldest first

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def does(self) -> str:
        return self.says or self.role

    @property
    def is_running(self) -> bool:
        return is_running(self.process)

    def to_bytes(self) -> bytes:
        return _FORMAT.dumps(vars(self))


def folder_in(home: str | os.PathLike[str]) -> str:
    return f"{home}/state/instances"


def read(home: str | os.PathLike[str], name: str) -> Instance:
    """A blank one, if its file is missing or damaged."""
    instance = Instance(name)
    with suppress(OSError, ValueError):
        vars(instance).update(_FORMAT.read(f"{folder_in(home)}/{name}.json"), name=name)
    return instance


def every(home: str | os.PathLike[str]) -> list[Instance]:
    files = os.listdir(folder_in(home)) if os.path.isdir(folder_in(home)) else []
    return [read(home, file[:-5]) for file in sorted(files) if file.endswith(".json")]


def held_by(home: str | os.PathLike[str], process: str, session: str) -> Instance | None:
    """With no `session`, any conversation of the process will do."""
    mine = (one for one in every(home) if one.process == process and session in ("", one.session))
    return next(mine, None) if process else None


def turn_of(home: str | os.PathLike[str], name: str) -> str:
    try:
        with open(f"{folder_in(home)}/{name}.turn") as file:
            return file.read() or TYPED  # empty while it is being written
    except FileNotFoundError:
        return IDLE


def set_turn(home: str | os.PathLike[str], name: str, turn: str) -> None:
    with suppress(FileExistsError):
        os.mkdir(folder_in(home))
    with open(f"{folder_in(home)}/{name}.turn", "w") as file:
        file.write(turn)


def note_alive(home: str | os.PathLike[str], name: str) -> None:
    with suppress(FileExistsError):
        os.mkdir(folder_in(home))
    with open(f"{folder_in(home)}/{name}.alive", "a") as file:
        os.utime(file.fileno())


def last_alive(home: str | os.PathLike[str], name: str) -> float | None:
    """When its server or its hooks last gave a sign."""
    times = []
    for kind in ("alive", "turn"):
        with suppress(OSError):
            times.append(os.path.getmtime(f"{folder_in(home)}/{name}.{kind}"))
    return max(times, default=None)


def profile(home: str | os.PathLike[str], name: str) -> dict[str, str | None]:
    """For `status` and `list_agents`. What is not known is None."""
    one = read(home, name)
    activity = waits_for = None
    if one.is_running:
        block = blocks.read(home, name)
        if block and not block.is_over(one.process):
            activity, waits_for = "blocked", block.what
        else:
            activity = "idle" if turn_of(home, name) == IDLE else "busy"
    known = {"does": one.does, "folder": one.folder, "client": one.client}
    return {
        **{key: value or None for key, value in known.items()},
        "activity": activity,
        "waits_for": waits_for,
    }
