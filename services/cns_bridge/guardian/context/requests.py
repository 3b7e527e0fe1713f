"""The requests that nobody has answered, kept from the journal.

`observe` runs for every packet on the bus, so it reads only the start of the canonical header, and a request
is parsed when it is first shown or saved. The saved file holds the requests and the cursor that they are
true for, so a restart goes on from there.
"""

import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.fs.set_aside import UNLOADABLE, require, with_declared_types
from cns_bridge.bus.journal import Batch, Cursor, packet_of
from cns_bridge.context.notes import request_summary
from cns_bridge.protocol.names import LOOSE_SCHEMA, RECEIPT_SCHEMA, SERVICES
from cns_bridge.protocol.text import one_line

log = logging.getLogger(__name__)

_FORMAT = RecordFormat()
# Quotes inside strings are escaped, so the last match of this is the real header.
_HEADER = b'},"header":{"correlation_id":'
_FIELDS = re.compile(rb'(null|"(?:[^"\\]++|\\.)*+"),"destination_id":"[^"]*+","intent":"(\w++)"')
_IGNORED = tuple(f'"schema":"{schema}"'.encode() for schema in (LOOSE_SCHEMA, RECEIPT_SCHEMA))
_ASKING = (b"query", b"command")
_SERVICES = frozenset(SERVICES)
# The other services answer by themselves and at once, or are sent things that need no answer.
_NEVER_OWING = _SERVICES - {"escalator"}
_PARSED_FROM = 4096
_LONGEST_ID = 200


@dataclass(slots=True)
class _Request:
    """`waiting` has the recipients who have not answered. A broadcast can be answered and still wait."""

    time: float
    waiting: list[str]
    content: bytes | str
    answered: bool = False

    def summary(self) -> str:
        if isinstance(self.content, bytes):
            packet = packet_of({"packet": self.content})
            self.content = request_summary(packet.text, packet.data)
        return self.content


class OpenRequests:
    """Holds the newest `most` of each asker, so that one agent's flood pushes out nobody else's."""

    def __init__(self, path: Path, most: int, lifetime: float) -> None:
        self._path, self._most, self._lifetime = path, most, lifetime
        self._asked: dict[str, dict[str, _Request]] = {}
        self.cursor = Cursor()
        try:
            self._load(_FORMAT.read(path))
        except FileNotFoundError:
            pass
        except UNLOADABLE as error:
            log.warning("%s cannot be read (%s); rebuilding it from the journal", path, error)
            self._asked, self.cursor = {}, Cursor()

    def __len__(self) -> int:
        return sum(map(len, self._asked.values()))

    def observe(self, batch: Batch) -> None:
        if batch.number <= self.cursor.number:
            return
        self.cursor = batch.end
        for record in batch.records:
            if record["event"] != "routed" or "topic" in record:
                continue
            packet = record["packet"]
            at = packet.rfind(_HEADER)
            fields = _FIELDS.match(packet, at + len(_HEADER))
            if not fields or packet.endswith(_IGNORED, 0, at):
                continue
            correlation, intent = fields.groups()
            if correlation != b"null":
                if intent != b"escalation":
                    self._answer(record, correlation)
            elif intent in _ASKING and "erased" not in record:
                self._ask(record, batch.time)

    def of(self, agent: str, now: float) -> list[dict[str, Any]]:
        """What the agent is waiting for and what it owes, newest first."""
        found: list[dict[str, Any]] = []
        for asker, requests in self._asked.items():
            for packet_id, request in requests.items():
                owed = agent in request.waiting
                if (owed or (asker == agent and not request.answered)) and not self._expired(request, now):
                    others = one_line(", ".join(request.waiting), 60)
                    who = f"{asker} asked you" if owed else f"You asked {others}"
                    text = f"{who}: {request.summary()}"
                    found.append(
                        {"id": packet_id, "kind": "request", "text": text, "time": request.time, "owed": owed}
                    )
        return sorted(found, key=lambda item: item["time"])[::-1]

    def dismiss(self, agent: str, packet_id: str) -> None:
        """Takes a request off this agent's list, and leaves it on the other party's."""
        for asker, requests in self._asked.items():
            if request := requests.get(packet_id):
                request.answered |= asker == agent
                if agent in request.waiting:
                    request.waiting.remove(agent)
                    request.answered |= not request.waiting

    def save(self, now: float) -> None:
        rows = [
            [asker, packet_id, request.time, request.waiting, request.summary(), request.answered]
            for asker, requests in self._asked.items()
            for packet_id, request in requests.items()
            if request.waiting and not self._expired(request, now)
        ]
        saved = {"cursor": [*self.cursor[:3], self.cursor.mac.hex()], "requests": rows}
        _FORMAT.write(self._path, saved)
        self._load(saved)

    def _load(self, saved: dict[str, Any]) -> None:
        segment, offset, number, mac = saved["cursor"]
        require(int, segment, offset, number)
        self._asked, self.cursor = {}, Cursor(segment, offset, number, bytes.fromhex(mac))
        for asker, packet_id, *request in saved["requests"]:
            self._asked.setdefault(asker, {})[packet_id] = with_declared_types(_Request(*request))

    def _expired(self, request: _Request, now: float) -> bool:
        return now - request.time > self._lifetime

    def _ask(self, record: dict[str, Any], time: float) -> None:
        asker = record["origin"]
        exempt = _SERVICES if asker in _SERVICES else _NEVER_OWING
        asked = [*(name for name, _ in record["copies"]), *record.get("rest", ())]
        waiting = [name for name in asked if name not in exempt]
        if waiting and asker != "guardian" and len(record["id"]) <= _LONGEST_ID:
            requests = self._asked.setdefault(asker, {})
            request = requests[record["id"]] = _Request(time, waiting, record["packet"])
            if len(request.content) > _PARSED_FROM:
                request.summary()
            if len(requests) > self._most:
                del requests[next(iter(requests))]

    def _answer(self, record: dict[str, Any], quoted: bytes) -> None:
        packet_id = json.loads(quoted) if b"\\" in quoted else quoted[1:-1].decode()
        origin = record["origin"]
        for asker, _ in record["copies"]:
            request = self._asked.get(asker, {}).get(packet_id)
            if request and origin in request.waiting:
                request.answered = True
                request.waiting.remove(origin)
            elif request and origin in _SERVICES and len(request.waiting) == 1:
                request.waiting.clear()
            if request and not request.waiting:
                del self._asked[asker][packet_id]
