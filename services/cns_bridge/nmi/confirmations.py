"""Orders that wait for someone's yes: asking, judging the answer, and the deadline.

An order is saved before anyone is asked, and its packets have derived ids, so a restart sends them again
and the transport routes them once.
"""

import json
from collections import Counter
from collections.abc import Mapping
from math import inf

from cns_bridge.client.connection import BusAgent
from cns_bridge.contracts.confirm import Confirmation, is_yes, wants_receipt
from cns_bridge.contracts.schemas import CONFIRM_SCHEMA, WAITING_SCHEMA
from cns_bridge.errors import PacketError
from cns_bridge.nmi.orders import Letter, Order
from cns_bridge.nmi.store import Store
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.text import one_line
from cns_bridge.runtime.metrics import Metrics
from cns_bridge.runtime.settings.actions import ActionSettings
from cns_bridge.timing.spans import format_span

MAX_OPEN = 100  # for one action and one sender, so that a flood shuts out nobody else
_ENDED_KEPT = 1000
_CLOCK_JITTER = 1.0
_TOO_LATE = {
    "expired": "Too late: the request to confirm {} had expired, and nothing was run.",
    "refused": "Too late: {} had been refused already, and nothing was run.",
    "given": "Too late: {} had been confirmed already, and this answer does not stop it.",
}

# An order whose wait is over, and why it may not run. No reason means that it may.
Verdict = tuple[Order, str]


class Confirmations:
    def __init__(
        self, agent: BusAgent, store: Store, actions: Mapping[str, ActionSettings], metrics: Metrics
    ) -> None:
        self._agent, self._store, self._actions = agent, store, actions
        self._clock = agent.home.clock
        self._open: dict[str, Order] = {}
        self._ended: dict[str, tuple[Order, str]] = {}  # each with its outcome
        self._counts: Counter[tuple[str | None, str]] = Counter()
        self._outcomes = metrics.counters(
            "confirmations_total",
            "Requests to confirm an action, by how they ended.",
            "outcome",
            ("given", "refused", "expired"),
        )
        metrics.gauge("confirmations_open", "Actions that wait for a yes.").set_function(self._open.__len__)

    def ask(self, order: Order, asked: str) -> str:
        """Begins the wait, or says why it cannot. From here on, the order's deadline is that of the wait."""
        if self._counts[order.action, order.sender] >= MAX_OPEN:
            return f"{MAX_OPEN} requests from {order.sender} to run {order.action} wait for a yes already"
        action = self._actions[str(order.action)]
        order.asked, order.description = asked, action.description
        order.asked_at, order.patience = self._clock.now(), action.confirm_seconds
        order.expires = self._deadline(order)
        self._store.hold(order)
        return self.resume(order)

    def resume(self, order: Order) -> str:
        """As `ask`, for an order that is saved."""
        if not (order.action and order.asked):
            return "the saved request names no action, or nobody to confirm it"
        request = _describe(order, order.expires or 0.0)
        try:
            self._agent.send_many([_query(order, request), _word(order, request)])
        except PacketError as error:
            return f"{order.asked} could not be asked to confirm {order.action}: {error}"
        self._open[request.id] = order
        self._counts[order.action, order.sender] += 1
        return ""

    def concerns(self, packet: Packet) -> bool:
        about = packet.header.correlation_id
        return about in self._open or about in self._ended or wants_receipt(packet)

    def answer(self, packet: Packet) -> Verdict | None:
        """None if the packet settles nothing. Raises PacketError for an answer from the wrong agent."""
        about = str(packet.header.correlation_id)
        order, outcome = (
            (self._open[about], None) if about in self._open else self._ended.get(about, (None, None))
        )
        if order is None:  # it ended before this process began
            self._tell(packet, "Too late: that request had been settled already, or had expired.", late=True)
            return None
        if packet.header.intent == Intent.ESCALATION or (packet.is_notice and not packet.is_bounce):
            return None
        if packet.is_bounce:
            if about not in self._open or packet.sender not in (order.asked, "transport"):
                return None
            order.answer_id = packet.id
            reason = (
                f"{order.asked} could not be asked to confirm {order.action}: {one_line(packet.text, 300)}"
            )
            return self._close(about, "refused"), reason
        # A pool answers in the name that was asked.
        if packet.sender != order.asked or (
            order.asked == HUMAN and "author" in envelope.of(packet.body.data)
        ):
            raise PacketError(f"only {order.asked}, who was asked, can confirm {order.action}")
        word = "given" if is_yes(packet.text) else "refused"
        if outcome not in (None, word) or (outcome is None and _has_lapsed(order, self._clock.now())):
            self._tell(packet, _TOO_LATE[outcome or "expired"].format(order.action), late=True)
            return None if outcome else self._lapse(about)
        if wants_receipt(packet):
            self._tell(packet, f"Your answer about {order.action} stands.", late=False)
        if outcome:  # the same answer again
            return None
        order.answer_id = packet.id
        if word == "refused":
            reason = (
                f"{order.asked} did not confirm {order.action}: the answer was {_quoted(packet.text, 80)}"
            )
            return self._close(about, "refused"), reason
        order.confirmed, order.expires = True, self._deadline(order)
        self._store.hold(order)
        return self._close(about, "given"), ""

    def next_lapsed(self) -> Verdict | None:
        now = self._clock.now() if self._open else 0.0
        about = next((about for about, order in self._open.items() if _has_lapsed(order, now)), None)
        return self._lapse(about) if about else None

    def seconds_to_wait(self) -> float:
        ends = [order.asked_at + order.patience for order in self._open.values()]
        return min(ends) - self._clock.now() if ends else inf

    def listed(self, reader: str) -> list[Confirmation]:
        """Those that `reader` was asked, or for human all. The most pressing is first."""
        orders = (order for order in self._open.values() if reader in (HUMAN, order.asked))
        found = (_describe(order, self._deadline(order)) for order in orders)
        return sorted(found, key=lambda request: request.deadline)

    def _lapse(self, about: str) -> Verdict:
        order = self._close(about, "expired")
        return (
            order,
            f"the confirmation expired: {order.asked} did not confirm {order.action} {_within(order)}",
        )

    def _close(self, about: str, outcome: str) -> Order:
        order = self._open.pop(about)
        self._counts[order.action, order.sender] -= 1
        self._outcomes[outcome].inc()
        if outcome == "expired" or order.asked == HUMAN:  # a person may answer in two places
            self._ended[about] = order, outcome
            if len(self._ended) > _ENDED_KEPT:
                del self._ended[next(iter(self._ended))]
        return order

    def _tell(self, answer: Packet, text: str, *, late: bool) -> None:
        """One id for either, so that an answer which is handled twice is not called late the second time."""
        packet_id = derived_id("nmi", "too late", str(answer.header.correlation_id), answer.id)
        self._agent.reply(answer, text, data={"too_late": late}, packet_id=packet_id)

    def _deadline(self, order: Order) -> float:
        return order.asked_at + order.patience - self._clock.ahead()


