"""Which of a person's mail needs them."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from cns_bridge.bus.home import Home
from cns_bridge.contracts import confirm
from cns_bridge.errors import CnsError
from cns_bridge.operating.backlogs import read_packet, waiting_files
from cns_bridge.operating.wording import counted, is_question
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.packet import Packet

Mail = list[tuple[str, Packet]]  # each with its file's name

_MOST_READ = 1000


@dataclass(frozen=True)
class HumansMail:
    """`requests` are for a yes. Someone waits for an answer to each of `asked`. `others` need nobody."""

    alerts: Mail = field(default_factory=list)
    requests: Mail = field(default_factory=list)
    asked: Mail = field(default_factory=list)
    others: Mail = field(default_factory=list)


def sorted_out(waiting: Iterable[tuple[str, Packet]]) -> HumansMail:
    """Without the escalator's questions, which are open whether or not their packets wait."""
    mail = HumansMail()
    for file, packet in waiting:
        if confirm.is_request(packet):
            pile = mail.requests if packet.data["deadline"] > time.time() else mail.others
        elif is_question(packet):
            continue
        elif awaits_answer(packet):
            pile = mail.asked
        else:
            pile = mail.alerts if _is_alarming(packet) else mail.others
        pile.append((file, packet))
    return mail


def needs_you(home: Home) -> dict[str, int]:
    """Counts of what in the inbox of human needs them, among its most urgent packets. It takes nothing."""
    waiting = []
    if not home.is_joined:
        for file in waiting_files(home, home.registry.get(HUMAN))[:_MOST_READ]:
            with suppress(OSError, CnsError):
                waiting.append((file.name, read_packet(home, HUMAN, file)))
    mail = sorted_out(waiting)
    return {"alerts": len(mail.alerts), "confirmations": len(mail.requests), "asked": len(mail.asked)}


def in_words(needs: dict[str, int]) -> str:
    """Of `needs_you`. Empty if nothing does."""
    words = {
        "alerts": counted(needs["alerts"], "alert"),
        "confirmations": f"{counted(needs['confirmations'], 'action')} to confirm",
        "asked": f"{counted(needs['asked'], 'request')} for an answer",
    }
    return ", ".join(words[kind] for kind in words if needs[kind])


def awaits_answer(packet: Packet) -> bool:
    """A query or a command. Nobody waits on a publication, and a request for a yes has its own deadline."""
    asks = packet.header.intent in (Intent.QUERY, Intent.COMMAND)
    return asks and not (packet.is_notice or packet.topic or confirm.is_request(packet))


def _is_alarming(packet: Packet) -> bool:
    """An alert, or other news of high priority. A reply's priority is only that of its request."""
    header = packet.header
    if header.intent == Intent.ALERT or confirm.is_too_late(packet):
        return True
    if header.intent == Intent.ESCALATION and packet.data.get("recipient") in (HUMAN, "escalator"):
        return False  # a reminder of something that has its own place
    return header.priority >= Priority.HIGH and header.intent != Intent.RESPONSE and not packet.is_notice
