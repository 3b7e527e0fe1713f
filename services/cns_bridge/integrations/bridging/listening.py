"""The socket of a process that others connect to."""

import socket

from cns_bridge.errors import HomeError


def listen(name: str, host: str, port: int) -> socket.socket:
    """`name` is that of the table in cns.toml, which the error gives."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise HomeError(f"[{name}] cannot listen on {host}, port {port}: {error.strerror}") from None
