"""What the clients have in common, and one call of a hook."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping

from cns_bridge.bus.presence import instances

TYPE_CHECKING = False  # importing `typing` would add a fifth to a hook's time
if TYPE_CHECKING:
    from cns_bridge.integrations.coding.setup.parts import Part
    from cns_bridge.integrations.coding.setup.plan import Plan

# The moments of a conversation. HALT ends a turn that cannot be continued; DELEGATE starts a subagent.
START, PROMPT, TOOL, STOP, HALT = "start", "prompt", "tool", "stop", "halt"
COMPACT, DELEGATE, END = "compact", "delegate", "end"
ASK, ANSWER = "ask", "answer"  # the client asks its user for a permission, and gets an answer

NOTICE_HEADING, TASK_HEADING = "New mail for ", "[cns] A task for "
# Where a wake counts as the user's own words, it holds none of the sender's. The prompt's hook adds those.
WAKE_PROMPT = "[cns] You have new mail."
WAKE_CODE = 2


class Caller:
    """A conversation, and the client's process that holds it."""

    def __init__(self, process: str, session: str = "", transcript: str = "") -> None:
        self.process, self.session, self.transcript = process, session, transcript


class Hook:
    """`holds_name` is false for one that is run by hand, which must not take a name from a real client."""

    holds_name = False
    advice = ""  # what to tell the model besides its mail

    def __init__(
        self, client: Client, event: str, home: str, name: str, payload: object, process: str
    ) -> None:
        if not isinstance(payload, dict):
            raise ValueError(f"{client.title} gave no JSON object; has its format changed?")
        self.client, self.event, self.moment = client, event, client.events[event]
        self.home, self.name = home, name
        self.payload: dict[str, object] = payload
        self.caller = Caller(process, self.text("session_id"), self.text("transcript_path"))

    @property
    def conversation(self) -> str:
        return self.caller.session or "unnamed"

    def text(self, key: str) -> str:
        value = self.payload.get(key)
        return value if isinstance(value, str) else ""

    @property
    def tool_input(self) -> dict[str, object]:
        value = self.payload.get("tool_input")
        return value if isinstance(value, dict) else {}

    @property
    def turn(self) -> str:
        return instances.turn_of(self.home, self.name)

    def set_turn(self, turn: str) -> None:
        instances.set_turn(self.home, self.name, turn)


class Client:
    name: str
    title: str
    events: Mapping[str, str]  # the client's word for each moment
    wake_holds_notice = False  # else it is WAKE_PROMPT
    refusal = ""  # what its transcript gains when a permission is refused, if no hook tells

    def parts(self, plan: Plan) -> list[Part]:
        """What `cns setup` writes, a file at a time."""
        raise NotImplementedError

    def left_to_the_user(self, plan: Plan) -> list[str]:
        """What `cns setup` must not do for them."""
        return []

    def risks(self, plan: Plan) -> list[str]:
        return []

    def untrusted(self, plan: Plan) -> list[str]:
        """What the user has yet to trust, where the client would not show that it matters."""
        return []

    def folder(self) -> str:
        """Where the client that started this process runs."""
        return os.getcwd()

    def question(self, hook: Hook) -> tuple[str, Mapping[str, object]]:
        """The tool that an ASK event is about, and its arguments."""
        return hook.text("tool_name"), hook.tool_input

    def is_attended(self) -> bool:
        """Whether somebody can answer its questions."""
        return True

    def is_asking(self, hook: Hook) -> bool | None:
        """Whether a question to its user is open. None if it does not say."""
        return None

    def has_failed(self, hook: Hook) -> bool:
        """Whether the tool of a TOOL event failed."""
        return False

    def hosts_many(self, process: str) -> bool:
        """Whether the process holds the conversations of several instances."""
        return False

    def is_from_subagent(self, hook: Hook) -> bool:
        return bool(hook.payload.get("agent_id"))

    def with_context(self, hook: Hook, text: str) -> dict[str, object]:
        """What a hook prints to show the model `text`."""
        return {"hookSpecificOutput": {"hookEventName": hook.event, "additionalContext": text}}

    def is_typed(self, prompt: str) -> bool:
        return not prompt.startswith((WAKE_PROMPT, NOTICE_HEADING, TASK_HEADING))

    def compacts(self, hook: Hook) -> bool:
        """Whether a compaction is sure to follow this COMPACT event."""
        return True

    def should_capture(self, hook: Hook) -> bool:
        return True

    def has_captured(self, hook: Hook) -> None:
        pass

    def has_forgotten(self, hook: Hook) -> bool:
        """Whether it has compacted, with no START event to give its memory back."""
        return False

    def has_recalled(self, hook: Hook) -> None:
        pass

    def can_wake(self) -> bool:
        return True

    def wakes_at_start(self, hook: Hook) -> bool:
        """Whether a waiter starts with the conversation, so that new mail is best left to it."""
        return False

    def is_idle(self, hook: Hook) -> bool:
        """A turn can end with no hook, so a client's own word is better, where it gives one."""
        return hook.turn == instances.IDLE

    def wake(self, hook: Hook, text: str) -> int:
        """Starts a turn. Returns the waiter's exit code."""
        print(text, file=sys.stderr, flush=True)
        return WAKE_CODE
