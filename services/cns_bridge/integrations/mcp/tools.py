"""The tools. Their docstrings are what the model reads."""

import json
import time
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

from mcp.server.mcpserver.exceptions import ToolError

from cns_bridge import __version__
from cns_bridge.bus.fs.locks import is_locked
from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.bus.presence import instances
from cns_bridge.bus.presence.online import mailbox_state
from cns_bridge.client.aio.agent import AsyncAgent
from cns_bridge.client.connection import BusAgent
from cns_bridge.client.taken import Taken
from cns_bridge.contracts import confirm
from cns_bridge.errors import CnsError
from cns_bridge.integrations.coding import names
from cns_bridge.integrations.mcp.handover import SESSION, Handover, Server
from cns_bridge.integrations.mcp.identity import Identity
from cns_bridge.integrations.presenting import CAUTION, as_json, envelope, text_of
from cns_bridge.protocol.names import EVERYONE, HUMAN
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.settings.agents import PollerSettings

PAGE_CHARACTERS = 2000
PAGE_ROWS = 30
MOST_PACKETS = 10
LONGEST_WAIT = 300.0
_LONG_TEXTS_KEPT = 50


class Tools:
    def __init__(self, agent: BusAgent, client: str | None = None, *, is_named: bool = True) -> None:
        self._home, self.identity = agent.home, Identity(agent, client, is_named=is_named)
        self._handover = Handover()
        self._long: dict[str, tuple[str, Claim | None]] = {}  # a claim lasts until its last page is read

    @property
    def _agent(self) -> AsyncAgent:
        return self.identity.agent

    @property
    def _taken(self) -> Taken:
        return Taken(self._home, self._agent.agent_id)

    async def serve(self) -> None:
        instructions = f"{self.identity.introduction} {CAUTION}"
        server = Server("cns", instructions=instructions, version=__version__, log_level="WARNING")
        mail = self.list_agents, self.send, self.ask, self.read_inbox, self.read_more, self.reply
        for tool in (*mail, self.describe, self.trace, self.remember, self.recall, self.sense):
            server.tool(structured_output=False)(_reporting(tool, self.identity))
        self.identity.begin()
        try:
            await server.serve(self._handover)
        finally:
            await self._agent.close()

    async def list_agents(self, offset: int = 0) -> str:
        """List the agents that you can write to: what each does and where, if it is busy, and what waits for it."""
        records = [record for record in self._home.registry.all() if not record.is_service]
        window = PollerSettings().presence_seconds
        states = [mailbox_state(self._home, record, time.time(), window) for record in _page(records, offset)]
        agents = [
            {"name": state.name, "online": state.online, "waiting": state.waiting}
            | {key: value for key, value in instances.profile(self._home.path, state.name).items() if value}
            for state in states
        ]
        return as_json(
            {"you": self._agent.agent_id, "agents": agents, **_next(len(records), offset, PAGE_ROWS)}
        )

    async def describe(self, does: str) -> str:
        """Say in one line what you do or are working on. Other agents and your user see it beside your name."""
        names.describe(self._home, self._agent.agent_id, does)
        return as_json({"you": self._agent.agent_id})

    async def send(
        self,
        to: str,
        message: str,
        intent: str = "query",
        priority: str = "normal",
        data: dict[str, Any] | None = None,
    ) -> str:
        """Send mail without waiting. `to` is an agent, or "*" for all. `priority`: low, normal, high or critical."""
        self._check(to)
        packet = await self._agent.send(intent, data, message, priority, to)
        return as_json({"id": packet.header.packet_id})

    async def ask(self, to: str, message: str, timeout: float = 30) -> str:
        """Ask one agent and wait for its reply. "hermes" tries rules, models and then a person."""
        if to == EVERYONE:
            raise CnsError('ask takes one agent; send to "*", and the replies come as mail')
        self._check(to)
        self._need("transport")
        return as_json(self._shown(await self._agent.ask(to, message, timeout=_bounded(timeout))))

    async def read_inbox(self, limit: int = 5, wait: float = 0) -> str:
        """Take waiting mail, most urgent first, at most 10 at a time. `wait` is seconds to wait for the first."""
        reader, claims = self._agent.agent.reader, []
        claim = await self._agent.take(_bounded(wait))
        while claim:
            claims.append(claim)
            claim = reader.claim() if len(claims) < min(limit, MOST_PACKETS) else None
        receipt = self._handover.receipt_for(
            [one for one in claims if len(text_of(one.packet)) <= PAGE_CHARACTERS]
        )
        mail = [self._shown(one.packet, one) for one in claims]
        return as_json({"note": CAUTION, "mail": mail, "more": reader.may_have_mail(), "receipt": receipt})

    async def read_more(self, id: str, offset: int) -> str:
        """Read on in a long message, given its whole id and the `next_offset` that its last page gave."""
        if id not in self._long:
            raise CnsError(f"no long message that was read lately has the id {id!r:.80}")
        text, claim = self._long[id]
        offset = max(0, offset)
        rest = _next(len(text), offset, PAGE_CHARACTERS)
        receipt = self._handover.receipt_for([claim] if claim and not rest else [])
        return as_json(
            {"id": id, "text": text[offset : offset + PAGE_CHARACTERS], **rest, "receipt": receipt}
        )

    async def reply(self, id: str, message: str) -> str:
        """Answer a piece of mail by its id."""
        reader = self._agent.agent.reader
        known = [*((None, packet) for packet in self._taken.packets()), *reader.waiting()]
        found = {packet.header.packet_id: (file, packet) for file, packet in known}
        ids = [id] if id in found else [one for one in found if id and one.startswith(id)]
        if not ids:
            raise CnsError(f"no mail that waits or was read lately has an id that starts {id!r:.80}")
        if len(ids) > 1:
            raise CnsError(f"{len(ids)} ids start {id!r:.80}; give more of it")
        file, packet = found[ids[0]]
        if confirm.is_request(packet) and self._agent.agent_id == HUMAN:
            raise CnsError("only a person can answer that request to confirm an action, with 'cns reply'")
        answer = await self._agent.reply(packet, message)
        if answer is None:
            raise CnsError("that is a notice, and notices are never answered")
        if claim := reader.claim_file(file) if file else self._long.get(ids[0], ("", None))[1]:
            claim.finish()
        return as_json({"id": answer.header.packet_id})

    async def trace(self, id: str, offset: int = 0) -> str:
        """Show what led to a packet and what followed, oldest first."""
        self._need("ledger")
        story = await self._agent.trace(id)
        steps = [
            {key: node[key] for key in ("id", "agent", "kind", "summary")}
            | {"after": [edge["source"] for edge in story["edges"] if edge["target"] == node["id"]][:5]}
            for node in _page(story["nodes"], offset)
        ]
        rest = _next(len(story["nodes"]), offset, PAGE_ROWS)
        return as_json({"note": CAUTION, "steps": steps, "truncated": story["truncated"], **rest})

    async def remember(self, text: str, pin: bool = False) -> str:
        """Keep a fact beyond this conversation. Pinned facts are recalled first."""
        self._need("guardian")
        return as_json({"id": await self._agent.remember(text, pin=pin)})

    async def recall(self, max_tokens: int = 1000) -> str:
        """Get back your pinned facts, open requests and most useful notes, within a budget of tokens."""
        self._need("guardian")
        return as_json({"memory": (await self._agent.recall(min(max_tokens, 8000))).text})

    async def sense(self, stimulus: str) -> str:
        """Report a stimulus. A taught reflex answers or acts at once; a novel one is answered later, by mail."""
        self._need("pincher")
        return as_json(self._shown(await self._agent.sense(stimulus)))

    def _shown(self, packet: Packet, claim: Claim | None = None) -> dict[str, Any]:
        shown, text = envelope(packet), text_of(packet)
        self._taken.add(packet)
        if len(text) > PAGE_CHARACTERS:
            self._long[shown["id"]] = text, claim
            if len(self._long) > _LONG_TEXTS_KEPT and (oldest := self._long.pop(next(iter(self._long)))[1]):
                oldest.release()
        return {**shown, "text": text[:PAGE_CHARACTERS], **_next(len(text), 0, PAGE_CHARACTERS)}

    def _check(self, name: str) -> None:
        if name != EVERYONE and not self._home.is_joined:
            self._home.registry.mailbox_of(self._home.resolve(name))

    def _need(self, service: str) -> None:
        for name in () if self._home.is_joined else ("transport", service):
            if not is_locked(self._home.run / f"{name}.lock"):
                raise CnsError(f"{name} is not running; start the bus with 'cns up --detach'")


def _reporting(tool: Callable[..., Awaitable[str]], identity: Identity) -> Callable[..., Awaitable[str]]:
    @wraps(tool)
    async def run(**arguments: Any) -> str:
        try:
            await identity.settle(SESSION.get())
            result = await tool(**arguments)
            return (
                as_json({"warning": identity.warning, **json.loads(result)}) if identity.warning else result
            )
        except (CnsError, OSError, ValueError) as error:
            raise ToolError(as_json(str(error)[:PAGE_CHARACTERS])) from None

    return run


def _bounded(seconds: float) -> float:
    return max(0.0, min(LONGEST_WAIT, seconds))


def _page(rows: list[Any], offset: int) -> list[Any]:
    return rows[max(0, offset) :][:PAGE_ROWS]


def _next(total: int, offset: int, size: int) -> dict[str, int]:
    return {"next_offset": offset + size} if offset + size < total else {}
