"""cns agent, and cns status."""

import pytest

from cns_bridge import PacketBuilder
from cns_bridge.runtime import roster
from tests.support import PATIENCE, until


def by_name(items):
    return {item["name"]: item for item in items}


def test_an_agent_is_added_listed_and_removed_while_the_bus_runs(routing):
    added = routing.json("agent", "add", "Scout")
    assert (added["name"], added["inbox"]) == ("scout", str(routing.record("scout").inbox))
    assert "exists already" in routing.cns("agent", "add", "scout").stdout
    assert "other settings" in routing.cns("agent", "add", "scout", "--loose", code=1).stderr
    routing.cns("send", "scout", "x")
    until(lambda: by_name(routing.lines("agent", "list"))["scout"]["waiting"] == 1)
    assert routing.json("agent", "remove", "scout") == {"name": "scout", "left": 1}
    assert "scout" not in routing.cns("agent", "list").stdout


def test_a_declared_agent_cannot_be_removed(bus):
    bus.configure('[agents.echo]\nrun = ["cat"]')
    bus.cns("init")
    assert "[agents.echo]" in bus.cns("agent", "remove", "echo", code=1).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_adopted_agent_keeps_its_folders_and_its_secret(routing, tmp_path, encoding):
    (tmp_path / "secret").write_bytes("open sésame\r\n".encode(encoding))
    folders = ("--inbox", tmp_path / "in", "--outbox", tmp_path / "out")
    routing.cns("agent", "add", "old", *folders, "--secret-file", tmp_path / "secret")
    packet = PacketBuilder("old").to("human").with_message("ahoy").signed_with("open sésame").build()
    (tmp_path / "out" / "one.uscp.json").write_text(packet.to_json())
    assert routing.connect("human").receive(PATIENCE).body.message == "ahoy"


def test_a_space_after_a_secret_is_kept_and_pointed_out(bus, tmp_path):
    (tmp_path / "secret").write_text("sesame \n")
    assert "white space" in bus.cns("agent", "add", "old", "--secret-file", tmp_path / "secret").stderr
    assert bus.secret("old") == "sesame "


def test_a_file_that_holds_no_secret_adds_no_agent(bus, tmp_path):
    (tmp_path / "secret").write_text("two\nlines\n")
    assert "one line" in bus.cns("agent", "add", "old", "--secret-file", tmp_path / "secret", code=1).stderr
    assert not bus.home.registry.has("old")


@pytest.mark.parametrize("services", [["transport"], []], ids=["up", "down"])
def test_rotation_changes_the_key_and_loses_no_mail(bus, services):
    bus.start(*services)
    old = bus.secret("scout")
    bus.connect("scout").send(message="kept", destination_id="scout")
    done = bus.cns("agent", "rotate", "scout")
    assert bus.secret("scout") != old and bus.secret("scout") not in done.stdout
    assert bus.json("recv", "--as", "scout", "--wait", PATIENCE)["body"]["message"] == "kept"


def test_status_reports_services_agents_and_dead_letters(routing):
    routing.record("away")
    with routing.connect("scout") as scout:
        scout.send_many([{"destination_id": "away"}, {"destination_id": "nobody"}])
        assert scout.receive(PATIENCE).is_bounce
        until(lambda: not list(routing.record("scout").outbox.iterdir()))
        status = routing.json("status")
    services, agents = by_name(status["services"]), by_name(status["agents"])
    assert list(services) == list(roster.SERVICE_CLASSES)
    transport = services["transport"]
    assert (transport["state"], transport["pid"]) == ("running", routing.running["transport"].pid)
    assert transport["metrics_url"].endswith("/metrics")
    assert (services["poller"]["state"], services["poller"]["pid"]) == ("stopped", None)
    assert (agents["scout"]["online"], agents["away"]["online"], agents["away"]["waiting"]) == (
        True,
        False,
        1,
    )
    assert status["dead_letters"] == 1
    assert "1 dead letter;" in routing.cns("status").stdout
