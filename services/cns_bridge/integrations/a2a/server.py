"""The HTTP side: the guards that every request must pass, the cards, and the SDK's JSON-RPC for each export."""

import asyncio
import secrets
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import formatdate
from hashlib import sha256
from urllib.parse import urlsplit

import uvicorn
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers import RequestHandler, build_error_response
from a2a.server.routes import ServerCallContextBuilder
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.types import AgentCard
from a2a.utils.constants import (
    A2A_JSON_MEDIA_TYPE,
    AGENT_CARD_WELL_KNOWN_PATH,
    PROTOCOL_VERSION_1_0,
    VERSION_HEADER,
)
from a2a.utils.errors import (
    A2AError,
    ContentTypeNotSupportedError,
    InvalidRequestError,
    VersionNotSupportedError,
)
from google.protobuf.json_format import MessageToDict
from prometheus_client import Counter
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import Message, Receive, Scope, Send

from cns_bridge.bus.home import Home
from cns_bridge.integrations.a2a.cards import card_of
from cns_bridge.integrations.bridging import listening
from cns_bridge.runtime.settings.a2a import A2aSettings

LOOPBACK = ("127.0.0.1", "localhost", "::1")
_CARD_MAX_AGE = 60
_IDLE_FOR = 75  # longer than clients keep a connection, or one would now and then be closed as it is used


def listen(table: A2aSettings) -> socket.socket:
    listener = listening.listen("a2a", table.host, table.port)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a body waits 40 ms for an ack
    return listener


class _Contexts(ServerCallContextBuilder):
    """The SDK alone would serve any version 1, and look for it only in the header."""

    def build(self, request: Request) -> ServerCallContext:
        version = request.headers.get(VERSION_HEADER) or request.query_params.get(VERSION_HEADER, "")
        if not f"{version}.".startswith(f"{PROTOCOL_VERSION_1_0}."):
            raise VersionNotSupportedError(
                f"Only A2A {PROTOCOL_VERSION_1_0} is spoken here; "
                f"send the header {VERSION_HEADER}: {PROTOCOL_VERSION_1_0}"
            )
        return ServerCallContext(
            state={"headers": {VERSION_HEADER: PROTOCOL_VERSION_1_0}, "request": request}
        )


class Site:
    """An ASGI application. A card needs no token, since it is what tells a caller to bring one."""

    def __init__(
        self,
        home: Home,
        table: A2aSettings,
        token: str,
        handlers: Mapping[str, RequestHandler],
        refused: Mapping[str, Counter],
    ) -> None:
        self._home, self._url, self._token, self._refused = home, table.url, token.encode(), refused
        self._hosts = {*LOOPBACK, table.host.lower(), urlsplit(table.url or "").hostname} - {
            "0.0.0.0",
            "::",
            None,
        }
        self._dispatchers = {
            name: JsonRpcDispatcher(handler, _Contexts()) for name, handler in handlers.items()
        }
        self._card_changes: dict[str, tuple[str, str]] = {}  # each description, and since when it has stood

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(ClientDisconnect):
            response = await self._answer(Request(scope, receive))
            await response(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        if not self._is_our_host(request.headers.get("host", "")):
            self._refused["host"].inc()
            return PlainTextResponse("This host name is not known here; see url under [a2a].", 403)
        path = request.scope["path"]
        if path == AGENT_CARD_WELL_KNOWN_PATH and len(self._dispatchers) == 1:
            path = f"/{next(iter(self._dispatchers))}{path}"
        name, _, rest = path.removeprefix("/").partition("/")
        is_card = f"/{rest}" == AGENT_CARD_WELL_KNOWN_PATH
        if name not in self._dispatchers or (rest and not is_card):
            return PlainTextResponse(
                f"An agent is at /NAME/, and its card at /NAME{AGENT_CARD_WELL_KNOWN_PATH}.", 404
            )
        methods = ("GET", "HEAD") if is_card else ("POST",)
        if request.method not in methods:
            return PlainTextResponse(f"Use {methods[0]}.", 405, {"Allow": ", ".join(methods)})
        return self._card(request, name) if is_card else await self._call(request, name)

    def _is_our_host(self, header: str) -> bool:
        """This stops a web page that points its own name at us. Any port will do, as a tunnel's may differ."""
        try:
            parts = urlsplit(f"//{header}")
            return (
                parts.netloc == header
                and "@" not in header
                and parts.port != 0
                and parts.hostname in self._hosts
            )
        except ValueError:
            return False

    def _card(self, request: Request, name: str) -> Response:
        base = (self._url or f"http://{request.headers['host']}").rstrip("/")
        card = card_of(self._home, name, f"{base}/{name}")
        response = JSONResponse(MessageToDict(card))
        etag = f'"{sha256(response.body).hexdigest()[:32]}"'
        changed = self._changed_at(card)
        headers = {"Cache-Control": f"max-age={_CARD_MAX_AGE}", "ETag": etag, "Last-Modified": changed}
        if known := request.headers.get("if-none-match"):
            is_fresh = known == "*" or etag in known
        else:
            is_fresh = request.headers.get("if-modified-since") == changed
        if is_fresh:
            return Response(status_code=304, headers=headers)
        response.headers.update(headers)
        return response

    def _changed_at(self, card: AgentCard) -> str:
        description, since = self._card_changes.get(card.name, ("", ""))
        if description != card.description:
            since = formatdate(time.time(), usegmt=True)
            self._card_changes[card.name] = card.description, since
        return since

    async def _call(self, request: Request, name: str) -> Response:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if not (scheme.lower() == "bearer" and secrets.compare_digest(token.strip().encode(), self._token)):
            self._refused["token"].inc()
            return PlainTextResponse("A valid bearer token is needed.", 401, {"WWW-Authenticate": "Bearer"})
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type not in ("application/json", A2A_JSON_MEDIA_TYPE):
            return _error(ContentTypeNotSupportedError("The Content-Type must be application/json"), 200)
        most = self._home.settings.limits.max_packet_bytes
        body = await _body_of(request, most)
        if body is None:
            self._refused["size"].inc()
            return _error(InvalidRequestError(f"A request may have {most:,} bytes (max_packet_bytes)"), 413)

        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        # A call may wait for days, so it must end with its caller. The task goes on.
        call = asyncio.create_task(self._dispatchers[name].handle_requests(Request(request.scope, replay)))
        hang_up = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([call, hang_up], return_when=asyncio.FIRST_COMPLETED)
            if call.done():
                return call.result()
            raise ClientDisconnect
        except ValueError:  # as for NaN, or half a surrogate pair
            return _error(InvalidRequestError("The request's id cannot be written as JSON"), 200)
        finally:
            call.cancel()
            hang_up.cancel()


async def _body_of(request: Request, most: int) -> bytes | None:
    """None as soon as it is known to have more than `most` bytes."""
    if int(request.headers.get("content-length", 0)) > most:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            return None
    return bytes(body)


def _error(error: A2AError, status: int) -> Response:
    return JSONResponse(build_error_response(None, error), status)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """They are the runner's."""
        yield


async def serve(site: Site, listener: socket.socket, most_connections: int) -> None:
    """Until it is cancelled. Connections are then cut: tasks go on, and callers can subscribe again."""
    config = uvicorn.Config(
        site,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_IDLE_FOR,
        limit_concurrency=most_connections,
    )
    server = _Server(config)
    try:
        await server.serve([listener])
    finally:
        for accepting in getattr(server, "servers", ()):
            accepting.close()
        for connection in list(server.server_state.connections):
            connection.transport.abort()
        await asyncio.gather(*server.server_state.tasks, return_exceptions=True)  # each ends with its caller
