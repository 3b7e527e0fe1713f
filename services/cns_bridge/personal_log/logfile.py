"""A personal log on disk: JSON Lines that any number of processes append to, each under the file's lock."""

import fcntl
import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from cns_bridge.bus.fs.folder import flush_file, write_all
from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.errors import CnsError, VersionError
from cns_bridge.ledger.nodes import ConsequenceEdge, DecisionNode
from cns_bridge.log_graph import LedgerGraph
from cns_bridge.protocol.text import decode_text

log = logging.getLogger(__name__)

_FORMAT = RecordFormat()


class LogFile:
    """Keeps `graph` up with the file. A line that cannot be read is left where it is and passed over."""

    def __init__(self, path: Path, graph: LedgerGraph) -> None:
        self._path, self._graph = path, graph
        self._offset = 0
        self._line_is_open = False
        path.parent.mkdir(parents=True, exist_ok=True)

    def refresh(self) -> None:
        try:
            if self._path.stat().st_size == self._offset:
                return
        except FileNotFoundError:
            return
        with self._path.open("rb") as stream:
            fcntl.flock(stream, fcntl.LOCK_SH)
            self._read(stream)

    @contextmanager
    def appending(self, item: DecisionNode | ConsequenceEdge) -> Iterator[None]:
        """Takes in what others wrote, and writes the item. If the block refuses it, it is taken out again."""
        kind = "node" if isinstance(item, DecisionNode) else "edge"
        try:
            line = json.dumps(_FORMAT.versioned({kind: item.to_dict()}), allow_nan=False).encode() + b"\n"
        except (TypeError, ValueError) as error:
            raise ValueError(f"the {kind} cannot be written as JSON: {error}") from None
        with self._path.open("a+b") as stream:
            fcntl.flock(stream, fcntl.LOCK_EX)
            self._read(stream)
            if self._line_is_open:
                line = b"\n" + line
            try:
                write_all(stream.fileno(), line)
                flush_file(stream.fileno())
                yield
            except BaseException:
                os.ftruncate(stream.fileno(), self._offset)
                raise
            self._offset, self._line_is_open = self._offset + len(line), False

    def _read(self, stream: BinaryIO) -> None:
        if os.fstat(stream.fileno()).st_size < self._offset:
            self._offset, self._line_is_open = 0, False
        stream.seek(self._offset)
        for line in stream:
            if b"\0" in line[:4] and self._offset == 0 and line.strip(b"\0\n"):
                raise CnsError(f"{self._path} is not UTF-8 text; save it as UTF-8")
            try:
                if line.strip():
                    self._take(line)
            except (ValueError, LookupError, TypeError, RecursionError, VersionError) as error:
                log.warning("passing over the line at byte %d of %s: %s", self._offset, self._path, error)
            self._offset, self._line_is_open = self._offset + len(line), not line.endswith(b"\n")

    def _take(self, line: bytes) -> None:
        entry = _FORMAT.loads(decode_text(line), self._path)
        if "edge" in entry:
            self._graph.restore(ConsequenceEdge.from_dict(entry["edge"]))
        else:
            self._graph.add_decision(DecisionNode.from_dict(entry["node"]))
