"""Gives each running instance of a client a name of its own: coder, coder-2, and so on.

Hooks and the MCP server agree, since both are children of the client's process and look the name up by it.
"""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from cns_bridge.bus.fs.folder import write_file
from cns_bridge.bus.fs.locks import lock_file
from cns_bridge.bus.fs.records import AGENT_FORMAT
from cns_bridge.bus.home import Home
from cns_bridge.bus.pools import managing
from cns_bridge.bus.pools.membership import pools_of, readable_pools_of
from cns_bridge.bus.presence import blocks, instances
from cns_bridge.bus.presence.instances import Instance
from cns_bridge.errors import AgentNameError, CnsError
from cns_bridge.integrations.coding import edits
from cns_bridge.integrations.coding.clients.base import Caller, Client
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.text import one_line

MAX_DESCRIPTION, MAX_NUMBER = 200, 99
_SESSIONS_KEPT = 100


def of_project(home: Home, client: Client, project: Path) -> str:
    """The default name, such as app-claude. It is never one that another project or agent has, or had."""
    stem = "-".join(re.findall(r"[a-z0-9]+", project.name.lower()))[:32].rstrip("-") or "project"
    name = f"{stem}-{client.name}"
    earlier = instances.read(home.path, name)
    is_used = earlier.base or home.registry.has(name) or home.registry.key(name).removed.path.exists()
    if is_used and earlier.project != str(project):
        return f"{stem}-{derived_id(ascii(str(project)))[:6]}-{client.name}"
    return name


def enrol(home: Home, name: str, client: Client, folder: str, role: str | None) -> None:
    """Lets instances take `name`, and numbered names after it."""
    with _changing(home, name) as instance:
        instance.base, instance.added = name, _added(home, name)
        instance.client, instance.folder, instance.project = client.name, folder, folder
    if role is not None:
        give_role(home, name, role)


def give_role(home: Home, name: str, role: str) -> None:
    """What any agent is for, until it says something else itself."""
    with _changing(home, name) as instance:
        instance.role, instance.says = one_line(role, MAX_DESCRIPTION), ""


def describe(home: Home, name: str, text: str) -> None:
    with _changing(home, name) as instance:
        instance.says, instance.folder = one_line(text, MAX_DESCRIPTION), instance.folder or os.getcwd()


def take(home: Home, base: str, client: Client, caller: Caller, hooks: str = "") -> str:
    """The name that this conversation had, if it is free; else its process's; else the first that is free.

    `hooks` stands for the set of hooks that asks. The first to do so in a conversation is recorded.
    """
    home.own_agent(base)
    with _locked(home):
        first = instances.read(home.path, base)
        family = [first, *(one for one in instances.every(home.path) if _is_numbered(home, one, base))]
        alone = not client.hosts_many(caller.process)
        mine = [
            one
            for one in family
            if one.process == caller.process and (alone or one.session in ("", caller.session))
        ]
        free = [*mine, *(one for one in sorted(family, key=_number) if not one.is_running)]
        earlier = [one for one in free if caller.session in one.sessions]
        chosen = next(iter([*earlier, *free]), None) or _add_numbered(home, base)
        for other in mine:
            if other is not chosen:
                other.process = other.session = ""
                _save(home, other)
        if chosen not in mine:
            instances.set_turn(home.path, chosen.name, instances.IDLE)
            blocks.clear(home.path, chosen.name)
            edits.forget(home.path, chosen.name)
            chosen.session, chosen.says = "", chosen.says if earlier else ""
        if chosen not in mine or caller.session not in ("", chosen.session):
            chosen.hooks = ""
        if hooks and not chosen.hooks:
            chosen.hooks, chosen.inherited = hooks, os.environ.get("CNS_AGENT", "")
        if caller.session:
            others = [session for session in chosen.sessions if session != caller.session]
            chosen.sessions = (*others, caller.session)[-_SESSIONS_KEPT:]
            chosen.session, chosen.transcript = caller.session, caller.transcript or chosen.transcript
        chosen.process, chosen.client, chosen.folder = caller.process, client.name, client.folder()
        chosen.role = first.role
        _save(home, chosen)
    for pool in set(readable_pools_of(home.path, base)).difference(readable_pools_of(home.path, chosen.name)):
        managing.join(home, pool, chosen.name)
    return chosen.name


def of_server(home: Home, base: str, client: Client, caller: Caller) -> str:
    """The name that the client's hooks took. If they have not run, the server takes one itself."""
    held = instances.held_by(home.path, caller.process, caller.session)
    if held is None and not client.hosts_many(caller.process):
        held = instances.held_by(home.path, caller.process, "")
    return held.name if held else take(home, base, client, caller)


def choose_hooks_again(home: Home) -> None:
    """After a change of set-up: a running client may load the new hooks, and drop the set that served it."""
    for name in [one.name for one in instances.every(home.path) if one.hooks and one.is_running]:
        with _changing(home, name) as instance:
            instance.hooks = ""


def leave_pools(home: Home, base: str) -> None:
    numbered = [one.name for one in instances.every(home.path) if _is_numbered(home, one, base)]
    for name in (base, *numbered):
        for pool in pools_of(home.path, name):
            managing.leave(home, pool, name)


def release(home: Home, name: str, caller: Caller) -> None:
    with _changing(home, name) as instance:
        if instance.process == caller.process:
            instance.process = instance.session = ""
            instances.note_alive(home.path, name)


def numbered_after(home: Home, name: str) -> str:
    """The name given to `cns setup`, if `name` is that of a further instance."""
    instance = instances.read(home.path, name)
    return instance.base if _is_numbered(home, instance, instance.base) else ""


def _is_numbered(home: Home, instance: Instance, base: str) -> bool:
    return instance.name != base == instance.base and instance.added == _added(home, instance.name)


def _number(instance: Instance) -> tuple[int, str]:
    return len(instance.name), instance.name


def _add_numbered(home: Home, base: str) -> Instance:
    """Passes over every agent that exists, and every one that was removed with mail left behind."""
    if home.is_joined:
        raise CnsError(f"another instance is {base!r}, and a host that has joined a bus can add no agent")
    registry = home.registry
    for name in (f"{base}-{number}" for number in range(2, MAX_NUMBER + 1)):
        if not (registry.has(name) or registry.key(name).removed.path.exists()):
            with suppress(AgentNameError):  # reserved, or too long
                instance = Instance(registry.add(name).name)
                instance.base, instance.added = base, _added(home, name)
                return instance
    raise CnsError(f"another instance is {base!r}, and no name up to {base}-{MAX_NUMBER} can be had")


def _added(home: Home, name: str) -> float:
    file = home.registry.file_of(name)
    return float(AGENT_FORMAT.read(file).get("added", 0)) if file.exists() else -1


def _locked(home: Home) -> AbstractContextManager[object]:
    return lock_file(home.state_of("instances") / ".lock", 10.0)


@contextmanager
def _changing(home: Home, name: str) -> Iterator[Instance]:
    with _locked(home):
        instance = instances.read(home.path, name)
        yield instance
        _save(home, instance)


def _save(home: Home, instance: Instance) -> None:
    write_file(f"{instances.folder_in(home.path)}/{instance.name}.json", instance.to_bytes())
