"""Proves that the readings sent on a topic before some moment have all been read.

A hold or a silence ends because nothing came, which means something only if nothing is on its way. A reading
can wait beyond a bridge or a link, in its publisher's outbox, and in pincher's inbox. It only moves forwards,
so the places are checked in that order, and no clocks are compared.
"""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from cns_bridge.bus.mailbox import filenames
from cns_bridge.client.connection import BusAgent
from cns_bridge.contracts import catch_up
from cns_bridge.pincher.records import PINCHER
from cns_bridge.pincher.triggers.machine import Trigger
from cns_bridge.protocol.packet import Packet

# An agent that only `*` allows, and that has not published here, must not hold a trigger up with a flood.
_STRANGERS_FILES = 32


class CatchUp:
    """For `triggers`, which share a topic. `began` is the caller's time, and `answer` comes from a relay."""

    def __init__(
        self, agent: BusAgent, triggers: Sequence[Trigger], began: float, *, is_repeat: bool
    ) -> None:
        self._agent, self._home = agent, agent.home
        self.triggers, self.began, self.is_repeat = triggers, began, is_repeat
        self.answer: catch_up.Answer | None = None
        self.obstacle = ""
        self._query_id = self._relay = ""
        self._obstacles = self._wait()

    def advance(self) -> bool:
        """Says whether it is over. Until then, `obstacle` says what it waits for."""
        self.obstacle = next(self._obstacles, "")
        return not self.obstacle

    def hear(self, packet: Packet) -> None:
        if (packet.sender, packet.header.correlation_id) == (self._relay, self._query_id):
            self.answer = catch_up.Answer.of(packet)

    def _wait(self) -> Iterator[str]:
        registry = self._home.registry
        holder = registry.reservations().of_topic(self.triggers[0].settings.topic)
        if holder and holder.kind == "bridge":
            self._relay, self._query_id = holder.name, self._agent.send(**catch_up.query(holder.name)).id
            while not self.answer:
                yield f"{holder.name} is out of touch"
        known = {trigger.last.sender for trigger in self.triggers if trigger.last}
        known.update(name for trigger in self.triggers for name in trigger.action.allow)
        senders = [holder.name] if holder else filter(self._is_allowed, registry.names())
        unsent: list[Path] = []
        for name in list(senders):
            is_known = bool(holder) or name in known
            while (files := self._outbox_of(name, is_known)) is None:
                yield f"the outbox of {name} is out of reach"
            unsent += files
        yield from _until_gone(unsent, "the transport is behind")
        for folder in (self._home.deferred / PINCHER, registry.get(PINCHER).inbox):
            if folder.is_dir():
                yield from _until_gone(list(_mail_in(folder)), "pincher is behind")

    def _is_allowed(self, name: str) -> bool:
        return any(trigger.action.allows(name) for trigger in self.triggers)

    def _outbox_of(self, name: str, is_known: bool) -> list[Path] | None:
        """The files to wait for, or None if they matter and cannot be listed."""
        if not self._home.registry.has(name):
            return []
        most = None if is_known else _STRANGERS_FILES + 1
        try:
            files = list(islice(_mail_in(self._home.registry.get(name).outbox), most))
        except OSError:
            return None if is_known else []
        return [] if len(files) == most else files


def _mail_in(folder: Path) -> Iterator[Path]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if filenames.is_mail(entry.name) and entry.is_file(follow_symlinks=False):
                yield folder / entry.name


def _until_gone(files: list[Path], obstacle: str) -> Iterator[str]:
    for file in files:
        while os.path.lexists(file):
            yield obstacle
