"""The packets that an agent took lately, so that a later command can still answer one by its id."""

import json
import os
from contextlib import suppress
from pathlib import Path

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal.reserve import is_full
from cns_bridge.protocol import envelope
from cns_bridge.protocol.packet import Body, Header, Packet

_FORMAT = RecordFormat()
_ROLL_AT = 512 << 10  # some 1,500 packets; the file before is kept as well


def own_folder(home: Home, agent: str) -> Path:
    """If this exists, the agent's record is kept in it, so that a sandbox can be given that record alone."""
    return home.state / "taken" / f"{agent}.own"


class Taken:
    def __init__(self, home: Home, agent: str) -> None:
        shared, own = home.state_of("taken"), own_folder(home, agent)
        self._paths = [
            folder / f"{agent}.{suffix}"
            for folder in ((shared, own) if own.is_dir() else (shared,))
            for suffix in ("jsonl1", "jsonl")
        ]
        self._older, self._path = self._paths[-2:]

    def add(self, packet: Packet) -> None:
        """Keeps only what a reply needs. On a full disk it keeps nothing, since taking mail is what makes room."""
        try:
            self._append(packet)
        except OSError as error:
            if not is_full(error):
                raise

    def _append(self, packet: Packet) -> None:
        entry = {"header": packet.header.to_dict(), "schema": packet.body.schema}
        line = json.dumps(_FORMAT.versioned({**entry, "thread": packet.thread} if packet.thread else entry))
        with open(self._path, "a", encoding="ascii", opener=_following_no_link) as stream:
            stream.write(f"\n{line}")  # the newline first, so that a torn line spoils no other
            full = stream.tell() > _ROLL_AT
        if full:
            with suppress(FileNotFoundError):
                self._path.replace(self._older)

    def packets(self) -> list[Packet]:
        found = []
        for path in filter(Path.is_file, self._paths):
            for line in path.read_bytes().splitlines():
                with suppress(ValueError, KeyError):
                    entry = _FORMAT.loads(line, path)
                    body = Body(envelope.wrap({}, thread=entry.get("thread")), schema=entry["schema"])
                    found.append(Packet(Header.from_dict(entry["header"]), body))
        return found


def _following_no_link(path: str, flags: int) -> int:
    """A link left by a sandboxed agent would have its unsandboxed MCP server write anywhere."""
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666)
