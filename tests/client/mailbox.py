"""Two directories with no home and no services, as programs written for 0.2 use them."""

import os

from cns_bridge import Agent, Body, FileSystemTransport, Header, Packet


class Mailbox:
    def __init__(self, path):
        self.inbox, self.outbox, self.dead = path / "in", path / "out", path / "cns_dead_letter"
        self._way_in = FileSystemTransport(self.outbox, self.inbox)

    def transport(self):
        return FileSystemTransport(self.inbox, self.outbox)

    def agent(self, name="pilot", **options):
        return Agent(name, self.transport(), **options)

    def put(self, *packets):
        return self._way_in.send_many(packets)

    def files(self):
        return sorted(name for name in os.listdir(self.inbox) if not name.endswith(".sign"))

    def dead_messages(self):
        return [
            Packet.from_bytes(path.read_bytes()).body.message for path in sorted(self.dead.glob("*.json"))
        ]

    def reasons(self):
        return "".join(path.read_text() for path in self.dead.glob(".*.reason"))


def mail(message="", origin="scout", to="pilot", **header):
    return Packet(Header(origin, destination_id=to, **header), Body(message=message))


def messages(packets):
    return [packet.body.message for packet in packets]
