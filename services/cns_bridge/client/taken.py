"""The packets that an agent took lately, so that a later command can still answer one by its id."""

import json
from contextlib import suppress

from cns_bridge.bus.home import Home
from cns_bridge.protocol import envelope
from cns_bridge.protocol.packet import Body, Header, Packet

_ROLL_AT = 512 << 10  # some 1,500 packets; the file before is kept as well


class Taken:
    def __init__(self, home: Home, agent: str) -> None:
        self._path = home.state_of("taken") / f"{agent}.jsonl"
        self._older = self._path.with_suffix(".jsonl1")

    def add(self, packet: Packet) -> None:
        """Keeps only what a reply needs."""
        entry = {"version": 1, "header": packet.header.to_dict(), "schema": packet.body.schema}
        line = json.dumps({**entry, "thread": packet.thread} if packet.thread else entry)
        with self._path.open("a", encoding="ascii") as stream:
            stream.write(f"\n{line}")  # the newline first, so that a torn line spoils no other
            full = stream.tell() > _ROLL_AT
        if full:
            with suppress(FileNotFoundError):
                self._path.replace(self._older)

    def packets(self) -> list[Packet]:
        found = []
        for path in (self._older, self._path):
            for line in path.read_bytes().splitlines() if path.exists() else ():
                with suppress(ValueError, KeyError):
                    entry = json.loads(line)
                    body = Body(envelope.wrap({}, thread=entry.get("thread")), schema=entry["schema"])
                    found.append(Packet(Header.from_dict(entry["header"]), body))
        return found
