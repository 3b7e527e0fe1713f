"""Which files each running agent has edited lately. It runs after every tool, so it is light.

state/instances/NAME.edits has a line for each edit. An agent adds its line before it reads the others', so of two
that edit at the same moment, at least one sees the other.
"""

import json
import os
import re
import time
from contextlib import suppress

from cns_bridge.bus.presence import instances
from cns_bridge.bus.presence.instances import Instance
from cns_bridge.integrations.coding.clients.base import Hook

RECENT = 1800.0  # seconds for which an edit counts
_BYTES_KEPT = 1 << 16  # some 700 edits
_FILE_TOOLS = "Edit", "MultiEdit", "Write", "NotebookEdit", "replace", "write_file", "edit", "write"
_FILE_KEYS = "file_path", "notebook_path", "filePath"
_PATCH_HEADINGS = "*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "
_SHELL_WRITES = (
    r">[>|]?\s*(\"[^\"\n]+\"|'[^'\n]+'|[^\s;&|)]+)|\b(?:tee|(?:sed|perl)(?: -\w+)* -\w*i)([^\n&|]*)"
)
_JUST_WRITTEN = 60.0


class Collision:
    def __init__(self, path: str, other: Instance, seconds_ago: float) -> None:
        self.path, self.other, self.seconds_ago = path, other, seconds_ago


def note(hook: Hook) -> list[Collision]:
    """Records what the tool edited. Returns the collisions of which the two agents have not been told."""
    now = time.time()
    paths = _edited(hook, now)
    if not paths:
        return []
    _append(_file(hook.home, hook.name), "".join(f"{now:.0f} {json.dumps(path)}\n" for path in paths))
    found = []
    for other in instances.every(hook.home):
        if other.name != hook.name and other.is_running:
            lines = _tail(_file(hook.home, other.name))
            for path in paths:
                age = now - _last_edit(lines, path)
                if abs(age) < RECENT and _is_first_to_see(hook, other, path):
                    found.append(Collision(path, other, max(0.0, age)))
    return found


def forget(home: str | os.PathLike[str], name: str) -> None:
    """When another client takes the name."""
    with suppress(FileNotFoundError):
        os.unlink(_file(home, name))


def told_folder(home: str) -> str:
    """It has an empty file for each pair of running agents and each path that they have been told of."""
    return f"{home}/state/hooks/collisions"


def _edited(hook: Hook, now: float) -> set[str]:
    """Real paths, so the same file in two worktrees is two files."""
    given = hook.tool_input
    if not given or hook.client.has_failed(hook):
        return set()
    folder = os.path.join(hook.text("cwd"), str(given.get("workdir") or given.get("dir_path") or ""))
    script = str(given.get("command") or given.get("patchText") or "")
    if hook.text("tool_name") in _FILE_TOOLS:
        names = [str(given[key]) for key in _FILE_KEYS if key in given]
    elif "*** Begin Patch" in script:
        lines = script.splitlines()
        names = [line.partition(": ")[2].strip() for line in lines if line.startswith(_PATCH_HEADINGS)]
    else:
        names = [name for name in _written_by(script) if _is_new(os.path.join(folder, name), now)]
    return {os.path.realpath(os.path.join(folder, name)) for name in names}


def _written_by(command: str) -> list[str]:
    """The words that may name what a shell command writes, by redirection, `tee` or `sed -i`."""
    command = command.replace("2>&1", "").replace(">/dev/null", "").replace("> /dev/null", "")
    if not any(sign in command for sign in (">", "tee ", "sed ", "perl ")):
        return []  # and the pattern need not be compiled
    found = re.findall(_SHELL_WRITES, command[:_BYTES_KEPT])
    return [word.strip("\"';") for target, words in found for word in ([target] if target else words.split())]


def _is_new(path: str, now: float) -> bool:
    return os.path.isfile(path) and now - os.path.getmtime(path) < _JUST_WRITTEN


def _is_first_to_see(hook: Hook, other: Instance, path: str) -> bool:
    from zlib import crc32

    pair = sorted([f"{hook.name} {hook.caller.process}", f"{other.name} {other.process}"])
    mark = f"{told_folder(hook.home)}/{crc32(ascii(pair).encode()):08x}-{crc32(os.fsencode(path)):08x}"
    os.makedirs(told_folder(hook.home), exist_ok=True)
    try:
        os.close(os.open(mark, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666))
    except FileExistsError:
        os.utime(mark)  # it is kept for as long as they go on
        return False
    return True


def _last_edit(lines: str, path: str) -> float:
    before, found, _ = lines.rpartition(f" {json.dumps(path)}\n")
    return float(before.rpartition("\n")[2]) if found else 0.0


def _append(file: str, lines: str) -> None:
    with open(file, "a") as stream:
        stream.write(lines)
        is_long = stream.tell() > 2 * _BYTES_KEPT
    if is_long:
        kept = _tail(file)
        with open(file, "w") as stream:
            stream.write(kept)


def _tail(file: str) -> str:
    with suppress(FileNotFoundError), open(file) as stream:
        lines = stream.read()
        return lines if len(lines) <= _BYTES_KEPT else lines[-_BYTES_KEPT:].partition("\n")[2]
    return ""


def _file(home: str | os.PathLike[str], name: str) -> str:
    return f"{instances.folder_in(home)}/{name}.edits"
