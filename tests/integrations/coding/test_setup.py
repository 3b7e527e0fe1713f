"""`cns setup` and its undoing, on files. tests/integrations/coding/real shows that the clients accept them."""

import json
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from cns_bridge.errors import CnsError
from cns_bridge.integrations.coding import clients, projects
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
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME"):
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
    again = install(bus, client, app, None)
    assert (again.plan.name, again.changes) == ("earlier-name", [])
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


@pytest.mark.parametrize("client", clients.NAMES)
@pytest.mark.parametrize("is_repository", [True, False])
def test_paths_stay_out_of_commits(bus, app, client, is_repository):
    if is_repository:
        git(app, "init")
    assert not any("commits" in warning for warning in install(bus, client, app).warnings)
    git(app, "init")
    assert git(app, "status", "--porcelain") == ""
    remove(bus, client, app)
    assert "cns" not in (app / ".git/info/exclude").read_text() and [*app.iterdir()] == [app / ".git"]


@pytest.mark.parametrize("client", clients.NAMES)
def test_files_that_were_committed_are_cleared_and_the_persons_own_serve_until_the_last(bus, app, client):
    other, user = app.with_name("other"), app.with_name("user")
    for project in (app, other):
        write(
            project.parent,
            {name.replace("app", project.name): THEIRS[name] for name in THEIRS if "app" in name},
        )
        install(bus, client, project, project.name)
        git(project, "init")
        git(project, "add", "-f", ".")
        assert projects.faults(projects.recorded(bus.home)[-1])
        install(bus, client, project, None)
        git(project, "add", "-u")
        assert "cns_bridge" not in git(project, "diff", "--cached")
        install(bus, client, project, None)

    def is_served():
        return any(b"--by-folder" in path.read_bytes() for path in user.rglob("*") if path.is_file())

    assert [projects.faults(plan) for plan in projects.recorded(bus.home)] == [[], []]
    remove(bus, client, app)
    assert [projects.faults(plan) for plan in projects.recorded(bus.home)] == [[]]
    assert is_served() or client == "opencode"  # whose file was ours alone, and is gone
    remove(bus, client, other)
    assert not is_served()


def test_the_default_name_belongs_to_the_project(bus, app):
    folders = [app, app.parent / "else/App", app.parent / "日本語", app.parent / ("long name " * 9)]
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    names = [install(bus, "claude", folder, None).plan.name for folder in folders]
    assert (
        names[0] == "app-claude" and len(set(names)) == len(folders) and projects.shared_names(bus.home) == {}
    )
    for folder in folders:
        remove(bus, "claude", folder)
    assert [install(bus, "claude", folder, None).plan.name for folder in folders[::-1]] == names[::-1]

    (warning,) = install(bus, "claude", folders[1], "app-claude").warnings
    assert f"{app} and {folders[1]} share the name app-claude" in warning
    assert warning in bus.cns("doctor", "--json", env={"HOME": str(app.with_name("user"))}, code=None).stdout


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


def test_it_clears_the_shared_settings_and_spares_a_hook_put_beside_ours(bus, app):
    file, theirs = app / ".claude/settings.json", {"type": "command", "command": "true"}
    ours = {"type": "command", "command": "/bin/python -P -m cns_bridge hook Stop --as coder"}
    write(app, {file: json.dumps({"hooks": {"Stop": [{"matcher": "", "hooks": [ours, theirs, ours]}]}})})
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
    for part in (
        "is the agent app-codex",
        "--no-memory",
        "sentences from your prompts",
        str(bus.path),
        ".codex/hooks.json",
        "added hooks.Stop",
        "trust the folder",
        "cns up",
    ):
        assert part in shown
    assert f"ok Codex in {app} is set up as app-codex" in (found := findings()) and "not trusted yet" in found
    assert (
        "Nothing from your prompts is kept" in cns("setup", "codex", "--project", app, "--no-memory").stdout
    )
    assert json.loads(cns("setup", "codex", "--project", app, "--json").stdout)["memory"] is False
    (app / ".codex/hooks.json").unlink()
    assert f"fault Codex in {app}: {app}/.codex/hooks.json is not as" in findings()
    shutil.rmtree(app)
    assert "the folder is gone" in findings()
    cns("setup", "codex", "--project", app, "--remove")
    assert projects.recorded(bus.home) == []
