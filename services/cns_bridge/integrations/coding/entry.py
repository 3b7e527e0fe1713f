"""`cns hook EVENT`, before click or the bus has been imported.

Exit code 2 would block the agent, so whatever goes wrong is logged and ends with 0. Only the waiter exits
with 2, which is how it wakes an idle agent.
"""

import json
import os
import sys

from cns_bridge.bus.pools.membership import readable_pools_of
from cns_bridge.bus.presence import blocks, instances, processes
from cns_bridge.integrations.coding import clients, edits
from cns_bridge.integrations.coding.announced import has_new_mail
from cns_bridge.integrations.coding.clients.base import (
    ANSWER,
    ASK,
    COMPACT,
    DELEGATE,
    END,
    HALT,
    PROMPT,
    STOP,
    TOOL,
    WAKE_PROMPT,
    Hook,
)
from cns_bridge.integrations.coding.log import warn

_BY_FOLDER = "*"  # in place of a name, for hooks that run in all of a person's projects


def run(arguments: list[str]) -> int:
    """`arguments` are the command's, less the word "hook"."""
    home = _option(arguments, "--home") or os.environ.get("CNS_HOME") or "~/.cns"
    home = os.path.abspath(os.path.expanduser(home))
    try:
        name, wait = _option(arguments, "--as") or os.environ.get("CNS_AGENT"), _option(arguments, "--wait")
        chosen = _option(arguments, "--client")
        if "--by-folder" in arguments:
            arguments.remove("--by-folder")
            name = _BY_FOLDER
        client = clients.named(chosen or "claude")
        given = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read()
        if len(arguments) != 1 or arguments[0] not in client.events:
            raise ValueError(f"expected one of {', '.join(client.events)}, not {arguments}")
        if not name:
            raise ValueError("no agent was named; give --as NAME")
        payload = json.loads(given.strip() or b"{}")
        hook = Hook(client, arguments[0], home, name.lower(), payload, processes.parent())
        if wait and not client.can_wake():
            return 0
        hook.holds_name = bool(chosen) or "session_id" in payload
        if hook.holds_name and not _find_name(hook, f"{chosen} {hook.name}"):
            return 0
        return _handle(hook, float(wait or 0))
    except BaseException as error:
        warn(home, f"{' '.join(arguments)}: {type(error).__name__}: {error}")
        if isinstance(error, OSError):  # unwritten output would fail again at exit, and change the code
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 0


def _handle(hook: Hook, wait: float) -> int:
    if hook.moment == ASK:
        if hook.client.is_attended():
            from cns_bridge.integrations.coding import telling

            telling.blocked(hook)
        return 0
    if not wait:
        _end_block(hook)
    if hook.moment == TOOL and (collisions := edits.note(hook)):
        from cns_bridge.integrations.coding import telling

        hook.advice = telling.collided(hook, collisions)
    if hook.moment == ANSWER or hook.client.is_from_subagent(hook) or hook.moment == DELEGATE:
        if hook.advice:
            print(json.dumps(hook.client.with_context(hook, hook.advice)), flush=True)
        return 0
    if hook.moment == COMPACT and not (hook.client.should_capture(hook) and _keeps_memory(hook)):
        return 0
    if not wait and hook.moment in (PROMPT, TOOL, STOP, HALT):
        news = has_new_mail(hook.home, hook.name) and hook.moment != HALT
        if hook.moment in (PROMPT, TOOL):
            news = news or hook.client.has_forgotten(hook)
        if hook.moment == STOP or hook.text("prompt") == WAKE_PROMPT:
            news = news or bool(readable_pools_of(hook.home, hook.name))
        if hook.moment == PROMPT:
            hook.set_turn(instances.TYPED if hook.client.is_typed(hook.text("prompt")) else instances.WOKEN)
        elif hook.moment != TOOL and not news:
            hook.set_turn(instances.IDLE)
        if not (news or hook.advice):
            return 0
    from cns_bridge.integrations.coding import events

    return events.handle(hook, wait)


def _find_name(hook: Hook, hooks: str) -> bool:
    """Replaces the name given to `cns setup` by this instance's. False if this hook is to do nothing.

    A client may load several sets of `hooks`, as in a worktree. The first to run serves it, and the others stand back.
    """
    if "session_id" not in hook.payload:
        warn(hook.home, f"{hook.event}: {hook.client.title} gave no session_id; has its format changed?")
    held = instances.held_by(hook.home, hook.caller.process, hook.caller.session)
    if held is None or not held.hooks:
        from cns_bridge.integrations.coding import records

        record = records.around(hook.home, hook.client.name, hook.client.folder())
        base = record.name if record else hook.name
        if held is None and (hook.moment == END or base == _BY_FOLDER):
            return False
        from cns_bridge.bus.home import Home
        from cns_bridge.integrations.coding import names

        if held:
            base = held.base or held.name
        name = names.take(Home(hook.home).require(), base, hook.client, hook.caller, hooks)
        held = instances.read(hook.home, name)
    hook.name = held.name
    return held.hooks == hooks


def _end_block(hook: Hook) -> None:
    """An event shows that the agent has moved on, unless it is of work that runs beside the question."""
    block = blocks.read(hook.home, hook.name)
    if block is None:
        return
    is_same_agent = block.subagent == hook.text("agent_id")
    is_the_answer = is_same_agent and hook.moment == TOOL and block.tool == hook.text("tool_name")
    if not is_the_answer and hook.client.is_asking(hook):
        return
    if is_same_agent or hook.moment != TOOL:
        blocks.clear(hook.home, hook.name)


def _keeps_memory(hook: Hook) -> bool:
    from cns_bridge.integrations.coding import records

    base = instances.read(hook.home, hook.name).base or hook.name
    return records.keeps_memory(hook.home, hook.client.name, hook.client.folder(), base)


def _option(arguments: list[str], flag: str) -> str | None:
    """Removes the option from `arguments`, and returns its value."""
    for index, word in enumerate(arguments):
        if word.startswith(f"{flag}="):
            return arguments.pop(index).partition("=")[2]
        if word == flag and index + 1 < len(arguments):
            del arguments[index]
            return arguments.pop(index)
    return None
