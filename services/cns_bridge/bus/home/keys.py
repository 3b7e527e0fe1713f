"""Key files. They are checked as they are used, so a running program follows a rotation by itself."""

import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from cns_bridge.bus.fs.folder import Fingerprint, fingerprint_of, write_file
from cns_bridge.errors import HomeError, MalformedError
from cns_bridge.protocol.text import decode_text

_MAX_BYTES = 16384
_CHECK_HOLDS = 0.0005  # seconds. A rotation accepts the old key for a thousand times as long.


def new_secret() -> str:
    return os.urandom(32).hex()


def read_secret(path: str | os.PathLike[str]) -> str:
    """The one line of text in a key file, however an editor saved it."""
    with open(path, "rb") as stream:
        data = stream.read(_MAX_BYTES + 1)
    try:
        lines = [line for line in re.split("[\r\n]", decode_text(data)) if line.strip()]
    except MalformedError:
        lines = []
    if len(lines) != 1 or len(data) > _MAX_BYTES:
        raise HomeError(f"{path} must hold the secret as one line of text")
    return lines[0]


class KeyFile:
    """keys/NAME.key. While a rotation is under way, NAME.key.old holds the key that it replaces."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._name = str(path)
        self._cached: tuple[Fingerprint | None, str] = None, ""
        self._recent = 0.0, ""  # until when, and what

    @property
    def old(self) -> "KeyFile":
        return KeyFile(Path(self._name + ".old"))

    @property
    def removed(self) -> "KeyFile":
        """The key of a removed agent, kept only to re-sign the mail that it left behind."""
        return KeyFile(Path(self._name + ".removed"))

    def secret(self) -> str:
        try:
            current = fingerprint_of(self._name)
            if current != self._cached[0]:
                self._cached = current, read_secret(self._name)
        except FileNotFoundError:
            raise HomeError(f"the key {self.path} is missing; was its agent removed?") from None
        return self._cached[1]

    def recent(self) -> str:
        """As `secret`, but a run of quick calls shares one check of the file."""
        until, secret = self._recent
        if (now := time.monotonic()) >= until:
            secret = self.secret()
            self._recent = now + _CHECK_HOLDS, secret
        return secret

    def recent_or_accepted(self) -> Iterator[str]:
        yield self.recent()
        yield from self.accepted()

    def accepted(self) -> Iterator[str]:
        """The secrets that a packet may be signed with, read only as far as they are needed."""
        yield self.secret()
        try:
            yield read_secret(self._name + ".old")
        except FileNotFoundError:
            return

    def write(self, secret: str) -> None:
        write_file(self.path, secret.encode() + b"\n")
