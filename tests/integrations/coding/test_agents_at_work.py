"""Running agents, played by processes that run their hooks: their names, questions and edits."""

import json
import os
import subprocess
import sys

import pytest

from cns_bridge.bus.presence import instances
from cns_bridge.integrations.coding import clients, projects, records, telling
from cns_bridge.integrations.coding.program import program
from tests.support import CNS, PATIENCE, until

RUNS_WHAT_IT_IS_TOLD = """
import json, subprocess, sys
for line in sys.stdin:
    command, given = json.loads(line)
    print(json.dumps(subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True).stdout), flush=True)
"""


class Client:
    def __init__(self, bus, folder, name):
        self.bus, self.folder, self.name = bus, folder, name
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = bus.spawn(sys.executable, "-c", RUNS_WHAT_IT_IS_TOLD, cwd=folder, **pipes)

    def hook(self, event, name=None, **payload):
        command = [*program(), "hook", event, "--as", name or self.name, "--client", "claude"]
        given = {"session_id": str(self.process.pid), "cwd": str(self.folder), **payload}
        print(json.dumps([command, json.dumps(given)]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def edit(self, file, event="PostToolUse", **more):
        return self.hook(event, tool_name="Edit", tool_input={"file_path": str(file)}, **more)

    def ask(self, command, **more):
        assert self.hook("PermissionRequest", tool_name="Bash", tool_input={"command": command}, **more) == ""

    def end(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def start(routing, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    routing.env.update(CLAUDE_CODE_SESSION_ATTENDED="1", CLAUDE_PROJECT_DIR="")

    def start(name, folder="app", **options):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        projects.install(routing.home, clients.named("claude"), tmp_path / folder, name, **options)
        return Client(routing, tmp_path / folder, name)

    yield start
    assert not (routing.home.logs / "hooks.log").exists()


def texts(bus, name):
    """All that was sent to `name` so far by the agents `coder` and `coder-2`."""
    found = []
    for sender in filter(bus.home.registry.has, ("coder", "coder-2")):
        until(lambda sender=sender: not list(bus.record(sender).outbox.glob("*.json")))
    for _, packet in bus.connect(name).reader.waiting():
        found.append(packet.text)
    return found


@pytest.mark.parametrize("order", [("coder", "left"), ("left", "coder")])
def test_the_folder_gives_the_name_and_one_set_of_hooks_speaks(routing, start, order):
    start("coder")
    left = start("left", "app/trees/left")
    first, second = (left.hook("SessionStart", name, source="startup") for name in order)
    assert "You are the agent 'left'" in first and second == ""
    assert not instances.read(routing.path, "coder").is_running
    start("left", "app/trees/left")  # the client may now load other hooks
    assert "You are the agent 'left'" in left.hook("SessionStart", order[1], source="compact")


def test_its_shell_speaks_as_it_unless_told_otherwise(routing, start, tmp_path):
    first, second = start("coder"), start("coder")
    for one in (first, second):
        one.hook("UserPromptSubmit")  # with CNS_AGENT=human, which its shell inherits
    ann = routing.connect("ann")

    def sender(*options, cwd=tmp_path, **env):
        subprocess.run(
            [CNS, "send", "ann", "hello", *options], env={**routing.env, **env}, cwd=cwd, check=True
        )
        return ann.receive(PATIENCE).sender

    mark = str(second.process.pid)
    assert sender(CLAUDE_PID=mark) == sender(CLAUDE_PID=mark, CNS_AGENT="") == "coder-2"
    assert sender(CLAUDE_PID=mark, CNS_AGENT="ann") == "ann"
    assert sender("--as", "human", CLAUDE_PID=mark) == "human"
    assert sender(CLAUDE_PID="1", cwd=first.folder, CNS_AGENT="") == "coder"  # its hooks never ran
    assert sender(CLAUDE_PID="1") == sender(cwd=first.folder, CLAUDE_PID="") == "human"


def test_a_question_is_shown_and_told_once_without_its_secret(routing, start):
    coder = start("coder")
    for _ in "12":
        coder.ask("deploy --password=Fak3Winter77")
    (told,) = texts(routing, "human")
    assert "coder is blocked" in told and "Bash: deploy" in told and "Fak3" not in told
    assert "Fak3" not in (routing.path / "state/instances/coder.blocked").read_text()
    assert "coder waits for you to allow Bash: deploy" in routing.cns("status").stdout
    coder.hook("PostToolUse", tool_name="Bash", agent_id="helper")
    assert instances.profile(routing.path, "coder")["activity"] == "blocked"
    coder.hook("PostToolUse", tool_name="Bash")
    assert instances.profile(routing.path, "coder")["waits_for"] is None


def test_only_the_latest_questions_stay_unread(routing, start):
    coder = start("coder")
    routing.connect("coder").tell("human", "real mail")
    for step in range(telling.UNREAD_KEPT + 1):
        coder.ask(f"make step{step}")
        unread = texts(routing, "human")
    assert unread[0] == "real mail" and "step1" in unread[1] and len(unread) == telling.UNREAD_KEPT + 1


def test_two_agents_that_edit_one_file_are_each_told_once(routing, start, tmp_path):
    first, second, apart = start("coder"), start("coder"), start("left", "left")
    (tmp_path / "link").symlink_to(first.folder)
    assert first.edit("é b.py") == first.edit("é b.py") == apart.edit("é b.py") == ""
    assert second.edit("é b.py", "PostToolUseFailure") == second.edit("b.py") == ""
    told = json.loads(second.edit(tmp_path / "link/é b.py", agent_id="helper"))
    assert "The agent coder also edited é b.py" in told["hookSpecificOutput"]["additionalContext"]
    assert second.edit("é b.py") == ""
    assert ["coder-2 has just edited é b.py" in text for text in texts(routing, "coder")] == [True]
    assert "also edited" not in first.edit("é b.py") and texts(routing, "coder-2") == []
    first.edit("c.py")
    first.end()
    assert second.edit("c.py") == ""


@pytest.mark.parametrize(
    ("command", "is_an_edit"),
    [
        ("echo 1 >> a.py", True),
        ('cat > "a.py" <<END\n1\nEND', True),
        ("sed -i 's/a/b/;s/c/d/' a.py && true", True),
        ("echo 1 | tee -a a.py", True),
        ("*** Begin Patch\n*** Update File: a.py\n*** End Patch", True),
        ("sed -n 1p a.py > b.py 2>&1", False),
    ],
)
def test_an_edit_by_the_shell_counts(start, command, is_an_edit):
    first, second = start("coder"), start("coder")
    (first.folder / "a.py").write_text("")
    first.edit("a.py")
    assert bool(second.hook("PostToolUse", tool_name="Bash", tool_input={"command": command})) == is_an_edit


def test_without_memory_nothing_of_a_conversation_is_sent(routing, start, tmp_path):
    said = {"type": "user", "message": {"content": "Never touch the production database."}}
    (tmp_path / "t.jsonl").write_text(json.dumps(said))
    start("coder", memory=False)
    for client in (start("coder"), Client(routing, tmp_path, "coder")):  # a repeat keeps the choice
        client.hook("PreCompact", transcript_path=str(tmp_path / "t.jsonl"))
    assert texts(routing, "guardian") == []
    start("coder", memory=True).hook("PreCompact", transcript_path=str(tmp_path / "t.jsonl"))
    until(lambda: len(os.listdir(routing.record("guardian").inbox)) == 1)


def test_the_first_format_of_the_record_is_read(bus):
    stored = {"version": 1, "setups": [{"client": "codex", "project": "/app", "name": "codex"}]}
    (bus.home.state_of("hooks") / "setups.json").write_text(json.dumps(stored))
    (record,) = records.every(bus.path)
    assert (record.name, record.tools, record.memory) == ("codex", True, True)
