"""The large packets that are arriving from a peer: state/link/PEER.parts/DIGEST, each as far as it has come.

Nothing is flushed, and nothing rests on these files. One that is lost, or fails its digest, is sent again.
A whole one is kept for a while, so that a lost acknowledgement does not cost a second transfer.
"""

import os
from collections import deque
from pathlib import Path

from cns_bridge.bus.fs.folder import make_folder
from cns_bridge.bus.home import Home
from cns_bridge.integrations.link.frames import Part, digest_of
from cns_bridge.integrations.link.state import parts_folder
from cns_bridge.protocol.limits import BYTES_CEILING

_MOST_FILES, _MOST_WHOLE = 12, 4


class Parts:
    def __init__(self, home: Home, peer: str) -> None:
        self._folder = parts_folder(home, peer)
        self._whole: deque[bytes] = deque()
        found = sorted(self._folder.glob("[0-9a-f]" * 32), key=os.path.getmtime)
        self.sizes = {bytes.fromhex(file.name): file.stat().st_size for file in found}  # the oldest first

    def add(self, part: Part) -> None:
        """Raises ValueError."""
        end = part.offset + len(part.content)
        if end > BYTES_CEILING:
            raise ValueError("a packet is larger than any may be")
        if part.offset > self.sizes.get(part.digest, 0):
            raise ValueError("the earlier parts of a packet are missing")
        if part.digest not in self.sizes:
            make_folder(self._folder)
            while len(self.sizes) >= _MOST_FILES:
                self._remove(next(iter(self.sizes)))
        with open(self._file(part.digest), "ab") as stream:
            stream.truncate(part.offset)
            stream.write(part.content)
        self.sizes.pop(part.digest, None)
        self.sizes[part.digest] = end

    def whole(self, digest: bytes) -> bytes:
        """Raises ValueError."""
        payload = self._file(digest).read_bytes() if digest in self.sizes else b""
        if digest_of(payload) != digest:
            self._remove(digest)
            raise ValueError("the parts of a packet do not add up")
        if digest not in self._whole:
            self._whole.append(digest)
        if len(self._whole) > _MOST_WHOLE:
            self._remove(self._whole.popleft())
        return payload

    def clear(self) -> None:
        self._whole.clear()
        for digest in list(self.sizes):
            self._remove(digest)

    def _remove(self, digest: bytes) -> None:
        self._file(digest).unlink(missing_ok=True)
        self.sizes.pop(digest, None)

    def _file(self, digest: bytes) -> Path:
        return self._folder / digest.hex()
