"""`cns setup` and its undoing, on files. tests/clients shows that the clients accept them."""

import json
import shutil
import subprocess
import tomllib
from pathlib import Path
from unittest.mock import ANY

import pytest

from cns_bridge.errors import CnsError
from cns_bridge.integrations.coding import clients, settings
from cns_bridge.integrations.coding.setup import projects
from tests.support import need

THEIR_HOOKS = '{\n\t"hooks": {\n\t\t"Stop": [{"hooks": [{"type": "command", "command": "é"}]}]\n\t}\n}\n'
THEIRS = {
    "user/.claude.json": '{"userID": "u", "projects": {"/other": {}}}',
    "app/.claude/settings.local.json": '{\n  "permissions": {"allow": ["Bash(ls)"]}\n}\n',
    "app/.claude/settings.json": THEIR_HOOKS,
    "app/.codex/hooks.json": THEIR_HOOKS,
    "app/.codex/config.toml": '# mine\nmodel = "m"  # fast\n\n[mcp_servers.docs]\ncommand = "docs"\n',
    "app/.gemini/settings.json": '// mine\n{\n "mcpServers": {\n  "docs": {"url": "http://x"} // ours\n }\n}\n',
    "app/.opencode/plugins/other.js": "export {}\n",
}


@pytest.fixture
def app(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.delenv(name, raising=False)
    for folder in ("user", "app"):
        (tmp_path / folder).mkdir()
    return tmp_path / "app"


def write(root, files, newline="\n"):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "utf-8", newline=newline)


def snapshot(root):
    paths = [*(root / "user").rglob("*"), *(root / "app").rglob("*")]
    return {path: path.is_file() and path.read_bytes() for path in paths}


def install(bus, client, project, name="coder"):
    return projects.install(bus.home, clients.named(client), project, name)


def remove(bus, client, project):
    return projects.remove(bus.home, clients.named(client), project)


def git(folder, *words):
    need("git")
    command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *map(str, words)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def sandbox_roots(app):
    return tomllib.loads((app / ".codex/config.toml").read_text())["sandbox_workspace_write"][
        "writable_roots"
    ]


@pytest.mark.parametrize("client", clients.NAMES)
@pytest.mark.parametrize(("theirs", "newline"), [({}, "\n"), (THEIRS, "\n"), (THEIRS, "\r\n")])
def test_it_can_be_repeated_renamed_and_undone_to_the_byte(bus, app, client, theirs, newline):
    write(app.parent, theirs, newline)
    before = snapshot(app.parent)
    changed = install(bus, client, app, "earlier-name").changes
    after = snapshot(app.parent)
    assert {change.file for change in changed} == {
        path for path in after if after[path] != before.get(path, False)
    }
    assert install(bus, client, app, None) == projects.Outcome("earlier-name", [], ANY, ANY)
    install(bus, client, app, "second")
    assert not any(b"earlier-name" in content for content in snapshot(app.parent).values() if content)
    assert [projects.faults(plan) for plan in projects.recorded(bus.home)] == [[]]
    remove(bus, client, app)
    assert snapshot(app.parent) == before and projects.recorded(bus.home) == []


@pytest.mark.parametrize(
    ("client", "file", "text", "why"),
    [
        ("claude", "user/.claude.json", '{"projects": []}', "projects must be a table"),
        ("claude", "app/.claude/settings.local.json", "{\n// no\n}", "line 2"),
        ("codex", "app/.codex/hooks.json", '{"hooks": {"Stop": {}}}', "hooks.Stop must be a list"),
        ("codex", "app/.codex/config.toml", "model = ", "config.toml"),
        ("gemini", "app/.gemini/settings.json", '{"a": 1,\n}', "line [12]"),
        ("gemini", "app/.gemini/settings.json", '{"mcpServers": {"cns": {"url": "x"}}}', "another program"),
        ("opencode", "app/.opencode/plugins/cns.js", "// mine", "did not write it"),
    ],
)
def test_one_file_that_cannot_be_edited_leaves_all_alone(bus, app, client, file, text, why):
    write(app.parent, {file: text})
    before = snapshot(app.parent)
    with pytest.raises(CnsError, match=why):
        install(bus, client, app)
    assert snapshot(app.parent) == before and not bus.home.registry.has("coder")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_is_saved_as_the_client_can_read_it(bus, app, encoding):
    (app / ".gemini").mkdir()
    (app / ".gemini/settings.json").write_text('{"theme": "é"}', encoding)
    install(bus, "gemini", app)
    assert json.loads((app / ".gemini/settings.json").read_text("utf-8"))["theme"] == "é"


