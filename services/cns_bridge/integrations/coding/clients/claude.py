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

    from cns_bridge.integrations.coding.setup.parts import Json, Part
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
        "UserPromptSubmit": base.PROMPT,
        "Stop": base.STOP,
        "StopFailure": base.HALT,
    }
    wake_holds_notice = True
    _warned = False

    def parts(self, plan: Plan) -> list[Part]:
        from cns_bridge.integrations.coding.setup.parts import SERVER, Json

        local = self.hooks_in(plan, "settings.local.json")
        local.items["permissions", "allow"] = [f"mcp__{SERVER}"]
        local.keep_from_git = True
        # .mcp.json is made to be committed. The server of one person goes in their own file.
        own = os.path.join(os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~"), ".claude.json")
        server = {"type": "stdio", "command": plan.server[0], "args": plan.server[1:]}
        place = "projects", str(_repository(plan)), "mcpServers", SERVER
        return [
            local,
            Json(own, members={place: server}, reads_bom=True, private=True),
            self.hooks_in(plan, "settings.json").emptied(),  # those of `cns hooks install` would run as well
        ]

    def hooks_in(self, plan: Plan, file: str) -> Json:
        from cns_bridge.integrations.coding.setup.parts import Json

        waiter = {"asyncRewake": True, "rewakeSummary": "New mail", "rewakeMessage": "From CNS Bridge:"}
        hooks = plan.hooks(self.events, dict.fromkeys(_WAITING, waiter))
        return Json(plan.project / ".claude" / file, items=hooks, reads_bom=True)

    def left_to_the_user(self, plan: Plan) -> list[str]:
        return ["Claude Code runs no hook until you have trusted the folder. It asks when it starts."]

    def is_typed(self, prompt: str) -> bool:
        return super().is_typed(prompt) and not prompt.startswith("<task-notification>")

    def can_wake(self) -> bool:
        """`claude -p` would wait for the waiter, and never exit."""
        return os.environ.get(_ATTENDED, "0" if _is_sdk() else "1") != "0"

    def wakes_at_start(self, hook: base.Hook) -> bool:
        return hook.is_set_up and os.environ.get(_ATTENDED) == "1"

    def is_idle(self, hook: base.Hook) -> bool:
        """In doubt it says yes: a wake in mid-turn is only delivered with the next tool result."""
        if super().is_idle(hook):
            return True
        folder = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
        try:
            with open(f"{folder}/sessions/{pid_of(hook.caller.process)}.json", "rb") as file:
                return json.load(file)["status"] not in ("busy", "waiting")
        except json.JSONDecodeError:  # it is being written
            return False
        except (OSError, LookupError, TypeError) as error:
            if not self._warned:
                self._warned = True
                warn(hook.home, f"Claude Code does not say whether it is busy: {error!r}")
            return True


def _is_sdk() -> bool:
    return os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk-")


def _repository(plan: Plan) -> Path:
    """Claude Code files a project under its repository's main worktree."""
    common = plan.git_folder()
    if common is None:
        return plan.project
    return common.parent if common.name == ".git" else plan.git_path("--show-toplevel") or plan.project


CLIENT = Claude()
