"""One producer's and one consumer's end of each thing that bench_brokers compares.

Every link carries the same signed packets through our codec, verifies them on arrival, and acknowledges
them once handled. A producer waits until each packet is accepted. The brokers' consumers get their best
ordinary use: Redis reads and acknowledges up to 100 at a time, and NATS pushes, with acknowledgements that
nobody waits for. All are coroutines, since the NATS client is. Run as a program, this is the consumer.
"""

import asyncio
import os
import sys
from itertools import count, permutations
from math import inf

import cns_bridge
from cns_bridge._native.events import Events, Inotify
from cns_bridge.bus.fs.folder import Folder
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import new_id
from cns_bridge.protocol.limits import DEFAULT_LIMITS
from cns_bridge.protocol.packet import Body, Header, Packet
from cns_bridge.transport.service import BATCH_PACKETS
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
            with self.agent.claim(None) as packet:
                if packet.header.intent == Intent.QUERY:
                    self.agent.reply(packet, MESSAGE, data={**DATA, "seen": seen})

    async def close(self):
        self.agent.close()


class Broker(Link):
    """A subclass has `put(data)`, `take()`, which gives (receipt, data) pairs, and `acknowledge(receipts)`."""

    def encode(self, intent, data=DATA, answering=None):
        header = Header(self.name, new_id(), intent, destination_id=self.peer, correlation_id=answering)
        return Packet(header, Body(data, MESSAGE)).sign(SECRET, self.name).to_bytes()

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
        ((_, entries),) = self.client.xreadgroup("readers", self.name, {self.name: ">"}, 100, block)
        return [(receipt, fields[b"packet"]) for receipt, fields in entries]

    async def acknowledge(self, receipts):
        self.client.xack(self.name, "readers", *receipts)

    async def close(self):
        self.client.close()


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


class Floor(Link):
    """The system calls alone: write, rename, inotify, read, unlink. No codec, no router and no claim."""

    async def open(self):
        self.mine, self.theirs = Folder(f"{self.address}/{self.name}"), Folder(self.destination())
        self.watcher, self.numbers = renames_into(self.mine), count()
        self.data = Broker(None, self.name).encode(Intent.SENSE)

    def destination(self):
        return f"{self.address}/{self.peer}"

    def put(self, name):
        self.theirs.create(".tmp", self.data)
        self.theirs.rename(".tmp", name)

    def remove(self, name):
        self.mine.remove(name)

    def take(self):
        for _, name in next(self.watcher):
            self.mine.read(name, DEFAULT_LIMITS)
            self.remove(name)
            yield name

    async def send(self):
        self.put(str(next(self.numbers)))

    async def ask(self):
        self.put("query")
        (seen,) = self.take()
        return int(seen)

    async def serve(self):
        seen = 0
        while True:
            for name in self.take():
                seen += 1
                if name == "query":
                    self.put(str(seen))

    async def close(self):
        self.watcher.close()


class RoutedFloor(Floor):
    """The system calls that the promises need: through a `Router`, and claimed. Still no codec and no checks."""

    def destination(self):
        return f"{self.address}/{self.name}.out"

    def remove(self, name):
        self.mine.rename(name, ".claim")
        self.mine.remove(".claim")


class Router(Link):
    """Reads, stages, journals, publishes and removes, in the transport's order."""

    async def open(self):
        self.inboxes = {
            Folder(f"{self.address}/{sender}.out"): Folder(f"{self.address}/{recipient}")
            for sender, recipient in permutations((PRODUCER, CONSUMER))
        }
        self.watcher = renames_into(*self.inboxes)

    async def serve(self):
        journal = os.open(f"{self.address}/journal", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        for events in self.watcher:
            for start in range(0, len(events), BATCH_PACKETS):
                batch = events[start : start + BATCH_PACKETS]
                contents = [outbox.read(name, DEFAULT_LIMITS)[0] for outbox, name in batch]
                for (outbox, name), data in zip(batch, contents, strict=True):
                    self.inboxes[outbox].create(f".{name}", data)
                os.write(journal, b"".join(contents))
                for outbox, name in batch:
                    outbox.remove(name)  # first, since the next query will have the same name
                    self.inboxes[outbox].rename(f".{name}", name)


def renames_into(*folders):
    """Starts to watch, and gives the (folder, name) pairs of each wake-up."""
    events = Events(Inotify(), -1, -1)
    for one in folders:
        events.add(one.path.encode(), one, may_hush=True)

    def wake_ups():
        try:
            while True:
                events.wait(inf)
                yield [event for event in events.take() if event[1]]
        finally:
            events.end()

    return wake_ups()


async def _consume(kind, address):
    link = globals()[kind](address, CONSUMER)
    await link.open()
    print("ready", flush=True)
    await link.serve()


if __name__ == "__main__":
    asyncio.run(_consume(*sys.argv[1:]))
