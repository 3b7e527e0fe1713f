"""OpenCode. It has plugins in place of hooks: opencode.js calls `cns hook`, and adds the MCP server."""

from __future__ import annotations

import json
import os

from cns_bridge.integrations.coding.clients import base

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

    from cns_bridge.integrations.coding.setup.parts import Part
    from cns_bridge.integrations.coding.setup.plan import Plan


class OpenCode(base.Client):
    name, title = "opencode", "OpenCode"
    events = {
        "SessionStart": base.START,
        "UserPromptSubmit": base.PROMPT,
        "PostToolUse": base.TOOL,
        "PreCompact": base.COMPACT,
        "Idle": base.HALT,
        "PermissionRequest": base.ASK,
        "PermissionAnswered": base.ANSWER,
    }

    def parts(self, plan: Plan) -> list[Part]:
        user = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        file = "opencode/plugins/cns.js"
        return plan.placed(self._plugin, plan.project / f".{file}", f"{user}/{file}")

    def is_asking(self, hook: base.Hook) -> bool | None:
        return True if hook.payload.get("asking") else None

    def _plugin(self, plan: Plan, file: Path) -> Part:
        from cns_bridge.integrations.coding.setup.parts import Whole

        chosen = {
            "hook": plan.hook_command(),
            "server": plan.server,
            "callSeconds": plan.call_seconds,
            "waitSeconds": plan.waiter_seconds,
        }
        with open(os.path.join(os.path.dirname(__file__), "opencode.js"), encoding="utf-8") as template:
            text = template.read().replace("const SETUP = {}", f"const SETUP = {json.dumps(chosen)}")
        return Whole(file, text=text)


CLIENT = OpenCode()
