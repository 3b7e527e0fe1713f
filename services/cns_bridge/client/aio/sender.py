"""Writes a coroutine's packets without blocking the event loop on a flush."""

import asyncio
from collections.abc import Sequence

from cns_bridge.client.filesystem import FileSystemTransport
from cns_bridge.protocol.packet import Packet


class AsyncSender:
    """One write at a time on the loop's executor. Whatever is sent meanwhile shares the next write's flush.

    Packets keep the order of the calls. A cancelled call's packets are either all sent or not sent at all.
    """

    def __init__(self, transport: FileSystemTransport) -> None:
        self._transport = transport
        self._queued: list[tuple[Sequence[Packet], asyncio.Future[None]]] = []
        self._task: asyncio.Task[None] | None = None

    async def send(self, packets: Sequence[Packet]) -> None:
        settings = self._transport.settings
        if len(packets) == 1 and not settings.flushes and self._task is None:
            self._transport.send(packets[0])  # quicker than handing it to a thread
            return
        for packet in packets:
            packet.to_bytes(settings.limits)  # an invalid packet must fail its own call, and no other
        sent = asyncio.get_running_loop().create_future()
        self._queued.append((packets, sent))
        if self._task is None:
            self._task = asyncio.create_task(self._deliver())
        await sent

    async def settle(self) -> None:
        if self._task:
            await asyncio.shield(self._task)

    async def _deliver(self) -> None:
        try:
            while calls := [(packets, sent) for packets, sent in self._queued if not sent.cancelled()]:
                self._queued = []
                batch = [packet for packets, _ in calls for packet in packets]
                failure = None
                try:
                    await asyncio.to_thread(self._transport.send_many, batch)
                except Exception as error:
                    failure = error
                for _, sent in calls:
                    if sent.done():  # its caller was cancelled meanwhile
                        continue
                    if failure:
                        sent.set_exception(failure)
                    else:
                        sent.set_result(None)
        finally:
            self._task = None
