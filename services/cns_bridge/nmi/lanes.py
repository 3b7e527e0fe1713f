"""Bounds how many actions run and wait.

Each action has two lanes, one for reflexes and one for the rest, so nothing waits behind a different
action or a less urgent use of the same one.
"""

from collections import Counter, defaultdict, deque
from math import inf

from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.nmi.orders import Order
from cns_bridge.runtime.settings.actions import ActionSettings

Lane = tuple[str | None, bool]


def _lane(order: Order) -> Lane:
    return order.action, order.is_reflex


class Lanes:
    """Who runs and who waits. An order that waits stays claimed in the inbox, so a crash loses nothing."""

    def __init__(self, actions: dict[str, ActionSettings], max_waiting: int) -> None:
        self._actions, self._max_waiting = actions, max_waiting
        self._running: Counter[Lane] = Counter()
        self._queues: defaultdict[Lane, deque[tuple[float, str, Order]]] = defaultdict(deque)
        self.waiting: dict[str, Claim | None] = {}

    @property
    def is_busy(self) -> bool:
        return self._running.total() > 0

    def must_wait(self, order: Order) -> bool:
        lane = _lane(order)
        return order.action in self._actions and (self._is_full(lane) or bool(self._queues[lane]))

    def join(self, order: Order, claim: Claim | None) -> bool:
        """False if too many wait already."""
        queue = self._queues[_lane(order)]
        if len(queue) >= self._max_waiting:
            return False
        queue.append((order.start_by, order.key, order))
        self.waiting[order.key] = claim
        return True

    def start_over(self, max_waiting: int) -> list[tuple[Order, Claim | None]]:
        """Gives back all who wait. Those that run are still counted."""
        waiting = [
            (order, self.waiting.pop(key)) for queue in self._queues.values() for _, key, order in queue
        ]
        self._queues.clear()
        self._max_waiting = max_waiting
        return waiting

    def enter(self, order: Order) -> None:
        self._running[_lane(order)] += 1

    def leave(self, order: Order) -> None:
        self._running[_lane(order)] -= 1

    def next_due(self, now: float) -> tuple[Order, Claim | None] | None:
        """Removes an order whose turn has come, or that is too late to start. Reflexes come first."""
        for lane in sorted(self._queues, key=lambda lane: not lane[1]):
            queue, full = self._queues[lane], self._is_full(lane)
            for place, (start_by, key, order) in enumerate(queue):
                if not full or start_by < now:
                    del queue[place]
                    return order, self.waiting.pop(key)
        return None

    def next_deadline(self) -> float:
        return min((entry[0] for queue in self._queues.values() for entry in queue), default=inf)

    def _is_full(self, lane: Lane) -> bool:
        return self._running[lane] >= self._actions[str(lane[0])].workers
