from contextlib import closing

import pytest

from cns_bridge.ledger import queries, tracing
from cns_bridge.ledger.index import Index
from tests.transport.post import Post


class History(Post):
    """A transport and an index, both stepped in the test's own process."""

    def send(self, origin, to, message="hello", data=None, schema=None, **header):
        packet = self.packet(origin, to, message, {"data": data or {}, "schema": schema}, **header)
        self.drop(origin, packet)
        self.drain()
        return packet["header"]["packet_id"]

    def read(self, action):
        with closing(Index(self.bus.home)) as index:
            with index.writing(10):
                while index.advance():
                    pass
            return action(index.db)

    def trace(self, node_id, limit=500):
        return self.read(lambda db: tracing.trace(db, self.bus.home, node_id, limit))

    def edges(self, node_id):
        return {(edge["source"], edge["target"], edge["type"]) for edge in self.trace(node_id)["edges"]}

    def node(self, node_id):
        return next(node for node in self.trace(node_id)["nodes"] if node["id"] == node_id)

    def search(self, text="", **filters):
        found = self.read(lambda db: queries.search(db, queries.Filter(text, **filters), 100))
        return [node.id for node in found]

    def export(self):
        return self.read(lambda db: list(queries.export(db, queries.Filter())))


@pytest.fixture
def history(bus):
    for name in ("ann", "bob", "cat"):
        bus.record(name)
    history = History(bus)
    yield history
    history.stop()
