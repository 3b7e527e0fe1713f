"""Deliveries for `async for`."""

from collections.abc import Awaitable, Generator

from cns_bridge.client.deliveries import Delivery


class _Done:
    def __await__(self) -> Generator[None, None, None]:
        yield from ()


class AsyncDelivery:
    """A `Delivery` whose verbs can be awaited. They act when called, so a forgotten `await` loses nothing."""

    def __init__(self, delivery: Delivery) -> None:
        self.packet, self.attempt, self._delivery = delivery.packet, delivery.attempt, delivery

    def ack(self) -> Awaitable[None]:
        self._delivery.ack()
        return _Done()

    def retry(self, after: float | None = None) -> Awaitable[None]:
        self._delivery.retry(after)
        return _Done()

    def reject(self, reason: str = "the worker rejected it") -> Awaitable[None]:
        self._delivery.reject(reason)
        return _Done()
