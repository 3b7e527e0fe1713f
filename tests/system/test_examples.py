"""Every example, and the README's, runs as its first lines say."""

import re
import subprocess
import sys

import pytest

from tests.support import PATIENCE, ROOT, need, until

EXAMPLES = ROOT / "examples"


def python(bus, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments], env=bus.env, capture_output=True, text=True, timeout=2 * PATIENCE
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def waiting(bus, name):
    return list(bus.record(name).inbox.glob("*.uscp.json"))


def start_parrot(bus):
    bus.cns("agent", "add", "parrot")
    bus.spawn("sh", EXAMPLES / "shell_agent.sh", "parrot")


def test_each_example_has_a_test_and_says_how_to_run_it():
    for path in filter(lambda path: path.is_file(), EXAMPLES.iterdir()):
        assert f"test_{path.stem}" in globals() or list(ROOT.glob(f"tests/**/test_{path.stem}.py"))
        assert f"examples/{path.name}" in path.read_text()[:400]


def test_roll_call(routing):
    lines = python(routing, EXAMPLES / "roll_call.py")
    assert [line.partition(":")[0] for line in lines] == ["engineer", "lookout", "navigator"]
    assert len({re.search(r"pid (\d+)", line)[1] for line in lines}) == 3


def test_trip(routing):
    """Its guide has the kill and the yes."""
    routing.record("planner")
    routing.spawn(sys.executable, EXAMPLES / "trip.py", "planner", "flights", "hotels", "weather")
    job, human = routing.connect("traveller").start("planner", "Oslo"), routing.connect("human")
    human.reply(human.receive(PATIENCE), "no")
    assert job.result(PATIENCE).text == "Not booked."


def test_request_response(routing):
    assert python(routing, EXAMPLES / "request_response.py") == [
        "harbour: 12 m",
        "atlantis: sounder could not handle the packet: the handler raised KeyError: 'atlantis'",
        "channel: 31 m",
    ]


def test_fire_and_forget(routing):
    python(routing, EXAMPLES / "fire_and_forget.py")
    until(lambda: len(waiting(routing, "logbook")) == 4)
    packets = routing.lines("recv", "--as", "logbook", "--all", "--wait", 5)
    assert [packet["body"]["message"] for packet in packets] == [
        "engine overheating",
        "engine at 71 C",
        "engine at 84 C",
        "engine at 103 C",
    ]


def test_shell_agent(routing):
    start_parrot(routing)
    human = routing.connect("human")
    decoys = {"a": 1, "message": "no", "mime_type": "no", "origin_id": "no", "signature": {"value": "no"}}
    for message in ("pieces of eight", "", 'é 🦜 "a"\n\\n %s $(false) * ,"signature":{"value":"\\'):
        reply = human.ask("parrot", message, data=decoys, timeout=PATIENCE)
        assert reply.body.message == f"parrot heard: {message}"
    until(lambda: not waiting(routing, "parrot"))


AGENTS = {
    "sh": ["sh", EXAMPLES / "shell_agent.sh"],
    "node": ["node", EXAMPLES / "node_agent.mjs"],
    "pwsh": ["pwsh", "-NoProfile", "-File", EXAMPLES / "powershell_agent.ps1"],
}
FLOATS = {"v": [0.00001, 1e-7, 1e22, 0.1, 5e-324, 1.7976931348623157e308, -2.5], "é": "🚢"}


def converse(bus, program):
    """Has the agent refuse an altered packet and answer sound ones. Returns the last reply."""
    need(program)
    record, human = bus.record("bird"), bus.connect("human")
    human.send(message="genuine", destination_id="bird")
    (file,) = until(lambda: waiting(bus, "bird"))
    file.write_text(file.read_text().replace("genuine", "altered"))
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    bus.spawn(*AGENTS[program], "bird", env=quiet, group=True)
    for message in ("café 🦜", "2026-01-02T03:04:05Z", '"a"\n\\ $(x) \ud83d ,"signature":{"value":"\\'):
        reply = human.ask("bird", message, data=FLOATS, timeout=PATIENCE)
        assert reply.body.message == f"bird heard: {message}"
    assert (record.dead_letters / file.name).exists()
    assert (bus.home.presence / "bird").exists()
    return reply


@pytest.mark.languages
def test_shell_agent_with_awkward_text_and_floats(routing):
    assert converse(routing, "sh").signature.verified


@pytest.mark.languages
def test_node_agent(routing):
    assert converse(routing, "node").body.data == FLOATS
    assert routing.json("recv")["body"]["message"] == "bird is aboard ⚓"


@pytest.mark.languages
def test_powershell_agent(routing):
    assert converse(routing, "pwsh").body.data == FLOATS
    assert routing.json("recv")["body"]["message"] == "bird is aboard ⚓"


def test_shell_agent_refuses_an_altered_packet(routing):
    parrot = routing.record("parrot")
    routing.connect("human").send(message="genuine", destination_id="parrot")
    (file,) = until(lambda: waiting(routing, "parrot"))
    file.write_text(file.read_text().replace("genuine", "altered"))
    start_parrot(routing)
    until((parrot.dead_letters / file.name).exists)
    assert routing.cns("ask", "parrot", "hi", "--timeout", PATIENCE).stdout == "parrot heard: hi\n"
    assert not waiting(routing, "human")


def test_the_readme_example(routing):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    routing.record("upper")
    routing.spawn(sys.executable, "-m", "cns_bridge", "serve", "upper", "--", "tr", "a-z", "A-Z")
    assert python(routing, "-c", code) == ["LAND AHEAD", "scout says: turn north"]


def test_reflex_arc(routing):
    lines = python(routing.start("pincher", "nmi"), EXAMPLES / "reflex_arc.py")
    assert [line.partition(": ")[2] for line in lines] == ["brace fired, Success", "12 m", "novel"]


def test_ask_hermes(bus):
    verdicts = [line.rpartition("[")[2] for line in python(bus, EXAMPLES / "ask_hermes.py") if "[" in line]
    assert verdicts == ["mechanical, 0 tokens]", "small_lm, 12 tokens]", "human, 12 tokens]"]


def test_bus_temperature(routing):
    assert "warmth" in python(routing, EXAMPLES / "bus_temperature.py", "--once")[0]


def test_boat(bus):
    """Its guide has the first passage. A second one finds what the first left."""
    bus.configure((EXAMPLES / "boat.toml").read_text())
    bus.record("pilot")
    bus.start("transport", "nmi", "pincher")
    first, second = (python(bus, EXAMPLES / "boat.py") for _ in range(2))
    assert first[1:3] == ["horn at 1.8 m: HOOONK", "horn at 1.9 m: HOOONK"] and second == first
