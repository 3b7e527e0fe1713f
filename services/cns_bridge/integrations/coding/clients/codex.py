"""Codex. `codex queue` starts a turn, and the shell runs in a sandbox."""

from __future__ import annotations

import os

from cns_bridge.bus.presence.processes import arguments_of, pid_of
from cns_bridge.integrations.coding.clients import base

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path
    from typing import Any

    from cns_bridge.integrations.coding.setup.parts import Part
    from cns_bridge.integrations.coding.setup.plan import Plan

_ROOTS = "sandbox_workspace_write", "writable_roots"
# Codex would cut the middle out of a page, at 10 KB with some models.
_PAGED_TOOLS = "read_inbox", "read_more", "read_attachment", "ask", "take_task", "last_value", "follow_job"
_PAGE_TOKENS = 25_000
# Or the first request goes without the tools. With `required`, Codex would not start once `cns` is gone.
_WAIT_FOR_SERVERS = {"mcp_optional_startup_grace_ms": 119_000}
_TAIL_BYTES = 1 << 16


class Codex(base.Client):
    name, title = "codex", "Codex"
    events = {
        "SessionStart": base.START,
        "PreCompact": base.COMPACT,
        "PostToolUse": base.TOOL,
        "PermissionRequest": base.ASK,
        "UserPromptSubmit": base.PROMPT,
        "Stop": base.STOP,
        "Interrupt": base.HALT,
        "SessionEnd": base.END,
    }

    def parts(self, plan: Plan) -> list[Part]:
        own = plan.project / ".codex"
        # In a linked worktree, Codex reads the main checkout's hooks in place of the worktree's own.
        hooks = plan.placed(
            self._hooks, own / "hooks.json", _user_file("hooks.json"), is_read=not plan.is_linked()
        )
        return [*plan.placed(self._settings, own / "config.toml", _user_file()), *hooks]

    def _settings(self, plan: Plan, file: Path) -> Part:
        from cns_bridge.integrations.coding.setup.parts import SERVER, Toml

        server = {
            "command": plan.server[0],
            "args": plan.server[1:],
            "default_tools_approval_mode": "approve",
            "required": False,
            "startup_timeout_sec": 120,
            "tool_timeout_sec": plan.call_seconds,
            "tools": {tool: {"output_token_limit": _PAGE_TOKENS} for tool in _PAGED_TOOLS},
        }
        settings = Toml(file, members={("mcp_servers", SERVER): server}, defaults=_WAIT_FOR_SERVERS)
        if not plan.by_folder:  # or the agents of every project could write to this one's mailbox
            settings.items[_ROOTS] = [*map(str, plan.own_folders())]
            settings.hides = _user_file()
        return settings

    def _hooks(self, plan: Plan, file: Path) -> Part:
        from cns_bridge.integrations.coding.setup.parts import Json

        hooks = plan.hooks(self.events, {event: {"async": True} for event in ("UserPromptSubmit", "Stop")})
        for event in ("Interrupt", "SessionEnd"):  # these would have one second
            hooks["hooks", event][0]["hooks"][0]["timeout"] = 3
        return Json(file, items=hooks)

    def left_to_the_user(self, plan: Plan) -> list[str]:
        steps = [
            "Start 'codex' in the project, and trust the folder and then the hooks when it asks. Until "
            "then it skips the hooks, and 'codex exec' does so without a word."
        ]
        if plan.is_tracked(plan.project / ".codex/config.toml"):
            steps.append(
                "Git tracks .codex/config.toml, so 'cns' in the agent's sandbox will need your approval."
            )
        return steps

    def risks(self, plan: Plan) -> list[str]:
        home, own = plan.home.path, plan.own_folders()
        tables = [
            _read(file).get(_ROOTS[0], {}) for file in (_user_file(), plan.project / ".codex/config.toml")
        ]
        sandbox = {**tables[0], **tables[1]}
        listed = [os.path.realpath(os.path.expanduser(root)) for root in sandbox.get(_ROOTS[1], [])]
        temporary = [] if sandbox.get("exclude_slash_tmp") else [os.path.realpath("/tmp")]
        return [
            f"Codex's sandbox may write to {root}, and so to the bus's own files, through which the agent could "
            "have commands run outside it; keep the home out of its reach"
            for root in (str(plan.project), *listed, *temporary)
            if home.is_relative_to(root) or (root.startswith(f"{home}/") and root not in map(str, own))
        ]

    def untrusted(self, plan: Plan) -> list[str]:
        trusted = _read(_user_file()).get("hooks", {}).get("state", {})
        file = next(
            part.path for part in self.parts(plan) if part.wanted and str(part.path).endswith(".json")
        )
        if any(key.startswith(f"{file}:") for key in trusted):
            return []
        return ["its hooks are not trusted yet, so it skips them; start 'codex' there, and it will ask"]

    def has_failed(self, hook: base.Hook) -> bool:
        return "apply_patch verification failed" in hook.text("tool_response")

    def hosts_many(self, process: str) -> bool:
        """The daemon does. Where the system does not say, assume it, since it is the default."""
        words = arguments_of(pid_of(process))
        return not words or b"app-server" in words

    def is_idle(self, hook: base.Hook) -> bool:
        """An API error fires no hook, but the transcript shows the end of every turn."""
        try:
            with open(hook.caller.transcript, "rb") as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
                tail = file.read()
        except OSError:
            return super().is_idle(hook)
        # After Esc, Codex holds its queue until the user's next turn, so a wake would only be wasted.
        began, ended = tail.rfind(b'"type":"task_started"'), tail.rfind(b'"type":"task_complete"')
        return ended > began if max(began, ended) >= 0 else super().is_idle(hook)

    def wake(self, hook: base.Hook, text: str) -> int:
        import shutil
        import subprocess

        running = os.path.realpath(f"/proc/{pid_of(hook.caller.process)}/exe")
        program = shutil.which("codex") or (running if os.path.basename(running) == "codex" else "codex")
        command = [program, "queue", "--thread", hook.caller.session, "--message", text]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
        if done.returncode:
            raise RuntimeError(f"'codex queue' failed: {done.stderr.strip()}")
        return 0


def _user_file(name: str = "config.toml") -> str:
    return os.path.join(os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex"), name)


def _read(file: str | os.PathLike[str]) -> dict[str, Any]:
    from cns_bridge.integrations.coding.setup.documents import read_toml

    return read_toml(file)


CLIENT = Codex()
