"""Makes and ends pools, and lets members in and out. Every call is safe to repeat, also after a crash."""

import time
from dataclasses import dataclass

from cns_bridge.bus import naming
from cns_bridge.bus.fs.folder import remove_file
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.reservations import Reservation
from cns_bridge.bus.pools.membership import FORMAT, SUFFIX, pools_of
from cns_bridge.bus.presence.online import mailbox_state
from cns_bridge.errors import AgentNameError, HomeError
from cns_bridge.protocol.names import HUMAN, SERVICES, did_you_mean, legal_name


@dataclass(frozen=True)
class Pool:
    """`waiting` and `taken` count its tasks."""

    name: str
    members: list[str]
    waiting: int
    taken: int


def join(home: Home, pool: str, member: str) -> None:
    """Makes the pool, and adds the agent, if they are new. Raises AgentNameError, and then changes nothing."""
    pool, member = legal_name(pool), legal_name(member)
    registry = home.require_services().registry
    if member in (HUMAN, *SERVICES):
        raise AgentNameError(f"{member!r} is part of the bus, and cannot be in a pool; name another agent")
    if member == pool:
        raise AgentNameError(f"a member needs a name other than its pool's, such as {pool}-1")
    wanted = Reservation(pool, "pool")
    holder = registry.reservations().of_agent(member)
    if holder not in (None, wanted) and (
        holder.kind != "pool" or holder.name == member or not registry.has(member)
    ):
        raise AgentNameError(f"the name {member!r} is reserved for {holder}; choose another")
    pools_of(home.path, member)  # so that a damaged record stops it before anything is made
    naming.reserve(home, pool, "pool")
    registry.ensure(pool, wanted)
    registry.ensure(member, wanted if wanted.covers_agent(member) else None)
    with registry.locked():
        _store(home, member, {*pools_of(home.path, member), pool})


def leave(home: Home, pool: str, member: str) -> bool:
    """Says whether it was a member. The agent stays, and so do the pool and its tasks."""
    pool, member = legal_name(pool), legal_name(member)
    with home.registry.locked():
        before = pools_of(home.path, member)
        _store(home, member, set(before) - {pool})
    return pool in before


def remove(home: Home, name: str) -> None:
    """Frees the name. The members stay, as agents."""
    pool = get(home, name)
    if pool.waiting or pool.taken:
        raise HomeError(
            f"the pool {pool.name!r} still has tasks: {pool.waiting} waiting and {pool.taken} taken; let its "
            f"members finish, or take them with 'cns recv --all --as {pool.name}'"
        )
    for member in pool.members:
        leave(home, pool.name, member)
    if home.registry.has(pool.name):
        home.registry.remove(pool.name, reserved=True)
    naming.release(home, pool.name)


def names(home: Home) -> list[str]:
    return [one.name for one in home.registry.reservations() if one.kind == "pool"]


def get(home: Home, name: str) -> Pool:
    if (name := name.lower()) not in (known := names(home)):
        raise AgentNameError(
            f"there is no pool named {name!r:.80}{did_you_mean(name, known)}; see 'cns pool list'"
        )
    members = [agent for agent in home.registry.names() if name in pools_of(home.path, agent)]
    if not home.registry.has(name):  # making or removing it was cut short
        return Pool(name, members, 0, 0)
    state = mailbox_state(home, home.registry.get(name), time.time(), 0)
    return Pool(name, members, state.waiting, state.claimed)


def _store(home: Home, member: str, pools: set[str]) -> None:
    file = home.registry.folder / f"{member}{SUFFIX}"
    if not pools:
        remove_file(file)
    elif sorted(pools) != pools_of(home.path, member):
        FORMAT.write(file, {"pools": sorted(pools)})
