"""Reads a bearer token from the environment. No message here repeats it."""

import os

from cns_bridge.errors import HomeError


def token_in(variable: str) -> str:
    """Raises HomeError if there is none that could be sent."""
    token = os.environ.get(variable, "").strip()
    if not token:
        raise HomeError(
            f"the environment variable {variable} is not set; put the token in it, and restart the bus"
        )
    if not (token.isascii() and token.isprintable()):
        raise HomeError(f"the environment variable {variable} holds characters that no token has")
    return token
