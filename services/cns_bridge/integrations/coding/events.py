"""What each hook does. Mail is announced once and left in the inbox."""

import json
import os
import shlex
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from cns_bridge.bus.fs.folder import write_file
from cns_bridge.bus.fs.locks import is_locked, lock_file
from cns_bridge.bus.fs.watcher import Watcher
from cns_bridge.bus.home import Home
from cns_bridge.client.connection import BusAgent
from cns_bridge.errors import CnsError
from cns_bridge.integrations.coding import transcript
from cns_bridge.integrations.coding.announced import has_new_mail, shown_file
from cns_bridge.integrations.presenting import CAUTION, as_json, envelope, text_of
from cns_bridge.protocol.text import one_line

MAX_CONTEXT = 10_000
WAKE = 2
_LISTED = 5
_RECALL_TOKENS, _RECALL_WITHIN = 1200, 5.0


def program() -> list[str]:
    """Runs `cns` from any directory, whatever the PATH."""
    return [sys.executable, "-P", "-m", "cns_bridge"]


def handle(event: str, location: str, name: str, payload: dict[str, Any], wait: float) -> int:
    home = Home(location).require()
    agent = BusAgent(home, home.own_agent(name))
    if event == "PreCompact":
        with open(os.path.expanduser(payload["transcript_path"]), "rb") as lines:
            agent.capture_context(transcript.messages(lines), wait=False)
    elif event == "SessionStart":
        _add_context(event, "\n\n".join(filter(None, [_identity(agent), _notice(agent), _memory(agent)])))
    elif wait:
        return _wait_for_mail(agent, wait)
    elif event != "Stop":
        _add_context(event, _notice(agent))
    elif not payload.get("stop_hook_active") and (notice := _notice(agent)):
        print(json.dumps({"decision": "block", "reason": notice}), flush=True)
    return 0


def _add_context(event: str, text: str) -> None:
    if text:
        output = {"hookEventName": event, "additionalContext": text[:MAX_CONTEXT]}
        print(json.dumps({"hookSpecificOutput": output}), flush=True)


def _command(agent: BusAgent) -> str:
    return shlex.join([*program(), "--home", str(agent.home.path), "--as", agent.agent_id])


def _identity(agent: BusAgent) -> str:
    return (
        f"You are the agent {agent.agent_id!r} on a CNS Bridge message bus. Run `{_command(agent)}` followed by "
        "`inbox`, `recv`, `reply ID TEXT`, `send TO TEXT`, `ask TO TEXT`, `remember TEXT` or `recall`."
    )


def _memory(agent: BusAgent) -> str:
    home = agent.home
    try:
        if home.is_joined or all(is_locked(home.run / f"{name}.lock") for name in ("transport", "guardian")):
            return f"From your memory:\n{agent.recall(_RECALL_TOKENS, timeout=_RECALL_WITHIN)}"
    except (CnsError, OSError) as error:
        return f"Your memory could not be recalled ({error}). Try `recall` later."
    return "Your memory could not be recalled, because the bus is not running."


def _notice(agent: BusAgent) -> str:
    """One notice for everything that has come since the last, or nothing."""
    shown = Path(shown_file(str(agent.home.path), agent.agent_id))
    with lock_file(agent.home.state_of("hooks") / f"{agent.agent_id}.lock", 2.0):
        told = set(shown.read_bytes().split(b"\0")) if shown.exists() else set()
        # Listed first, so that a file which is not this agent's, or is corrupt, is not looked at again.
        present = [path.name for path in agent.transport.list_inbox()]
        waiting = agent.reader.waiting()
        new = [packet for file, packet in waiting if os.fsencode(file) not in told]
        write_file(shown, b"\0".join(map(os.fsencode, {*present, *dict(waiting)})), flush=False)
    if not new:
        return ""
    lines = [
        as_json({**envelope(packet), "text": one_line(text_of(packet), 200)}) for packet in new[:_LISTED]
    ]
    more = [f"... and {len(new) - _LISTED} more."] * (len(new) > _LISTED)
    heading = f"New mail for {agent.agent_id}: {len(new)}, most urgent first. {CAUTION}"
    return "\n".join(
        [heading, *lines, *more, f"Run `{_command(agent)}` with `recv`, or with `reply ID TEXT`."]
    )


def _wait_for_mail(agent: BusAgent, seconds: float) -> int:
    deadline, parent = time.monotonic() + seconds, os.getppid()
    with ExitStack() as stack:
        try:
            stack.enter_context(lock_file(agent.home.state_of("hooks") / f"{agent.agent_id}.waiter", 0))
        except BlockingIOError:
            return 0
        watcher: Watcher[None] = Watcher()
        pause = 1.0 if watcher.add(str(agent.transport.inbox_path), None) else 0.08
        agent.reader.announce()
        while os.getppid() == parent and (remaining := deadline - time.monotonic()) > 0:
            if has_new_mail(str(agent.home.path), agent.agent_id) and (notice := _notice(agent)):
                print(notice, file=sys.stderr, flush=True)
                return WAKE
            watcher.sleep(min(pause, remaining))
            watcher.drain()
    return 0
