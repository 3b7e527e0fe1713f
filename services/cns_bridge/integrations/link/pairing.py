"""Makes, changes and ends a link. None of it needs the network, or a running bus."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from cns_bridge.bus import naming
from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.invitation import read_document
from cns_bridge.bus.home.keys import new_secret
from cns_bridge.bus.mailbox.outbox import Outbox
from cns_bridge.bus.peers import Peer, Peers, bus_name
from cns_bridge.contracts.schemas import SUBSCRIBE_SCHEMA, UNSUBSCRIBE_SCHEMA
from cns_bridge.errors import AgentNameError, HomeError
from cns_bridge.integrations.link.state import link_state, parts_folder, state_file
from cns_bridge.operating.services import wait_for_transport
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import TRANSPORT
from cns_bridge.protocol.packet import Body, Header, Packet

_FORMAT = RecordFormat(key="link")
_SUBSCRIBED_WITHIN = 10.0


@dataclass(frozen=True)
class Invitation:
    """For the bus `name`, from the bus `inviter`. `side` is the end of the pair that it is to take."""

    name: str
    inviter: str
    pair: str
    side: Literal["inviter", "joiner"]
    urls: list[str]
    secret: str
    js_domain: str | None = None

    def __post_init__(self) -> None:
        Peer(self.inviter, self.name, self.pair, self.side, self.urls, js_domain=self.js_domain)
        if not (len(self.secret) >= 32 and self.secret.isalnum()):
            raise ValueError("its secret is not whole")


def invite(home: Home, name: str, own_name: str, urls: Sequence[str], **options: Any) -> bytes:
    """Adds the peer, and returns its invitation. `options` are Peer's. Repeating it keeps the pair's key."""
    peers, name = Peers(home), bus_name(name)
    before = peers.get(name) if name in peers.names() else None
    peer = Peer(name, own_name, os.urandom(12).hex(), "inviter", list(urls), **options)
    if peer.name == peer.own_name:
        raise AgentNameError(f"the two buses need different names, and both are called {name!r}")
    if before:
        peer = _merged(before, replace(peer, pair=before.pair, side=before.side))
    _store(home, peer, before, None if before and peers.key(name).path.exists() else new_secret())
    return invitation_for(home, name)


def invitation_for(home: Home, name: str) -> bytes:
    peers = Peers(home)
    peer = peers.get(name)
    side: Literal["inviter", "joiner"] = "joiner" if peer.side == "inviter" else "inviter"
    invitation = Invitation(
        peer.name, peer.own_name, peer.pair, side, peer.urls, peers.key(peer.name).secret(), peer.js_domain
    )
    given = {key: value for key, value in asdict(invitation).items() if value is not None}
    return _FORMAT.dumps(given, indent=2)


def read_invitation(path: Path) -> Invitation:
    return read_document(path, Invitation, _FORMAT, "cns link invite")


def join(home: Home, invitation: Invitation, name: str | None, urls: Sequence[str], **options: Any) -> Peer:
    """For a pair that is known, it takes up the invitation's key, and keeps what is not given again."""
    peers = Peers(home)
    before = next((peer for peer in map(peers.get, peers.names()) if peer.pair == invitation.pair), None)
    name = bus_name(name or (before.name if before else invitation.inviter))
    if before and before.side != invitation.side:
        raise HomeError(f"this bus wrote that invitation; take it to {before.name}, and join there")
    if before and before.name != name:
        raise AgentNameError(f"that bus is linked already, as {before.name!r}")
    if not before and name in peers.names():
        raise AgentNameError(
            f"another bus is linked as {name!r}; give this one another name with --peer, "
            f"or run 'cns link remove {name}' first"
        )
    if not (before or options.get("js_domain")):
        options["js_domain"] = invitation.js_domain
    urls = urls or (before.urls if before else invitation.urls)
    peer = Peer(name, invitation.name, invitation.pair, invitation.side, list(urls), **options)
    peer = _merged(before, peer) if before else peer
    _store(home, peer, before, invitation.secret)
    return peer


def change(home: Home, name: str, **fields: Any) -> Peer:
    before = Peers(home).get(name)
    peer = replace(before, **fields)
    _store(home, peer, before, None)
    return peer


def rotate(home: Home, name: str) -> bytes:
    """Returns the invitation that carries the new key. Until the far bus uses that, the old one serves."""
    peers = Peers(home)
    key = peers.key(peers.get(name).name)
    if key.path.exists() and not key.old.path.exists():
        key.old.write(key.secret())
    key.write(new_secret())
    return invitation_for(home, name)


def remove(home: Home, name: str, *, force: bool = False) -> int:
    """Returns how many packets are left waiting. They go if a peer of this name is added again."""
    peers = Peers(home)
    if (name := name.lower()) not in peers.names():
        peers.get(name)
    waiting = link_state(home, name).backlog
    if waiting and not force:
        raise HomeError(f"{waiting} of this bus's packets have yet to reach {name}; wait, or add --force")
    if home.registry.has(name):
        home.registry.remove(name, reserved=True)
    peers.forget(name)
    state_file(home, name).path.unlink(missing_ok=True)
    shutil.rmtree(parts_folder(home, name), ignore_errors=True)
    naming.release(home, name)
    if not peers.names():
        naming.release(home, "link")
    return waiting


def _merged(before: Peer, given: Peer) -> Peer:
    kept = {name: value for name, value in asdict(before).items() if getattr(given, name) is None}
    return replace(given, **kept, exports=before.exports + given.exports, topics=before.topics + given.topics)


def _store(home: Home, peer: Peer, before: Peer | None, secret: str | None) -> None:
    """The peer's file comes last, so a crash leaves a step that can be repeated."""
    peers, reserved = Peers(home), home.registry.reservations()
    for name in peer.exports:
        if name.partition(".")[0] == peer.name or reserved.peer_of(name):
            raise AgentNameError(f"{name!r} is on another bus, and nothing is passed on to a third")
    if found := naming.clash(home, "link", "link") or (peer.name == "link" and "the process that carries it"):
        raise AgentNameError(f"a link cannot be set up: the name 'link' clashes with {found}")
    home.registry.ensure(peer.name, naming.reserve(home, peer.name, "peer"))
    naming.reserve(home, "link", "link")
    if secret:
        peers.key(peer.name).write(secret)
        peers.key(peer.name).old.path.unlink(missing_ok=True)
    _subscribe(home, peer, before.topics if before else [])
    peers.put(peer)


def _subscribe(home: Home, peer: Peer, before: Sequence[str]) -> None:
    """The peer's mailbox is a subscriber like any other. The requests wait if the transport is down."""
    requests = [(UNSUBSCRIBE_SCHEMA, pattern) for pattern in before if pattern not in peer.topics]
    requests += [(SUBSCRIBE_SCHEMA, pattern) for pattern in peer.topics if pattern not in before]
    record, secret = home.registry.get(peer.name), home.registry.key(peer.name).secret()
    packets = [
        Packet(
            Header(peer.name, intent=Intent.COMMAND, destination_id=TRANSPORT),
            Body({"pattern": pattern}, schema=schema),
        ).sign(secret, peer.name)
        for schema, pattern in requests
    ]
    written = Outbox(Place(record.outbox), home.settings).put_many(packets)
    wait_for_transport(
        home, lambda: any((record.outbox / one).exists() for one in written), _SUBSCRIBED_WITHIN
    )
