"""Reads and writes a client's files. All are edited in memory first, so one that is broken changes none."""

import codecs
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cns_bridge.bus.fs.folder import Place, make_folder
from cns_bridge.errors import CnsError
from cns_bridge.integrations.coding.setup.parts import Edit, Part
from cns_bridge.integrations.coding.setup.plan import Plan
from cns_bridge.protocol.text import decode_text

_EXCLUDED = "# cns setup\n"


@dataclass(frozen=True)
class Change:
    """With no `content`, the file goes."""

    file: Path
    edits: list[Edit]
    content: bytes
    new_mode: int = 0o666

    def write(self) -> None:
        if not self.content:
            self.file.unlink()
            with suppress(OSError):  # not empty
                for folder in self.file.parents[: 2 if self.file.parent.name == "plugins" else 1]:
                    if folder.name.startswith(".") or folder.name == "plugins":
                        folder.rmdir()
            return
        mode = stat.S_IMODE(self.file.stat().st_mode) if self.file.exists() else self.new_mode
        make_folder(self.file.parent)
        with Place(self.file.parent).open() as opened:
            opened.replace(self.file.name, self.content, mode=mode)


def changes_for(parts: Iterable[Part]) -> list[Change]:
    return [change for part in parts if (change := _change(part)).edits]


def _change(part: Part) -> Change:
    file = Path(part.path).resolve()
    data = file.read_bytes() if file.exists() else b""
    try:
        text = decode_text(data)
        is_crlf = text.count("\r\n") == text.count("\n") > 0
        text, edits = part.edited(text.replace("\r\n", "\n") if is_crlf else text)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise CnsError(f"{file} is not valid settings, and nothing was changed: {error}") from None
    content = (text.replace("\n", "\r\n") if is_crlf else text).encode(errors="backslashreplace")
    if (
        part.wanted
        and not edits
        and content != (data.removeprefix(codecs.BOM_UTF8) if part.reads_bom else data)
    ):
        edits = [Edit("saved as plain UTF-8", "")]
    return Change(file, edits, content, 0o600 if part.private else 0o666)


def exclusions(plan: Plan, parts: Iterable[Part]) -> list[Change]:
    """Keeps files that hold this machine's paths out of commits, by a list that is itself never committed.

    That is the repository's own. A project that is in no repository yet gets a .gitignore beside the files.
    """
    common, top = plan.git_folder(), plan.git_path("--show-toplevel")
    lists: dict[Path, dict[str, bool]] = {}  # whether each is to have each pattern
    for part in (part for part in parts if part.keep_from_git):
        path = Path(part.path)
        if common and top:
            real = path.resolve() if path.resolve().is_relative_to(top) else path
            lists.setdefault(common / "info" / "exclude", {})[real.relative_to(top).as_posix()] = part.wanted
        if not (common and top and part.wanted):
            patterns = lists.setdefault(path.with_name(".gitignore"), {})
            patterns[path.name] = part.wanted
            if not (part.wanted and path.with_name(".gitignore").exists()):
                patterns[".gitignore"] = part.wanted
    return [change for file, patterns in lists.items() if (change := _listed(file, patterns)).edits]


def _listed(file: Path, paths: dict[str, bool]) -> Change:
    text, edits = file.read_text("utf-8", "surrogateescape") if file.exists() else "", []
    for path, wanted in paths.items():
        pattern = "/" + re.sub(r"[][*?\\]", r"\\\g<0>", path)
        entry = f"{_EXCLUDED}{pattern}\n"
        if wanted and entry not in text:
            text += "\n" * (text[-1:] not in "\n") + entry
            edits.append(Edit("added", "", pattern))
        elif not wanted and entry in text:
            text = text.replace(entry, "")
            edits.append(Edit("removed", "", pattern))
    return Change(file, edits, text.encode(errors="surrogateescape"))
