"""Brokers and processes that fail, and settings that are wrong."""

import signal
import subprocess
import time

from cns_bridge.bus.peers import Peers
from cns_bridge.integrations.link import pairing
from tests.integrations.link.accounts import with_accounts
from tests.integrations.link.fleet import (
    leader_of,
    self_signed,
    standing,
    start,
    texts,
    until_linked,
)
from tests.support import PATIENCE, free_port, need, until


def test_an_emptied_broker_loses_nothing_and_urgent_mail_passes_the_backlog(fleet, pair):
    (boat, shore), server = pair, fleet.server()
    fleet.link(boat, shore, server.url)
    start(boat, shore)
    until_linked(boat, shore)
    server.kill(empty=True)
    pilot, sent = boat.connect("pilot"), list(map(str, range(700)))
    pilot.send_many(sent, destination_id="shore.desk")
    pilot.send(message="late", destination_id="shore.desk", ttl=0.2)
    fire = pilot.send(message="fire", destination_id="shore.desk", priority="critical")
    assert "expired" in pilot.receive(PATIENCE).text
    until(lambda: (standing(boat, shore).state, standing(boat, shore).backlog) == ("down", 701))
    assert server.url in standing(boat, shore).error

    server.start()
    until(lambda: standing(boat, shore).backlog == 0)
    desk = shore.connect("desk")
    routed = sorted(desk.reader.waiting(), key=lambda found: found[0][2:18])
    assert routed[0][1].id == fire.id
    assert texts(desk, 701) == ["fire", *sent] and desk.receive() is None


def test_a_packet_expires_while_it_waits_for_a_peer(fleet, pair):
    (boat, shore), server = pair, fleet.server()
    fleet.link(boat, shore, server.url)
    boat.start("transport")
    pilot = boat.connect("pilot")
    pilot.send(message="kept", destination_id="shore.desk")
    until(lambda: standing(boat, shore).backlog == 1)
    for ttl in (2, 10, 60):  # the first is enough, unless the machine stalls
        pilot.send(message="late", destination_id="shore.desk", ttl=ttl)
        if "before it could be routed" not in (notice := pilot.receive(PATIENCE).text):
            break
    assert "expired before shore took it" in notice

    boat.start("link")
    start(shore)
    desk = shore.connect("desk")
    assert texts(desk, 1) == ["kept"]
    until(lambda: standing(boat, shore).backlog == 0)
    assert desk.receive() is None


def test_a_packet_stays_until_the_far_transport_has_it_and_its_wait_in_the_broker_counts(fleet, pair):
    need("faketime")
    (boat, shore), server = pair, fleet.server()
    fleet.link(boat, shore, server.url)
    boat.start("transport", "link")
    library = subprocess.check_output(["faketime", "-f", "+0", "printenv", "LD_PRELOAD"], text=True).strip()
    elsewhen = {
        "LD_PRELOAD": library,
        "FAKETIME": "-3d",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "NO_FAKE_STAT": "1",
    }
    shore.start("link", env=elsewhen)
    until_linked(boat, shore)
    pilot, desk = boat.connect("pilot"), shore.connect("desk")
    pilot.send(message="first", destination_id="shore.desk")
    until(lambda: shore.metric("link", 'cns_link_packets_received_total{peer="boat"}'))
    assert standing(boat, shore).backlog == 1
    shore.start("transport")
    assert texts(desk, 1) == ["first"]

    server.process.send_signal(signal.SIGSTOP)
    pilot.send(message="stale", destination_id="shore.desk")
    until(lambda: standing(boat, shore).backlog and not any(boat.record("pilot").outbox.iterdir()))
    time.sleep(1.5)
    server.process.send_signal(signal.SIGCONT)
    claim = desk.reader.claim(PATIENCE)
    assert 1.5 <= time.time() - claim.first_seen < 3600
    claim.finish()


