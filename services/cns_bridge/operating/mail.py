"""Settles what waits for a person: a packet or a dead letter."""

from typing import Any

from cns_bridge.bus.dead import replay as letters
from cns_bridge.client.connection import BusAgent
from cns_bridge.client.taken import Taken
from cns_bridge.contracts.bounce import bounce
from cns_bridge.contracts.schemas import REPLAY_SCHEMA
from cns_bridge.errors import CnsError
from cns_bridge.operating.attention import awaits_answer
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.packet import Packet


def answer(agent: BusAgent, packet: Packet, file: str | None, message: str, **keywords: Any) -> Packet:
    """Replies to a packet that is no notice. Its `file`, if it still waits, is removed once the reply is sent."""
    claim = agent.reader.claim_file(file) if file else None
    if file and claim is None:
        raise CnsError("another reader has just taken that packet")
    try:
        sent = agent.reply(packet, message, **keywords)
        if claim:
            Taken(agent.home, agent.agent_id).add(packet)
            claim.finish()
    finally:
        if claim:
            claim.release()
    assert sent
    return sent


def clear(agent: BusAgent, packet: Packet, file: str) -> bool:
    """Takes a packet that is to get no reply, and tells whoever waits for one. False if it had gone."""
    if (claim := agent.reader.claim_file(file)) is None:
        return False
    try:
        if awaits_answer(packet):
            reason = f"{agent.agent_id} cleared the {packet.header.intent} without answering it"
            notice = bounce(
                agent.agent_id, packet.header.origin_id, packet.header, reason, None, packet.thread
            )
            agent.transport.send(agent.signed(notice))
        Taken(agent.home, agent.agent_id).add(packet)
        claim.finish()
    finally:
        claim.release()
    return True


def replay(agent: BusAgent, found: letters.Found) -> None:
    """Sends a dead letter on its way again, with a note for the ledger."""
    letter = found.letter
    data = {
        "dead_letter": letter.id,
        "agent": letter.agent,
        "reason": letter.reason,
        "caused_by": [letter.id],
    }
    agent.send(Intent.SENSE, data, f"replayed {letter.id}", destination_id="transport", schema=REPLAY_SCHEMA)
    letters.replay(agent.home, found)
