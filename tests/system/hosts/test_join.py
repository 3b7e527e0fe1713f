"""cns agent invite and cns join."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from cns_bridge.bus.home import Home
from cns_bridge.bus.presence.reader_hosts import rival_hosts
from tests.support import PATIENCE, Bus, until
from tests.system.hosts.remote import Remote, is_online


@pytest.fixture
def rover(routing, tmp_path):
    return Remote(routing, "rover", shared=tmp_path / "shared")


def test_the_other_host_gets_its_own_key_and_nothing_more(routing, rover, tmp_path):
    assert rover.joined["answered"]
    assert [path.name for path in (rover.home / "keys").iterdir()] == ["rover.key"]
    assert Path(rover.invitation).stat().st_mode & 0o077 == 0
    secret = routing.secret("rover").encode()
    assert not any(secret in path.read_bytes() for path in (tmp_path / "shared").rglob("*") if path.is_file())
    assert "cannot act as 'human'" in rover.cns("send", "rover", "hi", "--as", "human", code=1).stderr
    for command in (["up"], ["down"], ["run", "transport"], ["agent", "add", "other"], ["tail"]):
        assert "another host" in rover.cns(*command, code=1).stderr


def test_it_sends_asks_serves_and_shows_as_online(routing, rover):
    assert not is_online(routing, "rover")
    rover.cns("send", "human", "hello")
    assert routing.json("recv", "--wait", PATIENCE)["header"]["origin_id"] == "rover"
    assert "no agent named 'nobody'" in rover.cns("ask", "nobody", "hi", code=1).stderr
    rover.spawn("serve", "rover", "--", "tr", "a-z", "A-Z")
    assert routing.cns("ask", "rover", "ahoy").stdout == "AHOY\n"
    assert routing.home.presence.joinpath("rover").exists()


def test_it_remembers_traces_and_is_found_well(routing, rover):
    routing.start("guardian", "ledger")
    rover.cns("remember", "--pin", "The dock is berth 7.")
    assert "berth 7" in rover.cns("recall").stdout
    sent = rover.cns("send", "human", "docked").stdout.strip()
    assert [node["id"] for node in rover.json("trace", sent[:8])["nodes"]] == [sent]
    assert "docked" in rover.cns("trace", sent).stdout
    assert rover.json("doctor")["ok"]
    assert [agent["name"] for agent in rover.json("status")["agents"]] == ["rover"]
    for command in (
        ["ledger", "search", "docked"],
        ["ledger", "verify"],
        ["reflex", "list"],
        ["mood"],
        ["logs"],
    ):
        assert "another host" in rover.cns(*command, code=1).stderr


def test_joining_again_takes_up_a_rotated_key(routing, rover, tmp_path):
    routing.cns("send", "rover", "before")
    assert "cns join" in routing.cns("agent", "rotate", "rover").stdout
    again = Remote(routing, "rover", shared=tmp_path / "shared")
    assert again.json("recv", "--wait", PATIENCE)["body"]["message"] == "before"


def test_an_old_key_is_named_and_replaces_no_good_one(routing, rover, tmp_path):
    old = shutil.copy(rover.invitation, tmp_path / "old.json")
    routing.cns("agent", "rotate", "rover")
    assert "refuses this key" in rover.cns("doctor", code=1).stdout
    again = Remote(routing, "rover", shared=tmp_path / "shared")
    assert "refuses this key" in again.cns("join", old, code=1).stderr
    assert Home(again.home).registry.key("rover").secret() == routing.secret("rover")


def test_the_greeting_follows_no_link_in_the_mailbox(rover, tmp_path):
    outbox, elsewhere = tmp_path / "shared" / "rover" / "outbox", tmp_path / "elsewhere"
    outbox.rename(outbox.with_name("moved"))
    elsewhere.mkdir()
    outbox.symlink_to(elsewhere)
    rover.cns("join", rover.invitation, code=1)
    assert not os.listdir(elsewhere)


def test_an_invitation_that_would_go_wrong_adds_no_agent(routing, tmp_path):
    def refusal(name, *options):
        return routing.cns("agent", "invite", name, "--dir", tmp_path / "shared", *options, code=1).stderr

    assert "part of the bus" in refusal("human")
    assert "no folder" in refusal("scout", "--output", tmp_path / "missing" / "scout.json")
    assert not routing.home.registry.has("scout")

    inbox = routing.record("scout").inbox
    routing.cns("send", "scout", "waiting")
    until(lambda: list(inbox.glob("*.json")))
    routing.cns("agent", "remove", "scout")
    assert "still holds mail" in refusal("scout")
    routing.cns("agent", "add", "scout")
    assert routing.json("recv", "--as", "scout")["body"]["message"] == "waiting"
    routing.cns("agent", "remove", "scout")
    assert Remote(routing, "scout", shared=tmp_path / "shared").joined["answered"]


def test_a_second_host_reading_the_inbox_is_warned_of(routing, rover, tmp_path):
    routing.start("poller")
    for host in (rover, Remote(routing, "rover", shared=tmp_path / "shared", host="other")):
        host.spawn("serve", "rover", "--", "cat")
    assert routing.json("recv", "--wait", PATIENCE)["body"]["data"] == {
        "agent": "rover",
        "hosts": ["far", "other"],
    }
    assert "more than one host" in routing.cns("doctor", code=1).stdout


def test_a_host_that_takes_over_is_no_rival():
    assert rival_hosts({"a": ("old", 0, 10), "b": ("new", 11, 15)}, 16, 30) == []
    assert rival_hosts({"a": ("old", 0, 12), "b": ("new", 11, 15)}, 16, 30) == ["new", "old"]


def test_what_cannot_be_joined_is_named(routing, rover, tmp_path):
    assert "home of a bus" in routing.cns("join", rover.invitation, code=1).stderr
    assert "--dir" in rover.cns("join", rover.invitation, "--dir", tmp_path, code=1).stderr
    for content in ("{", "[]", "{}"):
        (tmp_path / "bad.json").write_text(content)
        assert "not an invitation" in rover.cns("join", tmp_path / "bad.json", code=1).stderr
    (tmp_path / "bad.json").write_text(json.dumps({"version": 2}))
    assert "needs a newer cns-bridge" in rover.cns("join", tmp_path / "bad.json", code=1).stderr


def test_an_invitation_saved_on_windows_works(rover, tmp_path):
    saved = tmp_path / "saved.json"
    saved.write_text(Path(rover.invitation).read_text().replace("\n", "\r\n"), encoding="utf-16")
    assert rover.json("join", saved)["answered"]


# Imports while still root: the interpreter under test may lie where other users cannot read.
AS_NOBODY = """
import os, pkgutil, sys
import cns_bridge, cns_bridge.bus, cns_bridge.client, tomllib, encodings.ascii
for package in (cns_bridge.bus, cns_bridge.client):
    for module in pkgutil.iter_modules(package.__path__, package.__name__ + "."):
        __import__(module.name)
