"""What a packet asks of a model, and whose question it is. No I/O."""

from dataclasses import dataclass, field
from math import inf
from typing import Any, Self

from cns_bridge.context.turns import MOST_TURNS, Turn
from cns_bridge.contracts.schemas import QUESTION_SCHEMA
from cns_bridge.contracts.slots import Offer
from cns_bridge.errors import WorkFailed
from cns_bridge.protocol import envelope
from cns_bridge.protocol.names import SERVICES
from cns_bridge.protocol.packet import Packet

_SHOWN_OF_AN_ATTEMPT = ("tier", "outcome", "reason")


@dataclass
class Request:
    """`turns` are newest first. `facts` is the rest of the context, as lists of values by their kind.

    A question from a ladder brings its turns with it. Any other has `thread`, under which they are kept.
    """

    text: str
    asker: str
    data: dict[str, Any] = field(default_factory=dict)
    offers: dict[str, Offer] = field(default_factory=dict)
    max_tokens: int | None = None
    thread: str | None = None
    turns: list[Turn] = field(default_factory=list)
    facts: dict[str, list[Any]] = field(default_factory=dict)
    expires: float = inf

    @classmethod
    def read(cls, packet: Packet, first_seen: float | None) -> Self:
        data = packet.data
        if not packet.text.strip():
            raise WorkFailed("the packet has no message to put to the model")
        offers = dict.fromkeys(_actions(data), Offer())
        request = cls(packet.text, packet.sender, offers=offers, max_tokens=_limit(data))
        if packet.body.schema == QUESTION_SCHEMA:
            try:
                request._read_question(data, first_seen)
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                raise WorkFailed(f"its data is not that of a {QUESTION_SCHEMA}: {error!r:.200}") from None
        else:
            request.data = {key: value for key, value in data.items() if key not in ("actions", "max_tokens")}
            # A service speaks for many, whose threads would mix.
            request.thread = None if packet.sender in SERVICES else packet.thread
        if files := envelope.of(packet.body.data).get("attachments"):
            request.facts["attachment that you cannot open"] = [file["name"] for file in files]
        return request

    def _read_question(self, data: dict[str, Any], first_seen: float | None) -> None:
        """All of this is the sender's to give. Only a name opens what others keep, so only that needs trust."""
        ours = self.asker == "escalator"
        if ours:
            self.asker = data["asker"]
        if not ours and first_seen is not None and "seconds" in data:  # another host's clock may differ
            self.expires = first_seen + float(data["seconds"])
        elif data.get("expires") is not None:
            self.expires = float(data["expires"])
        self.data = envelope.without(dict(data.get("context") or {}))
        turns = data.get("turns", [])[-MOST_TURNS:][::-1]
        self.turns = [Turn(**turn) if ours else Turn.of(turn["asked"], turn["answered"]) for turn in turns]
        self.offers |= {
            name: Offer.from_dict(offer)
            for name, offer in data.get("offers", {}).items()
            if name in self.offers
        }
        if data.get("stimulus"):
            self.facts["stimulus"] = [{"sensor": data["asker"], "no reflex fired": self.data.get("reason")}]
            self.data = dict(self.data.get("data", {}))
        lower = []
        for attempt in data.get("attempts", ()):
            shown = {key: attempt[key] for key in _SHOWN_OF_AN_ATTEMPT}
            if attempt["tier"] == data.get("best_tier"):
                lower.append({**shown, "answer": data["best_answer"]})
            elif attempt["tier"] != "mechanical" and attempt["outcome"] in ("unsure", "no_answer"):
                lower.append(shown)
        self.facts["lower tier"] = lower
        self.facts["near reflex that did not fire"] = list(data.get("nearest", ()))


def _actions(data: dict[str, Any]) -> list[str]:
    actions = data.get("actions") or []
    if not isinstance(actions, list) or not all(isinstance(name, str) for name in actions):
        raise WorkFailed(f"data.actions must be a list of names, not {actions!r:.80}")
    return actions


def _limit(data: dict[str, Any]) -> int | None:
    limit = data.get("max_tokens")
    if limit is not None and (type(limit) is not int or limit < 1):
        raise WorkFailed(f"data.max_tokens must be a whole number from 1 up, not {limit!r:.80}")
    return limit
