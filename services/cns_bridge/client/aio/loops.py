"""Loops over packets for asyncio. What a loop has not got past stays in the inbox, as with `Loop`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from typing import TypeVar

from cns_bridge.bus.mailbox.loops import Unsettled
from cns_bridge.bus.mailbox.reader import Claim, Reader
from cns_bridge.client.deliveries import Delivery
from cns_bridge.client.jobs.running import Done
from cns_bridge.protocol.packet import Packet

Item = TypeVar("Item")


class AsyncLoop(AsyncIterator[Item]):
    """`Loop` for `async for`. Not a generator: asyncio would close that some turns after the loop was left."""

    def __init__(
        self,
        held: Unsettled,
        take: Callable[[], Awaitable[Claim | None]],
        give: Callable[[Claim], Item],
        original: object = None,
    ) -> None:
        self._held, self._take, self._give = held, take, give
        self._original = original  # which would let go of our packet if it were dropped first

    def __aiter__(self) -> "AsyncLoop[Item]":
        return AsyncLoop(self._held, self._take, self._give, self)

    async def __anext__(self) -> Item:
        self._held.move_on()
        try:
            await asyncio.sleep(0)  # a long backlog must not keep other tasks from running
            if self._held.is_open and (claim := await self._take()):
                return self._give(claim)
            raise StopAsyncIteration
        except BaseException:  # whose traceback would keep this object alive
            self._held.leave()
            raise

    async def aclose(self) -> None:
        self._held.end()

    def __del__(self) -> None:
        self._held.leave()


class AsyncDelivery:
    """A `Delivery` whose verbs can be awaited. They act when called, so a forgotten `await` loses nothing."""

    def __init__(self, delivery: Delivery) -> None:
        self.packet, self.attempt = delivery.packet, delivery.attempt
        self._delivery = delivery

    def ack(self) -> Awaitable[None]:
        self._delivery.ack()
        return Done()

    def retry(self, after: float | None = None) -> Awaitable[None]:
        self._delivery.retry(after)
        return Done()

    def reject(self, reason: str = "the worker rejected it") -> Awaitable[None]:
        self._delivery.reject(reason)
        return Done()


class Waiting(list[Packet]):
    """The packets that wait, still in the inbox. A loop over the list removes each as it moves past it.

    Only the packet in hand is claimed, so a kill counts against no other. The loop passes over one that
    another reader has taken since the list was made.
    """

    def __init__(self, reader: Reader) -> None:
        reader.announce()
        found = reader.waiting()
        super().__init__(packet for _, packet in found)
        self._reader = reader
        # Those not yet removed, by identity. Each is kept here too, so that its id is not used again.
        self._files = {id(packet): (name, packet) for name, packet in found}

    def __iter__(self) -> Iterator[Packet]:
        return self._removing(super().__iter__())

    def __reversed__(self) -> Iterator[Packet]:
        return self._removing(super().__reversed__())

    def _removing(self, packets: Iterable[Packet]) -> Iterator[Packet]:
        reader, held = self._reader, Unsettled(self._reader)
        try:
            for packet in packets:
                if id(packet) not in self._files:
                    yield packet
                    continue
                name, _ = self._files[id(packet)]
                if claim := reader.claim_file(name) or reader.seek_file(name):
                    self._files[id(packet)] = claim.stem.file, packet  # its name if it goes back
                    yield held.lend(claim)
                    held.move_on()
                    del self._files[id(packet)]
        finally:
            held.leave()