def test_kills_on_a_cluster_lose_repeat_and_reorder_nothing(fleet, pair):
    (boat, shore), servers = pair, fleet.cluster()
    fleet.link(boat, shore, *(server.url for server in servers))
    start(boat, shore)
    until_linked(boat, shore)
    assert until(lambda: servers[0].streams())[0]["config"]["num_replicas"] == 3
    pilot, desk, sent = boat.connect("pilot"), shore.connect("desk"), []
    for bus, victim in (
        (None, None),
        (boat, "link"),
        (shore, "transport"),
        (shore, "link"),
        (boat, "transport"),
    ):
        batch = [str(len(sent) + number) for number in range(200)]
        pilot.send_many(batch, destination_id="shore.desk")
        desk.send_many(batch, destination_id="boat.pilot")
        sent += batch
        if bus:
            bus.kill(victim)
            bus.start(victim)
        else:
            until(lambda: leader_of(servers), every=0.2).kill()
    assert texts(desk, len(sent)) == sent == texts(pilot, len(sent))
    until(lambda: standing(boat, shore).backlog == standing(shore, boat).backlog == 0)
    assert desk.receive() is pilot.receive() is None


def test_each_wrong_setting_gets_one_line_and_is_mended_while_the_link_runs(fleet, pair, tmp_path):
    cert, key = self_signed(tmp_path)
    server = fleet.server("--user", "fleet", "--pass", "p@ss", "--tls", "--tlscert", cert, "--tlskey", key)
    (boat, shore), right = pair, f"tls://fleet:p%40ss@127.0.0.1:{server.port}"
    fleet.link(boat, shore, right)
    pairing.change(shore.home, "boat", ca_file=str(cert))
    Peers(shore.home).key("boat").write("0" * 64)
    start(boat, shore)

    for url, ca_file, cause in (
        (right, None, "certificate verify failed"),
        (f"nats://127.0.0.1:{free_port()}", None, "nothing listens there"),
        (right.replace("p%40ss", "guess"), str(cert), "Authorization Violation"),
        (right, str(cert), "has another key"),
    ):
        pairing.change(boat.home, "shore", urls=[url], ca_file=ca_file)
        until(lambda cause=cause: cause in (standing(boat, shore).error or ""))
        assert boat.connect("pilot").ask("transport").text == "routing"
    shown, logged = boat.cns("status").stdout, (boat.home.logs / "link.log").read_text()
    assert "has another key" in shown and logged.count("Authorization Violation") == 1
    assert not any(
        secret in shown + logged + boat.cns("link", "list", "--json").stdout for secret in ("guess", "40ss")
    )

    Peers(shore.home).key("boat").write(Peers(boat.home).key("shore").secret())
    until_linked(boat, shore)


def test_a_certificate_file_keeps_tls_on_until_it_is_forgotten(fleet, pair, tmp_path):
    (boat, shore), server = pair, fleet.server()
    plain = f"nats://127.0.0.1:{server.port}"
    fleet.link(boat, shore, plain)
    boat.cns("link", "set", "shore", "--ca-file", str(self_signed(tmp_path)[0]))
    assert "--forget-files" in boat.cns("link", "set", "shore", "--url", plain).stderr

    assert "TLS" not in boat.cns("link", "set", "shore", "--forget-files").stderr
    start(boat, shore)
    until_linked(boat, shore)


def test_credentials_serve_however_they_were_saved_and_a_wrong_file_is_named(fleet, pair, tmp_path):
    settings, credentials = with_accounts(tmp_path)
    (boat, shore), server = pair, fleet.server("--config", settings)
    fleet.link(boat, shore, server.url)
    start(boat, shore)

    def give(bus, name, text):
        (tmp_path / name).write_bytes(text.encode())
        bus.cns("link", "set", "boat" if bus is shore else "shore", "--credentials", str(tmp_path / name))

    give(shore, "clean.creds", credentials)
    for name, text, cause in (
        ("notes.creds", "ask the harbour master\n", "notes.creds is no NATS .creds file"),
        ("stranger.creds", with_accounts(tmp_path)[1], "Authorization Violation"),
        ("cut.creds", credentials[:-50], "cut.creds is no NATS .creds file"),
    ):
        give(boat, name, text)
        until(lambda cause=cause: cause in (standing(boat, shore).error or ""))
    give(boat, "windows.creds", "\ufeff" + credentials.replace("\n", " \r\n"))
    until_linked(boat, shore)
    boat.connect("pilot").tell("shore.desk", "moored")
    assert shore.connect("desk").receive(PATIENCE).text == "moored"
