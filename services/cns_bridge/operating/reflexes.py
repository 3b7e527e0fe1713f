"""Asks pincher for a change, reads its store, and says what a phrase would do."""

from collections.abc import Mapping
from contextlib import closing
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

from cns_bridge.bus.home import Home
from cns_bridge.client.connection import BusAgent
from cns_bridge.errors import CnsError
from cns_bridge.operating.services import is_running, require_pincher
from cns_bridge.pincher.records import PINCHER, Lesson, Reflex, Review, novel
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


class Changed(NamedTuple):
    """`change` is what an undo takes, or None if all was so already. `lost` has a sentence for each loss."""

    said: str
    facts: dict[str, Any]
    change: int | None
    lost: list[str]


class WouldLose(CnsError):
    """Nothing was changed. To go ahead, ask again with this `yes`."""

    def __init__(self, losses: list[str], yes: str) -> None:
        super().__init__(" ".join(losses))
        self.losses, self.yes = losses, yes


def _ask_pincher(agent: BusAgent, schema: str, data: dict[str, Any]) -> Packet:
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


def change_reflexes(agent: BusAgent, schema: str, data: dict[str, Any], yes: bool | str) -> Changed:
    """`yes` is True for any loss, and False for all but surprises. To be asked about every loss, give "".

    Then this raises WouldLose, whose `yes` agrees to just those losses.
    """
    reply = _ask_pincher(agent, schema, {**data, "yes": yes})
    facts = dict(reply.data)
    if "would_lose" in facts:
        raise WouldLose(facts["would_lose"], facts["yes"])
    change, lost = facts.pop("change", None), facts.pop("lost", [])
    return Changed(reply.text, facts, change, lost)


def taught_in_words(counts: Mapping[str, int]) -> str:
    words = {"added": "new", "known": "known already", "moved": "taken from another reflex"}
    return ", ".join(f"{counts[key]:,} {word}" for key, word in words.items() if counts[key])


def open_store(home: Home) -> "closing[Store]":
    from cns_bridge.pincher.store import Store, store_file

    return closing(Store(store_file(home), read_only=True))


def lessons_of(store: "Store", name: str) -> list[Lesson]:
    """A reflex's examples, and then its counter-examples."""
    return [one for one in (*store.lessons(), *store.counters()) if one.reflex == name]


def dry_run(reflexes: "Reflexes", settings: "Settings", text: str) -> "Match":
    """The match, which is novel if it is too unsure for its action. Fires nothing."""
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
