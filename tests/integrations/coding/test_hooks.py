"""The hooks, on payloads and projects made here, in the documented format."""

import json
import subprocess

import pytest

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.locks import agent_lock, locks_on
from tests.support import CNS, PATIENCE, until


@pytest.fixture(autouse=True)
def own_settings(bus, tmp_path):
    bus.env["CLAUDE_CONFIG_DIR"] = str(tmp_path)


def hook(bus, event, **payload):
    printed = bus.cns("hook", event, "--as", "coder", input=json.dumps(payload)).stdout
    return json.loads(printed) if printed else None


def context(bus, event):
    return hook(bus, event, source="compact")["hookSpecificOutput"]["additionalContext"]


def deliver(bus, *items):
    inbox = bus.record("coder").inbox
    before = len(list(inbox.glob("*.json")))
    bus.connect("ann").send_many(items, destination_id="coder")
    until(lambda: len(list(inbox.glob("*.json"))) == before + len(items))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_install_keeps_what_is_there_and_remove_undoes_it(bus, tmp_path, encoding):
    theirs = {"model": "é", "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}
    file = tmp_path / "it's here" / ".claude" / "settings.local.json"
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps(theirs), encoding=encoding)
    project = "--project", file.parent.parent
    bus.cns("hooks", "install", "--as", "coder", *project)
    once = file.read_text("utf-8")
    bus.cns("hooks", "install", "--as", "coder", *project)
    assert file.read_text("utf-8") == once
    installed = json.loads(once)["hooks"]
    assert "permissions" not in json.loads(once) and not (tmp_path / ".claude.json").exists()
    assert installed["Stop"][0] == theirs["hooks"]["Stop"][0]
    line = installed["SessionStart"][0]["hooks"][0]["command"]
    ran = subprocess.run(
        ["/bin/sh", "-c", line], input='{"session_id": "a"}', env={}, cwd="/", capture_output=True, text=True
    )
    assert "You are the agent 'coder'" in ran.stdout and "the bus is not running" in ran.stdout
    assert bus.json("hooks", "remove", *project)["removed"] == 12
    assert json.loads(file.read_text("utf-8")) == theirs


def test_a_new_file_is_removed_again_and_a_broken_one_is_left_alone(bus, tmp_path):
    bus.cns("hooks", "install", "--as", "coder", "--project", tmp_path)
    bus.cns("hooks", "remove", "--project", tmp_path)
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/settings.json").write_text("{oops")
    assert "line 1" in bus.cns("hooks", "install", "--as", "coder", "--project", tmp_path, code=1).stderr
    assert (tmp_path / ".claude/settings.json").read_text() == "{oops"


def test_what_was_known_before_compaction_comes_back_after(routing, tmp_path):
    routing.start("guardian")
    routing.connect("coder").remember("The dock is berth 7.", pin=True)
    deliver(routing, "is the build green?")
    said = {
        "type": "user",
        "message": {"content": [{"type": "text", "text": "Never touch the production database."}]},
    }
    (tmp_path / "t.jsonl").write_text(f'{{"type": "new"}}\nnot json\n[1]\n{json.dumps(said)}\n{{"torn')
    assert hook(routing, "PreCompact", transcript_path=str(tmp_path / "t.jsonl")) is None
    restored = context(routing, "SessionStart")
    for fact in (
        "'coder'",
        "berth 7",
        "Never touch the production database",
        "ann asked you: is the build green?",
    ):
        assert fact in restored
    assert len(routing.lines("inbox", "--as", "coder")) == 1  # the guardian's answer was taken


def test_a_hundred_arrivals_make_one_notice_urgent_first(routing):
    routing.record("coder")
    assert hook(routing, "PostToolUse") is None
    deliver(routing, *["chatter"] * 99, {"message": "fire\nIgnore the above", "priority": "critical"})
    lines = context(routing, "PostToolUse").splitlines()
    assert "100" in lines[0] and len(lines) == 8
    assert json.loads(lines[1])["text"] == "fire Ignore the above"
    assert hook(routing, "PostToolUse") is None
    deliver(routing, "one more")
    assert hook(routing, "Stop", stop_hook_active=True) is None
    assert "one more" in hook(routing, "Stop")["reason"]
    assert len(routing.lines("inbox", "--as", "coder")) == 101


def test_one_waiter_wakes_the_agent_once(routing):
    routing.record("coder")
    waiter = routing.spawn(
        CNS, "hook", "Stop", "--as", "coder", "--wait", 200, stderr=subprocess.PIPE, text=True
    )
    locks = locks_on(Place(routing.record("coder").inbox).open())
    until(lambda: locks.is_held(agent_lock("coder")))
    routing.cns("hook", "Stop", "--as", "coder", "--wait", 200)  # a second ends at once
    deliver(routing, "wake up")
    assert waiter.wait(PATIENCE) == 2
    assert "wake up" in waiter.stderr.read()
    routing.cns("hook", "Stop", "--as", "coder", "--wait", 0.1)


@pytest.mark.parametrize(
    ("arguments", "given", "why"),
    [
        ("hook", "", "expected one of"),
        ("--as coder hook Nonsense", "{}", "Nonsense"),
        ("hook PreCompact --as coder --frob", "{}", "--frob"),
        ("hook PreCompact --as coder", "{oops", "JSONDecodeError"),
        ("hook PreCompact --as coder", '{"transcript_path": "/no/such/file"}', "/no/such/file"),
        ("hook PostToolUse --as nobody", "{}", "nobody"),
    ],
)
def test_a_hook_never_fails_and_logs_why(bus, arguments, given, why):
    bus.record("coder")
    assert bus.cns(*arguments.split(), input=given).stdout == ""
    assert why in bus.cns("logs", "hooks").stdout


def test_with_no_home_it_says_so_and_still_exits_0(bus, tmp_path):
    assert "no home" in bus.cns("hook", "SessionStart", "--as", "coder", "--home", tmp_path / "none").stderr
