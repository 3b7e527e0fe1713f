"""[a2a] and [a2a.agents.NAME]. No message here repeats a value that might be a token in the wrong place."""

from dataclasses import dataclass, field
from typing import Any

from cns_bridge.protocol.names import A2A, HERMES, HUMAN, SERVICES, legal_name
from cns_bridge.runtime.settings.checks import check_host, check_http_url, check_variable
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
        check_variable("token_env", self.token_env, "token", "CNS_A2A_TOKEN")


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
        check_host(self.host)
        if self.url is not None:
            _check_url(self.url)
        elif self.host in ("0.0.0.0", "::"):
            raise ValueError(
                'to listen on every address, give the one that callers use, as url = "http://..."'
            )
        check_variable("token_env", self.token_env, "token", "CNS_A2A_TOKEN")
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
    check_http_url(url, "http://127.0.0.1:9999", "name a token's variable in token_env")
