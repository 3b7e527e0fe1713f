"""`cns hook EVENT`, before click or the bus has been imported.

Exit code 2 would block the agent, so whatever goes wrong is logged and ends with 0. Only the waiter exits
with 2, which is how it wakes an idle agent.
"""

import json
import os
import sys
import time

from cns_bridge.integrations.coding.announced import has_new_mail

MAIL_EVENTS = ("PostToolUse", "UserPromptSubmit", "Stop")
EVENTS = ("SessionStart", "PreCompact", *MAIL_EVENTS)
_LOG_BYTES = 1 << 18


def run(arguments: list[str]) -> int:
    """`arguments` are the command's, less the word "hook"."""
    home = _option(arguments, "--home") or os.environ.get("CNS_HOME") or "~/.cns"
    home = os.path.expanduser(home)
    try:
        name, wait = _option(arguments, "--as") or os.environ.get("CNS_AGENT"), _option(arguments, "--wait")
        given = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read()
        if len(arguments) != 1 or arguments[0] not in EVENTS:
            raise ValueError(f"expected one of {', '.join(EVENTS)}, not {arguments}")
        if not name:
            raise ValueError("no agent was named; give --as NAME")
        event, name = arguments[0], name.lower()
        if event in MAIL_EVENTS and not wait and not has_new_mail(home, name):
            return 0
        from cns_bridge.integrations.coding import events

        return events.handle(event, home, name, json.loads(given.strip() or b"{}"), float(wait or 0))
    except BaseException as error:
        _log(home, f"{' '.join(arguments)}: {type(error).__name__}: {error}")
        return 0


def _option(arguments: list[str], flag: str) -> str | None:
    """Removes the option from `arguments`, and returns its value."""
    for index, word in enumerate(arguments):
        if word.startswith(f"{flag}="):
            return arguments.pop(index).partition("=")[2]
        if word == flag and index + 1 < len(arguments):
            del arguments[index]
            return arguments.pop(index)
    return None


def _log(home: str, problem: str) -> None:
    line = f"{time.strftime('%Y-%m-%dT%H:%M:%S.000Z', time.gmtime())} WARNING hooks: {ascii(problem[:1000])[1:-1]}"
    path = f"{home}/state/logs/hooks.log"
    try:
        with open(path, "a", encoding="ascii") as log:
            print(line, file=log)
            if log.tell() > _LOG_BYTES:
                os.replace(path, f"{path}.1")
    except OSError:
        print(line, file=sys.stderr)