def test_codex_may_write_its_own_mailbox_and_what_it_could_before(bus, app):
    write(app.parent, {"user/.codex/config.toml": '[sandbox_workspace_write]\nwritable_roots = ["/data"]\n'})
    install(bus, "codex", app)
    assert sandbox_roots(app) == [
        "/data",
        f"{bus.path}/bus/agents/coder",
        f"{bus.path}/state/taken/coder.own",
    ]
    remove(bus, "codex", app)
    assert not (app / ".codex").exists()

    roots = f'[sandbox_workspace_write]\nexclude_slash_tmp = true\nwritable_roots = ["{bus.path}/keys"]\n'
    write(app, {".codex/config.toml": roots})
    (warning,) = install(bus, "codex", app).warnings
    assert f"may write to {bus.path}/keys" in warning


def test_a_link_in_the_sandboxs_folder_is_not_written_through(routing, app):
    install(routing, "codex", app)
    Path(sandbox_roots(app)[1], "coder.jsonl").symlink_to(app / "outside")
    routing.connect("ann").send(destination_id="coder")
    assert "coder.jsonl" in routing.cns("recv", "--as", "coder", "--wait", 60, code=1).stderr
    assert not (app / "outside").exists()


def test_paths_stay_out_of_commits_or_are_warned_of(bus, app):
    git(app, "init")
    for client in ("claude", "opencode"):
        assert install(bus, client, app, client).warnings == []
    assert git(app, "status", "--porcelain") == ""
    assert ".gemini/settings.json now holds this machine's paths" in install(bus, "gemini", app).warnings[0]
    for client in ("claude", "opencode"):
        remove(bus, client, app)
    assert "cns" not in (app / ".git/info/exclude").read_text()


def test_worktrees_share_claudes_server_until_the_last_is_undone(bus, app):
    other, own = app.with_name("other"), app.with_name("user") / ".claude.json"
    git(app, "init")
    git(app, "commit", "--allow-empty", "-m", "first")
    git(app, "worktree", "add", other)
    install(bus, "claude", app)
    install(bus, "claude", other, "reviewer")
    assert [projects.faults(plan) for plan in projects.recorded(bus.home)] == [[], []]
    remove(bus, "claude", other)
    assert [*json.loads(own.read_text())["projects"]] == [str(app)]
    assert [projects.faults(plan) for plan in projects.recorded(bus.home)] == [[]]
    remove(bus, "claude", app)
    assert not own.exists()


def test_it_takes_over_from_hooks_install_and_spares_a_hook_put_beside_ours(bus, app):
    settings.install(app, bus.path, "coder")
    file = settings.settings_file(app)
    held, theirs = json.loads(file.read_text()), {"type": "command", "command": "true"}
    held["hooks"]["Stop"][0]["hooks"].insert(1, theirs)
    file.write_text(json.dumps(held))
    install(bus, "claude", app)
    assert json.loads(file.read_text()) == {"hooks": {"Stop": [{"matcher": "", "hooks": [theirs]}]}}


def test_the_command_shows_its_changes_and_doctor_follows_them(bus, app):
    def cns(*words, **options):
        return bus.cns(*words, env={"HOME": str(app.with_name("user")), "CODEX_HOME": ""}, **options)

    def findings():
        checks = json.loads(cns("doctor", "--json", code=None).stdout)["checks"]
        return "\n".join(f"{one['status']} {one['detail']}" for one in checks if one["name"] == "setup")

    assert "a name of its own" in cns("setup", "codex", "--as", "human", "--project", app, code=1).stderr
    shown = cns("setup", "codex", "--project", app).stdout
    for part in ("is the agent codex", ".codex/hooks.json", "added hooks.Stop", "trust the folder", "cns up"):
        assert part in shown
    assert f"ok Codex in {app} is set up as codex" in (found := findings()) and "not trusted yet" in found
    (app / ".codex/hooks.json").unlink()
    assert f"fault Codex in {app}: {app}/.codex/hooks.json is not as" in findings()
    shutil.rmtree(app)
    assert "the folder is gone" in findings()
    cns("setup", "codex", "--project", app, "--remove")
    assert projects.recorded(bus.home) == []
