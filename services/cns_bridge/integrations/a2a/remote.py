"""The client of one A2A agent elsewhere. No request leaves for any address but the configured one."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress

import httpx
from a2a.client import A2ACardResolver, Client, ClientCallContext, ClientConfig, ClientFactory
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    ListTasksRequest,
    Message,
    SendMessageConfiguration,
    SendMessageRequest,
    StreamResponse,
    SubscribeToTaskRequest,
    Task,
)
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH, MAX_LIST_TASKS_PAGE_SIZE
from a2a.utils.errors import A2AError, TaskNotFoundError
from google.protobuf.json_format import ParseError

from cns_bridge.errors import CnsError, HomeError
from cns_bridge.integrations.a2a.server import LOOPBACK
from cns_bridge.integrations.a2a.tokens import token_in
from cns_bridge.protocol.ids import new_id
from cns_bridge.protocol.limits import Limits
from cns_bridge.protocol.text import one_line
from cns_bridge.runtime.settings.a2a import RemoteSettings

_CONNECTS_WITHIN, _LOOK_WITHIN = 5.0, 30.0
_CLOSES_WITHIN = 0.02
# After a restart every open task is looked up. All at once, none would be done until all were.
_LOOKS_AT_ONCE = 4
_ANSWER_IN_PACKETS = 4  # a task may come with its history
_BUSY = (408, 429, 502, 503, 504)


class RemoteError(CnsError):
    """The agent refused a request, or answered with what is not A2A."""


class OutOfReach(RemoteError):
    """It may answer later."""


class NoSuchTask(RemoteError):
    """It has forgotten the task, as many agents do when they restart."""


def has_message(task: Task, message: Message) -> bool:
    return any(one.message_id == message.message_id for one in task.history)


class _Bounded(httpx.AsyncByteStream):
    """The body of an answer, or in a stream each event, up to a size."""

    def __init__(self, response: httpx.Response, most: int) -> None:
        assert isinstance(response.stream, httpx.AsyncByteStream)
        self._body, self._most = response.stream, most
        self._has_events = response.headers.get("content-type", "").startswith("text/event-stream")

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._body:
            ends_an_event = self._has_events and (b"\n\n" in chunk or b"\n\r\n" in chunk)
            size = 0 if ends_an_event else size + len(chunk)
            if size > self._most:
                raise httpx.DecodingError(f"its answer has over {self._most:,} bytes; see max_packet_bytes")
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()


class Remote:
    """`report` is told, after each exchange, what is wrong with the address or the token, or None."""

    def __init__(
        self, settings: RemoteSettings, limits: Limits, report: Callable[[str | None], None]
    ) -> None:
        self.settings, self._report = settings, report
        self._most_bytes = _ANSWER_IN_PACKETS * limits.max_packet_bytes
        self._connecting: asyncio.Task[Client] | None = None
        self._endings: set[asyncio.Task[None]] = set()
        self._url = httpx.URL(settings.url.removesuffix(AGENT_CARD_WELL_KNOWN_PATH))
        self._token = ""
        self._http: httpx.AsyncClient | None = None
        self._client: Client | None = None
        self.streams = False
        self._looking = asyncio.Semaphore(_LOOKS_AT_ONCE)
        self._quickly = ClientCallContext(timeout=min(settings.timeout, _LOOK_WITHIN))

    async def close(self) -> None:
        if self._connecting:
            self._connecting.cancel()
        await asyncio.gather(*self._endings, return_exceptions=True)
        if self._http:
            await self._http.aclose()

    async def check(self) -> None:
        """Reads the card afresh, and tries the token by asking for a task that does not exist."""
        self._client = None
        async with self._exchange() as client:
            with self._unless_refused():
                await client.get_task(GetTaskRequest(id=new_id()), context=self._quickly)

    async def send(self, message: Message) -> AsyncGenerator[StreamResponse]:
        """The first event names the task, unless it is a message that is the whole answer."""
        async with self._exchange() as client:
            at_once = SendMessageConfiguration(return_immediately=not self.streams, history_length=0)
            events = client.send_message(SendMessageRequest(message=message, configuration=at_once))
            async with aclosing(events):  # type: ignore[type-var]
                async for event in events:
                    yield event

    async def watch(self, task_id: str) -> AsyncGenerator[StreamResponse]:
        """The task as it stands, and then its events for as long as the agent streams them."""
        yield StreamResponse(task=await self.task(task_id))
        if self.streams:
            async with self._exchange() as client:
                with self._unless_refused():  # as when it has ended meanwhile
                    events = client.subscribe(SubscribeToTaskRequest(id=task_id))
                    async with aclosing(events):  # type: ignore[type-var]
                        async for event in events:
                            yield event

    async def task(self, task_id: str, *, with_history: bool = False) -> Task:
        request = GetTaskRequest(id=task_id, history_length=None if with_history else 0)
        async with self._exchange() as client, self._looking:
            return await client.get_task(request, context=self._quickly)

    def let_end(self, events: AsyncGenerator[StreamResponse]) -> None:
        """Closes a stream in the background. One that is read to its end leaves its connection for the next call."""

        async def end() -> None:
            with suppress(TimeoutError, RemoteError):
                async with aclosing(events), asyncio.timeout(_CLOSES_WITHIN):
                    await anext(events, None)

        self._endings.add(ending := asyncio.create_task(end()))
        ending.add_done_callback(self._endings.discard)

    async def task_with(self, message: Message) -> str | None:
        """The id of the task that has this message already, if the agent can list its tasks."""
        request = ListTasksRequest(context_id=message.context_id, page_size=MAX_LIST_TASKS_PAGE_SIZE)
        async with self._exchange() as client, self._looking:
            with self._unless_refused():
                for task in (await client.list_tasks(request, context=self._quickly)).tasks:
                    if has_message(task, message):
                        return task.id
        return None

    async def cancel(self, task_id: str) -> None:
        async with self._exchange() as client:
            with self._unless_refused():  # as when it has ended
                await client.cancel_task(CancelTaskRequest(id=task_id), context=self._quickly)

    @staticmethod
    @contextmanager
    def _unless_refused() -> Iterator[None]:
        """For a method that an agent need not offer. A fault of the connection is still raised."""
        try:
            yield
        except (A2AError, NotImplementedError) as error:
            if isinstance(error.__cause__, httpx.HTTPError):
                raise

    @asynccontextmanager
    async def _exchange(self) -> AsyncIterator[Client]:
        """Raises RemoteError for whatever goes wrong in the block."""
        client = None
        try:
            client = await self._connected()
            yield client
        except (A2AError, HomeError, ParseError, ValueError, TypeError, httpx.InvalidURL) as error:
            explained = self._explain(error, has_card=client is not None)
            if client is None or isinstance(error.__cause__, httpx.HTTPError):
                self._client = None
                self._report(str(explained))
            raise explained from None
        self._report(None)

    async def _connected(self) -> Client:
        """The calls that begin together read the card once. They also fail together, and not in turn."""
        if not self._client:
            if not self._connecting or self._connecting.done():
                self._connecting = asyncio.create_task(self._connect())
            self._client = await asyncio.shield(self._connecting)
        return self._client

    async def _connect(self) -> Client:
        self._http = self._http or self._make_http()
        resolver = A2ACardResolver(self._http, str(self._url))
        card = await resolver.get_agent_card(http_kwargs={"timeout": self._quickly.timeout})
        for interface in card.supported_interfaces:
            # Only the path is believed. A card often says localhost, or the address behind a proxy.
            interface.url = str(self._url.copy_with(raw_path=httpx.URL(interface.url).raw_path))
        self.streams = card.capabilities.streaming
        return ClientFactory(ClientConfig(httpx_client=self._http)).create(card)

    def _make_http(self) -> httpx.AsyncClient:
        self._token = token_in(self.settings.token_env) if self.settings.token_env else ""
        headers = {"Accept-Encoding": "identity"}  # so that the bound on an answer's size holds
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        try:
            return httpx.AsyncClient(
                headers=headers,
                timeout=httpx.Timeout(self.settings.timeout, connect=_CONNECTS_WITHIN),
                limits=httpx.Limits(
                    max_connections=None, max_keepalive_connections=_LOOKS_AT_ONCE, keepalive_expiry=2
                ),
                follow_redirects=True,
                event_hooks={"request": [self._keep_to_the_address], "response": [self._bound]},
                trust_env=self._url.host not in LOOPBACK,
            )
        except (ValueError, ImportError, OSError):  # its text may hold the proxy's password
            raise HomeError("the proxy or certificate settings in the environment cannot be used") from None

    async def _keep_to_the_address(self, request: httpx.Request) -> None:
        wanted = request.url
        if (wanted.scheme, wanted.netloc) != (self._url.scheme, self._url.netloc):
            raise httpx.TooManyRedirects(
                f"it redirects to {wanted.scheme}://{wanted.netloc.decode()}, which is not followed"
            )

    async def _bound(self, response: httpx.Response) -> None:
        response.stream = _Bounded(response, self._most_bytes)

    def _explain(self, error: Exception, *, has_card: bool) -> RemoteError:
        cause, url = error.__cause__, self.settings.url
        if isinstance(cause, httpx.TransportError):
            why = (
                "it timed out"
                if isinstance(cause, httpx.TimeoutException)
                else self.quote(cause) or "the connection ended"
            )
            return OutOfReach(f"{url} cannot be reached: {why}")
        if isinstance(cause, httpx.HTTPStatusError):
            status = cause.response.status_code
            if status in _BUSY:
                return OutOfReach(f"{url} answers HTTP {status}")
            if status in (401, 403):
                variable = self.settings.token_env
                what = f"refuses the token in {variable}" if variable else "wants a token; set token_env"
                return RemoteError(f"{url} {what} (HTTP {status})")
            return RemoteError(
                f"{url} answers HTTP {status} for {self.quote(cause.request.url.path)}; check url"
            )
        if isinstance(cause, httpx.HTTPError) or isinstance(error, HomeError):
            return RemoteError(f"{url} cannot be asked: {self.quote(cause or error)}")
        if isinstance(error, TaskNotFoundError):
            return NoSuchTask(f"{url} no longer knows the task")
        what = "answered" if has_card else "has no card of an A2A agent that speaks JSON-RPC"
        return RemoteError(f"{url} {what}: {self.quote(error)}")

    def quote(self, said: object, most: int = 300) -> str:
        """What the agent or the library said, fit for a log or a bounce."""
        text = str(said)
        return one_line(text.replace(self._token, "[token]") if self._token else text, most)
