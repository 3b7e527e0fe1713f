"""Shows a job as an A2A task, and its updates as a task's events. No I/O."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from a2a.types import (
    Artifact,
    Message,
    Part,
    Role,
    Task,
    TaskArtifactUpdateEvent,
    TaskState,
    TaskStatus,
    TaskStatusUpdateEvent,
)
from google.protobuf.timestamp_pb2 import Timestamp

from cns_bridge.client.jobs.handle import Update
from cns_bridge.contracts.jobs import State
from cns_bridge.integrations.a2a.parts import Content, encodable
from cns_bridge.protocol.envelope import MAX_NAME
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.settings.a2a import NAME
from cns_bridge.timing.moments import to_datetime

Event = TaskStatusUpdateEvent | TaskArtifactUpdateEvent

_ARTIFACT = "reply"
_PREFIX = 9  # eight digits and a dash
MAX_MESSAGE_ID = MAX_NAME - _PREFIX
_STATES = {
    State.WAITING: TaskState.TASK_STATE_SUBMITTED,
    State.WORKING: TaskState.TASK_STATE_WORKING,
    State.NEEDS_INPUT: TaskState.TASK_STATE_WORKING,  # unless it is the caller's input
    State.DONE: TaskState.TASK_STATE_COMPLETED,
    State.FAILED: TaskState.TASK_STATE_FAILED,
    State.CANCELLED: TaskState.TASK_STATE_CANCELED,
}


def packet_id_for(message_id: str, scope: str) -> str:
    """The same for a repeated message, so that it is routed once. A task's history reads the id back from it."""
    return derived_id("a2a", scope, message_id)[:_PREFIX] + message_id


def task_state(state: State, *, asks_the_caller: bool) -> TaskState:
    return TaskState.TASK_STATE_INPUT_REQUIRED if state.is_open and asks_the_caller else _STATES[state]


def timestamp_at(seconds: float) -> Timestamp:
    """In whole milliseconds, since that is what every language's dates can hold."""
    timestamp = Timestamp()
    timestamp.FromMilliseconds(int(seconds * 1000))
    return timestamp


def seconds_in(timestamp: str) -> float:
    """0 if it is no time. The bus does not check a packet's."""
    try:
        return to_datetime(timestamp).timestamp()
    except ValueError:
        return 0.0


@dataclass
class Story:
    """What the bus says of one job. `said` is its ask, and then the worker's questions and their answers."""

    id: str
    worker: str
    thread: str
    state: State
    changed: float
    progress: str | None
    said: list[Packet]
    question: Packet | None  # that waits for the caller
    outcome: Packet | None

    @property
    def question_id(self) -> str | None:
        return self.question.id if self.question else None

    @property
    def is_under_way(self) -> bool:
        return self.state.is_open and not self.question

    def task(self, text_so_far: str = "") -> Task:
        task = Task(id=self.id, context_id=self.thread, status=self._status())
        task.history.extend(map(self._message_of, self.said))
        if self.state.is_open and text_so_far:
            task.artifacts.append(_artifact([Part(text=encodable(text_so_far))]))
        elif reply := self.reply():
            task.artifacts.append(_artifact(reply.to_parts()))
        return task

    def as_if_under_way(self) -> "Story":
        state = self.state if self.state.is_open else State.WORKING
        return replace(self, state=state, progress=None, question=None)

    def reply(self) -> Content | None:
        content = Content.of_packet(self.outcome) if self.outcome and self.state == State.DONE else None
        return content if content and any(content) else None

    def event(self) -> Event:
        return TaskStatusUpdateEvent(task_id=self.id, context_id=self.thread, status=self._status())

    def _status(self) -> TaskStatus:
        state = task_state(self.state, asks_the_caller=bool(self.question))
        if self.state.is_open:
            message = self._message_of(self.question) if self.question else self._saying(self.progress)
        elif self.outcome is None:
            message = self._saying("How it ended has been pruned from the journal.")
        else:
            message = None if self.state == State.DONE else self._saying(self.outcome.text)
        return TaskStatus(state=state, message=message, timestamp=timestamp_at(self.changed))

    def _saying(self, text: str | None) -> Message | None:
        if not text:
            return None
        return self._message(derived_id(self.id, text), Role.ROLE_AGENT, [Part(text=encodable(text))])

    def _message_of(self, packet: Packet) -> Message:
        parts = Content.of_packet(packet).to_parts()
        if packet.sender == NAME:
            return self._message(packet.id[_PREFIX:], Role.ROLE_USER, parts)
        return self._message(encodable(packet.id), Role.ROLE_AGENT, parts)

    def _message(self, message_id: str, role: Role, parts: list[Part]) -> Message:
        return Message(message_id=message_id, task_id=self.id, context_id=self.thread, role=role, parts=parts)


class Stream:
    """The events of one stream. `text` is what its reader has of the reply."""

    def __init__(self) -> None:
        self.text = ""

    def note(self, update: Update) -> None:
        if update.kind == "restart":
            self.text = ""
        elif update.kind == "piece":
            self.text += update.text

    def event_of(self, story: Story, update: Update) -> Event | None:
        """After a restart, the first piece takes the place of the earlier ones."""
        has_text = bool(self.text)
        self.note(update)
        if update.kind == "piece":
            return self._chunk(story, [Part(text=encodable(update.text))], append=has_text)
        if update.kind == "progress":
            changed = seconds_in(update.timestamp) or story.changed
            return replace(
                story, state=State.WORKING, progress=update.text, question=None, changed=changed
            ).event()
        return None

    def events_of_change(self, story: Story) -> Iterator[Event]:
        """A reply that goes on from the pieces is appended to them. Any other takes their place."""
        if reply := story.reply():
            goes_on = bool(self.text) and reply.text.startswith(self.text)
            rest = reply._replace(text=reply.text.removeprefix(self.text)) if goes_on else reply
            yield self._chunk(story, rest.to_parts(), append=goes_on, is_last=True)
        yield story.event()

    def _chunk(self, story: Story, parts: list[Part], *, append: bool, is_last: bool = False) -> Event:
        return TaskArtifactUpdateEvent(
            task_id=story.id,
            context_id=story.thread,
            artifact=_artifact(parts),
            append=append,
            last_chunk=is_last,
        )


def _artifact(parts: list[Part]) -> Artifact:
    return Artifact(artifact_id=_ARTIFACT, name=_ARTIFACT, parts=parts)
