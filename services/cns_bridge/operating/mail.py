"""Settles what waits for a person: a packet, a question or a dead letter."""

from typing import Any

from cns_bridge.bus.dead import replay as letters
from cns_bridge.client.connection import BusAgent
from cns_bridge.client.taken import Taken
from cns_bridge.contracts.schemas import REPLAY_SCHEMA, SETTLE_SCHEMA
from cns_bridge.errors import CnsError
from cns_bridge.operating.services import is_running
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


def settle_question(human: BusAgent, question_id: str, text: str, *, dismiss: bool = False) -> bool:
    """Says whether that has taken effect. If not, it waits for the escalator."""
    from cns_bridge.escalator.listing import withdraw

    if at_once := is_running(human.home) and is_running(human.home, "escalator"):
        (human.dismiss_question if dismiss else human.answer_question)(question_id, text)
    else:
        data = {"question": question_id, "dismiss": dismiss}
        human.send(Intent.COMMAND, data, text, destination_id="escalator", schema=SETTLE_SCHEMA)
    withdraw(human, question_id)
    return at_once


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
