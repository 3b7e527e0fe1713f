"""Writes a coroutine's packets without blocking the event loop on a flush."""

import asyncio
from collections.abc import Sequence

from cns_bridge.client.filesystem import FileSystemTransport
from cns_bridge.protocol.packet import Packet


class AsyncSender:
    """One job at a time on the loop's executor. Whatever is sent meanwhile shares the next job's flush.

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
            while jobs := [job for job in self._queued if not job[1].cancelled()]:
                self._queued = []
                failure = None
                try:
                    await asyncio.to_thread(
                        self._transport.send_many, [one for many, _ in jobs for one in many]
                    )
                except Exception as error:
                    failure = error
                for sent in (sent for _, sent in jobs if not sent.done()):
                    if failure:
                        sent.set_exception(failure)
                    else:
                        sent.set_result(None)
        finally:
            self._task = None
