"""Returns dead readers' claims and due retries in every inbox, also where no reader is left to do it."""

import logging
import time
from contextlib import suppress
from functools import partial
from math import inf
from pathlib import Path

from cns_bridge.bus.dead.letters import DeadLetter, DeadLetters
from cns_bridge.bus.fs.folder import Folder, Place
from cns_bridge.bus.fs.locks import locks_on
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.directory import ChangeSensor, Directory
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.mailbox import claims, timetable
from cns_bridge.bus.mailbox.policy import Policy
from cns_bridge.bus.presence.stalls import StallWatch
from cns_bridge.client.agent import Agent
from cns_bridge.client.policies import addressed_to, failure_notice
from cns_bridge.errors import CnsError
from cns_bridge.poller.leftovers import Leftovers
from cns_bridge.protocol.packet import Packet, PacketFile

log = logging.getLogger(__name__)


class Sweeper:
    def __init__(self, home: Home, agent: Agent) -> None:
        self._settings, self._agent, self._clock = home.settings, agent, home.clock
        self._directory = Directory(home.registry)
        self._sensors: list[tuple[AgentRecord, ChangeSensor]] = []
        self._stalls, self._leftovers = StallWatch(home), Leftovers()
        self.remote_agents: list[str] = []
        self._unsettled: set[Path] = set()  # those that may need work with no change of their own
        self._shared: set[Path] = set()

    def sweep(self) -> int:
        """Says how many claims it took back. An inbox is listed only if it changed or is unsettled."""
        if self._directory.refresh():
            records = self._directory.agents.values()
            # The locks of an invited agent's readers cannot be seen from here; its next reader does this.
            self.remote_agents = [record.name for record in records if record.remote]
            self._shared = {record.inbox for record in records if record.adopted}
            self._sensors = [(record, ChangeSensor(record.inbox)) for record in records if not record.remote]
        count = 0
        for record, sensor in self._sensors:
            with suppress(OSError):  # out of reach, which the transport reports
                if sensor.changed() or (self._unsettled and record.inbox in self._unsettled):
                    count += self._sweep(record)
        self._stalls.note(time.monotonic())
        return count

    def _sweep(self, record: AgentRecord) -> int:
        inbox = record.inbox
        self._unsettled.add(inbox)
        with Place(inbox).open() as folder:
            names = folder.names()
            self._stalls.see(record, names, time.monotonic())
            found = claims.claims_among(names)
            _, wait = timetable.return_due(folder, names, self._clock.now())
            give_up, is_shared = partial(self._give_up, inbox, folder), inbox in self._shared
            count = claims.return_dead_claims(folder, locks_on(folder), found, give_up, is_shared)
            is_clear = is_shared or self._leftovers.clear(inbox, folder, names)
            if is_clear and not found and wait == inf:
                self._unsettled.remove(inbox)
        if count:
            log.info("took back %d claims of dead readers in %s", count, inbox)
        return count

    def _give_up(self, inbox: Path, folder: Folder, name: str) -> bool:
        limits = self._settings.limits
        try:
            file = PacketFile(folder.read(name, limits)[0], limits)
            packet = file.packet
            record = self._directory.agents.get(packet.header.destination_id.lower())
            if record is None or record.inbox != inbox:
                return False
            file.verify(self._directory.keys[record.name].accepted())
        except CnsError:
            return False  # the next reader will refuse it, with the reason
        dead = DeadLetters(Place(record.dead_letters), flush=self._settings.flushes)
        policy = Policy(addressed_to(record.name), agent=record.name, dead=dead, on_dead=self._tell_sender)
        policy.bury(folder, name, packet, claims.DEATHS_REASON)
        return True

    def _tell_sender(self, packet: Packet, letter: DeadLetter) -> None:
        if not (packet.is_notice or packet.topic):
            self._agent.send_many([failure_notice("poller", packet, letter)])
