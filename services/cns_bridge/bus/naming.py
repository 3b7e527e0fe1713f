"""Gives a name to a peer, a pool, a bridge or the link, unless an agent or a known topic has it already."""

from contextlib import closing

from cns_bridge.bus.fs.folder import remove_file
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.reservations import FORMAT, SUFFIX, Kind, Reservation
from cns_bridge.bus.topics.store import TopicStore
from cns_bridge.errors import AgentNameError
from cns_bridge.protocol.names import HERMES, legal_name


def clash(home: Home, name: str, kind: Kind) -> str | None:
    """What stands in the way of `reserve`, in words."""
    wanted, reserved = Reservation(legal_name(name), kind), home.registry.reservations()
    if wanted in reserved:
        return None
    for other in reserved:
        if other.covers_agent(wanted.name) or wanted.covers_agent(other.name):
            return str(other)
    for agent in filter(wanted.covers_agent, (*home.registry.names(), HERMES)):
        return f"the agent {agent!r}"
    with closing(TopicStore.snapshot(home)) as store:
        return next((f"the topic {topic!r}" for topic in store.names() if wanted.covers_topic(topic)), None)


def reserve(home: Home, name: str, kind: Kind) -> Reservation:
    """Raises AgentNameError, naming the clash. Repeating the call changes nothing.

    From then on an agent under the name is added only by `registry.ensure(agent, reservation)`.
    """
    wanted = Reservation(legal_name(name), kind)
    if kind == "peer" and "." in name:
        raise AgentNameError(f"{name!r} cannot be the name of a peer, which has no dot")
    with home.registry.locked():
        if found := clash(home, name, kind):
            raise AgentNameError(f"{wanted} cannot be set up: its name clashes with {found}")
        if wanted not in home.registry.reservations():
            FORMAT.write(home.registry.folder / f"{wanted.name}{SUFFIX}", {"kind": kind})
    return wanted


def release(home: Home, name: str) -> None:
    """Frees the name. Agents that were added under it stay."""
    remove_file(home.registry.folder / f"{legal_name(name)}{SUFFIX}")
