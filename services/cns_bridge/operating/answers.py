"""A person's answers to questions and to requests for a yes. Only the first counts, and a later one is told so."""

from contextlib import suppress
from typing import Any

from cns_bridge.bus.home import Home
from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.presence.online import listing
from cns_bridge.client.connection import BusAgent
from cns_bridge.contracts import confirm
from cns_bridge.contracts.schemas import SETTLE_SCHEMA
from cns_bridge.errors import CnsError
from cns_bridge.operating import mail
from cns_bridge.operating.backlogs import read_packet
from cns_bridge.operating.services import is_running
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import new_id
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.packet import Packet

_RECEIPT_WITHIN = 10.0


class TooLateError(CnsError):
    """What was to be settled had been settled already, or had expired."""


def unsettled_questions(home: Home, reader: str = HUMAN) -> list[dict[str, Any]]:
    """The open questions, less those whose answer is on its way to the escalator."""
    from cns_bridge.escalator.listing import open_questions

    settled = _answers_under_way(home)  # first, since an answer leaves only once its question is closed
    return [one for one in open_questions(home, reader) if one["id"] not in settled]


def require_unsettled(home: Home, question_id: str) -> None:
    """A host that joined cannot tell."""
    if not (home.is_joined or any(one["id"] == question_id for one in unsettled_questions(home))):
        raise TooLateError("Too late: that question had been settled already, or had expired.")


def settle_question(human: BusAgent, question_id: str, text: str, *, dismiss: bool = False) -> bool:
    """Says whether that has taken effect. If not, it waits for the escalator."""
    from cns_bridge.escalator.listing import withdraw

    require_unsettled(human.home, question_id)
    if at_once := is_running(human.home) and is_running(human.home, "escalator"):
        (human.dismiss_question if dismiss else human.answer_question)(question_id, text)
    else:
        data = {"question": question_id, "dismiss": dismiss}
        human.send(Intent.COMMAND, data, text, destination_id="escalator", schema=SETTLE_SCHEMA)
    withdraw(human, question_id)
    return at_once


def settle_confirmation(human: BusAgent, request_id: str, word: str) -> tuple[Packet, bool]:
    """The answer that was sent, and whether nmi has taken it. If not, it waits for nmi. Raises TooLateError."""
    answer_id, can_tell = new_id(), is_running(human.home) and is_running(human.home, "nmi")
    options: dict[str, Any] = {"packet_id": answer_id, "data": confirm.WITH_RECEIPT if can_tell else {}}
    waiting = [
        (file, one) for file, one in human.reader.waiting() if (one.sender, one.id) == ("nmi", request_id)
    ]
    with human.reader.expect(answer_id) as replies:
        if waiting:
            file, request = waiting[0]
            sent = mail.answer(human, request, file, word, **options)
        else:
            sent = human.tell("nmi", word, intent=Intent.RESPONSE, correlation_id=request_id, **options)
        claim = replies.claim(lambda reply: human.answers(reply, "nmi"), _RECEIPT_WITHIN if can_tell else 0)
    if claim:
        claim.finish()
        if confirm.is_too_late(claim.packet):
            raise TooLateError(claim.packet.text)
        if claim.packet.is_bounce:
            raise CnsError(claim.packet.text)
    return sent, claim is not None


def _answers_under_way(home: Home) -> set[str | None]:
    """The ids of the questions that they settle. The mailboxes are read in the order that mail moves."""
    found, human = set(), filenames.tag(HUMAN)
    mailboxes = [(HUMAN, home.registry.get(HUMAN).outbox)]
    if home.registry.has("escalator"):
        mailboxes.append(("escalator", home.registry.get("escalator").inbox))
    for owner, folder in mailboxes:
        for name in listing(folder) or []:
            if (stem := filenames.stem_within(name)) and stem.sender == human:
                with suppress(OSError, CnsError):
                    found.add(_question_settled_by(read_packet(home, owner, folder / name)))
    return found


def _question_settled_by(packet: Packet) -> str | None:
    if packet.body.schema == SETTLE_SCHEMA:
        return str(packet.data.get("question"))
    return packet.header.correlation_id if packet.text.strip() or packet.data else None
