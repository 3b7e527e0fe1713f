"""Restores a backup. It is unpacked and checked in a hidden folder of the new home, and only then moved into place."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tarfile import TarInfo
from typing import IO, Any

from cns_bridge.bus.backup import archive, settling
from cns_bridge.bus.backup.making import Track
from cns_bridge.bus.fs import filesystems
from cns_bridge.bus.fs.folder import Folder
from cns_bridge.bus.fs.locks import take_lock
from cns_bridge.bus.fs.platform import LINUX
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal.audit import audit
from cns_bridge.errors import CnsError, HomeError


def restore(
    file: str | os.PathLike[str], home: Home, *, adopt: bool = False, track: Track = iter
) -> dict[str, Any]:
    """Returns what `cns restore --json` prints. After an error, `home` is as it was."""
    source = Path(file).expanduser()
    if not source.is_file():
        raise CnsError(f"there is no file {source}")
    try:
        with _unpacking_into(home) as folder:
            with archive.reading(source) as members:
                for _ in track(_unpack(members, folder)):
                    pass
            made = _take_note(source, folder / archive.OPENING, {"time", "host", "home"})
            closing = _take_note(source, folder / archive.CLOSING, {"gone", "left_out"})
            unpacked = Home(folder)
            if not unpacked.exists:
                raise CnsError(f"{source} holds no home")
            for name in closing["gone"]:
                if (folder / name).resolve().is_relative_to(folder):
                    (folder / name).unlink(missing_ok=True)
            is_in_its_place = (made["host"], made["home"]) == (os.uname().nodename, str(home.path))
            notes = [f"{path} is not in the backup, since {why}" for path, why in closing["left_out"].items()]
            notes += settling.settle(unpacked, made["time"], adopt=adopt or is_in_its_place)
            if fault := audit(unpacked).fault:
                notes.append(f"the journal was damaged before the backup was made: {fault}")
    except OSError as error:
        raise CnsError(f"nothing was restored to {home.path}: {error.strerror or error}") from error
    return {"home": str(home.path), "time": made["time"], "notes": notes}


@contextmanager
def _unpacking_into(new: Home) -> Iterator[Path]:
    """What a killed restore has left in the hidden folder is cleared by the next."""
    home, unpacked = new.path, new.restoring
    with ExitStack() as undo:
        for missing in reversed([path for path in (home, *home.parents) if not path.exists()]):
            missing.mkdir(mode=0o700 if missing == home else 0o777)
            undo.callback(_remove_if_empty, missing)
        with Folder(str(home)) as folder:
            try:
                take_lock(folder.fd, 0)
            except BlockingIOError:
                raise HomeError(f"another restore is being made to {home}") from None
            _check_empty(new)
            shutil.rmtree(unpacked, ignore_errors=True)
            unpacked.mkdir(mode=0o700)
            undo.callback(shutil.rmtree, unpacked, ignore_errors=True)
            yield unpacked
            if LINUX:
                filesystems.flush_filesystem(folder.fd)
            else:
                os.sync()
            _check_empty(new)  # a program may have begun to make a home just before
            home.chmod(0o700)
            for path in sorted(unpacked.iterdir(), key=lambda path: path.name == "cns.toml"):
                moved = path.rename(home / path.name)
                undo.callback(moved.rename, path)
            folder.flush()
            undo.pop_all()
            unpacked.rmdir()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _check_empty(home: Home) -> None:
    if set(os.listdir(home.path)) - {home.restoring.name, "lost+found"}:
        raise HomeError(
            f"{home.path} is not empty; stop its bus and move it aside, or restore to another place with --home"
        )


def _unpack(members: Iterator[tuple[TarInfo, IO[bytes] | None]], folder: Path) -> Iterator[None]:
    """A later member takes the place of an earlier one with its name. Yields after each."""
    for member, content in members:
        path = folder / member.name
        (path.parent if content else path).mkdir(parents=True, exist_ok=True)
        if content:
            with path.open("wb") as stream:
                shutil.copyfileobj(content, stream)
            os.utime(path, (time.time(), member.mtime))
        path.chmod(member.mode & 0o777 | (0o600 if content else 0o700))
        yield


def _take_note(source: Path, path: Path, keys: set[str]) -> dict[str, Any]:
    with suppress(FileNotFoundError, json.JSONDecodeError):
        if keys <= (note := archive.NOTES.loads(path.read_bytes(), source)).keys():
            path.unlink()
            return note
    raise CnsError(f"{source} is not a whole backup: its {path.name} is missing or damaged")
