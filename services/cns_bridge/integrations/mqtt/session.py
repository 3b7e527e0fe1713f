"""What the bridge remembers of its session with the broker, in state/mqtt/session. Times are on the bus's clock.

    head      whose session it is, the boot, when the path was last proved clear, since when mail has been kept
    slot N    the last message numbered N: a digest of it, its packet's id, and when it came

The file is written in place and never flushed, so it outlives a kill. What a power cut or a full disk takes
from it only makes readings count as older, or come twice.
"""

import os
import struct
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from uuid import UUID

from cns_bridge.bus.timing.clock import steady_origin
from cns_bridge.protocol.ids import new_reading_id

_VERSION = 2  # 1 has the same head, and shorter slots
_HEAD = struct.Struct("<I8s8sdd")
_SLOT = struct.Struct("<8s16sd")


def digest(*parts: bytes) -> bytes:
    return blake2b(b"\0".join(parts), digest_size=8).digest()


class Session:
    """Whatever arrives now reached the broker after `clear_at`, which is None if that is not known."""

    def __init__(self, path: Path, identifier: str) -> None:
        self._fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_CLOEXEC, 0o600)
        self._owner, self._boot = digest(identifier.encode()), digest(steady_origin().encode())
        self.clear_at: float | None = None
        self.kept_since: float | None = None
        version, owner, boot, clear_at, kept_since = self._read(_HEAD, 0)
        if version == 1:
            os.ftruncate(self._fd, _HEAD.size)
        if version in (1, _VERSION) and owner == self._owner:
            self.kept_since = kept_since
            # The clock may not have counted the time for which the machine was off.
            self.clear_at = clear_at if boot == self._boot and clear_at else None

    def resume(self, now: float, *, was_kept: bool) -> None:
        """For a connection that was begun at `now`. A new session holds nothing from before."""
        if not was_kept:
            self.clear_at = now
        if not was_kept or self.kept_since is None:
            self.kept_since = now
        self.save()

    def packet_id(self, number: int, content: bytes, now: float, *, is_again: bool) -> str:
        """The same as before for a message whose acknowledgement was lost, so that it is routed once."""
        offset = _HEAD.size + number * _SLOT.size
        known, packet_id, came = self._read(_SLOT, offset)
        # A broker that has answered a later probe had the acknowledgement, and has used the number anew.
        if not (is_again and known == content and came >= (self.clear_at or 0.0)):
            packet_id = UUID(new_reading_id()).bytes
        self._write(_SLOT.pack(content, packet_id, now), offset)
        return str(UUID(bytes=packet_id))

    def save(self) -> None:
        self._write(
            _HEAD.pack(_VERSION, self._owner, self._boot, self.clear_at or 0.0, self.kept_since or 0.0), 0
        )

    def close(self) -> None:
        os.close(self._fd)

    def _read(self, form: struct.Struct, offset: int) -> tuple:  # type: ignore[type-arg]
        return form.unpack(os.pread(self._fd, form.size, offset).ljust(form.size, b"\0"))

    def _write(self, data: bytes, offset: int) -> None:
        with suppress(OSError):
            os.pwrite(self._fd, data, offset)
