"""The tools for a pool's tasks. A task is a claim of this process, so it returns to its pool if that ends."""

import time
from collections import deque
from functools import partial
from typing import Any

from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.bus.pools.membership import pools_of, readable_pools_of
from cns_bridge.client.aio.agent import AsyncAgent
from cns_bridge.client.connection import PoolAgent
from cns_bridge.errors import CnsError
from cns_bridge.integrations.coding import offers
from cns_bridge.integrations.mcp import files
from cns_bridge.integrations.mcp.base import Base, Texts, bounded, tool, with_prefix
from cns_bridge.integrations.mcp.identity import Identity
from cns_bridge.integrations.presenting import CAUTION, as_json, text_of
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.text import one_line

MOST_ATTEMPTS = 10
_TURN_OF_A_POOL = 0.25  # seconds, when waiting on several


class TaskTools(Base):
    def __init__(self, identity: Identity) -> None:
        super().__init__(identity)
        self._member = self._agent.agent_id
        self._pools: dict[str, AsyncAgent] = {}
        self._tasks: dict[Claim, AsyncAgent] = {}
        self._given_back: deque[str] = deque(maxlen=100)

    @tool("Take a task")
    async def take_task(self, wait: float = 0, pool: str | None = None) -> str:
        """Take the next task of your pool. It is yours alone until `finish_task` or `give_back_task`."""
        pools = self._own_pools(pool)
        if not pools:
            which = f"not in the pool {pool!r:.80}" if pool else "in no pool"
            raise CnsError(f"you are {which}; your user can run 'cns pool add POOL {self._member}'")
        held = [_gist(claim) for claim in self._tasks]
        also = {"you_still_hold": held} if held else {}
        if not (found := await self._next_task(pools, bounded(wait))):
            return as_json({"task": None, **also})
        claim, source = found
        try:
            task = {**self._shown(claim.packet), "pool": source.agent_id, "attempt": claim.attempt}
            self._tasks[claim] = source
            self._note_held()
            offers.forget(self._home, self._member)
        except BaseException:
            self._tasks.pop(claim, None)
            claim.release()
            raise
        receipt = self._handover.receipt(unwritten=partial(self._let_go, claim))
        return as_json({"note": CAUTION, "task": task, **also, "receipt": receipt})

    @tool("Finish a task")
    async def finish_task(self, id: str, result: str, attach: Texts = None) -> str:
        """Answer a task that you took, and so end it. If nobody could do it, say why in `result`."""
        claim, source = self._held(id)
        pool, task = source.agent_id, claim.packet
        if pool not in pools_of(self._home.path, self._member):
            self._let_go(claim)
            raise CnsError(f"you are no longer in the pool {pool!r}, so the task has gone back to it")
        if claim.is_cancelled:
            self._let_go(claim)
            raise CnsError("that task was cancelled, so no result is wanted")
        answer_id = derived_id("reply", pool, task.sender, task.id)  # the same from every member
        answer = await source.reply(task, result, packet_id=answer_id, attachments=files.of_texts(attach))
        claim.finish()
        self._let_go(claim)
        offers.forget(self._home, self._member)
        more = any(one.agent.reader.peek() for one in self._own_pools())
        return as_json({"id": answer and answer.id, "more_tasks": more})

    @tool("Give a task back")
    async def give_back_task(self, id: str) -> str:
        """Return a task that you took to its pool, unanswered, for another member."""
        claim, source = self._held(id)
        if is_last := claim.attempt >= MOST_ATTEMPTS:
            claim.fail(f"it was given back {claim.attempt} times")
        else:
            offers.declined(self._home, source.agent_id, self._member, claim.stem)
            self._given_back.append(claim.packet.id)
            claim.retry(0)
            source.agent.reader.peek()  # which brings back what is due
        self._let_go(claim)
        outcome = (
            "a dead letter, as nobody would do it; its sender is told" if is_last else "back in its pool"
        )
        return as_json({"id": claim.packet.id, "outcome": outcome})

    async def follow_pools(self) -> None:
        """Shows its pools as online. The tasks of an earlier name go back."""
        if self._member != self._agent.agent_id:
            await self.leave_pools()
            self._member = self._agent.agent_id
        for pool in readable_pools_of(self._home.path, self._member):
            if pool not in self._pools and self._home.registry.has(pool):
                self._pools[pool] = AsyncAgent(PoolAgent(self._home, pool, self._member))
                self._pools[pool].agent.reader.announce()

    async def leave_pools(self) -> None:
        for claim in list(self._tasks):
            self._let_go(claim)
        while self._pools:
            await self._pools.popitem()[1].close()

    def _own_pools(self, only: str | None = None) -> list[AsyncAgent]:
        own = [pool for pool in pools_of(self._home.path, self._member) if pool == (only or pool).lower()]
        return [self._pools[pool] for pool in own if pool in self._pools]

    async def _next_task(self, pools: list[AsyncAgent], wait: float) -> tuple[Claim, AsyncAgent] | None:
        """One that this member gave back comes only if no other waits."""
        found: list[tuple[Claim, AsyncAgent]] = []
        try:
            for pool in pools:
                while claim := pool.agent.reader.claim():
                    if claim.packet.id not in self._given_back:
                        return claim, pool
                    found.append((claim, pool))
            if found:
                return found.pop(0)
        finally:
            for claim, _ in found:
                claim.release()
        deadline, turn = time.monotonic() + wait, _TURN_OF_A_POOL if pools[1:] else wait
        while time.monotonic() < deadline:
            for pool in pools:
                if claim := await pool.take(min(turn, deadline - time.monotonic())):
                    return claim, pool
        return None

    def _is_held(self, id: str) -> bool:
        return with_prefix(id, [claim.packet.id for claim in self._tasks]) is not None

    def _held(self, id: str) -> tuple[Claim, AsyncAgent]:
        whole = with_prefix(id, [claim.packet.id for claim in self._tasks])
        for claim, source in self._tasks.items():
            if claim.packet.id == whole:
                return claim, source
        raise CnsError(f"you hold no task whose id starts {id!r:.80}; a restart returns tasks to their pool")

    def _let_go(self, claim: Claim) -> None:
        claim.release()
        if self._tasks.pop(claim, None):
            self._note_held()

    def _note_held(self) -> None:
        held = {
            str(source.agent.transport.inbox_path / claim.name): _gist(claim)
            for claim, source in self._tasks.items()
        }
        offers.note_held(self._home, self._member, held)


def _gist(claim: Claim) -> dict[str, Any]:
    task = claim.packet
    return {"id": one_line(task.id, 200), "from": task.sender, "text": one_line(text_of(task), 200)}
