"""Whom the server acts as. Under `cns setup` that is asked at each call: the server starts before the hooks."""

import asyncio
from contextlib import suppress

from cns_bridge.bus.presence import instances, processes
from cns_bridge.client.aio.agent import AsyncAgent
from cns_bridge.client.connection import BusAgent, connect
from cns_bridge.integrations.coding import clients, names
from cns_bridge.integrations.coding.clients.base import Caller
from cns_bridge.protocol.names import HUMAN

_ALIVE_EVERY = 10.0  # seconds; a client that is killed ends its server without a word
_UNNAMED = (
    "This server was started with no name, so it acts as 'human': it takes the user's own mail, and what it "
    "sends passes for theirs. To give it a name, start it with --as NAME, or use 'cns setup'."
)


class Identity:
    def __init__(self, agent: BusAgent, client: str | None, *, is_named: bool) -> None:
        self._client, self._process = clients.named(client) if client else None, processes.parent()
        self.agent = AsyncAgent(agent)
        self.home, self._base = agent.home, agent.agent_id
        self.warning = _UNNAMED if self._base == HUMAN and not is_named else ""

    @property
    def introduction(self) -> str:
        if self._client:
            return "You are an agent on a bus shared with other agents. `list_agents` gives your name."
        return f"You are the agent {self._base!r} on a bus shared with other agents. {self.warning}".strip()

    def begin(self) -> None:
        if not self._client:
            self.agent.agent.reader.announce()

    async def show_life(self) -> None:
        """Until it is cancelled. Those who write to the agent later are told since when it has been gone."""
        try:
            while True:
                self._note_alive()
                await asyncio.sleep(_ALIVE_EVERY)
        finally:
            self._note_alive()

    async def settle(self, session: str) -> None:
        """Before each call. `session` is the conversation, if the client says."""
        if self._client:
            name = names.of_server(self.home, self._base, self._client, Caller(self._process, session))
        else:  # a server that was added by hand follows the hooks, if they were given the same name
            held = instances.held_by(self.home.path, self._process, session)
            name = held.name if held and held.base == self._base else self._base
        if name != self.agent.agent_id:
            before, self.agent = self.agent, AsyncAgent(connect(name, self.home))
            await before.close()

    def _note_alive(self) -> None:
        held = [one.name for one in instances.every(self.home.path) if one.process == self._process]
        for name in held if self._client else [self.agent.agent_id]:
            with suppress(OSError):
                instances.note_alive(self.home.path, name)
