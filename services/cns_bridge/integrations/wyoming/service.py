"""The optional process `wyoming`. It listens for Home Assistant, and speaks to the bus as a sensor."""

import asyncio
import logging

from cns_bridge import _extras
from cns_bridge.client.aio.agent import AsyncAgent
from cns_bridge.errors import PacketError
from cns_bridge.integrations.bridging.listening import listen
from cns_bridge.integrations.bridging.service import BridgeService
from cns_bridge.integrations.wyoming.conversations import Conversations, Speech
from cns_bridge.operating.services import is_running
from cns_bridge.runtime.service import Context
from cns_bridge.runtime.settings.wyoming import NAME

_extras.require("wyoming", "[wyoming]")

from cns_bridge.integrations.wyoming.server import MOST_BYTES, converse  # noqa: E402

log = logging.getLogger(__name__)

_MOST_CONNECTIONS = 100
_RULES_ANSWER_WITHIN = 2.0


class Wyoming(BridgeService):
    def __init__(self, context: Context) -> None:
        table = context.settings.wyoming
        assert table
        self._table = table
        self._listener = listen("wyoming", table.host, table.port)
        super().__init__(context)
        self._agent = AsyncAgent(NAME, home=self.home)
        self._conversations = Conversations(self._agent)
        self._connections: dict[asyncio.Task[None], asyncio.StreamWriter] = {}
        self.start_task(NAME, self._serve)

    def reload(self, context: Context) -> bool:
        """Conversations go on, unless the address changes."""
        table = context.settings.wyoming
        if not table or (table.host, table.port) != (self._table.host, self._table.port):
            return False
        self.context, self.settings, self._table = context, context.settings, table
        return True

    def close(self) -> None:
        super().close()
        self._listener.close()

    async def _serve(self) -> None:
        async with self._agent:
            server = await asyncio.start_server(self._accept, sock=self._listener, limit=MOST_BYTES)
            try:
                await self._conversations.read_mail()
            finally:
                server.close()
                for task, writer in self._connections.items():
                    task.cancel()
                    writer.close()
                await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._connections) >= _MOST_CONNECTIONS:
            writer.close()
            return
        task = asyncio.create_task(self._converse(reader, writer))
        self._connections[task] = writer
        task.add_done_callback(self._connections.pop)

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            await converse(reader, writer, self._hear)
        except OSError as error:
            log.info("a connection ended: %r", error)
        finally:
            writer.close()

    async def _hear(self, text: str, thread: str) -> Speech:
        if not (is_running(self.home) and is_running(self.home, "pincher")):
            return Speech("The bus is not running.", is_handled=False)
        # With no model, what no rule answers waits for a person, and a speaker should not.
        has_model = self.settings.tiers or self.home.resolve("hermes") != "escalator"
        patience = self._table.wait if has_model else min(self._table.wait, _RULES_ANSWER_WITHIN)
        try:
            return await self._conversations.hear(text, thread, patience)
        except (PacketError, OSError) as error:
            log.warning("could not pass on what was said: %s", error)
            return Speech("I could not pass that on.", is_handled=False)
