"""Carries one peer's frames through the broker, and connects again for as long as it takes."""

import asyncio
import time
from collections.abc import Callable

from cns_bridge.bus.timing.clock import steady
from cns_bridge.integrations.bridging.connecting import keep_trying
from cns_bridge.integrations.link.broker import Broker, BrokerError
from cns_bridge.integrations.link.exchange import Exchange
from cns_bridge.integrations.link.state import Report


class Carrier:
    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self._broker = Broker(exchange.peer, self._on_frame)
        self._arrived: list[bytes] = []
        self._changed = asyncio.Event()
        self._trouble: str | None = "connecting"

    def report(self) -> Report:
        return self.exchange.health.report(self._trouble, self.exchange.far_agents, steady())

    async def run(self) -> None:
        """Ends only by a fault of this machine."""
        await keep_trying(self._attempt, first_pause=0.1, longest_pause=2.0)

    async def _attempt(self) -> None:
        try:
            await self._broker.serve(self._carry)
        except BrokerError as error:
            self._trouble = str(error)
        self.exchange.disconnected()

    def _on_frame(self, data: bytes) -> None:
        self._arrived.append(data)
        self._changed.set()

    async def _carry(self) -> None:
        loop, exchange = asyncio.get_running_loop(), self.exchange
        self._trouble = None
        exchange.max_payload = self._broker.max_payload
        exchange.connected()
        inbox = exchange.departures.inbox
        watcher, _ = inbox.attend()
        detach: Callable[[], None] = watcher.attach(loop, self._attend)
        try:
            while not exchange.is_clogged:
                self._changed.clear()
                exchange.max_payload = self._broker.max_payload
                arrived, self._arrived = self._arrived, []
                for data in arrived:
                    exchange.receive(data)
                _, look_at = inbox.attend()
                sealed, pause = exchange.turn()
                for data in sealed:
                    await self._broker.publish(data)
                self._broker.round_trip = exchange.sender.round_trip or 0.0
                timer = loop.call_later(min(pause, look_at - time.monotonic()), self._changed.set)
                await self._changed.wait()
                timer.cancel()
            raise BrokerError("the line has slowed down, so what was queued for it is dropped and sent again")
        finally:
            detach()
            inbox.close()  # or its events would pile up unread

    def _attend(self) -> None:
        self.exchange.departures.inbox.attend()
        if self.exchange.departures.is_ready and self.exchange.sender.has_room:
            self._changed.set()
