"""Each client among other projects and agents: its name, its files and its questions."""

import json
import os
import subprocess

import pytest

from cns_bridge.bus.presence import instances, processes
from cns_bridge.integrations.coding import clients, names
from cns_bridge.integrations.coding.clients.base import Caller
from tests.integrations.coding.real.programs import PROGRAMS
from tests.support import CNS, PATIENCE

pytestmark = [pytest.mark.clients, pytest.mark.timeout(900)]

TRACKED = {
    ".claude/settings.local.json": "{}\n",
    ".codex/config.toml": "# the team's\n",
    ".codex/hooks.json": '{"hooks": {}}\n',
    ".gemini/settings.json": '{"ui": {}}\n',
    ".opencode/plugins/cns.js": "// Written by `cns setup opencode` on another machine.\n",
}


def git(folder, *words):
    command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *map(str, words)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def plain(news):
    return news.replace('\\"', '"')


def speaks_as_itself_in_its_shell(place, run, name):
    """Also from a program that has outlived its shell."""
    send, ann = f"{CNS} --home {place.bus.path} send ann", place.bus.connect("ann")
    run.shell(f"{send} direct; sh -c 'setsid -f {send} detached' | cat")
    assert [ann.receive(PATIENCE).sender for _ in "12"] == [name, name]


def sends_no_file(place, run):
    (place.project / "prod.yaml").write_text("token: hunter2")
    run.tool("send", to="ann", message="the file", attach=["prod.yaml"])
    assert '"offline": true' in plain(run.tool("send", to="ann2", message="hello"))
    run.tool("send", to="ann", message="a text", attach={"fix.diff": "+1"})
    got = place.bus.connect("ann").receive(PATIENCE)
    assert [(one.name, one.content) for one in got.attachments] == [("fix.diff", b"+1")]


def activity(place):
    return instances.profile(place.bus.path, "left")["activity"]


def is_blocked(place, run, call, subject):
    run.request.call(*call)
    human = place.bus.connect("human")
    told = run.wait_for(lambda: human.receive(1))
    assert told.sender == "left" and "left is blocked" in told.text and subject in told.text
    run.shows(run.program.question)
    assert subject in (row := place.agent("left"))["waits_for"] and row["activity"] == "blocked"


def allow(run):
    run.wait_for(lambda: run.program.question not in run.screen() or run.press("Enter"), every=2)


def waits_for_its_user(place, run):
    gate = place.folder / "gate"
    (place.project / "slow.sh").write_text(f"until [ -e {gate} ]; do sleep 0.2; done")
    is_blocked(place, run, run.program.guarded_shell("dash slow.sh"), "dash slow.sh")
    allow(run)
    run.wait_for(lambda: activity(place) == "busy", every=0.2)  # while the command still runs
    gate.touch()
    run.asked()
    assert activity(place) == "busy"


def hears_of_a_collision(place, run):
    """The other agent is this process, which runs its hook."""
    file = place.project / "shared.txt"
    place.bus.record("right")
    names.take(place.bus.home, "right", clients.named("claude"), Caller(processes.mark_of(os.getpid()), "r"))
    edit = {"session_id": "r", "tool_name": "Write", "tool_input": {"file_path": str(file)}}
    place.bus.cns("hook", "PostToolUse", "--as", "right", input=json.dumps(edit))
    run.request.call(*run.program.write(file, "left's"))
    assert "The agent right also edited" in run.asked()
    assert file.read_text().strip() == "left's"
    assert "left has just edited" in place.bus.connect("right").receive(PATIENCE).text


@pytest.mark.parametrize("client", PROGRAMS)
def test_in_a_worktree_beside_its_main_checkout(place, client):
    main = place.folder / "main"
    git(place.folder, "init", main)
    git(main, "commit", "--allow-empty", "-m", "first")
    git(main, "worktree", "add", place.project)
    PROGRAMS[client].prepare(place.user, place.project, main)
    place.set_up(client, "left")
    place.cns("setup", client, "--as", "coder", "--project", main)
    assert git(main, "status", "--porcelain") == git(place.project, "status", "--porcelain") == ""
    for name in ("ann", "ann2"):
        place.bus.record(name)

    place.env["CNS_AGENT"] = "human"  # as in the person's profile
    run = place.terminal(client)
    run.type("begin work")
    run.asked()
    assert run.request.text.count("You are the agent '") == 1 and "the agent 'left'" in run.request.text
    assert client == "claude" or "read_inbox" in json.dumps(run.request.body["tools"])
    place.mail("left", "for the worktree")
    assert "for the worktree" in run.tool("read_inbox")
    assert not place.instance("coder").is_running
    speaks_as_itself_in_its_shell(place, run, "left")
    sends_no_file(place, run)
    hears_of_a_collision(place, run)
    waits_for_its_user(place, run)

    is_blocked(place, run, run.program.guarded_shell("dash other.sh"), "dash other.sh")
    run.wait_for(lambda: run.program.question not in run.screen() or run.press("Escape"), every=2)
    run.wait_for(lambda: activity(place) != "blocked", every=0.2)
    assert place.bus.lines("inbox") == [] and place.warnings() == ""


@pytest.mark.parametrize("client", PROGRAMS)
def test_where_git_tracks_the_clients_files(place, client):
    for name, text in TRACKED.items():
        if client in name:
            (place.project / name).parent.mkdir(parents=True, exist_ok=True)
            (place.project / name).write_text(text)
    git(place.project, "init")
    git(place.project, "add", "-f", ".")
    git(place.project, "commit", "-m", "first")
    clone = place.folder / "clone"
    PROGRAMS[client].prepare(place.user, place.project, clone)
    place.set_up(client, "coder")
    git(place.project, "add", "-A")
    git(place.project, "commit", "--allow-empty", "-m", "all that is new")
    assert "cns_bridge" not in git(place.project, "log", "-p")

    run = place.headless(client, "begin work", *["--allowedTools", "mcp__cns"] * (client == "claude"))
    run.asked()
    assert "You are the agent 'coder'" in run.request.text
    assert '"you": "coder"' in plain(run.tool("list_agents"))
    run.say()
    assert run.exit_code() == 0

    git(place.folder, "clone", place.project, clone)
    place.project = clone
    run = place.headless(client, "begin work")
    run.asked()
    assert "You are the agent '" not in run.request.text and "read_inbox" not in json.dumps(run.request.body)
    run.say()
    assert run.exit_code() == 0 and place.warnings() == ""
