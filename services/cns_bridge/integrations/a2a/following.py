"""Keeps a copy of a task elsewhere, from its events, and reads its result. No I/O."""

from hashlib import sha256

from a2a.types import Artifact, Part, StreamResponse, Task, TaskState, TaskStatus
from a2a.utils.constants import INTERRUPTED_TASK_STATES, TERMINAL_TASK_STATES

from cns_bridge.integrations.a2a.parts import Content
from cns_bridge.protocol import envelope


class Copy:
    def __init__(self, task_id: str = "", context_id: str = "") -> None:
        self.task = Task(id=task_id, context_id=context_id)

    def take(self, event: StreamResponse) -> None:
        task = self.task
        match event.WhichOneof("payload"):
            case "task":
                task.CopyFrom(event.task)
            case "message":  # the whole answer, with no task
                task.status.CopyFrom(TaskStatus(state=TaskState.TASK_STATE_COMPLETED, message=event.message))
            case "status_update":
                update = event.status_update
                task.id, task.context_id = update.task_id, update.context_id
                task.status.CopyFrom(update.status)
            case "artifact_update":
                chunk = event.artifact_update
                task.id, task.context_id = chunk.task_id, chunk.context_id
                self._add(chunk.artifact, append=chunk.append)

    def _add(self, new: Artifact, *, append: bool) -> None:
        old = next((one for one in self.task.artifacts if one.artifact_id == new.artifact_id), None)
        if old is None:
            self.task.artifacts.append(new)
        elif append:
            old.CopyFrom(
                Artifact(artifact_id=old.artifact_id, parts=_with_texts_joined([*old.parts, *new.parts]))
            )
        else:
            old.CopyFrom(new)

    @property
    def has_stopped(self) -> bool:
        """Whether it has ended, or waits for its caller."""
        return self.task.status.state in TERMINAL_TASK_STATES | INTERRUPTED_TASK_STATES

    @property
    def status_name(self) -> str:
        """Tells one question from the next."""
        return sha256(self.task.status.SerializeToString(deterministic=True)).hexdigest()[:16]

    def said(self) -> Content:
        """With the status: progress, a question, or why it failed."""
        return _content(list(self.task.status.message.parts))

    def made(self) -> Content:
        """Its artifacts. The texts of one are chunks, so nothing is put between them."""
        return _content([part for one in self.task.artifacts for part in _with_texts_joined(list(one.parts))])

    def result(self) -> Content:
        """Some agents answer in the status, or say there what their artifacts are."""
        made, said = self.made(), self.said()
        return made._replace(text=made.text or said.text) if any(made) else said


def _content(parts: list[Part]) -> Content:
    """What is the bus's own to say is taken out, as is a media type that is none: the work has been done."""
    text, data, files = Content.of_parts(parts)
    files = [
        file if envelope.is_media_type(file.media_type) else envelope.Attachment(file.name, file.content)
        for file in files
    ]
    return Content(text, envelope.without(data), files)


def _with_texts_joined(parts: list[Part]) -> list[Part]:
    joined: list[Part] = []
    for part in parts:
        if joined and part.HasField("text") and joined[-1].HasField("text"):
            joined[-1] = Part(text=joined[-1].text + part.text)
        else:
            joined.append(part)
    return joined
