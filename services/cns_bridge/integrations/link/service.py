"""The optional process `link`. It follows the peers' files as they change, and needs no reload for that."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from cns_bridge import _extras
from cns_bridge.bus.fs.folder import Place, make_folder
from cns_bridge.bus.home.directory import ChangeSensor
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.peers import Peer, Peers
from cns_bridge.bus.presence.online import is_online, mailbox_state
from cns_bridge.errors import CnsError
from cns_bridge.integrations.link.admission import is_exported
from cns_bridge.integrations.link.asked import Asked
from cns_bridge.integrations.link.exchange import Exchange
from cns_bridge.integrations.link.meters import PeerMeters
from cns_bridge.integrations.link.state import Report, read_report, write_report
from cns_bridge.protocol.names import EVERYONE
from cns_bridge.runtime.service import Context, Service

_extras.require("link", "the link")

from cns_bridge.integrations.link.carrier import Carrier  # noqa: E402

log = logging.getLogger(__name__)

_STEP = 0.25
_REPORT_EVERY, _PRUNE_EVERY = 2.0, 86400.0


class _Running(NamedTuple):
    carrier: Carrier
    task: asyncio.Task[None]


class Link(Service):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._peers, self._asked = Peers(self.home), Asked(self.home)
        self._loop = asyncio.new_event_loop()
        self._running: dict[str, _Running] = {}
        self._meters: dict[str, PeerMeters] = {}
        self._reported: dict[str, tuple[Report, float]] = {}
        self._exported: dict[str, dict[str, AgentRecord]] = {}
        registry = self.home.registry
        make_folder(self._peers.folder)
        self._sensors = list(map(ChangeSensor, (self._peers.folder, registry.keys, registry.folder)))
        self._pruned = -_PRUNE_EVERY
        self._follow_peers()

    def step(self) -> None:
        self._loop.run_until_complete(asyncio.sleep(_STEP))
        self._follow_peers()
        for name, (carrier, task) in self._running.items():
            if task.done():
                task.result()
            self._report(name, carrier.report())
        if time.monotonic() - self._pruned >= _PRUNE_EVERY:
            self._pruned = time.monotonic()
            self._asked.prune(time.time())

    def wake(self) -> None:
        """A step is short anyway."""

    def close(self) -> None:
        for name in list(self._running):
            self._stop(name)
        self._loop.close()
        self._asked.close()

    def _follow_peers(self) -> None:
        if not [sensor for sensor in self._sensors if sensor.changed()]:
            return
        names, self._reserved = self._peers.names(), self.home.registry.reservations()
        self._exported.clear()
        self._record_of = cache(self.home.registry.get)
        for name in self._meters.keys() - names:
            self._stop(name)
            self._meters.pop(name).remove()
        for name in names:
            self._meters[name] = PeerMeters(self.metrics, name)
            try:
                self._follow(self._peers.get(name))
            except (CnsError, FileNotFoundError) as error:
                self._stop(name)
                before = read_report(self.home, name)
                self._report(name, Report("down", str(error), far_instance=before.far_instance))

    def _follow(self, peer: Peer) -> None:
        if running := self._running.get(peer.name):
            before = running.carrier.exchange.peer
            if replace(before, exports=peer.exports, topics=peer.topics) != peer:
                self._stop(peer.name)
        if peer.name not in self._running:
            exchange = Exchange(self.home, peer, self._asked, self._meters[peer.name], self._presence)
            carrier = Carrier(exchange)
            self._running[peer.name] = _Running(carrier, self._loop.create_task(carrier.run()))
            self._report(peer.name, carrier.report())
        exchange = self._running[peer.name].carrier.exchange
        exchange.peer, exchange.departures.reserved = peer, self._reserved
        exchange.read_keys()

    def _stop(self, name: str) -> None:
        if running := self._running.pop(name, None):
            running.task.cancel()
            self._loop.run_until_complete(asyncio.wait([running.task]))
            running.carrier.exchange.close()

    def _presence(self, peer: Peer) -> dict[str, bool]:
        if peer.name not in self._exported:
            self._exported[peer.name] = self._find_exported(peer)
        online, window = {}, self.settings.poller.presence_seconds
        for name, record in self._exported[peer.name].items():
            with suppress(CnsError, OSError):
                online[name] = is_online(self.home, record.name, Place(record.inbox), time.time(), window)
        return online

    def _find_exported(self, peer: Peer) -> dict[str, AgentRecord]:
        home, found = self.home, {}
        names = {*peer.exports, *(home.registry.names() if EVERYONE in peer.exports else ())} - {EVERYONE}
        for name in sorted(name for name in names if is_exported(peer, name, self._reserved)):
            with suppress(CnsError, OSError):
                found[name] = self._record_of(home.resolve(name))
        return found

    def _report(self, name: str, report: Report) -> None:
        before, when = self._reported.get(name, (None, 0.0))
        is_news = not before or replace(before, round_trip_seconds=report.round_trip_seconds) != report
        if not is_news and time.monotonic() - when < _REPORT_EVERY:
            return
        if (report.state, report.error) != (before and before.state, before and before.error):
            level = logging.WARNING if report.error and before else logging.INFO
            log.log(level, "%s is %s%s", name, report.state, f": {report.error}" if report.error else "")
        self._reported[name] = report, time.monotonic()
        with suppress(OSError):  # a full disk
            write_report(self.home, name, report)
        meters = self._meters[name]
        meters.up.set(report.state == "up")
        with suppress(CnsError):
            mailbox = mailbox_state(self.home, self._record_of(name), self.home.clock.now(), 0)
            meters.backlog.set(mailbox.waiting)
            meters.lag.set(mailbox.oldest_seconds or 0.0)
