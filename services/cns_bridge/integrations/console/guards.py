"""What every request must pass, and what every response says to the browser.

The Host check stops a site that points its own name at loopback. The Origin check stops a page on another
port of this machine, to which the browser would send the cookie.
"""

import re
import secrets
from urllib.parse import urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, since a tunnel's near end may have another.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_SHUT_OUT = "Open the address that 'cns web' printed, with its token. Each start prints a new one."


def _same(given: str, wanted: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), wanted.encode())


class Tokens:
    """New at each start, and never stored."""

    def __init__(self, port: int) -> None:
        self.printed, self.cookie = secrets.token_urlsafe(24), secrets.token_urlsafe(32)
        self.cookie_name = f"cns-console-{port}"  # a browser does not keep the cookies of two ports apart
        self._single: list[str] = []

    def for_one_use(self) -> str:
        """For a browser's command line, which other users of the machine can read."""
        self._single.append(token := secrets.token_urlsafe(24))
        return token

    def redeem(self, token: str) -> bool:
        if any(_same(token, one) for one in self._single):
            self._single.remove(token)
            return True
        return _same(token, self.printed)


class Guards:
    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self._app, self._tokens = app, tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._intercept(Request(scope)) or self._app)(scope, receive, with_headers)

    def _intercept(self, request: Request) -> Response | None:
        host, origin, tokens = request.headers.get("host", ""), request.headers.get("origin"), self._tokens
        if not _LOOPBACK.fullmatch(host):
            return PlainTextResponse("The console answers only as 127.0.0.1 or localhost.", 403)
        if origin != f"http://{host}" and (origin or request.method not in ("GET", "HEAD")):
            return PlainTextResponse("The console takes requests only from its own pages.", 403)
        if request.method == "GET" and "token" in request.query_params:
            if tokens.redeem(request.query_params["token"]):
                return self._admit(request)
            return PlainTextResponse(_SHUT_OUT, 401)
        if _same(request.cookies.get(tokens.cookie_name, ""), tokens.cookie):
            return None
        return PlainTextResponse(_SHUT_OUT, 401)

    def _admit(self, request: Request) -> Response:
        """Sends the browser on to the same view, so that the token leaves its address bar."""
        path = request.scope["path"] if re.fullmatch(r"/[a-z]+", request.scope["path"]) else "/"
        query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
        response = RedirectResponse(f"{path}?{query}" if query else path, 303)
        response.set_cookie(self._tokens.cookie_name, self._tokens.cookie, httponly=True, samesite="strict")
        return response
