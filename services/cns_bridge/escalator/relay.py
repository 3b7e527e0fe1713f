"""Passes to a person what no model should act on, and passes the person's reply back."""

import json
from typing import Any

from cns_bridge.client.connection import BusAgent
from cns_bridge.contracts.jobs import cancellation
from cns_bridge.contracts.schemas import PASSED_SCHEMA
from cns_bridge.escalator.store import Store
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import HUMAN, LOOSE_SCHEMA, TRANSPORT
from cns_bridge.protocol.packet import Packet


class Relay:
    def __init__(self, agent: BusAgent, store: Store, keep_seconds: float) -> None:
        self._agent, self._store, self._keep_seconds = agent, store, keep_seconds

    def pass_on(self, packet: Packet, now: float) -> None:
        """A loose packet stays loose, so that whoever reads it knows that nobody signed it."""
        header, body = packet.header, packet.body
        original = header.origin_id, header.packet_id
        if packet.is_loose:
            schema, data = LOOSE_SCHEMA, {**packet.data, "via": header.origin_id}
        else:
            schema, data = (
                PASSED_SCHEMA,
                {"sender": header.origin_id, "data": packet.data, "schema": body.schema},
            )
        data["caused_by"] = [header.packet_id]
        data = _carried_on(data, packet, packet.thread)
        copy_id = derived_id("escalator", "passed", *original)
        copy = self._agent.compose(
            header.intent, data, body.message, header.priority, HUMAN, None, schema, packet_id=copy_id
        )
        with self._store.change():
            self._store.post(copy)
            row = copy_id, json.dumps([*original, packet.thread]), now + self._keep_seconds
            self._store.run("REPLACE INTO passed VALUES (?, ?, ?)", row)

    def cancel(self, sender: str, about: str) -> None:
        """Withdraws what was passed on for a job that has been cancelled."""
        copy_id = derived_id("escalator", "passed", sender, about)
        if self._store.one("SELECT 1 FROM passed WHERE id = ?", copy_id):
            self._agent.send_many([cancellation(self._agent.agent_id, TRANSPORT, copy_id)])

    def pass_back(self, reply: Packet) -> bool:
        """False if the packet is not about one that was passed on. A bounce goes back as a bounce."""
        header, body = reply.header, reply.body
        original = self._store.one("SELECT original FROM passed WHERE id = ?", header.correlation_id)
        if original is None or header.origin_id not in (HUMAN, "transport"):
            return False
        sender, about, *rest = json.loads(original)
        thread = rest[0] if rest else None  # format 1 had none
        data = _carried_on({**reply.data, "caused_by": [header.packet_id]}, reply, thread)
        if not reply.is_bounce:
            data["resolved_by"] = HUMAN
        self._agent.send(
            Intent.RESPONSE,
            data,
            body.message,
            header.priority,
            sender,
            about,
            body.schema,
            packet_id=derived_id("escalator", "passed back", header.origin_id, header.packet_id),
        )
        return True


def _carried_on(data: dict[str, Any], packet: Packet, thread: str | None) -> dict[str, Any]:
    """Of an envelope, only the thread and the attachments concern the next reader."""
    return envelope.wrap(data, thread=thread, attachments=envelope.of(packet.body.data).get("attachments"))
