"""[a2a] and [a2a.agents.NAME]. No message here repeats a value that might be a token in the wrong place."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from cns_bridge.protocol.names import A2A, HERMES, HUMAN, SERVICES, legal_name
from cns_bridge.timing.spans import Seconds

NAME = A2A


@dataclass(frozen=True)
class RemoteSettings:
    """An A2A agent elsewhere. `timeout` is how long it may be out of reach before a task is given up."""

    url: str
    token_env: str | None = None
    workers: int = field(default=100, metadata={"min": 1, "max": 1000})
    timeout: Seconds = field(default=300.0, metadata={"min": 0.1})

    def __post_init__(self) -> None:
        _check_url(self.url)
        _check_variable(self.token_env)


@dataclass(frozen=True)
class A2aSettings:
    """`url` is the address under which callers know the bus, where that is not `host` and `port`."""

    host: str = "127.0.0.1"
    port: int = field(default=8378, metadata={"min": 1, "max": 65535})
    url: str | None = None
    export: list[str] = field(default_factory=list)
    token_env: str = "CNS_A2A_TOKEN"
    max_open: int = field(default=1000, metadata={"min": 1, "max": 10_000})
    agents: dict[str, RemoteSettings] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.host.strip():
            raise ValueError('host must be an address, such as "127.0.0.1", or "0.0.0.0" for every one')
        if self.url is not None:
            _check_url(self.url)
        elif self.host in ("0.0.0.0", "::"):
            raise ValueError(
                'to listen on every address, give the one that callers use, as url = "http://..."'
            )
        _check_variable(self.token_env)
        export = list(dict.fromkeys(map(legal_name, self.export)))
        for name in {*SERVICES, NAME}.intersection(export):
            raise ValueError(f"export: {name} is a service; name agents or pools that answer questions")
        agents = {legal_name(name): remote for name, remote in self.agents.items()}
        if len(agents) < len(self.agents):
            raise ValueError("agents: one is declared twice; names ignore letter case")
        for name in agents:
            if "." in name:
                raise ValueError(
                    f"agents: {name!r} cannot be the name of an agent elsewhere, which has no dot"
                )
        vars(self).update(export=export, agents=agents)

    def check_against(self, settings: Any) -> None:
        local = {name.lower() for name in (*settings.agents, *settings.models)}
        for name in self.agents:
            if name in (*SERVICES, HUMAN, HERMES, *settings.bridges):
                raise ValueError(f"a2a.agents.{name}: that name belongs to the bus; choose another")
            if name in local:
                raise ValueError(f"a2a.agents.{name}: that agent is declared twice; names ignore letter case")


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or " " in url or not url.isprintable():
        raise ValueError('url must be an http or https address, such as "http://127.0.0.1:9999"')
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("url must hold no password, query or fragment; name a token's variable in token_env")


def _check_variable(name: str | None) -> None:
    if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,127}", name):
        raise ValueError("token_env must name an environment variable, in capitals, not the token itself")
