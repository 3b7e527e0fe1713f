"""Serves the console on loopback until a signal ends it."""

import errno
import signal
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from cns_bridge.bus.home import Home
from cns_bridge.errors import CnsError
from cns_bridge.integrations.console.app import make_app
from cns_bridge.integrations.console.guards import Guards, Tokens
from cns_bridge.integrations.console.watching.watch import Watch

USUAL_PORT = 8377


def serve(home: Home, port: int | None, announce: Callable[[str], None], *, open_browser: bool) -> None:
    """`announce` is given the address. With no `port` it is the usual one, or if that is taken any."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), _listen(port) as listener, Watch(home.require_services()) as watch:
        port = listener.getsockname()[1]
        tokens, address = Tokens(port), f"http://127.0.0.1:{port}/?token="
        config = uvicorn.Config(
            Guards(make_app(watch), tokens),
            lifespan="off",
            ws="none",
            log_level="warning",
            access_log=False,  # it would hold the token
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=3,
        )
        announce(address + tokens.printed)
        if open_browser:
            threading.Thread(
                target=webbrowser.open, args=[address + tokens.for_one_use()], daemon=True
            ).start()
        uvicorn.Server(config).run([listener])


def _listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listen(0)
        why = "another program has it" if error.errno == errno.EADDRINUSE else error.strerror
        raise CnsError(f"cannot listen on port {port}: {why}; choose another with --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a page's body waits 40 ms for an ack
    return listener
