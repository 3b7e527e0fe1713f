"""Proves, again and again, that nothing is held up between the broker and the bridge.

An MQTT message carries no time. But one that arrives after the answer to a probe reached the broker after
that probe was sent, and this bounds its age.
"""

import asyncio
from collections.abc import Callable
from functools import partial

from cns_bridge.bus.timing.clock import Clock
from cns_bridge.integrations.mqtt.broker import Connection

# Some brokers send a backlog a few messages at a time, and answer a probe in between. So after a connection or a
# stall, a probe counts only if fewer than this came while it was out. A stream that never pauses ends the doubt too.
_SMALLEST_WINDOW, _MOST_DOUBTED = 10, 100
_A_STALL = 2.0


class Probing:
    """`on_clear` is told each time up to which the path has been proved clear."""

    def __init__(self, connection: Connection, clock: Clock, on_clear: Callable[[float], None]) -> None:
        self._connection, self._clock, self._on_clear = connection, clock, on_clear
        self.messages = 0  # that the broker would hold in a backlog; the receiver counts them
        self._doubts_left = _MOST_DOUBTED if connection.terms.has_session else 0
        self._was_late = False

    async def keep_on(self, interval: Callable[[], float]) -> None:
        """It does not wait for answers, since the probes also tell the broker that the bridge lives."""
        while True:
            await asyncio.sleep(min(interval(), self._connection.terms.keepalive / 3))
            self.probe()

    def probe(self, then: Callable[[], None] | None = None) -> None:
        """`then` is called once all that the broker had until now has arrived."""
        self._connection.probe(partial(self._answered, self._clock.now(), self.messages, then))

    def _answered(self, sent: float, messages: int, then: Callable[[], None] | None) -> None:
        is_late = self._clock.now() - sent > _A_STALL
        if is_late and not self._was_late:
            self._doubts_left = _MOST_DOUBTED
        self._was_late = is_late
        if self._doubts_left and self.messages - messages >= _SMALLEST_WINDOW:
            self._doubts_left -= 1
            self.probe(then)
            return
        self._doubts_left = 0
        self._on_clear(sent)
        if then:
            then()
