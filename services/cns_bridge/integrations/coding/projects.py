"""Sets a client up in a project, undoes that, and checks it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cns_bridge.bus.fs.folder import make_folder
from cns_bridge.bus.fs.locks import lock_file
from cns_bridge.bus.home import Home
from cns_bridge.client.connection import connect
from cns_bridge.client.taken import own_folder
from cns_bridge.errors import CnsError
from cns_bridge.integrations.coding import clients, names, records
from cns_bridge.integrations.coding.clients.base import Client
from cns_bridge.integrations.coding.setup.files import Change, changes_for, exclusions
from cns_bridge.integrations.coding.setup.parts import Part
from cns_bridge.integrations.coding.setup.plan import Plan
from cns_bridge.protocol.names import HUMAN, SERVICES, legal_name


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    changes: list[Change]
    to_do: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def recorded(home: Home) -> list[Plan]:
    return [
        Plan(one.client, Path(one.project), home, one.name, one.tools, one.memory)
        for one in records.every(home.path)
    ]


def install(
    home: Home,
    client: Client,
    project: Path,
    name: str | None,
    role: str | None = None,
    pool: str | None = None,
    *,
    tools: bool = True,
    memory: bool | None = None,
) -> Outcome:
    """`name` and `memory` default to what the project has already. Without `tools`, it gains the hooks alone."""
    earlier = _earlier(home, client, project)
    name = legal_name(name or (earlier.name if earlier else names.of_project(home, client, project)))
    if memory is None:
        memory = earlier.memory if earlier else True
    if name in (HUMAN, *SERVICES):
        raise CnsError(
            f"{name!r} is part of the bus; give the coding agent a name of its own, with --as NAME"
        )
    if base := names.numbered_after(home, name):
        raise CnsError(f"{name!r} is the name of a further instance of {base!r}; choose another")
    if home.exists and home.registry.reservations().is_pool(name):
        raise CnsError(f"{name!r} is a pool; give the coding agent a name of its own, and --pool {name}")
    plan = Plan(client.name, project, home, name, tools or bool(earlier and earlier.tools), memory)
    if earlier and earlier.name != name and earlier.is_adopted:  # its folders are known by that name alone
        raise CnsError(
            f"{client.title} is {earlier.name!r} there, with folders of its own; use --remove first"
        )
    parts = _sparing_others(plan, client.parts(plan))
    changes = [*exclusions(plan, [part for part in parts if part.wanted]), *changes_for(parts)]
    connect(name, home, pool=pool)
    make_folder(own_folder(home, name))
    names.enrol(home, name, client, str(project), role)
    with _record(home, client, project) as plans:
        plans.append(plan)
    for change in changes:
        change.write()
    names.choose_hooks_again(home)
    warnings = [*client.risks(plan), *_committable(plan, parts)]
    if projects := shared_names(home).get(name):
        warnings.append(sharing_warning(name, projects))
    return Outcome(plan, changes, client.left_to_the_user(plan), warnings)


def remove(home: Home, client: Client, project: Path, *, tools: bool = True) -> Outcome:
    """The agent and its mail stay. With its last set-up gone, it leaves its pools.

    `tools` says whether to take out the server too, where the home does not know the set-up.
    """
    plan = _earlier(home, client, project) or Plan(client.name, project, home, client.name, tools)
    others = _others(plan)
    parts = _sparing_others(plan, [part.emptied() for part in client.parts(plan)])
    # Worktrees have one list of exclusions between them.
    is_last = not plan.git_folder() or plan.git_folder() not in [one.git_folder() for one in others]
    changes = [*changes_for(parts), *(exclusions(plan, parts) if is_last else [])]
    for change in changes:
        change.write()
    if home.exists:
        was_set_up = _earlier(home, client, project)
        with _record(home, client, project) as plans:
            if was_set_up and plan.name not in [one.name for one in plans]:
                names.leave_pools(home, plan.name)
        names.choose_hooks_again(home)
    return Outcome(plan, changes)


def shared_names(home: Home) -> dict[str, list[Path]]:
    """The names that several projects have, with those projects."""
    projects: dict[str, set[Path]] = {}
    for plan in recorded(home):
        if plan.project.is_dir():
            projects.setdefault(plan.name, set()).add(plan.project)
    return {name: sorted(folders) for name, folders in projects.items() if len(folders) > 1}


def sharing_warning(name: str, projects: list[Path]) -> str:
    return (
        f"{' and '.join(map(str, projects))} share the name {name}, and so its mail and memory; to part them, "
        "repeat 'cns setup' in one with --as and a new name"
    )


def faults(plan: Plan) -> list[str]:
    """Why the set-up would not work as it stands."""
    if not plan.home.registry.has(plan.name):
        return [f"there is no agent named {plan.name!r}"]
    parts = clients.named(plan.client).parts(plan)
    # A file of the person's may serve several worktrees, and then holds the name of the last.
    rivals = [one for one in recorded(plan.home) if one.client == plan.client]
    served = [
        _key(part)
        for one in rivals
        for part in clients.named(one.client).parts(one)
        if part.private and part.wanted and not changes_for([part])
    ]
    return [
        f"{change.file} is not as 'cns setup' would write it now ({change.edits[-1].place or 'the whole file'})"
        for change in changes_for(part for part in parts if _key(part) not in served)
    ]


def _others(plan: Plan) -> list[Plan]:
    return [one for one in recorded(plan.home) if one.client == plan.client and one.project != plan.project]


def _sparing_others(plan: Plan, parts: list[Part]) -> list[Part]:
    """Projects can share a part of the person's own file. It stays for as long as one of them needs it."""
    if all(part.wanted for part in parts if part.private):
        return parts
    theirs = [part for one in _others(plan) for part in clients.named(one.client).parts(one)]
    needed = {_key(part): part for part in theirs if part.private and part.wanted}
    return [part if part.wanted else needed.get(_key(part), part) for part in parts]


def _key(part: Part) -> object:
    return part.path, *getattr(part, "members", ())


def _committable(plan: Plan, parts: list[Part]) -> Iterator[str]:
    for part in parts if plan.git_folder() else ():
        if part.wanted and not part.private and not plan.git("check-ignore", str(Path(part.path).resolve())):
            yield f"{part.path} holds this machine's paths, and Git does not ignore it; keep it out of your commits"


def _earlier(home: Home, client: Client, project: Path) -> Plan | None:
    return next((one for one in recorded(home) if (one.client, one.project) == (client.name, project)), None)


@contextmanager
def _record(home: Home, client: Client, project: Path) -> Iterator[list[Plan]]:
    """The other set-ups, which are then stored."""
    with lock_file(home.state_of("hooks") / ".setups.lock", 30.0):
        plans = [one for one in recorded(home) if (one.client, one.project) != (client.name, project)]
        yield plans
        setups = [
            vars(records.Record(one.client, str(one.project), one.name, one.tools, one.memory))
            for one in plans
        ]
        records.FORMAT.write(records.file_in(home.path), {"setups": setups}, indent=2)
