"""Sets a client up in a project, undoes that, and checks it. state/hooks/setups.json lists the set-ups."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cns_bridge.bus.fs.folder import make_folder
from cns_bridge.bus.fs.locks import lock_file
from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home
from cns_bridge.client.connection import connect
from cns_bridge.client.taken import own_folder
from cns_bridge.errors import CnsError, HomeError
from cns_bridge.integrations.coding import clients, names
from cns_bridge.integrations.coding.clients.base import Client
from cns_bridge.integrations.coding.setup.files import Change, changes_for, exclusions
from cns_bridge.integrations.coding.setup.parts import Part
from cns_bridge.integrations.coding.setup.plan import Plan
from cns_bridge.protocol.names import HUMAN, SERVICES, legal_name

_FORMAT = RecordFormat()


@dataclass(frozen=True)
class Outcome:
    name: str
    changes: list[Change]
    to_do: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def recorded(home: Home) -> list[Plan]:
    file = _record_file(home)
    try:
        setups = _FORMAT.read(file)["setups"] if file.exists() else []
        return [Plan(one["client"], Path(one["project"]), home, one["name"]) for one in setups]
    except (ValueError, LookupError, TypeError) as error:
        raise HomeError(f"{file} cannot be read ({error}); delete it, and repeat each 'cns setup'") from None


def install(
    home: Home,
    client: Client,
    project: Path,
    name: str | None,
    role: str | None = None,
    pool: str | None = None,
) -> Outcome:
    """`name` defaults to the one that it has there already, or else to the client's own."""
    earlier = _earlier(home, client, project)
    name = legal_name(name or (earlier.name if earlier else client.name))
    if name in (HUMAN, *SERVICES):
        raise CnsError(
            f"{name!r} is part of the bus; give the coding agent a name of its own, with --as NAME"
        )
    if base := names.numbered_after(home, name):
        raise CnsError(f"{name!r} is the name of a further instance of {base!r}; choose another")
    if home.exists and home.registry.reservations().is_pool(name):
        raise CnsError(f"{name!r} is a pool; give the coding agent a name of its own, and --pool {name}")
    plan = Plan(client.name, project, home, name)
    if earlier and earlier.name != name and earlier.is_adopted:  # its folders are known by that name alone
        raise CnsError(
            f"{client.title} is {earlier.name!r} there, with folders of its own; use --remove first"
        )
    parts = client.parts(plan)
    changes = [*changes_for(parts), *exclusions(plan, parts)]
    connect(name, home, pool=pool)
    make_folder(own_folder(home, name))
    names.enrol(home, name, client, str(project), role)
    with _record(home, client, project) as plans:
        plans.append(plan)
    for change in changes:
        change.write()
    return Outcome(
        name, changes, client.left_to_the_user(plan), [*client.risks(plan), *_committable(plan, parts)]
    )


def remove(home: Home, client: Client, project: Path) -> Outcome:
    """The agent and its mail stay. With its last set-up gone, it leaves its pools."""
    plan = _earlier(home, client, project) or Plan(client.name, project, home, client.name)
    others = [one for one in recorded(home) if one.client == client.name and one.project != project]
    # Worktrees share a part of the person's own file, which then passes to one that remains.
    shared = {_key(part): part for one in others for part in client.parts(one) if part.private}
    parts = [shared.get(_key(part), part.emptied()) for part in client.parts(plan)]
    # Worktrees have one list of exclusions between them.
    is_last = plan.git_folder() not in [one.git_folder() for one in others]
    changes = [*changes_for(parts), *(exclusions(plan, parts) if is_last else [])]
    for change in changes:
        change.write()
    if home.exists:
        was_set_up = _earlier(home, client, project)
        with _record(home, client, project) as plans:
            if was_set_up and plan.name not in [one.name for one in plans]:
                names.leave_pools(home, plan.name)
    return Outcome(plan.name, changes)


def faults(plan: Plan) -> list[str]:
    """Why the set-up would not work as it stands."""
    if not plan.home.registry.has(plan.name):
        return [f"there is no agent named {plan.name!r}"]
    parts = clients.named(plan.client or "").parts(plan)
    # A file of the person's may serve several worktrees, and then holds the name of the last.
    rivals = [one for one in recorded(plan.home) if one.client == plan.client]
    served = [
        _key(part)
        for one in rivals
        for part in clients.named(one.client or "").parts(one)
        if part.private and not changes_for([part])
    ]
    return [
        f"{change.file} is not as 'cns setup' would write it now ({change.edits[-1].place or 'the whole file'})"
        for change in changes_for(part for part in parts if _key(part) not in served)
    ]


def _key(part: Part) -> object:
    return part.path, *getattr(part, "members", ())


def _committable(plan: Plan, parts: list[Part]) -> Iterator[str]:
    for part in parts if plan.git_folder() else ():
        if part.wanted and not part.private:
            is_kept_out = part.keep_from_git or plan.git("check-ignore", str(part.path))
            if not is_kept_out or plan.git("ls-files", "--", str(part.path)):
                yield f"{part.path} now holds this machine's paths; keep them out of your commits"


def _earlier(home: Home, client: Client, project: Path) -> Plan | None:
    return next((one for one in recorded(home) if (one.client, one.project) == (client.name, project)), None)


def _record_file(home: Home) -> Path:
    return home.state / "hooks" / "setups.json"


@contextmanager
def _record(home: Home, client: Client, project: Path) -> Iterator[list[Plan]]:
    """The other set-ups, which are then stored."""
    with lock_file(home.state_of("hooks") / ".setups.lock", 30.0):
        plans = [one for one in recorded(home) if (one.client, one.project) != (client.name, project)]
        yield plans
        setups = [{"client": one.client, "project": str(one.project), "name": one.name} for one in plans]
        _FORMAT.write(_record_file(home), {"setups": setups}, indent=2)
