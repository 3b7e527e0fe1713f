"""`cns hook EVENT`, before click or the bus has been imported.

Exit code 2 would block the agent, so whatever goes wrong is logged and ends with 0. Only the waiter exits
with 2, which is how it wakes an idle agent.
"""

import json
import os
import sys

from cns_bridge.bus.pools.membership import pools_of
from cns_bridge.bus.presence import instances, processes
from cns_bridge.integrations.coding import clients
from cns_bridge.integrations.coding.announced import has_new_mail
from cns_bridge.integrations.coding.clients.base import (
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


def run(arguments: list[str]) -> int:
    """`arguments` are the command's, less the word "hook"."""
    home = _option(arguments, "--home") or os.environ.get("CNS_HOME") or "~/.cns"
    home = os.path.abspath(os.path.expanduser(home))
    try:
        name, wait = _option(arguments, "--as") or os.environ.get("CNS_AGENT"), _option(arguments, "--wait")
        chosen = _option(arguments, "--client")
        client = clients.named(chosen or "claude")
        given = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read()
        if len(arguments) != 1 or arguments[0] not in client.events:
            raise ValueError(f"expected one of {', '.join(client.events)}, not {arguments}")
        if not name:
            raise ValueError("no agent was named; give --as NAME")
        payload = json.loads(given.strip() or b"{}")
        hook = Hook(client, arguments[0], home, name.lower(), payload, processes.parent(), bool(chosen))
        return _handle(hook, float(wait or 0))
    except BaseException as error:
        warn(home, f"{' '.join(arguments)}: {type(error).__name__}: {error}")
        if isinstance(error, OSError):  # unwritten output would fail again at exit, and change the code
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 0


def _handle(hook: Hook, wait: float) -> int:
    if (wait and not hook.client.can_wake()) or (hook.is_set_up and not _find_name(hook)):
        return 0
    if hook.client.is_from_subagent(hook) or hook.moment == DELEGATE:
        return 0
    if hook.moment == COMPACT and not hook.client.should_capture(hook):
        return 0
    if not wait and hook.moment in (PROMPT, TOOL, STOP, HALT):
        news = has_new_mail(hook.home, hook.name) and hook.moment != HALT
        if hook.moment in (PROMPT, TOOL):
            news = news or hook.client.has_forgotten(hook)
        if hook.moment == STOP or hook.text("prompt") == WAKE_PROMPT:
            news = news or bool(pools_of(hook.home, hook.name))
        if hook.moment == PROMPT:
            hook.set_turn(instances.TYPED if hook.client.is_typed(hook.text("prompt")) else instances.WOKEN)
        elif hook.moment != TOOL and not news:
            hook.set_turn(instances.IDLE)
        if not news:
            return 0
    from cns_bridge.integrations.coding import events

    return events.handle(hook, wait)


def _find_name(hook: Hook) -> bool:
    """Replaces the name given to `cns setup` by this instance's. False if it has none, and needs none."""
    if "session_id" not in hook.payload:
        warn(hook.home, f"{hook.event}: {hook.client.title} gave no session_id; has its format changed?")
    if held := instances.held_by(hook.home, hook.caller.process, hook.caller.session):
        hook.name = held.name
    elif hook.moment == END:
        return False
    else:
        from cns_bridge.bus.home import Home
        from cns_bridge.integrations.coding import names

        hook.name = names.take(Home(hook.home).require(), hook.name, hook.client, hook.caller)
    return True


def _option(arguments: list[str], flag: str) -> str | None:
    """Removes the option from `arguments`, and returns its value."""
    for index, word in enumerate(arguments):
        if word.startswith(f"{flag}="):
            return arguments.pop(index).partition("=")[2]
        if word == flag and index + 1 < len(arguments):
            del arguments[index]
            return arguments.pop(index)
    return None
