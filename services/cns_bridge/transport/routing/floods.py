"""Gathers the bounces of a sender whose mail keeps failing in one way, so that they do not flood it in turn."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.directory import Directory
from cns_bridge.bus.mailbox.outbox import Outbox
from cns_bridge.contracts.bounce import standing_for
from cns_bridge.errors import CnsError
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import SERVICES, TRANSPORT
from cns_bridge.protocol.packet import Header, Packet
from cns_bridge.transport.routing.inboxes import Inbox
from cns_bridge.transport.upkeep.chores import Chore

log = logging.getLogger(__name__)

OWN_BOUNCES = 10  # of a flood's packets get one each
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 3600.0  # between gathered bounces; it doubles
_MANY, _LULL = 100, 2.0  # so many are reported as soon as no more have come for so long
_OVER_AFTER = 600.0
_RETRY = 5.0


class _Kind(NamedTuple):
    sender: str
    destination: str
    cause: str


@dataclass
class _Flood:
    """`bounce` is that of the last of the `gathered` packets. Times are on the monotonic clock."""

    failures: int = 0
    failed_at: float = 0.0
    gathered: int = 0
    bounce: Packet | None = None
    pause: float = _FIRST_PAUSE
    report_at: float = inf

    @property
    def due(self) -> float:
        """For its next bounce, or for being forgotten."""
        return min(self.report_at, self.failed_at + (_LULL if self.gathered >= _MANY else _OVER_AFTER))


class Floods:
    def __init__(self, home: Home, directory: Directory, inboxes: Mapping[str, Inbox]) -> None:
        self._home, self._directory, self._inboxes = home, directory, inboxes
        self._floods: dict[_Kind, _Flood] = {}
        self.chore = Chore(self._advance)

    def gathers(self, bounce: Packet, failed: Header | None, cause: str) -> bool:
        """Whether it has taken the bounce over. If not, the caller delivers it."""
        sender = bounce.header.destination_id
        destination = failed.destination_id.lower() if failed else ""
        kind = _Kind(sender, destination if destination in self._inboxes else "", cause)
        flood = self._floods.setdefault(kind, _Flood())
        flood.failures += 1
        flood.failed_at = time.monotonic()
        if flood.failures <= OWN_BOUNCES or self._is_awaited(sender, failed):
            return False
        flood.gathered += 1
        flood.bounce = bounce
        flood.report_at = min(flood.report_at, flood.failed_at + flood.pause)
        self.chore.hasten(flood.due - flood.failed_at)
        return True

    def send(self, bounce: Packet) -> None:
        """Between batches, so by way of the transport's own outbox."""
        bounce.sign(self._directory.keys[TRANSPORT].secret(), TRANSPORT)
        Outbox(Place(self._directory.agents[TRANSPORT].outbox), self._home.settings).put(bounce)

    def close(self) -> None:
        for flood in self._floods.values():
            self._report(flood)

    def _is_awaited(self, sender: str, failed: Header | None) -> bool:
        """A service acts on each bounce. Whether anybody waits on another host or bus cannot be seen."""
        if failed is None:
            return False
        if sender in SERVICES:
            return True
        inbox = self._inboxes.get(sender)
        if inbox is None or inbox.record.remote or not self._directory.reserved.is_local(sender):
            return failed.intent == Intent.QUERY
        return inbox.awaits(failed.packet_id)

    def _advance(self) -> float:
        now = time.monotonic()
        for kind, flood in list(self._floods.items()):
            if flood.due > now:
                continue
            if not flood.gathered:
                del self._floods[kind]
            elif not self._report(flood):
                return _RETRY
        return min((flood.due for flood in self._floods.values()), default=inf) - now

    def _report(self, flood: _Flood) -> bool:
        """Sends the last packet's bounce, with the number that it stands for. False if that failed."""
        if flood.bounce is None:
            return True
        notice = standing_for(flood.bounce, flood.gathered)
        try:
            self.send(notice)
        except (OSError, CnsError) as error:
            log.warning("%s cannot be told of its dead letters yet: %s", notice.header.destination_id, error)
            return False
        log.warning("told %s: %s", notice.header.destination_id, notice.text)
        flood.gathered, flood.bounce, flood.report_at = 0, None, inf
        flood.pause = min(2 * flood.pause, _LONGEST_PAUSE)
        return True
