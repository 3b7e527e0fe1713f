"""The addresses. A view only reads, and is sent again whenever it changes. An action is a POST."""

import asyncio
import json
import sqlite3
import time
from collections.abc import AsyncIterator, Mapping
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl, quote

from sse_starlette import EventSourceResponse
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from cns_bridge.errors import CnsError
from cns_bridge.integrations.console import rendering
from cns_bridge.integrations.console.views import ACTIONS, VIEWS, packet
from cns_bridge.integrations.console.views.common import Action, Fields
from cns_bridge.integrations.console.watching.paced import HEAVY_PAUSE, pause_after
from cns_bridge.integrations.console.watching.watch import Watch
from cns_bridge.operating.reflexes import WouldLose
from cns_bridge.protocol.text import printable

_RETRY_MS, _UNSEEN_RETRY_MS = 1000, 3000


def make_app(watch: Watch) -> Starlette:
    routes = [
        *(Route(path, partial(_page, watch, path)) for path in VIEWS),
        *(Route(f"/do/{name}", partial(_act, watch, one), methods=["POST"]) for name, one in ACTIONS.items()),
        Route("/events", partial(_events, watch)),
        Route("/attachment", partial(_attachment, watch)),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]
    return Starlette(routes=routes, exception_handlers={404: partial(_no_page, watch)})


def _page(watch: Watch, path: str, request: Request) -> Response:
    return HTMLResponse(*rendering.page(watch, path, Fields(request.query_params)))


def _no_page(watch: Watch, request: Request, error: Exception) -> Response:
    return HTMLResponse(*rendering.page(watch, "", Fields()))


async def _events(watch: Watch, request: Request) -> Response:
    """With no `view`, one event that has only the count: a hidden tab must not hold one of six connections."""
    query = Fields(request.query_params)
    path = query.pop("view", "")

    def draw() -> tuple[str, float]:
        began = time.thread_time()
        return json.dumps(rendering.update(watch, path, query)), time.thread_time() - began

    async def rest(cost: float, count: int) -> None:
        """Longer in heavy traffic, unless what needs a person changes: that may have a deadline."""
        await asyncio.sleep(pause := min(10, pause_after(cost)))
        while pause < HEAVY_PAUSE and watch.is_heavy() and watch.count() == count:
            await asyncio.sleep(1)
            pause += 1

    async def stream() -> AsyncIterator[Mapping[str, object]]:
        if not path:
            yield {"data": json.dumps({"count": watch.count()}), "retry": _UNSEEN_RETRY_MS}
            return
        shown, is_first = "", True
        while True:
            count = watch.count()
            drawn, cost = await run_in_threadpool(draw)
            yield {"data": drawn if drawn != shown else "{}", "retry": _RETRY_MS}  # silence means a lost line
            await rest(0.0 if is_first else cost, count)  # the first fills caches
            shown, is_first = drawn, False

    return EventSourceResponse(stream())


async def _act(watch: Watch, action: Action, request: Request) -> Response:
    most, body = 4 * watch.home.settings.limits.max_packet_bytes, bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            return JSONResponse({"error": "that is too long for a packet (see max_packet_bytes)"}, 413)
    form = Fields(parse_qsl(body.decode(errors="replace")))
    try:
        done = await run_in_threadpool(action, watch, form)
    except WouldLose as question:
        losses = [printable(loss) for loss in question.losses]
        return JSONResponse({"error": printable(str(question)), "losses": losses, "yes": question.yes}, 409)
    except (CnsError, OSError, sqlite3.Error) as error:
        return JSONResponse({"error": printable(str(error))}, 409)
    return JSONResponse({"said": printable(done.said), "go": done.go, "undo": done.undo})


def _attachment(watch: Watch, request: Request) -> Response:
    """Only ever a download, whatever its sender says that it is."""
    try:
        file = packet.attachment(watch, Fields(request.query_params))
    except (CnsError, OSError, sqlite3.Error) as error:
        return PlainTextResponse(printable(str(error)), 404)
    disposition = f"attachment; filename*=UTF-8''{quote(printable(file.name), safe='')}"
    return Response(file.content, 200, {"Content-Disposition": disposition}, "application/octet-stream")
