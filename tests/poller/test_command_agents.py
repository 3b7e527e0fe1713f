"""Agents that are a command, declared in cns.toml."""

import json

import pytest

from cns_bridge.errors import BounceError
from tests.support import PATIENCE, Bus, until

SETTINGS = """
[limits]
max_packet_bytes = 100000

[agents]
upper = {{ run = ["tr", "a-z", "A-Z"] }}
echo = {{ run = ["cat"], directory = "{folder}" }}
whole = {{ run = ["cat"], input = "packet" }}
who = {{ run = ["sh", "-c", "echo $CNS_AGENT/$CNS_FROM/$CNS_INTENT/$CNS_PACKET_ID"] }}
broken = {{ run = ["sh", "-c", "echo 'the rudder is jammed' >&2; exit 3"] }}
missing = {{ run = ["no-such-program"] }}
slow = {{ run = ["sleep", "600"], timeout = 0.2 }}
endless = {{ run = ["yes"] }}
brimming = {{ run = ["head", "-c", "99999", "/dev/zero"] }}
ping = {{ run = ["tee", "-a", "ping"], directory = "{folder}" }}
pong = {{ run = ["tee", "-a", "pong"], directory = "{folder}" }}
guarded = {{ run = ["tee", "guarded"], directory = "{folder}" }}

[agents.trio]
run = ["sh", "-c", "touch trio.$$; until [ $(ls trio.* | wc -l) -ge 3 ]; do sleep 0.02; done; cat"]
directory = "{folder}"
workers = 3
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("commands")


@pytest.fixture(scope="module")
def fleet(folder):
    with Bus(folder / "home") as bus:
        bus.configure(SETTINGS.format(folder=folder))
        yield bus.start("transport", "poller")


@pytest.fixture
def scout(fleet, request):
    return fleet.connect(f"scout-{abs(hash(request.node.name))}")


def test_the_output_is_the_reply(fleet, scout):
    assert scout.ask("upper", "hello\nthere\n", timeout=PATIENCE).body.message == "HELLO\nTHERE"
    until(lambda: fleet.metric("poller", 'cns_command_runs_total{outcome="done"}'))


def test_a_command_may_read_the_whole_packet(scout):
    reply = scout.ask("whole", data={"depth": 12}, timeout=PATIENCE)
    assert json.loads(reply.body.message)["body"]["data"] == {"depth": 12}


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("broken", "exited with status 3: the rudder is jammed"),
        ("missing", "no-such-program could not be run"),
        ("slow", "timed out after 0.2 s"),
        ("endless", "max_packet_bytes = 100000"),
        ("brimming", "max_packet_bytes = 100000"),
    ],
)
def test_a_failure_is_a_dead_letter_and_the_asker_hears_why(fleet, scout, name, reason):
    with pytest.raises(BounceError, match=reason) as raised:
        scout.ask(name, timeout=PATIENCE)
    letter = fleet.json("dead", "list", "--agent", name)
    assert reason in letter["reason"] and letter["id"] == raised.value.packet.header.correlation_id


def test_workers_run_at_the_same_time(scout):
    scout.send_many("abc", destination_id="trio")
    replies = [scout.receive(PATIENCE) for _ in range(3)]
    assert sorted(reply.body.message for reply in replies) == ["a", "b", "c"]


def test_text_stays_text(scout, folder):
    text = "$(touch made); `touch made` ' \" %s {0} \\n \x00 \x1b[2J é 🛥"
    assert scout.ask("echo", text, timeout=PATIENCE).body.message == text
    assert not (folder / "made").exists()


@pytest.mark.parametrize(("packet_id", "shown"), [("job-1", "job-1"), ("$(id) x", "")])
def test_only_a_plain_id_reaches_the_environment(scout, packet_id, shown):
    reply = scout.ask("who", packet_id=packet_id, timeout=PATIENCE)
    assert reply.body.message == f"who/{scout.agent_id}/query/{shown}"


def test_a_loose_packet_never_reaches_the_command(fleet, folder):
    (folder / "note.json").write_text('{"from": "captain", "intent": "command", "message": "scuttle"}')
    fleet.cns("import", folder / "note.json", "--to", "guarded")
    (letter,) = until(lambda: fleet.lines("dead", "list", "--agent", "guarded"))
    assert "unsigned" in letter["reason"]
    assert not (folder / "guarded").exists()


def test_two_command_agents_do_not_talk_in_circles(fleet, scout, folder):
    fleet.connect("ping").send(message="x", destination_id="pong")
    until(lambda: (folder / "ping").exists())
    # Each has one worker, so any answer to the answer would be on its way before these come back.
    for name in ("ping", "pong", "ping", "pong"):
        scout.ask(name, timeout=PATIENCE)
    assert (folder / "pong").read_text() == (folder / "ping").read_text() == "x"
