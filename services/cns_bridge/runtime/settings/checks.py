"""Checks that several tables share. Each raises ValueError. None repeats a value that might be a misplaced secret."""

import re
from collections.abc import Collection
from urllib.parse import SplitResult, urlsplit

from cns_bridge.protocol.names import did_you_mean


def check_command(words: list[str], key: str = "run", example: str = '["tr", "a-z", "A-Z"]') -> None:
    if not words or not words[0] or any("\0" in word for word in words):
        raise ValueError(f"{key} must name a program and its arguments, such as {example}")


def check_declared(where: str, action: str, actions: Collection[str]) -> None:
    if action not in actions:
        raise ValueError(f"{where}: there is no [actions.{action}]{did_you_mean(action, actions)}")


def check_host(host: str) -> None:
    if not host.strip():
        raise ValueError('host must be an address, such as "127.0.0.1", or "0.0.0.0" for every one')


def check_variable(key: str, name: str | None, secret: str, example: str) -> None:
    if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,127}", name):
        raise ValueError(
            f'{key} must name an environment variable, in capitals, such as "{example}", not the {secret} itself'
        )


def check_http_url(url: str, example: str, advice: str) -> None:
    """`advice` says where a password or a query belongs."""
    parts = parts_of(url, "http", "https")
    if not parts or " " in url or not url.isprintable():
        raise ValueError(f'url must be an http or https address, such as "{example}"')
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError(f"url must hold no password, query or fragment; {advice}")


def parts_of(url: str, *schemes: str) -> SplitResult | None:
    """None unless it has one of the schemes, a host, and a port that can be used."""
    try:
        parts = urlsplit(url)
        return parts if parts.scheme in schemes and parts.hostname and parts.port != 0 else None
    except ValueError:
        return None
