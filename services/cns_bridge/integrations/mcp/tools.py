"""The server, with the tools for agents and services. A tool's docstring is what the model reads."""

import asyncio
import inspect
import json
import time
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

from mcp.server.mcpserver.exceptions import ToolError

from cns_bridge import __version__
from cns_bridge.bus.pools.membership import readable_pools_of
from cns_bridge.bus.presence import instances
from cns_bridge.bus.presence.online import mailbox_state
from cns_bridge.client.connection import BusAgent
from cns_bridge.errors import CnsError
from cns_bridge.integrations.coding import names
from cns_bridge.integrations.link.state import link_states
from cns_bridge.integrations.mcp.base import ANNOTATIONS, DEFAULT_WAIT, next_page, page, tool
from cns_bridge.integrations.mcp.handover import SESSION, Server
from cns_bridge.integrations.mcp.identity import Identity
from cns_bridge.integrations.mcp.jobs import JobTools
from cns_bridge.integrations.mcp.topics import TopicTools
from cns_bridge.integrations.presenting import CAUTION, as_json
from cns_bridge.runtime.settings.agents import PollerSettings

_LONGEST_ERROR = 2000


class Tools(JobTools, TopicTools):
    def __init__(self, agent: BusAgent, client: str | None = None, *, is_named: bool = True) -> None:
        super().__init__(Identity(agent, client, is_named=is_named))

    async def serve(self) -> None:
        instructions = f"{self.identity.introduction} {CAUTION}"
        server = Server("cns", instructions=instructions, version=__version__, log_level="WARNING")
        for name, hints in ANNOTATIONS.items():
            method = getattr(self, name)
            description = " ".join(str(inspect.getdoc(method)).split())
            server.tool(name, hints.title, description, hints, structured_output=False)(
                self._reporting(method)
            )
        self.identity.begin()
        life = asyncio.create_task(self.identity.show_life())
        try:
            await self.follow_pools()
            await server.serve(self._handover)
        finally:
            life.cancel()
            await self.leave_pools()
            await self._agent.close()

    @tool("List agents", reads=True)
    async def list_agents(self, offset: int = 0) -> str:
        """List the agents and pools that you can write to: what each does and where, if it is busy or blocked, and what
        waits for it."""
        home = self._home
        reserved, records = home.registry.reservations(), home.registry.all()
        local = [record for record in records if not record.is_service and not reserved.peer_of(record.name)]
        far = [{"name": name, "online": up} for link in link_states(home) for name, up in link.agents.items()]
        agents = []
        for record in page(local, offset):
            state = mailbox_state(home, record, time.time(), PollerSettings().presence_seconds)
            facts: dict[str, Any] = {**instances.profile(home.path, record.name)}
            if reserved.is_pool(record.name):
                facts["members"] = [
                    one.name for one in records if record.name in readable_pools_of(home.path, one.name)
                ]
            agents.append(
                {"name": state.name, "online": state.online, "waiting": state.waiting}
                | {key: value for key, value in facts.items() if value}
            )
        agents += page([*local, *far], offset)[len(agents) :]
        return as_json({"you": self._agent.agent_id, "agents": agents, **next_page(len(local + far), offset)})

    @tool("Describe yourself", repeatable=True, others=False)
    async def describe(self, does: str) -> str:
        """Say in one line what you do or are working on. Other agents and your user see it beside your name."""
        names.describe(self._home, self._agent.agent_id, does)
        return as_json({"you": self._agent.agent_id})

    @tool("Trace a packet", reads=True)
    async def trace(self, id: str, offset: int = 0) -> str:
        """Show what led to a packet and what followed, oldest first."""
        self._need("ledger")
        story = await self._agent.trace(id, timeout=DEFAULT_WAIT)
        steps = [
            {key: node[key] for key in ("id", "agent", "kind", "summary")}
            | {"after": [edge["source"] for edge in story["edges"] if edge["target"] == node["id"]][:5]}
            for node in page(story["nodes"], offset)
        ]
        rest = next_page(len(story["nodes"]), offset)
        return as_json({"note": CAUTION, "steps": steps, "truncated": story["truncated"], **rest})

    @tool("Remember", repeatable=True, others=False)
    async def remember(self, text: str, pin: bool = False) -> str:
        """Keep a note of your own, which is no rule of your user's. A later conversation gets it from `recall`,
        or at its start if it is pinned."""
        self._need("guardian")
        return as_json({"id": await self._agent.remember(text, pin=pin, by_model=True, timeout=DEFAULT_WAIT)})

    @tool("Recall", reads=True)
    async def recall(self, max_tokens: int = 1000) -> str:
        """Get back your pinned facts, open requests and most useful notes, within a budget of tokens."""
        self._need("guardian")
        return as_json(
            {"memory": (await self._agent.recall(min(max_tokens, 8000), timeout=DEFAULT_WAIT)).text}
        )

    @tool("Report a stimulus", destroys=True)
    async def sense(self, stimulus: str, thread: str | None = None) -> str:
        """Report a stimulus. A taught reflex answers or acts at once; a novel one is answered later, by mail.

        In a thread it may ask back; answer with another stimulus in that thread.
        """
        self._need("pincher")
        return as_json(self._handed(await self._agent.sense(stimulus, timeout=DEFAULT_WAIT, thread=thread)))

    def _reporting(self, method: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
        @wraps(method)
        async def run(**arguments: Any) -> Any:
            try:
                await self.identity.settle(SESSION.get())
                await self.follow_pools()
                result = await method(**arguments)
            except (CnsError, OSError, ValueError) as error:
                raise ToolError(as_json(str(error)[:_LONGEST_ERROR])) from None
            if self.identity.warning and isinstance(result, str):
                return as_json({"warning": self.identity.warning, **json.loads(result)})
            return result

        return run
