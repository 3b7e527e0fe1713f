"""Setting links up, and what a peer's packets may do. No broker."""

import json

import pytest

from cns_bridge import Body, CnsError, Header, Packet, PacketError
from cns_bridge.bus.home.reservations import Reservation, Reservations
from cns_bridge.bus.peers import Peer, Peers
from cns_bridge.integrations.link import pairing
from cns_bridge.integrations.link.admission import localise
from cns_bridge.protocol import envelope
from tests.support import PATIENCE

URLS = ["nats://127.0.0.1:1"]
RESERVED = Reservations(
    [Reservation("boat", "peer"), Reservation("buoy", "peer"), Reservation("mqtt", "bridge")]
)


def let_in(destination, exports=("*",), origin="pilot", said=None):
    packet = Packet(Header(origin, destination_id=f"shore.{destination}"), Body({envelope.KEY: said or {}}))
    peer = Peer("boat", "shore", "pair", "joiner", URLS, list(exports))
    return localise(packet, peer, RESERVED, lambda *_: None, 1.0, None)


@pytest.mark.parametrize(
    "name", ["*", "buoy", "buoy.desk", "boat.cook", "mqtt", "nmi", "pincher", "hermes", "A/b", ""]
)
def test_a_star_exports_no_service_no_other_peer_and_no_broadcast(name):
    with pytest.raises(PacketError, match="not exported"):
        let_in(name)


def test_a_peer_says_nothing_under_the_envelope_but_what_is_carried():
    said = {"publish": "alarm", "delay": 5, "age": 0, "author": "human", "thread": "t"}
    packet = let_in("desk", origin="human", said=said)
    assert packet.sender == "boat.human"
    assert envelope.of(packet.body.data) == {"thread": "t", "age": 1.0, "author": "boat.human"}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"name": "pilot"}, "clashes with the agent 'pilot'"),
        ({"name": "dock"}, "clashes with the agent 'dock.crane'"),
        ({"name": "a.b"}, "no dot"),
        ({"name": "boat"}, "different names"),
        ({"urls": ["http://user:secret@hub"]}, r"'http://\*\*\*@hub' is not a NATS"),
        ({"urls": ["nats://hub:port"]}, "not a NATS"),
        ({"exports": ["nmi"]}, "cannot be exported"),
        ({"topics": ["A B"]}, "not a legal pattern"),
    ],
)
def test_a_faulty_invitation_is_refused_and_adds_nothing(bus, changes, cause):
    bus.record("pilot"), bus.record("dock.crane")
    with pytest.raises(CnsError, match=cause):
        pairing.invite(bus.home, **{"name": "shore", "own_name": "boat", "urls": URLS, **changes})
    assert Peers(bus.home).names() == [] and not bus.home.registry.reservations()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_invitation_joins_however_it_was_saved_and_only_on_the_other_bus(fleet, tmp_path, encoding):
    boat, shore, path = fleet.bus("boat"), fleet.bus("shore"), tmp_path / "file"
    content = pairing.invite(boat.home, "shore", "boat", URLS)
    assert pairing.invite(boat.home, "shore", "boat", URLS) == content
    path.write_text(content.decode(), encoding, newline="\r\n")
    with pytest.raises(CnsError, match="this bus wrote that invitation"):
        pairing.join(boat.home, pairing.read_invitation(path), None, ())
    assert pairing.join(shore.home, pairing.read_invitation(path), "ship", ()).name == "ship"
    assert Peers(shore.home).key("ship").secret() == json.loads(content)["secret"]
    with pytest.raises(CnsError, match="reserved for the peer 'ship'"):
        shore.record("ship.cook")


def test_the_transport_lets_a_peer_send_only_as_its_own_and_only_to_this_bus(routing):
    for name in ("shore", "buoy"):
        pairing.invite(routing.home, name, "boat", URLS)
    mailbox, pilot = routing.connect("shore"), routing.connect("pilot")
    for origin, to in (
        ("human", "pilot"),
        ("buoy.a", "pilot"),
        ("shore.a", "buoy.b"),
        ("shore.a", "*"),
        ("shore.a", "pilot"),
    ):
        mailbox.transport.send(mailbox.signed(Packet(Header(origin, destination_id=to))))
    assert pilot.receive(PATIENCE).sender == "shore.a"
    assert len(routing.lines("dead", "list")) == 4 and pilot.receive() is None


def test_a_peer_with_mail_waiting_is_removed_only_by_force_and_the_mail_is_kept(routing):
    pairing.invite(routing.home, "shore", "boat", URLS)
    routing.cns("send", "shore.desk", "hello")
    routing.connect("human").ask("transport")
    assert "--force" in routing.cns("link", "remove", "shore", code=1).stderr
    assert "cns link remove" in routing.cns("agent", "remove", "shore", code=1).stderr
    assert routing.json("link", "remove", "shore", "--force")["waiting"] == 1
    assert "no agent named" in routing.cns("send", "shore.desk", "hello", code=1).stderr

    pairing.invite(routing.home, "shore", "boat", URLS)
    (waiting,) = routing.record("shore").inbox.glob("*.json")
    assert Packet.from_bytes(waiting.read_bytes(), routing.secret("shore")).text == "hello"
