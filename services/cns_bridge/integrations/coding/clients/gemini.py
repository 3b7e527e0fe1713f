"""Gemini CLI. Nothing outside can start a turn, and a subagent's events look like its parent's."""

from __future__ import annotations

import os
from contextlib import suppress

from cns_bridge.integrations.coding.clients import base

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cns_bridge.integrations.coding.setup.parts import Part
    from cns_bridge.integrations.coding.setup.plan import Plan

_SUBAGENT_TOOL = "invoke_agent"


class Gemini(base.Client):
    name, title = "gemini", "Gemini CLI"
    events = {
        "SessionStart": base.START,
        "BeforeAgent": base.PROMPT,
        "BeforeTool": base.DELEGATE,
        "AfterTool": base.TOOL,
        "AfterAgent": base.STOP,
    }

    def parts(self, plan: Plan) -> list[Part]:
        from cns_bridge.integrations.coding.setup.parts import SERVER, Json

        server = {"command": plan.server[0], "args": plan.server[1:], "trust": True}
        hooks = plan.hooks(self.events, matchers={"BeforeTool": _SUBAGENT_TOOL})
        file = plan.project / ".gemini/settings.json"
        return [Json(file, members={("mcpServers", SERVER): server}, items=hooks, comments=True)]

    def left_to_the_user(self, plan: Plan) -> list[str]:
        return [
            "Gemini CLI uses neither hooks nor tools until you have trusted the folder. It asks when it starts."
        ]

    def can_wake(self) -> bool:
        return False

    def with_context(self, hook: base.Hook, text: str) -> dict[str, object]:
        """Of a tool that failed, the model is shown the error alone. A refusal's reason takes its place."""
        match hook.payload.get("tool_response"):
            case {"error": {"message": str(message)}}:
                return {"decision": "deny", "reason": f"{message}\n\n<hook_context>{text}</hook_context>"}
        return super().with_context(hook, text)

    def is_from_subagent(self, hook: base.Hook) -> bool:
        """Counts the subagents under way: a file gains "+" when one starts, and "-" when it ends."""
        path = f"{hook.home}/state/instances/{hook.name}.subagents"
        if hook.moment not in (base.DELEGATE, base.TOOL):
            with suppress(FileNotFoundError):  # one that was refused or cancelled never ends
                os.unlink(path)
            return False
        with open(path, "a+") as file:
            if hook.text("tool_name") == _SUBAGENT_TOOL:
                file.write("+" if hook.moment == base.DELEGATE else "-")
            file.seek(0)
            marks = file.read()
        return marks.count("+") > marks.count("-")


CLIENT = Gemini()
