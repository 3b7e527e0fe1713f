"""Gathers a handler's progress and pieces into a few packets a second."""

import logging
import threading
import time
from math import inf

from cns_bridge.client.sender import Sender
from cns_bridge.contracts.jobs import NEWS
from cns_bridge.errors import HomeError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.ids import new_id
from cns_bridge.protocol.packet import Packet

log = logging.getLogger("cns_bridge.serve")

GATHER_FOR = 0.2
MAX_PROGRESS = 2000  # characters
_MOST_PROGRESS = 100  # in one packet. Beyond that, a line of progress replaces the one before it
_RESTART = "restart"
_ESCAPED, _ROOM = 12, 800  # the most bytes that a character takes in JSON, and that the rest of a packet does


class Updates:
    """The first goes at once, and so does the first piece.

    With `may_block` off, a thread sends them, so that an event loop never flushes the disk.
    """

    def __init__(self, sender: Sender, ask: Packet, *, may_block: bool) -> None:
        self._sender, self._ask, self._may_block = sender, ask, may_block
        self._run = new_id()[:8]
        self._most_bytes = max(200, sender.transport.settings.limits.max_packet_bytes - _ROOM) // 2
        self._pending: list[tuple[str, str]] = []
        self._progress = 0
        self._has_pieces = False
        self._sent_at = -inf
        self._timer: threading.Timer | None = None
        self._lock, self._sending = threading.Lock(), threading.Lock()

    def add(self, kind: str, text: str) -> None:
        with self._lock:
            self._progress += kind == "progress"
            if self._progress > _MOST_PROGRESS and kind == self._pending[-1][0] == "progress":
                self._pending.pop()
            self._pending.append((kind, text))
            if kind == "piece" and not self._has_pieces:
                self._has_pieces, self._sent_at = True, -inf
                if self._timer:
                    self._timer.cancel()
            elif self._timer:
                return
            wait = self._sent_at + GATHER_FOR - time.monotonic()
            if wait > 0 or not self._may_block:
                self._timer = threading.Timer(wait, self.flush)
                self._timer.daemon = True
                self._timer.start()
                return
        self.flush()

    def restart(self) -> None:
        """What is added from here on belongs to a new run."""
        self.add(_RESTART, "")

    def flush(self) -> None:
        """What cannot be written now goes with the next update. The reply does not depend on it."""
        with self._sending:
            with self._lock:
                if self._timer:
                    self._timer.cancel()
                pending, self._pending = self._pending, []
                self._timer, self._progress, self._sent_at = None, 0, time.monotonic()
            try:
                if pending:
                    self._sender.transport.send_many(self._packets(pending))
            except (OSError, HomeError) as error:
                log.warning("cannot report on packet %r: %s", self._ask.id, error)
                with self._lock:
                    self._pending[:0] = pending

    def _packets(self, pending: list[tuple[str, str]]) -> list[Packet]:
        packets = []
        for group in self._grouped(pending):
            if group and group[0][0] == _RESTART:
                self._run = new_id()[:8]
                del group[0]
            packets.append(self._packet(group))
        return packets

    def _grouped(self, pending: list[tuple[str, str]]) -> list[list[tuple[str, str]]]:
        """So that each group fits a packet. A piece that is too long for one is split, and a restart begins one."""
        groups: list[list[tuple[str, str]]] = [[]]
        size, longest = 0, self._most_bytes // _ESCAPED
        for kind, text in pending:
            for start in range(0, len(text) or 1, longest):
                part = text[start : start + longest]
                needed = _ESCAPED * len(part) + 16
                if groups[-1] and (kind == _RESTART or size + needed > self._most_bytes):
                    groups.append([])
                    size = 0
                groups[-1].append((kind, part))
                size += needed
        return groups

    def _packet(self, group: list[tuple[str, str]]) -> Packet:
        latest = next((text for kind, text in reversed(group) if kind == "progress"), "")
        data = envelope.wrap({"updates": list(map(list, group))}, update=NEWS, run=self._run)
        return self._sender.compose(**self._sender.reply_keywords(self._ask, latest, {"data": data}) or {})
