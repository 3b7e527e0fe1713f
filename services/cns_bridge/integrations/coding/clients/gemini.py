"""Gemini CLI. Nothing outside can start a turn, and a subagent's events look like its parent's."""

from __future__ import annotations

import os
from contextlib import suppress

from cns_bridge.integrations.coding.clients import base

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from cns_bridge.integrations.coding.setup.parts import Part
    from cns_bridge.integrations.coding.setup.plan import Plan

AFTER_A_SUMMARY = "Got it. Thanks for the additional context!"  # which it puts in the model's mouth
_SUBAGENT_TOOL = "invoke_agent"
_LEAST_GROWTH = 16_000  # bytes


class Gemini(base.Client):
    name, title = "gemini", "Gemini CLI"
    events = {
        "SessionStart": base.START,
        "BeforeAgent": base.PROMPT,
        "BeforeTool": base.DELEGATE,
        "AfterTool": base.TOOL,
        "AfterAgent": base.STOP,
        "PreCompress": base.COMPACT,
        "Notification": base.ASK,
    }
    refusal = '"status":"cancelled"'

    def parts(self, plan: Plan) -> list[Part]:
        from cns_bridge.integrations.coding.setup.parts import SERVER, Json

        def settings(plan: Plan, file: Path) -> Part:
            server = {"command": plan.server[0], "args": plan.server[1:], "trust": True}
            hooks = plan.hooks(self.events, matchers={"BeforeTool": _SUBAGENT_TOOL})
            return Json(file, members={("mcpServers", SERVER): server}, items=hooks, comments=True)

        user = os.environ.get("GEMINI_CLI_HOME") or os.path.expanduser("~")
        return plan.placed(settings, plan.project / ".gemini/settings.json", f"{user}/.gemini/settings.json")

    def left_to_the_user(self, plan: Plan) -> list[str]:
        return [
            "Gemini CLI uses neither hooks nor tools until you have trusted the folder. It asks when it starts."
        ]

    def question(self, hook: base.Hook) -> tuple[str, Mapping[str, object]]:
        details = hook.payload.get("details")
        if not isinstance(details, dict):
            return hook.text("message"), {}
        kinds = {"exec": "Shell", "edit": "Edit", "mcp": "MCP tool"}
        return kinds.get(details.get("type", "")) or str(details.get("title", "a tool")), details

    def has_failed(self, hook: base.Hook) -> bool:
        response = hook.payload.get("tool_response")
        return isinstance(response, dict) and bool(response.get("error"))

    def can_wake(self) -> bool:
        return False

    def compacts(self, hook: base.Hook) -> bool:
        """PreCompress comes before every request to the model, whether or not anything is compressed."""
        return hook.text("trigger") == "manual"

    def should_capture(self, hook: base.Hook) -> bool:
        """So it is done whenever the transcript has grown by a quarter. A compression keeps the last 30 %."""
        before, size = _marked(hook, "captured"), _size(hook)
        return self.compacts(hook) or size > (0 if before is None else before * 1.25 + _LEAST_GROWTH)

    def has_captured(self, hook: base.Hook) -> None:
        _mark(hook, "captured", _size(hook))

    def has_forgotten(self, hook: base.Hook) -> bool:
        """No event follows a compression, but the transcript shows it. Only what is new there is read."""
        before, size = _marked(hook, "recalled"), _size(hook)
        if before is not None and before < size:
            with open(hook.caller.transcript, "rb") as file:
                file.seek(before)
                if f':"{AFTER_A_SUMMARY}"'.encode() in file.read():
                    return True
        _mark(hook, "recalled", size)
        return False

    def has_recalled(self, hook: base.Hook) -> None:
        _mark(hook, "recalled", _size(hook))

    def with_context(self, hook: base.Hook, text: str) -> dict[str, object]:
        """Of a tool that failed, the model is shown the error alone. A refusal's reason takes its place."""
        match hook.payload.get("tool_response"):
            case {"error": {"message": str(message)}}:
                return {"decision": "deny", "reason": f"{message}\n\n<hook_context>{text}</hook_context>"}
        return super().with_context(hook, text)

    def is_from_subagent(self, hook: base.Hook) -> bool:
        """Counts the subagents under way: a file gains "+" when one starts, and "-" when it ends."""
        path = _state(hook, "subagents")
        if hook.moment == base.COMPACT:  # a subagent's requests fire it too, with the parent's transcript
            return False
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


def _state(hook: base.Hook, kind: str) -> str:
    return f"{hook.home}/state/instances/{hook.name}.{kind}"


def _size(hook: base.Hook) -> int:
    return os.path.getsize(hook.caller.transcript) if os.path.isfile(hook.caller.transcript) else 0


def _mark(hook: base.Hook, kind: str, size: int) -> None:
    with open(_state(hook, kind), "w") as file:
        file.write(f"{size} {hook.caller.transcript}")


def _marked(hook: base.Hook, kind: str) -> int | None:
    """The size that this transcript had when it was last marked so."""
    with suppress(FileNotFoundError, ValueError), open(_state(hook, kind)) as file:
        size, path = file.read().split(" ", 1)
        return int(size) if path == hook.caller.transcript else None
    return None


CLIENT = Gemini()
