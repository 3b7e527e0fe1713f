"""Claude Code. A hook marked `asyncRewake` that exits with 2 starts a turn, which holds its standard error."""

from __future__ import annotations

import json
import os

from cns_bridge.bus.presence.processes import pid_of
from cns_bridge.integrations.coding.clients import base
from cns_bridge.integrations.coding.log import warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

    from cns_bridge.integrations.coding.setup.parts import Part
    from cns_bridge.integrations.coding.setup.plan import Plan

# Esc fires no hook, so a waiter must be running by then.
_WAITING = ("SessionStart", "UserPromptSubmit", "Stop", "StopFailure")
_ATTENDED = "CLAUDE_CODE_SESSION_ATTENDED"


class Claude(base.Client):
    name, title = "claude", "Claude Code"
    events = {
        "SessionStart": base.START,
        "PreCompact": base.COMPACT,
        "PostToolUse": base.TOOL,
        "PostToolUseFailure": base.TOOL,
        "PermissionRequest": base.ASK,
        "UserPromptSubmit": base.PROMPT,
        "Stop": base.STOP,
        "StopFailure": base.HALT,
    }
    wake_holds_notice = True
    _warned = False

    def parts(self, plan: Plan) -> list[Part]:
        from cns_bridge.integrations.coding.setup.parts import SERVER, Json

        def settings(plan: Plan, file: Path) -> Part:
            waiter = {"asyncRewake": True, "rewakeSummary": "New mail", "rewakeMessage": "From CNS Bridge:"}
            items = plan.hooks(self.events, dict.fromkeys(_WAITING, waiter))
            if plan.tools and not plan.by_folder:  # in other projects, any server might have that name
                items["permissions", "allow"] = [f"mcp__{SERVER}"]
            return Json(file, items=items, reads_bom=True)

        folder = plan.project / ".claude"
        parts = plan.placed(settings, folder / "settings.local.json", f"{_user_folder()}/settings.json")
        # Hooks of ours in the file that is made to be committed would run as well, and in every clone.
        parts.append(Json(folder / "settings.json", items=plan.hooks(self.events), reads_bom=True).emptied())
        if not plan.tools:
            return parts
        # .mcp.json is made to be committed. The server of one person goes in their own file.
        own = os.path.join(os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~"), ".claude.json")
        server = {"type": "stdio", "command": plan.server[0], "args": plan.server[1:]}
        place = "projects", str(_repository(plan)), "mcpServers", SERVER
        return [*parts, Json(own, members={place: server}, reads_bom=True, private=True)]

    def left_to_the_user(self, plan: Plan) -> list[str]:
        steps = ["Claude Code runs no hook until you have trusted the folder. It asks when it starts."]
        if plan.tools and plan.is_tracked(plan.project / ".claude/settings.local.json"):
            steps.append(
                "Git tracks .claude/settings.local.json, so Claude Code will ask before each cns tool."
            )
        return steps

    def folder(self) -> str:
        """Its hooks follow the shell from folder to folder."""
        return os.environ.get("CLAUDE_PROJECT_DIR") or os.getcwd()

    def has_failed(self, hook: base.Hook) -> bool:
        return hook.event == "PostToolUseFailure"

    def is_asking(self, hook: base.Hook) -> bool | None:
        try:
            return _status(hook) == "waiting"
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def is_typed(self, prompt: str) -> bool:
        return super().is_typed(prompt) and not prompt.startswith("<task-notification>")

    def can_wake(self) -> bool:
        """`claude -p` would wait for the waiter, and never exit."""
        return self.is_attended()

    def is_attended(self) -> bool:
        return os.environ.get(_ATTENDED, "0" if _is_sdk() else "1") != "0"

    def wakes_at_start(self, hook: base.Hook) -> bool:
        return hook.holds_name and os.environ.get(_ATTENDED) == "1"

    def is_idle(self, hook: base.Hook) -> bool:
        """In doubt it says yes: a wake in mid-turn is only delivered with the next tool result."""
        if super().is_idle(hook):
            return True
        try:
            return _status(hook) not in ("busy", "waiting")
        except json.JSONDecodeError:  # it is being written
            return False
        except (OSError, LookupError, TypeError) as error:
            if not self._warned:
                self._warned = True
                warn(hook.home, f"Claude Code does not say whether it is busy: {error!r}")
            return True


def _user_folder() -> str:
    return os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")


def _status(hook: base.Hook) -> object:
    with open(f"{_user_folder()}/sessions/{pid_of(hook.caller.process)}.json", "rb") as file:
        return json.load(file)["status"]


def _is_sdk() -> bool:
    return os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk-")


def _repository(plan: Plan) -> Path:
    """Claude Code files a project under its repository's main worktree."""
    common = plan.git_folder()
    if common is None:
        return plan.project
    return common.parent if common.name == ".git" else plan.git_path("--show-toplevel") or plan.project


CLIENT = Claude()
