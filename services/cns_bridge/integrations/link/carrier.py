"""Carries one peer's frames through the broker, and connects again for as long as it takes."""

import asyncio
import time
from collections.abc import Callable

from cns_bridge.bus.clock import steady
from cns_bridge.integrations.link.broker import Broker, BrokerError
from cns_bridge.integrations.link.exchange import Exchange
from cns_bridge.integrations.link.state import Report
from cns_bridge.integrations.racing import race

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_FORGERY_IS_NEWS = 10.0


class Carrier:
    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self._broker = Broker(exchange.peer, self._on_frame)
        self._arrived: list[bytes] = []
        self._stirred = asyncio.Event()
        self._trouble: str | None = "connecting"

    def report(self) -> Report:
        exchange, name = self.exchange, self.exchange.peer.name
        if self._trouble:
            return Report("down", self._trouble, None, exchange.far_agents)
        if exchange.sender.is_open:
            return Report("up", None, round(exchange.sender.round_trip or 0.0, 3), exchange.far_agents)
        why = f"the broker is reached, but {name} does not answer"
        if steady() - exchange.forged < _FORGERY_IS_NEWS:
            why = f"{name} has another key; make a new one with 'cns link rotate {name}'"
        return Report("waiting", why, None, exchange.far_agents)

    async def run(self) -> None:
        """Ends only by a fault of this machine."""
        pause = _FIRST_PAUSE
        while True:
            began = time.monotonic()
            try:
                async with self._broker.connected():
                    self._trouble = None
                    await race(self._carry(), self._broker.check())
            except BrokerError as error:
                self._trouble = str(error)
            self.exchange.start_afresh()
            pause = _FIRST_PAUSE if time.monotonic() - began > 10 else min(2 * pause, _LONGEST_PAUSE)
            await asyncio.sleep(pause)

    def _on_frame(self, data: bytes) -> None:
        self._arrived.append(data)
        self._stirred.set()

    async def _carry(self) -> None:
        loop, exchange = asyncio.get_running_loop(), self.exchange
        inbox = exchange.departures.inbox
        watcher, _ = inbox.attend()
        detach: Callable[[], None] = watcher.attach(loop, self._attend)
        try:
            while True:
                self._stirred.clear()
                arrived, self._arrived = self._arrived, []
                for data in arrived:
                    exchange.receive(data)
                _, look_at = inbox.attend()
                sealed, pause = exchange.turn(self._broker.max_payload)
                for data in sealed:
                    await self._broker.publish(data)
                timer = loop.call_later(min(pause, look_at - time.monotonic()), self._stirred.set)
                await self._stirred.wait()
                timer.cancel()
        finally:
            detach()
            inbox.close()  # or its events would pile up unread

    def _attend(self) -> None:
        self.exchange.departures.inbox.attend()
        if self.exchange.departures.is_ready and self.exchange.sender.room:
            self._stirred.set()
