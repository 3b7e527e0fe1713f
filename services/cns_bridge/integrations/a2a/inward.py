"""A2A's methods for one exported agent or pool. A message is a job, and a context is a thread."""

import asyncio
import logging
import re
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, NoReturn

from a2a.server.context import ServerCallContext
from a2a.server.request_handlers import RequestHandler, validate_request_params
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    ListTasksRequest,
    ListTasksResponse,
    Message,
    Role,
    SendMessageRequest,
    SubscribeToTaskRequest,
    Task,
    TaskState,
)
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE
from a2a.utils.errors import (
    InternalError,
    InvalidParamsError,
    PushNotificationNotSupportedError,
    TaskNotCancelableError,
    TaskNotFoundError,
    UnsupportedOperationError,
)
from a2a.utils.task import (
    ListTasksCursor,
    apply_history_length,
    decode_list_tasks_cursor,
    encode_list_tasks_cursor,
    validate_history_length,
    validate_page_size,
)
from prometheus_client import Counter

from cns_bridge.client.jobs.talk import Closed
from cns_bridge.contracts.jobs import State
from cns_bridge.errors import AskTimeout, CnsError, HomeError
from cns_bridge.integrations.a2a.jobs import Jobs, NoSuchJob, Reading
from cns_bridge.integrations.a2a.parts import Content
from cns_bridge.integrations.a2a.tasks import (
    MAX_MESSAGE_ID,
    Event,
    Story,
    Stream,
    packet_id_for,
    task_state,
    timestamp_at,
)
from cns_bridge.protocol import envelope
from cns_bridge.protocol.ids import derived_id

log = logging.getLogger(__name__)

_BASE64 = re.compile(r"[\w+/\s-]*+[=\s]*", re.ASCII)  # in either alphabet, and perhaps in lines


@contextmanager
def _as_a2a_errors() -> Iterator[None]:
    try:
        yield
    except NoSuchJob:
        raise TaskNotFoundError from None
    except (HomeError, AskTimeout, Closed, OSError) as error:
        log.warning("could not serve a caller: %s", error)
        raise InternalError(f"Repeat the request later: {error}") from None
    except ValueError as error:  # the bus's or protobuf's, of a message that no packet can hold
        raise InvalidParamsError(str(error)) from None


