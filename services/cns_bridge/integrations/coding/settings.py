"""Adds our hooks to a project's .claude/settings.json, or takes them out, and leaves the rest as it is."""

import json
import shlex
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any

from cns_bridge.bus.fs.folder import Place
from cns_bridge.errors import CnsError
from cns_bridge.integrations.coding.entry import EVENTS
from cns_bridge.integrations.coding.events import program
from cns_bridge.protocol.signed import decode_text

_OURS = " -m cns_bridge hook "
_WAITER_SECONDS = 86_400


def settings_file(project: Path) -> Path:
    return (project / ".claude" / "settings.json").resolve()


def install(project: Path, home: Path, name: str) -> None:
    def hook(event: str, *more: str) -> dict[str, Any]:
        words = [*program(), "hook", event, "--as", name, "--home", str(home), *more]
        return {"type": "command", "command": shlex.join(words)}

    path = settings_file(project)
    settings, _ = _without_ours(path)
    for event in EVENTS:
        hooks = [hook(event)]
        if event == "Stop":
            waiter = hook(event, "--wait", str(_WAITER_SECONDS - 60))
            hooks.append(waiter | {"asyncRewake": True, "timeout": _WAITER_SECONDS})
        settings.setdefault("hooks", {}).setdefault(event, []).append({"matcher": "", "hooks": hooks})
    _write(path, settings)


def remove(project: Path) -> int:
    """Returns how many hooks it removed."""
    path = settings_file(project)
    settings, count = _without_ours(path)
    if count and settings:
        _write(path, settings)
    elif count:
        path.unlink()
        with suppress(OSError):  # not empty
            path.parent.rmdir()
    return count


def _without_ours(path: Path) -> tuple[dict[str, Any], int]:
    count = 0
    try:
        settings = json.loads((decode_text(path.read_bytes()).strip() if path.exists() else "") or "{}")
        events = settings.get("hooks", {})
        for event, groups in list(events.items()):
            if not isinstance(groups, list):
                raise TypeError(f"hooks.{event} must be a list")
            for group in list(groups):
                ours = [hook for hook in group.get("hooks", []) if _OURS in hook.get("command", "")]
                count += len(ours)
                for hook in ours:
                    group["hooks"].remove(hook)
                if ours and not group["hooks"]:
                    groups.remove(group)
                    if not groups:
                        del events[event]
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise CnsError(f"{path} is not valid settings, and was left alone: {error}") from None
    if count and not events:
        del settings["hooks"]
    return settings, count


def _write(path: Path, settings: dict[str, Any]) -> None:
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o666
    text = json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
    with Place(path.parent).open_or_make() as folder:
        folder.replace(path.name, text.encode(errors="backslashreplace"), mode=mode)
