"""The mail that hooks send for their agent: that it is blocked, and that it has edited another's file."""

import os
import time
from contextlib import suppress
from pathlib import Path

from cns_bridge.bus.home import Home
from cns_bridge.bus.presence import blocks, processes
from cns_bridge.client.connection import BusAgent
from cns_bridge.context.masking import mask
from cns_bridge.integrations.coding.clients.base import Hook
from cns_bridge.integrations.coding.edits import Collision, told_folder
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.text import one_line

BLOCKED_SCHEMA, COLLISION_SCHEMA = "cns/blocked/v1", "cns/collision/v1"
UNREAD_KEPT = 5
_SUBJECT_KEYS = (
    "command",
    "file_path",
    "filePath",
    "notebook_path",
    "url",
    "toolName",
    "pattern",
    "description",
)
_LISTED = 5
_DAY = 86_400.0


def blocked(hook: Hook) -> None:
    """Shows the agent as blocked, and tells `human` unless they know of this question."""
    tool, details = hook.client.question(hook)
    subject = next((str(details[key]) for key in _SUBJECT_KEYS if details.get(key)), "")
    block = blocks.Block()
    block.what = one_line(mask(f"{tool}: {subject[:2000]}" if subject else tool), 200)
    block.tool, block.subagent = hook.text("tool_name"), hook.text("agent_id")
    block.hook = processes.mark_of(os.getpid())
    if details.get("command") and mask(subject[:2000]) == subject[:2000]:  # no secret is to be stored
        block.expect(subject[:2000])
    if hook.client.refusal and os.path.isfile(hook.caller.transcript):
        block.transcript, block.refusal = hook.caller.transcript, hook.client.refusal
        block.transcript_size = os.path.getsize(block.transcript)
    before = blocks.read(hook.home, hook.name)
    if before and before.what == block.what and not before.is_over(hook.caller.process):
        return
    agent = _agent(hook)
    agent.home.state_of("instances")
    blocks.write(hook.home, hook.name, block)
    folder = hook.client.folder()
    text = (
        f"{hook.name} is blocked, and waits for you to allow {block.what} (in {hook.client.title}, {folder})"
    )
    _withdraw_old_notices(agent.home, hook.name)
    agent.send(Intent.SENSE, {}, text, destination_id=HUMAN, schema=BLOCKED_SCHEMA)


def collided(hook: Hook, collisions: list[Collision]) -> str:
    """Mails each other agent. Returns what to tell this one."""
    agent, lines = _agent(hook), []
    for name in sorted({one.other.name for one in collisions}):
        theirs = [one for one in collisions if one.other.name == name]
        files = ", ".join(one_line(_short(one), 200) for one in theirs[:_LISTED])
        if len(theirs) > _LISTED:
            files += f" and {len(theirs) - _LISTED} more"
        text = f"{hook.name} has just edited {files} after you did. Read it again before you change it."
        agent.send(Intent.SENSE, {}, text, destination_id=name, schema=COLLISION_SCHEMA)
        minutes = round(min(one.seconds_ago for one in theirs) / 60)
        lines.append(
            f"[cns] The agent {name} also edited {files}, {f'{minutes} min' if minutes else 'moments'} ago, and has "
            "been told of your edit. Check that its work is still there, and agree with it who goes on."
        )
    for mark in Path(told_folder(hook.home)).iterdir():
        with suppress(FileNotFoundError):
            if time.time() - mark.stat().st_mtime > _DAY:
                mark.unlink()
    return "\n".join(lines)


def _agent(hook: Hook) -> BusAgent:
    home = Home(hook.home).require()
    return BusAgent(home, home.own_agent(hook.name))


def _short(collision: Collision) -> str:
    return collision.path.removeprefix(f"{collision.other.folder}/")


def _withdraw_old_notices(home: Home, name: str) -> None:
    """A person who answers at the terminal never reads them, and they would crowd out the agent's real mail."""
    if home.is_joined:
        return
    reader = BusAgent(home, home.own_agent(HUMAN)).reader
    unread = [
        file for file, one in reader.waiting() if (one.sender, one.body.schema) == (name, BLOCKED_SCHEMA)
    ]
    for file in unread[: 1 - UNREAD_KEPT]:
        if claim := reader.claim_file(file):
            claim.finish()
