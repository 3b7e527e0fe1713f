"""The buses that this one is linked to. Each has a file in links/, a key in keys/, and a mailbox.

The mailbox is an agent's, under the peer's name and marked as a peer's: it receives what is sent to
PEER.AGENT, and may send as any of those. The process `link` is its only reader and writer.
"""

import os
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from cns_bridge.bus.fs.folder import make_folder
from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.keys import KeyFile
from cns_bridge.bus.home.tables import load_table
from cns_bridge.errors import AgentNameError, HomeError, SettingsError
from cns_bridge.protocol.names import EVERYONE, HERMES, SERVICES, did_you_mean, is_legal, legal_name
from cns_bridge.protocol.topics import check_pattern

_FORMAT = RecordFormat(dict)  # version 2 adds js_domain, which may be left out
MAX_NAME = 30
EXPORTABLE_SERVICES = (HERMES, "pincher")


@dataclass(frozen=True)
class Peer:
    """`pair` names the two buses at the broker, and `side` says which of them this one is."""

    name: str
    own_name: str
    pair: str
    side: Literal["inviter", "joiner"]
    urls: list[str]
    exports: list[str] = field(default_factory=list)
    topics: list[str] = field(default_factory=list)
    credentials: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    js_domain: str | None = None

    def __post_init__(self) -> None:
        if not (self.pair.isascii() and self.pair.isalnum() and self.urls):
            raise SettingsError("it needs a pair of letters and digits, and a URL")
        if self.key_file and not self.cert_file:
            raise SettingsError("a key file needs its certificate: give --cert-file too")
        if self.js_domain and not re.fullmatch(r"[^\s.*>]+", self.js_domain):
            raise SettingsError(
                f"{self.js_domain!r:.80} is no JetStream domain: it has a space, '.', '*' or '>'"
            )
        vars(self).update(
            js_domain=self.js_domain or None,
            name=bus_name(self.name),
            own_name=bus_name(self.own_name),
            urls=list(map(_url, self.urls)),
            exports=sorted(set(map(_export, self.exports))),
            topics=sorted(set(map(check_pattern, self.topics))),
        )

    @property
    def stream(self) -> str:
        return f"CNS_{self.pair}"

    @property
    def subject_in(self) -> str:
        return f"cns.{self.pair}.{self.side}"

    @property
    def subject_out(self) -> str:
        return f"cns.{self.pair}.{'joiner' if self.side == 'inviter' else 'inviter'}"

    @property
    def wants_tls(self) -> bool:
        return bool(self.ca_file or self.cert_file or any(url.startswith("tls:") for url in self.urls))


def bus_name(name: str) -> str:
    name = legal_name(name)
    if "." in name or len(name) > MAX_NAME or name == HERMES:
        raise AgentNameError(f"{name!r} cannot name a bus: use up to {MAX_NAME} characters, and no dot")
    return name


def masked(url: str) -> str:
    """Without its password or token."""
    scheme, _, rest = url.partition("://")
    return f"{scheme}://***@{rest.rpartition('@')[2]}" if "@" in rest else url


def _url(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url := url.strip())
        if parts.scheme in ("nats", "tls") and parts.hostname and parts.port != 0 and parts.path in ("", "/"):
            return url.rstrip("/")
    raise SettingsError(
        f"{masked(url)!r:.80} is not a NATS server's URL, such as nats://host:4222 or tls://host"
    )


def _export(name: str) -> str:
    name = name if name == EVERYONE else legal_name(name)
    if name in SERVICES and name not in EXPORTABLE_SERVICES:
        raise AgentNameError(f"{name} cannot be exported: of the services, only hermes and pincher can")
    return name


class Peers:
    def __init__(self, home: Home) -> None:
        self.folder = home.path / "links"
        self._keys = home.registry.keys

    def key(self, name: str) -> KeyFile:
        """The pair's key. Its `old` is there from a rotation until the far bus has used the new one."""
        return KeyFile(self._keys / f"{name}.link")

    def file_of(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def names(self) -> list[str]:
        files = os.listdir(self.folder) if self.folder.is_dir() else []
        return sorted(filter(is_legal, (name[:-5] for name in files if name.endswith(".json"))))

    def get(self, name: str) -> Peer:
        if (name := name.lower()) not in (names := self.names()):
            raise AgentNameError(
                f"there is no peer named {name!r:.80}{did_you_mean(name, names)}; see 'cns link list'"
            )
        try:
            return load_table(Peer, {**_FORMAT.read(self.file_of(name)), "name": name}, "peer")
        except (ValueError, TypeError) as error:
            raise HomeError(f"{self.file_of(name)} cannot be read: {error}") from None

    def put(self, peer: Peer) -> None:
        make_folder(self.folder)
        stored = {key: value for key, value in asdict(peer).items() if value is not None and key != "name"}
        _FORMAT.write(self.file_of(peer.name), stored, indent=2)

    def forget(self, name: str) -> None:
        for path in (self.file_of(name), self.key(name).path, self.key(name).old.path):
            path.unlink(missing_ok=True)


def has_peers(home: Home) -> bool:
    return bool(Peers(home).names())
