"""Removes mail only once the result that holds it has been written to the client.

A result carries a receipt, and the server's standard output looks for it after each flush. Mail in a
result that is never written, because its call was cancelled, goes back to the inbox.
"""

import asyncio
import io
import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

import anyio
from mcp.server import MCPServer
from mcp.server.stdio import stdio_server

from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.protocol.ids import new_id

SESSION = ContextVar("session", default="")  # the conversation that made this call; only Codex says
_UNWRITTEN_AFTER = 30.0


class Handover:
    def __init__(self) -> None:
        self._pending: dict[str, tuple[Callable[[], None], Callable[[], None]]] = {}

    def receipt_for(self, claims: list[Claim]) -> str:
        def end(how: Callable[[Claim], None]) -> None:
            for claim in claims:
                how(claim)

        return self.receipt(written=partial(end, Claim.finish), unwritten=partial(end, Claim.release))

    def receipt(self, *, written: Callable[[], None] = lambda: None, unwritten: Callable[[], None]) -> str:
        receipt = new_id()
        self._pending[receipt] = written, unwritten
        asyncio.get_running_loop().call_later(_UNWRITTEN_AFTER, self._give_back, receipt)
        return receipt

    def written(self, text: str) -> None:
        for receipt in [receipt for receipt in self._pending if receipt in text]:
            self._pending.pop(receipt)[0]()

    def _give_back(self, receipt: str) -> None:
        if receipt in self._pending:
            self._pending.pop(receipt)[1]()


class _Output(anyio.AsyncFile[str]):
    def __init__(self, handover: Handover) -> None:
        super().__init__(io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8", newline="\n"))
        self._handover = handover

    async def write(self, text: str) -> int:
        with anyio.CancelScope(shield=True):
            count = await super().write(text)
            await self.flush()
            self._handover.written(text)
        return count


class Server(MCPServer):
    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        meta = (context and context.request_context.meta) or {}
        SESSION.set(str(meta.get("sessionId", "")))
        return await super().call_tool(name, arguments, context)

    async def serve(self, handover: Handover) -> None:
        """`run_stdio_async`, on an output that reports what it wrote."""
        async with stdio_server(stdout=_Output(handover)) as (reading, writing):
            await self._lowlevel_server.run(
                reading, writing, self._lowlevel_server.create_initialization_options()
            )
