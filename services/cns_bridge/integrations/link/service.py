"""The optional process `link`. It follows the peers' files as they change, and needs no reload for that."""

import logging
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache

from cns_bridge import _extras
from cns_bridge.bus.fs.folder import Place, make_folder
from cns_bridge.bus.home.directory import ChangeSensor
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.peers import Peer, Peers
from cns_bridge.bus.presence.online import is_online, mailbox_state
from cns_bridge.errors import CnsError
from cns_bridge.integrations.bridging.service import BridgeService
from cns_bridge.integrations.link.admission import is_exported
from cns_bridge.integrations.link.asked import Asked
from cns_bridge.integrations.link.exchange import Exchange
from cns_bridge.integrations.link.meters import PeerMeters
from cns_bridge.integrations.link.state import Report, state_file
from cns_bridge.protocol.names import EVERYONE
from cns_bridge.runtime.service import Context

_extras.require("link", "the link")

from cns_bridge.integrations.link.carrier import Carrier  # noqa: E402

log = logging.getLogger(__name__)

_REPORT_EVERY, _PRUNE_EVERY = 2.0, 86400.0


class Link(BridgeService):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._peers, self._asked = Peers(self.home), Asked(self.home)
        self._carriers: dict[str, Carrier] = {}
        self._meters: dict[str, PeerMeters] = {}
        self._reported: dict[str, tuple[Report, float]] = {}
        self._exported: dict[str, dict[str, AgentRecord]] = {}
        registry = self.home.registry
        make_folder(self._peers.folder)
        self._sensors = list(map(ChangeSensor, (self._peers.folder, registry.keys, registry.folder)))
        self._pruned = -_PRUNE_EVERY
        self._follow_peers()

    def step(self) -> None:
        super().step()
        self._follow_peers()
        for name, carrier in self._carriers.items():
            self._report(name, carrier.report())
        if time.monotonic() - self._pruned >= _PRUNE_EVERY:
            self._pruned = time.monotonic()
            self._asked.prune(time.time())

    def close(self) -> None:
        for name in list(self._carriers):
            self._stop(name)
        super().close()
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
                before = state_file(self.home, name).read()
                self._report(name, Report("down", str(error), far_instance=before.far_instance))

    def _follow(self, peer: Peer) -> None:
        if running := self._carriers.get(peer.name):
            before = running.exchange.peer
            if replace(before, exports=peer.exports, topics=peer.topics) != peer:
                self._stop(peer.name)
        if peer.name not in self._carriers:
            exchange = Exchange(self.home, peer, self._asked, self._meters[peer.name], self._presence)
            carrier = self._carriers[peer.name] = Carrier(exchange)
            self.start_task(peer.name, carrier.run)
            self._report(peer.name, carrier.report())
        exchange = self._carriers[peer.name].exchange
        exchange.peer, exchange.departures.reserved = peer, self._reserved
        exchange.read_keys()

    def _stop(self, name: str) -> None:
        if carrier := self._carriers.pop(name, None):
            self.stop_task(name)
            carrier.exchange.close()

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
        state_file(self.home, name).write(report)
        meters = self._meters[name]
        meters.up.set(report.state == "up")
        with suppress(CnsError):
            mailbox = mailbox_state(self.home, self._record_of(name), self.home.clock.now(), 0)
            meters.backlog.set(mailbox.waiting)
            meters.lag.set(mailbox.oldest_seconds or 0.0)
