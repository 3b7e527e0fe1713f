"""Several clients at once, and hooks that an earlier release installed."""

import json
import subprocess
import sys

import pytest
import tomlkit

from cns_bridge.bus.presence import processes
from tests.integrations.coding.real.programs import PROGRAMS, Codex

pytestmark = [pytest.mark.clients, pytest.mark.timeout(900)]


class CodexAsShipped(Codex):
    """With its daemon, and with no hook run that was not trusted. It takes the model from its settings."""

    def command(self, url, prompt, more):
        return ["codex", *more]


def trust_hooks(place, url):
    """Leaves what a person does by answering Codex's question."""
    file = place.user / ".codex/config.toml"
    config = tomlkit.parse(file.read_text())
    config["model_providers"]["mock"]["base_url"] = f"{url}/v1"
    file.write_text(config.as_string())
    calls = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(place.project)]}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["codex", "app-server"], env=place.env, cwd=place.project, **pipes) as server:
        print(*map(json.dumps, calls), sep="\n", file=server.stdin, flush=True)
        listed = next(answer for answer in map(json.loads, server.stdout) if answer.get("id") == 2)
    hooks = listed["result"]["data"][0]["hooks"]
    assert {hook["trustStatus"] for hook in hooks} == {"untrusted"}
    config["hooks"] = {"state": {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}}
    file.write_text(config.as_string())


def test_claude_writes_codex_reviews_and_human_decides(place, monkeypatch):
    """docs/guides/write-and-review.md, with a second Codex in the same daemon, and its settings tracked by Git."""
    (place.project / ".codex").mkdir()
    (place.project / ".codex/config.toml").write_text("# the team's\n")
    for command in (["git", "init"], ["git", "add", "."]):
        subprocess.run(command, cwd=place.project, check=True, capture_output=True)
    place.set_up("claude", "writer", "--does", "Writes the code.")
    place.set_up("codex", "reviewer", "--does", "Reviews what writer sends.")
    monkeypatch.setitem(PROGRAMS, "codex", CodexAsShipped())
    model = place.new_model()
    trust_hooks(place, model.url)
    assert "not trusted" not in place.cns("doctor", code=None).stdout
    stop = ["codex", "app-server", "daemon", "stop"]
    place.callback(subprocess.run, stop, env=place.env, capture_output=True, timeout=120)

    writer, reviewer = place.terminal("claude"), place.terminal("codex", model=model)
    reviewer.type("Wait for reviews.")
    reviewer.asked()
    reviewer.say()
    other = place.terminal("codex", model=model)
    other.type("Something else.")
    other.asked()
    assert '"you": "reviewer-2"' in other.tool("list_agents")
    other.say()
    daemon = place.instance("reviewer").process
    assert daemon == place.instance("reviewer-2").process
    assert b"app-server" in processes.arguments_of(processes.pid_of(daemon))

    def converse(run, heard, tool, **arguments):
        (mail,) = [line for line in run.asked(heard).splitlines() if heard in line and line[0] == "{"]
        run.tool(tool, **(arguments if tool == "send" else {"id": json.loads(mail)["id"], **arguments}))
        run.say()

    writer.type("Accept trailing commas.")
    writer.asked()
    writer.tool("send", to="reviewer", message="please review")
    writer.say()
    converse(reviewer, "please review", "reply", message="strict mode must refuse them")
    converse(writer, "strict mode must refuse", "send", to="human", message="we disagree")
    question = place.bus.json("recv", "--wait", 60)
    assert question["body"]["message"] == "we disagree"
    place.cns("reply", question["header"]["packet_id"], "the reviewer is right")
    writer.asked("the reviewer is right")
    assert place.warnings() == ""


def test_hooks_as_release_1_0_installed_them_deliver_and_let_claude_exit(place):
    def hook(event, more=""):
        command = f"{sys.executable} -P -m cns_bridge hook {event} --as coder --home {place.bus.path}{more}"
        return {"type": "command", "command": command}

    events = "SessionStart", "PreCompact", "PostToolUse", "UserPromptSubmit", "Stop"
    hooks = {event: [{"matcher": "", "hooks": [hook(event)]}] for event in events}
    hooks["Stop"][0]["hooks"].append(hook("Stop", " --wait 86340") | {"asyncRewake": True, "timeout": 86400})
    (place.project / ".claude").mkdir()
    (place.project / ".claude/settings.json").write_text(json.dumps({"hooks": hooks}))
    place.mail("coder", "at the start")
    run = place.headless("claude", "begin work")
    assert "at the start" in run.asked()
    place.mail("coder", "after a tool")
    assert "after a tool" in run.shell("true")
    run.say()
    assert run.exit_code() == 0 and place.warnings() == ""
