"""Asks pincher for a change, reads its store, and says what a phrase would do."""

from contextlib import closing
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from cns_bridge.bus.home import Home
from cns_bridge.client.connection import BusAgent
from cns_bridge.errors import CnsError
from cns_bridge.operating.services import is_running, require_pincher
from cns_bridge.pincher.records import PINCHER, Reflex, Review
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.text import one_line

if TYPE_CHECKING:
    from cns_bridge.pincher.offer import Offer
    from cns_bridge.pincher.records import Match
    from cns_bridge.pincher.reflexes import Reflexes
    from cns_bridge.pincher.store import Store
    from cns_bridge.runtime.settings import Settings

_PATIENCE, _LOOK_EVERY = 120.0, 2.0


def ask_pincher(agent: BusAgent, schema: str, data: dict[str, Any]) -> Packet:
    """Returns pincher's reply, which comes once the change has taken effect."""
    require_pincher(agent.home)
    packet = agent.compose(Intent.COMMAND, data, "", Priority.NORMAL, PINCHER, None, schema)
    with agent.reader.expect(packet.header.packet_id) as replies:
        agent.transport.send(packet)
        absences = 0
        for _ in range(int(_PATIENCE / _LOOK_EVERY)):
            if claim := replies.claim(lambda reply: agent.answers(reply, PINCHER), _LOOK_EVERY):
                claim.finish()
                if claim.packet.is_bounce:
                    raise CnsError(claim.packet.body.message)
                return claim.packet
            absences = 0 if is_running(agent.home, PINCHER) else absences + 1
            if absences > 2:  # the supervisor would have restarted it by now
                raise CnsError("pincher has stopped; the request waits for it. See 'cns logs pincher'")
    raise TimeoutError(f"pincher did not answer within {_PATIENCE:g} s; see 'cns status'")


def open_store(home: Home) -> "closing[Store]":
    from cns_bridge.pincher.store import Store, store_file

    return closing(Store(store_file(home), read_only=True))


def dry_run(reflexes: "Reflexes", settings: "Settings", text: str) -> "Match":
    """The match, which is novel if it is too unsure for its action. Fires nothing."""
    from cns_bridge.pincher.matcher import novel

    found = reflexes.match(text)
    name = reflexes[found.reflex].action if found.reflex else None
    if name in settings.actions and (
        doubt := settings.actions[name].doubt(name, found.confidence, found.taught)
    ):
        return novel(doubt, found.nearest, found.confidence)
    return found


def would_offer(reflexes: "Reflexes", settings: "Settings", text: str) -> "list[Offer]":
    """What a stimulus that does not fire would be asked, in a thread, if its sender may run the action."""
    from cns_bridge.pincher.asking.dialogue import AGREED

    def may_run(offer: "Offer") -> bool:
        name = reflexes[offer.reflex].action
        return name not in settings.actions or not settings.actions[name].doubt(name, AGREED)

    return [] if reflexes.match(text).reflex else list(takewhile(may_run, reflexes.offers(text)))


def effect(of: Reflex | Review) -> str:
    if of.action:
        return f"action {of.action}"
    return f'reply "{one_line(of.reply, 50)}"' if of.reply else "the bare reflex chain"
