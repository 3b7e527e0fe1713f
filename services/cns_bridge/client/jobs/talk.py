"""What is said about jobs is written once, as generators that do no waiting.

A *talk* yields each `Wait`, and is sent the packet that came, or None. `Agent.carry_out` does the sending and
waiting on a thread, and `AsyncAgent.carry_out` on an event loop.
"""

import json
import time
from collections.abc import Generator
from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from cns_bridge.bus.mailbox.expectation import Expectation
from cns_bridge.contracts.schemas import JOBS_SCHEMA
from cns_bridge.errors import AskTimeout, BounceError, CnsError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.names import TRANSPORT
from cns_bridge.protocol.packet import Packet

if TYPE_CHECKING:
    from cns_bridge.client.connection import BusAgent

PATIENCE = 30.0  # seconds for an answer that the transport gives at once
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 5.0  # before a request is sent again, as the transport may have restarted

Result = TypeVar("Result")


class Wait(NamedTuple):
    """Send `packet`, if there is one, and then take a reply from `asked` within `timeout`, if any is expected."""

    packet: Packet | None
    replies: Expectation | None = None
    asked: str = TRANSPORT
    timeout: float | None = None


Talk = Generator[Wait, Packet | None, Result]


class Closed(CnsError):
    """The agent was closed during a wait. If a handler lets this out, its packet goes back to the inbox."""


def request(
    agent: "BusAgent",
    data: dict[str, Any],
    timeout: float | None = PATIENCE,
    priority: Priority = Priority.NORMAL,
    cancel: str | None = None,
) -> Talk[dict[str, Any]]:
    """The transport's answer. Raises CnsError if it refuses, and AskTimeout."""
    deadline = time.monotonic() + (inf if timeout is None else timeout)
    answer = yield from _exchange(agent, envelope.wrap(data, cancel=cancel), deadline, priority)
    if answer.get("is_unknown") and priority != Priority.LOW:
        # The job may be in the outbox still. At the lowest priority, a request comes after all earlier mail.
        answer = yield from _exchange(agent, envelope.wrap(data, cancel=cancel), deadline, Priority.LOW)
    if "error" in answer:
        raise CnsError(answer["error"])
    return answer


def _exchange(
    agent: "BusAgent", data: dict[str, Any], deadline: float, priority: Priority
) -> Talk[dict[str, Any]]:
    asking = agent.compose(Intent.QUERY, data, "", priority, TRANSPORT, schema=JOBS_SCHEMA)
    reader, pause = agent.reader, _FIRST_PAUSE
    answers: dict[str, dict[int, str]] = {}  # the parts of each
    unrouted: set[str] = set()
    to_send: Packet | None = asking
    with reader.expect(asking.id) as replies:
        while True:
            part = yield Wait(to_send, replies, TRANSPORT, min(pause, deadline - time.monotonic()))
            to_send = None
            if part and part.is_bounce:
                raise BounceError(part.text, part)
            if part:
                parts = answers.setdefault(part.data["answer"], {})
                parts[part.data["part"]] = part.text
                if len(parts) == part.data["parts"]:
                    return dict(json.loads("".join(text for _, text in sorted(parts.items()))))
            elif replies.is_closed():
                raise Closed(f"{agent.agent_id} was closed")
            elif time.monotonic() >= deadline:
                raise AskTimeout(f"the transport did not answer in time{agent.why_silent(TRANSPORT)}")
            else:
                pause = min(2 * pause, _LONGEST_PAUSE)
                before, unrouted = unrouted, agent.unrouted()
                if before.isdisjoint(unrouted):  # or the transport is down, and requests would pile up
                    to_send = asking


def stored_packet(agent: "BusAgent", text: str) -> Packet:
    """One that came inside an answer, signed as its copy would have been."""
    packet = Packet.from_bytes(text.encode(), limits=CEILINGS)
    return packet.sign(agent.secret, agent.agent_id) if agent.secret else packet
