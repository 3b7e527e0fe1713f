"""Names that a peer, a pool or a bridge has reserved: registry/NAME.reserved. bus/naming.py makes them."""

import logging
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, get_args

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.protocol.names import EVERYONE, is_a_commands, is_legal, legal_name

log = logging.getLogger(__name__)

Kind = Literal["peer", "pool", "bridge", "link", "proxy"]
SUFFIX = ".reserved"
FORMAT = RecordFormat()


@dataclass(frozen=True)
class Reservation:
    """A peer or a bridge has NAME and NAME.*, as agents and as topics. A pool has NAME and NAME-1, NAME-2...

    A proxy, which stands for an agent outside the bus, has only NAME.
    """

    name: str
    kind: Kind

    def __str__(self) -> str:
        return f"the {self.kind} {self.name!r}"

    def covers_agent(self, agent: str) -> bool:
        if self.kind == "pool":
            stem, _, number = agent.rpartition("-")
            return agent == self.name or (stem == self.name and number.isdecimal())
        return agent == self.name or self.covers_topic(agent)

    def covers_topic(self, topic: str) -> bool:
        return self.kind in ("peer", "bridge") and f"{topic}.".startswith(f"{self.name}.")


class Reservations(tuple[Reservation, ...]):
    @classmethod
    def read(cls, registry: Path, files: Iterable[str] | None = None) -> "Reservations":
        found = []
        for file in sorted(file for file in files or os.listdir(registry) if file.endswith(SUFFIX)):
            if is_legal(name := file.removesuffix(SUFFIX)):
                try:
                    stored = FORMAT.read(registry / file)
                    if stored["kind"] not in get_args(Kind):
                        raise ValueError(f"its kind, {stored['kind']!r:.20}, is unknown")
                    found.append(Reservation(name, stored["kind"]))
                except (FileNotFoundError, ValueError, LookupError, TypeError) as error:
                    log.error("passing over %s: %s", registry / file, error)
        return cls(found)

    def of_agent(self, agent: str) -> Reservation | None:
        return next((one for one in self if one.covers_agent(agent)), None)

    def of_topic(self, topic: str) -> Reservation | None:
        return next((one for one in self if one.covers_topic(topic)), None)

    def peer_of(self, agent: str) -> str | None:
        """The peer whose name this is, or whose agent."""
        name = agent.partition(".")[0]
        return name if name in self._peers else None

    def is_pool(self, name: str) -> bool:
        return Reservation(name, "pool") in self

    def hears_broadcasts(self, agent: str) -> bool:
        """A pool does not, since each of its members does. Nor does an action, which waits for no mail."""
        return self.is_local(agent) and not (self.is_pool(agent) or is_a_commands(agent))

    def is_local(self, agent: str) -> bool:
        """Whether `*`, in a list or a broadcast, includes the agent."""
        return not (self.peer_of(agent) or any(one.covers_agent(agent) for one in self._outward))

    @cached_property
    def _peers(self) -> frozenset[str]:
        return frozenset(one.name for one in self if one.kind == "peer")

    @cached_property
    def _outward(self) -> list[Reservation]:
        return [one for one in self if one.kind in ("bridge", "link", "proxy")]


class AgentList(list[str]):
    """Agents as a setting lists them: by name, `*` for the local ones, and `PEER.*` for a peer's."""

    is_local: Callable[[str], bool] | None = None  # `settings_of` gives it the home's

    def __init__(self, entries: Iterable[str] = ()) -> None:
        super().__init__(entry.lower() for entry in entries)
        for entry in self:
            if entry != EVERYONE:
                legal_name(entry.removesuffix(".*"))

    def includes(self, agent: str, is_local: Callable[[str], bool] | None = None) -> bool:
        agent, is_local = agent.lower(), is_local or self.is_local
        if agent in self or any(entry.endswith(".*") and agent.startswith(entry[:-1]) for entry in self):
            return True
        return EVERYONE in self and (is_local is None or is_local(agent))