class Export(RequestHandler):
    def __init__(
        self, name: str, jobs: Jobs, most_open: int, taken: Counter, refused: Mapping[str, Counter]
    ) -> None:
        self._name, self._jobs, self._most_open = name, jobs, most_open
        self._taken, self._refused = taken, refused

    @validate_request_params
    async def on_message_send(self, params: SendMessageRequest, context: ServerCallContext) -> Task:
        await _check_message(params, context)
        with _as_a2a_errors(), self._reading_for(params.message) as reading:
            stream, is_blocking = Stream(), not params.configuration.return_immediately
            is_new = await self._send(params.message, reading, stream)
            await (reading.wait() if is_new and is_blocking else reading.look())
            while is_blocking and reading.story.is_under_way:
                await reading.wait()
            if reading.story.question:
                await self._catch_up(reading, stream)
            return apply_history_length(reading.story.task(stream.text), params.configuration)

    @validate_request_params
    async def on_message_send_stream(
        self, params: SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Task | Event]:
        await _check_message(params, context)
        with _as_a2a_errors(), self._reading_for(params.message) as reading:
            stream = Stream()
            await self._send(params.message, reading, stream)
            await reading.look()
            # It begins as a task under way, so that a quick job gives the same events as a slow one.
            task = reading.story.as_if_under_way().task(stream.text)
            yield apply_history_length(task, params.configuration)
            async for event in _events(reading, stream, known_question=None):
                yield event

    @validate_request_params
    async def on_subscribe_to_task(
        self, params: SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Task | Event]:
        with _as_a2a_errors(), self._jobs.reading(params.id) as reading:
            stream = Stream()
            await self._catch_up(reading, stream)
            if not reading.story.state.is_open:
                raise UnsupportedOperationError("The task has ended; use GetTask")
            yield reading.story.task(stream.text)
            async for event in _events(reading, stream, known_question=reading.story.question_id):
                yield event

    @validate_request_params
    async def on_get_task(self, params: GetTaskRequest, context: ServerCallContext) -> Task:
        validate_history_length(params)
        with _as_a2a_errors():
            return await self._task(params.id, params)

    @validate_request_params
    async def on_cancel_task(self, params: CancelTaskRequest, context: ServerCallContext) -> Task:
        with _as_a2a_errors(), self._jobs.reading(params.id) as reading:
            await self._look(reading)
            if not (reading.story.state.is_open and await self._jobs.mail.cancel(params.id)):
                raise TaskNotCancelableError("The task has ended")
            await reading.look()
            return reading.story.task()

    @validate_request_params
    async def on_list_tasks(self, params: ListTasksRequest, context: ServerCallContext) -> ListTasksResponse:
        validate_history_length(params)
        size = params.page_size if params.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
        validate_page_size(size)
        # The SDK reads a state that it does not know as no filter. The JavaScript client's none is UNRECOGNIZED.
        status = (await _as_sent(context)).get("status")
        if status not in (None, "UNRECOGNIZED", *TaskState.keys(), *TaskState.values()):
            raise InvalidParamsError("status must be a state of a task, such as TASK_STATE_WORKING")
        last = decode_list_tasks_cursor(params.page_token)
        if params.page_token and not last:
            raise InvalidParamsError("pageToken is not one that ListTasks gave")
        with _as_a2a_errors():
            found = await self._matching(params)
            rest = [one for one in found if not last or one.sort_key() < last.sort_key()]
            tasks = await asyncio.gather(*(self._listed(one.task_id, params) for one in rest[:size]))
        return ListTasksResponse(
            tasks=[task for task in tasks if task],
            next_page_token=encode_list_tasks_cursor(rest[size - 1]) if len(rest) > size else "",
            page_size=size,
            total_size=len(found),
        )

    async def _no_pushes(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_pushes
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_pushes

    async def on_get_extended_agent_card(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise UnsupportedOperationError("There is no extended card")

    @property
    def _worker(self) -> str:
        return self._jobs.agent.home.resolve(self._name)

    def _reading_for(self, message: Message) -> AbstractContextManager[Reading]:
        """Of the task that the message begins or answers."""
        return self._jobs.reading(message.task_id or packet_id_for(message.message_id, self._name))

    async def _send(self, message: Message, reading: Reading, stream: Stream) -> bool:
        """False if the task is known to have been there before."""
        text, data, files = content = Content.of_parts(message.parts)
        if envelope.KEY in data:
            raise InvalidParamsError(f"The key {envelope.KEY!r} in data is the bus's own")
        if message.task_id:
            async with self._jobs.answering:
                await self._catch_up(reading, stream)
                await self._answer(reading.story, message, content)
            return False
        has_room = await self._jobs.has_room(self._most_open)
        if reading.id in self._jobs.open:
            return False
        if not has_room:
            return await self._refuse_unless_repeated(reading)
        thread = message.context_id or derived_id("context", reading.id)
        self._jobs.open.add(reading.id)
        try:
            await self._jobs.mail.start(
                self._name, text, data=data, attachments=files, thread=thread, packet_id=reading.id
            )
        except (CnsError, OSError):
            self._jobs.open.discard(reading.id)
            raise
        self._taken.inc()
        return True

    async def _answer(self, story: Story, message: Message, content: Content) -> None:
        if message.context_id not in ("", story.thread):
            raise InvalidParamsError("contextId is not that of the task")
        answer_id = packet_id_for(message.message_id, story.id)
        if await self._jobs.has_had(story, answer_id):
            return
        if not story.state.is_open:
            raise UnsupportedOperationError("The task has ended; begin another in its context")
        if not story.question:
            raise UnsupportedOperationError("The task takes a message only while it is input-required")
        text, data, files = content
        await self._jobs.answer(story, text, data=data, attachments=files, packet_id=answer_id)

    async def _refuse_unless_repeated(self, reading: Reading) -> bool:
        with suppress(NoSuchJob):
            await reading.look()
            return False
        self._refused["full"].inc()
        raise InternalError(f"{self._most_open:,} tasks are open, which is max_open; send it again later")

    async def _look(self, reading: Reading) -> None:
        await reading.look()
        if reading.story.worker != self._worker:
            raise TaskNotFoundError

    async def _catch_up(self, reading: Reading, stream: Stream) -> None:
        """Gives `stream` the pieces so far."""
        await self._look(reading)
        if reading.story.state.is_open:
            for update in await reading.look(with_updates=True):
                stream.note(update)

    async def _matching(self, params: ListTasksRequest) -> list[ListTasksCursor]:
        """The last to have changed comes first."""
        asked = {"do": "states", "to": self._worker, "thread": params.context_id or None}
        earliest, found = params.status_timestamp_after.ToNanoseconds(), []
        for job in (await self._jobs.ask_transport(asked))["jobs"]:
            asks = bool(job["question"]) or job["id"] in self._jobs.held
            state = task_state(State(job["state"]), asks_the_caller=asks)
            changed = timestamp_at(self._jobs.changed_at(job)).ToNanoseconds()
            if params.status in (TaskState.TASK_STATE_UNSPECIFIED, state) and changed >= earliest:
                found.append(ListTasksCursor(changed, job["id"]))
        return sorted(found, key=ListTasksCursor.sort_key, reverse=True)

    async def _task(self, task_id: str, params: GetTaskRequest | ListTasksRequest) -> Task:
        with self._jobs.reading(task_id) as reading:
            stream = Stream()
            has_artifacts = isinstance(params, GetTaskRequest) or params.include_artifacts
            await (self._catch_up(reading, stream) if has_artifacts else reading.look())
            return apply_history_length(reading.story.task(stream.text), params)

    async def _listed(self, task_id: str, params: ListTasksRequest) -> Task | None:
        with suppress(NoSuchJob):
            return await self._task(task_id, params)
        return None


async def _as_sent(context: ServerCallContext) -> dict[str, Any]:
    """The parameters, for what the SDK's reading of them lets pass."""
    params = (await context.state["request"].json()).get("params")
    return params if isinstance(params, dict) else {}


async def _check_message(params: SendMessageRequest, context: ServerCallContext) -> None:
    message = params.message
    validate_history_length(params.configuration)
    if params.configuration.HasField("task_push_notification_config"):
        raise PushNotificationNotSupportedError
    if message.role != Role.ROLE_USER:
        raise InvalidParamsError("A caller's message must have the role ROLE_USER")
    if len(message.message_id) > MAX_MESSAGE_ID or len(message.context_id) > envelope.MAX_NAME:
        raise InvalidParamsError(
            f"messageId may have {MAX_MESSAGE_ID} characters, and contextId {envelope.MAX_NAME}"
        )
    if not all(part.WhichOneof("content") for part in message.parts):
        raise InvalidParamsError("Each part needs one of text, data, raw and url")
    for number, part in enumerate((await _as_sent(context))["message"]["parts"]):
        if not _BASE64.fullmatch(part.get("raw") or ""):  # protobuf skips what is not, and so spoils the file
            raise InvalidParamsError(f"parts[{number}].raw is not base64")


async def _events(reading: Reading, stream: Stream, known_question: str | None) -> AsyncGenerator[Event]:
    """Until the task ends, or asks a question other than the one that the reader knows of."""
    reading.wake()
    while True:
        updates = await reading.wait(with_updates=True)
        story = reading.story
        for update in updates:
            if event := stream.event_of(story, update):
                yield event
        if not story.state.is_open or story.question_id != known_question:
            for event in stream.events_of_change(story):
                yield event
            if not story.is_under_way:
                return
            known_question = None
