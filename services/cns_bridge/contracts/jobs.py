"""What askers, workers and the transport agree on about jobs. docs/reference/jobs.md gives the wire form."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any, Literal, NamedTuple

from cns_bridge.errors import BounceError, JobCancelled
from cns_bridge.protocol import envelope
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import RECEIPT_SCHEMA
from cns_bridge.protocol.packet import Body, Header, Packet

MAX_STEPS = 10_000
MOST_STATES = 10_000  # jobs in an answer to the request `states`
MAX_PIECES = 100_000

# What an ask says under `job`. The transport also calls a local step's result LOCAL.
ASK, FOLLOW, STEP, LOCAL = "ask", "follow", "step", "local"
# What a worker says under `update`.
NEWS, END = "news", "end"
# In the data of a `state_notice`.
NEEDS_INPUT = "needs_input"

# The last group of a step's UUID. Of other ids, one in 2**48 has it by chance.
_STEP_ENDING = "-00000000057e"


class State(StrEnum):
    WAITING = "waiting"
    WORKING = "working"
    NEEDS_INPUT = "needs_input"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def is_open(self) -> bool:
        return self in (State.WAITING, State.WORKING, State.NEEDS_INPUT)


class JobKey(NamedTuple):
    """An id is its asker's own, and a broadcast or a publication is a job for each agent that handles it."""

    asker: str
    id: str
    worker: str


def step_id(job: JobKey, name: str, failures: int) -> str:
    """The bus routes an id once, so a step that has failed is asked again under the next."""
    return derived_id("step", *job, name, str(failures))[: -len(_STEP_ENDING)] + _STEP_ENDING


def reply_id(job: JobKey) -> str:
    """Of the reply that `serve` sends. It is the same on every attempt, so that it is routed once."""
    return derived_id("reply", job.worker, job.asker, job.id)


def cancellation(origin: str, destination: str, job_id: str, **data: object) -> Packet:
    """Asks for no answer. As a receipt, it is harmless to a reader that knows nothing of jobs."""
    body = Body(envelope.wrap(data, cancel=job_id), "cancel", schema=RECEIPT_SCHEMA)
    return Packet(Header(origin, intent=Intent.COMMAND, destination_id=destination), body)


def state_notice(job: JobKey, *, needs_input: bool) -> Packet:
    """Tells a far asker's bus that the job has begun or ceased to need input. The question does not cross."""
    header = Header(job.worker, intent=Intent.RESPONSE, destination_id=job.asker, correlation_id=job.id)
    return Packet(header, Body(envelope.wrap({NEEDS_INPUT: needs_input}, update=NEWS), schema=RECEIPT_SCHEMA))


def is_state_notice(packet: Packet) -> bool:
    return packet.body.schema == RECEIPT_SCHEMA and NEEDS_INPUT in packet.body.data


def updates_in(data: dict[str, Any], message: str) -> Iterator[tuple[Literal["progress", "piece"], str]]:
    """The kind and text of each, in a packet of NEWS."""
    gathered = data.get("updates")
    for one in gathered if isinstance(gathered, list) else [["progress", message]]:
        match one:
            case ["progress" | "piece" as kind, str(text)]:
                yield kind, text


def is_only_for_a_waiter(reply: Packet) -> bool:
    """Whether it is of use only to the call that waits for it, since the bus can give it again."""
    return (reply.header.correlation_id or "").endswith(_STEP_ENDING) or is_stored(reply)


def is_stored(reply: Packet) -> bool:
    """Whether the transport gave it from its records."""
    return envelope.of(reply.body.data).get("stored") is True


def error_of(bounce: Packet) -> BounceError:
    return (JobCancelled if bounce.body.data.get("cancelled") is True else BounceError)(bounce.text, bounce)


def kind_of(ask: Packet) -> str | None:
    """FOLLOW or STEP, as its worker is told. None for any other packet."""
    return envelope.of(ask.body.data).get("job")
