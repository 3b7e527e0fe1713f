"""One producer's and one consumer's end of each thing that bench_brokers compares.

Every link carries the same signed packets through our codec, verifies them on arrival, and acknowledges
them once handled. A producer waits until each packet is accepted. The brokers' consumers get their best
ordinary use: Redis reads and acknowledges up to 256 at a time, and NATS pushes, with acknowledgements that
nobody waits for. All are coroutines, since the NATS client is. Run as a program, this is the consumer.
"""

import asyncio
import os
import sys
from itertools import count

import cns_bridge
from cns_bridge._native.canonical import join
from cns_bridge._native.plain import scan
from cns_bridge.bus.fs.folder import Folder
from cns_bridge.bus.fs.watcher import Watcher
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.ids import new_id
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import PLAIN, Packet
from cns_bridge.protocol.signed import key_for
from tests.bench.harness import DATA, MESSAGE

PRODUCER, CONSUMER = "producer", "consumer"
SECRET = "s" * 64
PATIENCE = 60


class Link:
    """`ask` returns how many packets the consumer has handled, that one included."""

    def __init__(self, address, name):
        self.address, self.name = address, name
        self.peer = CONSUMER if name == PRODUCER else PRODUCER

    async def open(self):
        pass

    async def close(self):
        pass


class Ours(Link):
    async def open(self):
        self.agent = cns_bridge.connect(self.name, self.address)

    async def send(self):
        self.agent.send(Intent.SENSE, DATA, MESSAGE, destination_id=self.peer)

    async def send_many(self, number):
        self.agent.send_many([MESSAGE] * number, intent=Intent.SENSE, data=DATA, destination_id=self.peer)

    async def ask(self):
        return self.agent.ask(self.peer, MESSAGE, data=DATA, timeout=PATIENCE).body.data["seen"]

    async def serve(self):
        for seen in count(1):
            packet = self.agent.receive(None)
            if packet.header.intent == Intent.QUERY:
                self.agent.reply(packet, MESSAGE, data={**DATA, "seen": seen})

    async def close(self):
        self.agent.close()


class Broker(Link):
    """A subclass has `put(data)`, `take()`, which gives (receipt, data) pairs, and `acknowledge(receipts)`."""

    def encode(self, intent, data=DATA, answering=None):
        header = self.name, new_id(), intent, Priority.NORMAL, self.peer, answering
        return PLAIN.compose(*header, data, MESSAGE, None, SECRET).to_bytes()

    async def send(self):
        await self.put(self.encode(Intent.SENSE))

    async def ask(self):
        await self.put(self.encode(Intent.QUERY))
        ((receipt, data),) = await self.take()
        reply = Packet.from_bytes(data, SECRET)
        await self.acknowledge([receipt])
        return reply.body.data["seen"]

    async def serve(self):
        seen = 0
        while True:
            taken = await self.take()
            for _, data in taken:
                header, seen = Packet.from_bytes(data, SECRET).header, seen + 1
                if header.intent == Intent.QUERY:
                    await self.put(self.encode(Intent.RESPONSE, {**DATA, "seen": seen}, header.packet_id))
            await self.acknowledge([receipt for receipt, _ in taken])


class Redis(Broker):
    async def open(self):
        import redis

        self.client = redis.Redis(
            "127.0.0.1", int(self.address), protocol=2, socket_timeout=None, single_connection_client=True
        )
        self.client.xgroup_create(self.name, "readers", "0", mkstream=True)

    async def put(self, data):
        self.client.xadd(self.peer, {"packet": data})

    async def send_many(self, number):
        with self.client.pipeline(transaction=False) as pipeline:
            for _ in range(number):
                pipeline.xadd(self.peer, {"packet": self.encode(Intent.SENSE)})
            pipeline.execute()

    async def take(self):
        block = PATIENCE * 1000 if self.name == PRODUCER else 0
        ((_, entries),) = self.client.xreadgroup("readers", self.name, {self.name: ">"}, 256, block)
        return [(receipt, fields[b"packet"]) for receipt, fields in entries]

    async def acknowledge(self, receipts):
        self.client.xack(self.name, "readers", *receipts)

    async def close(self):
        self.client.close()


class Bare(Broker):
    """Only the file calls and the MACs that a hop needs, with no check, queue or recovery. `route` is its transport."""

    async def open(self):
        self.inbox, self.outbox = (Folder(f"{self.address}/{self.name}.{box}") for box in ("in", "out"))
        self.watcher, self.names = Watcher(), map(str, count())
        self.watcher.add(self.inbox.path, None)

    async def put(self, data):
        self.outbox.create(".tmp", data)
        self.outbox.rename(".tmp", next(self.names))

    async def take(self):
        while not (names := [name for _, name in self.watcher.drain() if name]):
            self.watcher.sleep(PATIENCE)
        return [(name, self.inbox.read(name, CEILINGS)[0]) for name in names]

    async def acknowledge(self, receipts):
        for name in receipts:
            self.inbox.remove(name)


def route(address):
    key, watcher, inboxes = key_for(SECRET), Watcher(), {}
    journal = os.open(f"{address}/journal", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for name in (PRODUCER, CONSUMER):
        for box in ("in", "out"):
            os.mkdir(f"{address}/{name}.{box}")
        inboxes[name], outbox = Folder(f"{address}/{name}.in"), Folder(f"{address}/{name}.out")
        watcher.add(outbox.path, outbox)
    print("ready", flush=True)
    while True:
        watcher.sleep(PATIENCE)
        for outbox, name in watcher.drain():
            if name:
                text = scan(outbox.read(name, CEILINGS)[0])
                assert key.verify(text.payload, text.signature)
                inbox, copy = inboxes[text.destination], key.sign(text.payload)
                inbox.create(".stage", join(text.payload, copy, text.destination, "HMAC-SHA256"))
                os.write(journal, text.payload + key.digest(text.payload))
                inbox.rename(".stage", name)
                outbox.remove(name)


class Nats(Broker):
    async def open(self):
        import nats

        self.client = await nats.connect(f"nats://127.0.0.1:{self.address}")
        self.streams = self.client.jetstream(timeout=PATIENCE)
        for name in (PRODUCER, CONSUMER):
            await self.streams.add_stream(name=name, subjects=[name], storage="file")
        self.inbox = await self.streams.subscribe(self.name, durable="readers", manual_ack=True)

    async def put(self, data):
        await self.streams.publish(self.peer, data)

    async def take(self):
        message = await self.inbox.next_msg(PATIENCE if self.name == PRODUCER else None)
        return [(message, message.data)]

    async def acknowledge(self, receipts):
        for message in receipts:
            await message.ack()

    async def close(self):
        await self.client.close()


async def _consume(kind, address):
    link = globals()[kind](address, CONSUMER)
    await link.open()
    print("ready", flush=True)
    await link.serve()


if __name__ == "__main__":
    if sys.argv[1] == route.__name__:
        route(sys.argv[2])
    asyncio.run(_consume(*sys.argv[1:]))
