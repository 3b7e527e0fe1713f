"""The segment that is being appended to. If it is deleted or replaced, `close` puts it back from the open file."""

import os
from pathlib import Path

from cns_bridge.bus.fs import losses
from cns_bridge.bus.fs.folder import flush_file, make_folder, write_all, write_file
from cns_bridge.bus.fs.platform import LINUX


class LiveSegment:
    def __init__(self, path: Path, flags: int = 0) -> None:
        self._path = path
        self.fd = os.open(path, os.O_RDWR | os.O_APPEND | flags, 0o600)
        status = os.fstat(self.fd)
        self._identity, self._size = (status.st_dev, status.st_ino), status.st_size
        self._bus = next((folder for folder in path.parents if folder.name == "bus"), path.parent)
        self._flushed = 0  # so what an earlier run left unflushed is flushed too
        losses.watch(self)

    def append(self, frame: bytes) -> None:
        write_all(self.fd, frame)
        self._size += len(frame)

    def flush(self) -> None:
        if self._flushed != self._size:
            (os.fdatasync if LINUX else flush_file)(self.fd)
            self._flushed = self._size

    def fault(self) -> str | None:
        if (found := losses.identity_of(self._path)) != self._identity:
            return f"the journal's live segment {self._path} was {'replaced' if found else 'deleted'}"
        if os.fstat(self.fd).st_size < self._size:
            return f"the journal's live segment {self._path} was cut short"
        return None

    def close(self) -> None:
        losses.unwatch(self)
        try:
            if (fault := self.fault()) and self._bus.is_dir():
                losses.note(self._path, f"{fault}; {self._rescue()}. 'cns ledger verify' checks the rest")
        finally:
            os.close(self.fd)

    def _rescue(self) -> str:
        path, aside = self._path, ""
        if losses.identity_of(path) == self._identity:
            return "what was cut off is lost"
        make_folder(path.parent)
        if path.exists():
            aside = f", and the other is kept as {path.rename(losses.name_beside(path, 'stranger')).name}"
        write_file(path, os.pread(self.fd, os.fstat(self.fd).st_size, 0))
        return f"it was put back from the open file, with all that it held{aside}"
