"""Hosted and hardened servers, and a peer of an earlier release."""

import asyncio
import json
import re
import ssl
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from threading import Thread

import pytest

from cns_bridge.bus.peers import Peers
from cns_bridge.integrations.link import frames, pairing
from tests.integrations.link.fleet import (
    doctor,
    noise,
    self_signed,
    standing,
    start,
    texts,
    until_linked,
)
from tests.support import PATIENCE, ROOT, free_port, until

nats = pytest.importorskip("nats")


def configured(fleet, settings, **options):
    file = fleet.folder / f"{free_port()}.conf"
    file.write_text(json.dumps(settings, indent=2))
    return fleet.server("--config", file, **options)


def cross(boat, shore):
    sent = ["small", noise(100_000), *map(str, range(50))]
    boat.connect("pilot").send_many(sent, destination_id="shore.desk")
    assert texts(shore.connect("desk"), len(sent)) == sent


def with_client(url, work):
    async def run():
        async with await nats.connect(url) as client:
            return await work(client)

    return asyncio.run(run())


def documented_permissions(pair):
    page = (ROOT / "docs/reference/integrations/link.md").read_text()
    rows = re.findall(r"^\| (Publish|Subscribe) \| `(\S+)` \|", page, re.MULTILINE)
    return {
        kind.lower(): [subject.replace("PAIR", pair) for one, subject in rows if one == kind]
        for kind in ("Publish", "Subscribe")
    }


def test_an_account_with_limits_and_only_the_documented_permissions(fleet, pair):
    boat, shore = pair
    fleet.link(boat, shore, "nats://127.0.0.1:1")
    allowed = documented_permissions(Peers(boat.home).get("shore").pair)
    less = {**allowed, "publish": [one for one in allowed["publish"] if "CONSUMER" not in one]}
    account = {
        "jetstream": {"max_bytes_required": True, "max_file": 5_000_000},
        "limits": {"max_payload": 1024},
        "users": [
            {"user": "fleet", "password": "x", "permissions": allowed},
            {"user": "guest", "password": "x", "permissions": less},
        ],
    }
    server = configured(fleet, {"accounts": {"hosted": account}})
    pairing.change(boat.home, "shore", urls=[server.url.replace("//", "//guest:x@")])
    pairing.change(shore.home, "boat", urls=[right := server.url.replace("//", "//fleet:x@")])
    start(boat, shore)
    until(lambda: "$js.api.consumer.create" in (standing(boat, shore).error or "").lower())
    pairing.change(boat.home, "shore", urls=[right])
    cross(boat, shore)
    assert server.streams()[0]["config"]["num_replicas"] == 1


def test_an_operators_stream_is_used_as_it_is(fleet, pair):
    (boat, shore), server = pair, fleet.server()
    fleet.link(boat, shore, server.url)
    peer = Peers(boat.home).get("shore")
    settings = {"subjects": [f"cns.{peer.pair}.*"], "max_age": 7, "max_msg_size": 2000, "storage": "memory"}
    with_client(server.url, lambda client: client.jetstream().add_stream(name=peer.stream, **settings))
    before = server.streams()[0]["config"]
    start(boat, shore)
    cross(boat, shore)
    assert server.streams()[0]["config"] == before


def test_a_leaf_node_uses_its_hubs_jetstream(fleet, pair):
    (boat, shore), address = pair, f"127.0.0.1:{free_port()}"
    store = {"domain": "hub", "store_dir": str(fleet.folder / "hub")}
    hub = configured(fleet, {"jetstream": store, "leafnodes": {"listen": address}}, bare="nats-server")
    leaf = configured(fleet, {"leafnodes": {"remotes": [{"url": f"nats://{address}"}]}}, bare="nats-server")
    fleet.link(boat, shore, hub.url)
    pairing.change(boat.home, "shore", urls=[leaf.url])
    start(boat, shore)
    until(lambda: "--js-domain" in (standing(boat, shore).error or ""))
    boat.cns("link", "set", "shore", "--js-domain", "hub")
    cross(boat, shore)
    assert json.loads(pairing.invitation_for(boat.home, "shore"))["js_domain"] == "hub"
    assert "no JetStream domain" in boat.cns("link", "set", "shore", "--js-domain", "a.>", code=None).stderr


@contextmanager
def tls_first(server, cert, key):
    """The port of a front that says nothing before its handshake, as a server does with `handshake_first`."""
    context, started = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Future()
    context.load_cert_chain(cert, key)

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65_536):
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", server.port)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async def run():
        front = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context, ssl_handshake_timeout=2)
        started.set_result((front.sockets[0].getsockname()[1], over := Future()))
        await asyncio.wrap_future(over)
        front.close()

    (thread := Thread(target=asyncio.run, args=[run()])).start()
    port, over = started.result(PATIENCE)
    try:
        yield port
    finally:
        over.set_result(None)
        thread.join()


def test_a_server_that_wants_tls_first(fleet, pair):
    (boat, shore), (cert, key), server = pair, self_signed(fleet.folder), fleet.server()
    fleet.link(boat, shore, server.url)
    with tls_first(server, cert, key) as port:
        pairing.change(boat.home, "shore", urls=[f"tls://127.0.0.1:{port}"], ca_file=str(cert))
        start(boat, shore)
        cross(boat, shore)
        boat.stop("link")


def test_mail_waits_for_a_peer_of_release_1_1_and_doctor_says_why(fleet, pair):
    (boat, shore), server = pair, fleet.server()
    fleet.link(boat, shore, server.url)
    start(boat)
    boat.connect("pilot").tell("shore.desk", "kept")
    subject, secret = Peers(boat.home).get("shore").subject_in, Peers(boat.home).key("shore").secret()
    its_open = frames.pack([0, b"s" * 16, 1.0])

    def is_told():
        sealed = frames._mac(secret, subject, its_open) + its_open
        with_client(server.url, lambda client: client.publish(subject, sealed))
        return "older release" in "".join(finding["detail"] for finding in doctor(boat))

    until(is_told, every=0.2)
    start(shore)
    until_linked(boat, shore)
    assert texts(shore.connect("desk"), 1) == ["kept"]
