"""`async for` over an inbox.

An iterator cannot see whether a loop ended by `break` or by an error, so the packet in hand stays claimed
until its task shows which: by reading again, by closing the agent, or by how it ends.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Self

from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.protocol.packet import Packet

Task = asyncio.Task[Any]


class InHand:
    """The claims that loops hold, and those of loops that were left."""

    def __init__(self) -> None:
        self.closings = 0
        self.held: dict[Claim, Task | None] = {}
        self._left: dict[Task, Claim] = {}

    def leave(self, claim: Claim) -> None:
        task = self.held.pop(claim, None)
        if task is None or task.done() or task.cancelling():
            claim.release()
        else:
            self._end(task, None)
            self._left[task] = claim
            task.add_done_callback(self._task_ended)

    def move_on(self) -> None:
        if self._left:
            self._end(asyncio.current_task(), None)

    def close(self, error: BaseException | None) -> None:
        """`error` is the closing task's. What other tasks still hold goes back to the inbox."""
        self.closings += 1
        closer = asyncio.current_task()
        self._end(closer, error)
        while self.held:
            claim, task = self.held.popitem()
            if task is closer:
                claim.__exit__(None, error, None)
            claim.release()

    def _task_ended(self, task: Task) -> None:
        self._end(task, asyncio.CancelledError() if task.cancelled() else task.exception())

    def _end(self, task: Task | None, error: BaseException | None) -> None:
        if task and (claim := self._left.pop(task, None)):
            task.remove_done_callback(self._task_ended)
            claim.__exit__(None, error, None)


class Stream:
    def __init__(self, take: Callable[[None], Awaitable[Claim | None]], in_hand: InHand) -> None:
        self._take, self._in_hand = take, in_hand
        self._claim: Claim | None = None
        self._closings = in_hand.closings

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Packet:
        claim, self._claim = self._claim, None
        if claim:
            self._in_hand.held.pop(claim, None)
            claim.finish()
        await asyncio.sleep(0)  # a long backlog must not keep other tasks from running
        if self._closings == self._in_hand.closings:
            self._claim = await self._take(None)
        claim = self._claim
        if claim is None:
            raise StopAsyncIteration
        self._in_hand.held[claim] = asyncio.current_task()
        return claim.packet

    def __del__(self) -> None:
        """Runs as the loop is left, while a cancellation can still be seen."""
        if self._claim:
            self._in_hand.leave(self._claim)