def _describe(order: Order, deadline: float) -> Confirmation:
    assert order.action and order.asked
    return Confirmation(
        order.id_for("confirm"),
        order.action,
        order.description,
        order.slots,
        order.pulse.stimulus,
        order.cause,
        order.sender,
        order.asked,
        deadline,
    )


def _has_lapsed(order: Order, now: float) -> bool:
    """Also if the machine came back with an earlier time, since nothing then says how long it has waited."""
    return not order.asked_at - _CLOCK_JITTER <= now <= order.asked_at + order.patience


def _within(order: Order) -> str:
    return f"within {format_span(order.patience)}"


def _quoted(text: str, width: int) -> str:
    return json.dumps(one_line(text, width), ensure_ascii=False)


def _query(order: Order, request: Confirmation) -> Letter:
    """What will run comes first, where a sender's words cannot push it out of sight."""
    slots = f" {one_line(json.dumps(order.slots, ensure_ascii=False), 1000)}" if order.slots else ""
    description = f" ({one_line(request.description, 200)})" if request.description else ""
    words = _quoted(request.stimulus or "", 300)
    why = {
        "stimulus": f"{order.sender} said {words}",
        "model": f"A model chose it when {order.sender} said {words}",
        "trigger": one_line(request.stimulus or "", 300),
        "schedule": one_line(request.stimulus or "", 300),
        "pulse": f"{order.sender} sent the pulse {order.pulse.intent_type} "
        f"{list(order.pulse.target_coordinates)}{f' with {words}' if request.stimulus else ''}",
    }[order.cause]
    message = f"Run {order.action}{slots}{description}? {why}. Reply yes {_within(order)}."
    data = {**request.to_dict(), "caused_by": [order.packet_id]}
    return order.letter("confirm", request.asked, Intent.QUERY, CONFIRM_SCHEMA, message, data)


def _word(order: Order, request: Confirmation) -> Letter:
    """Tells the sender that it waits. The telemetry follows, as a second answer."""
    data = {
        **order.match,
        **request.to_dict(),
        "outcome": "waiting",
        "say": None,
        "caused_by": [order.packet_id],
    }
    data["confirmation"] = data.pop("id")
    message = f"waiting for {order.asked} to confirm {order.action} {_within(order)}"
    letter = order.letter("waiting", order.sender, Intent.RESPONSE, WAITING_SCHEMA, message, data)
    return {**letter, "correlation_id": order.answers, "thread": order.thread}
