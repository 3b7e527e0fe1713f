"""Gives packets to the calls that wait for them. None of these is journalled, and none is mail."""

import json
from collections.abc import Mapping
from typing import Any

from cns_bridge.contracts.schemas import JOBS_SCHEMA
from cns_bridge.protocol import envelope
from cns_bridge.protocol.ids import new_id
from cns_bridge.protocol.limits import Limits
from cns_bridge.protocol.packet import Body, Header, Packet
from cns_bridge.transport.routing.batch import Batch
from cns_bridge.transport.routing.inboxes import Inbox
from cns_bridge.transport.routing.notices import Notices

_ROOM = 900  # bytes of an answer's packet that are not its text


class Waiters:
    def __init__(self, inboxes: Mapping[str, Inbox], notices: Notices, limits: Limits) -> None:
        self._inboxes, self._notices = inboxes, notices
        self._part = max(100, (limits.max_packet_bytes - _ROOM) // 2)  # escapes may double it

    def is_awaited(self, agent: str, packet_id: str) -> bool:
        inbox = self._inboxes.get(agent)
        return inbox is not None and not inbox.record.remote and inbox.awaits(packet_id)

    def may_be_awaited(self, agent: str, packet_id: str) -> bool:
        """A reader on another host shows no sign here."""
        inbox = self._inboxes.get(agent)
        return inbox is not None and (inbox.record.adopted or inbox.awaits(packet_id) or not inbox.reachable)

    def give(self, batch: Batch, packet: Packet) -> None:
        packet.body.data = envelope.wrap(packet.body.data, stored=True)
        self._notices.send_unrecorded(batch, packet)

    def answer(self, batch: Batch, request: Header, report: dict[str, Any]) -> None:
        """As JSON text, in as many packets as it takes."""
        text, token = json.dumps(report), new_id()
        starts = range(0, len(text), self._part)
        for number, start in enumerate(starts):
            data = {"answer": token, "part": number, "parts": len(starts)}
            body = Body(data, text[start : start + self._part], schema=JOBS_SCHEMA)
            self.give(batch, self._notices.answer_to(request, body))
