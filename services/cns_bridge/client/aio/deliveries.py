"""Deliveries for `async for`."""

import asyncio
from collections.abc import Awaitable, Callable, Generator
from typing import Self

from cns_bridge.bus.mailbox.reader import Claim, Reader
from cns_bridge.client.deliveries import Delivery, Unsettled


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


class AsyncDeliveries:
    """Not a generator: asyncio would close that some turns after the loop was left."""

    def __init__(self, reader: Reader, take: Callable[[], Awaitable[Claim | None]]) -> None:
        self._take, self._loop = take, Unsettled(reader)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> AsyncDelivery:
        try:
            await asyncio.sleep(0)  # a long backlog must not keep other tasks from running
            if self._loop.is_open and (claim := await self._take()):
                return AsyncDelivery(Delivery(claim, self._loop))
            raise StopAsyncIteration
        except BaseException:  # whose traceback would keep this object alive
            self._loop.close()
            raise

    async def aclose(self) -> None:
        self._loop.close()

    def __del__(self) -> None:
        self._loop.close()
