"""What every tool has: its annotations, its agent, and the way to show a packet."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from mcp.types import ToolAnnotations
from pydantic import BeforeValidator, Field

from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.client.aio.agent import AsyncAgent
from cns_bridge.client.taken import Taken
from cns_bridge.errors import CnsError
from cns_bridge.integrations.mcp import files
from cns_bridge.integrations.mcp.handover import Handover
from cns_bridge.integrations.mcp.identity import Identity
from cns_bridge.integrations.presenting import envelope, text_of
from cns_bridge.operating.services import is_running
from cns_bridge.protocol.packet import Packet

PAGE_CHARACTERS = 24_000
PAGE_ROWS = 30
DEFAULT_WAIT, LONGEST_WAIT = 30.0, 300.0  # some clients give up on a call after 60 s, unless set up not to
_LONG_TEXTS_KEPT = 50

Method = TypeVar("Method", bound=Callable[..., Any])
ANNOTATIONS: dict[str, ToolAnnotations] = {}


def _refuse_paths(given: object) -> object:
    if isinstance(given, list | str) and given:
        raise ValueError(
            "the tools open no files. Read the file yourself and give {name: text}, or run "
            "'cns send TO TEXT --attach FILE' in your shell"
        )
    return given or None


Texts = Annotated[dict[str, str] | None, BeforeValidator(_refuse_paths), Field(description="{name: text}")]


def tool(
    title: str, *, reads: bool = False, destroys: bool = False, repeatable: bool = False, others: bool = True
) -> Callable[[Method], Method]:
    """Makes a method a tool. `others` says that it reaches other agents, or shows their words."""

    def declare(method: Method) -> Method:
        ANNOTATIONS[method.__name__] = ToolAnnotations(
            title=title,
            read_only_hint=reads,
            destructive_hint=destroys,
            idempotent_hint=reads or repeatable,
            open_world_hint=others,
        )
        return method

    return declare


class Base:
    def __init__(self, identity: Identity) -> None:
        self._home, self.identity = identity.home, identity
        self._handover = Handover()
        self._long: dict[str, tuple[str, Claim | None]] = {}  # a claim lasts until its last page is read

    @property
    def _agent(self) -> AsyncAgent:
        return self.identity.agent

    @property
    def _taken(self) -> Taken:
        return Taken(self._home, self._agent.agent_id)

    def _shown(self, packet: Packet, claim: Claim | None = None) -> dict[str, Any]:
        """Its first page. Its attachments are kept, since the packet may now be removed."""
        shown, text = envelope(packet), text_of(packet)
        if "attachments" in shown:
            files.keep(self._home, self._agent.agent_id, packet)
        if len(text) > PAGE_CHARACTERS:
            self._long[shown["id"]] = text, claim
            if len(self._long) > _LONG_TEXTS_KEPT and (oldest := self._long.pop(next(iter(self._long)))[1]):
                oldest.release()
        return {**shown, "text": text[:PAGE_CHARACTERS], **next_page(len(text), 0, PAGE_CHARACTERS)}

    def _handed(self, packet: Packet, claim: Claim | None = None) -> dict[str, Any]:
        """`_shown`, for mail that `reply` may then answer."""
        self._taken.add(packet)
        return self._shown(packet, claim)

    def _need(self, service: str = "transport") -> None:
        for name in ("transport", service):
            if not is_running(self._home, name):
                raise CnsError(f"{name} is not running; start the bus with 'cns up --detach'")


def bounded(seconds: float) -> float:
    return max(0.0, min(LONGEST_WAIT, seconds))


def page(rows: list[Any], offset: int) -> list[Any]:
    return rows[max(0, offset) :][:PAGE_ROWS]


def next_page(total: int, offset: int, size: int = PAGE_ROWS) -> dict[str, int]:
    end = max(0, offset) + size
    return {"next_offset": end} if end < total else {}


def with_prefix(start: str, ids: list[str]) -> str | None:
    """The id that is `start`, or alone begins with it."""
    found = [start] if start in ids else [one for one in ids if start and one.startswith(start)]
    if len(found) > 1:
        raise CnsError(f"{len(found)} ids start {start!r:.80}; give more of it")
    return found[0] if found else None