from cns_bridge.bus.home import invitation
from cns_bridge.bus.home import Home
from pathlib import Path

file, home, keys = sys.argv[1:]
invited = invitation.read_invitation(Path(file))
os.setgroups([]); os.setgid(65534); os.setuid(65534)
invitation.join(Home(home), invited, invitation.find_mailbox(invited, None))
try:
    verdict = open(keys + "/human.key").read()
except PermissionError:
    verdict = "denied"
with cns_bridge.connect(home=home) as guest, guest.claim(60) as packet:
    guest.reply(packet, f"{packet.body.message} {os.getuid()} {verdict}")
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another Unix user")
def test_an_agent_of_another_unix_user_cannot_read_the_keys():
    folder = Path(tempfile.mkdtemp(dir="/tmp"))
    try:
        folder.chmod(0o755)
        (folder / "theirs").mkdir()
        os.chown(folder / "theirs", 65534, 65534)
        with Bus(folder / "home") as bus:
            bus.start("transport")
            file = bus.json("agent", "invite", "guest", "--dir", folder / "shared", "--owner", "65534")[
                "file"
            ]
            arguments = file, folder / "theirs" / "home", bus.home.registry.keys
            guest = bus.spawn(sys.executable, "-c", AS_NOBODY, *arguments, env={"CNS_AGENT": ""})
            assert bus.cns("ask", "guest", "who?").stdout == "who? 65534 denied\n"
            until(lambda: guest.poll() == 0)
    finally:
        shutil.rmtree(folder)
