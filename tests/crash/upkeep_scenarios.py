"""Upkeep: pruning, compressing, dropping readings, and key rotation."""

import errno
import time
from contextlib import closing, suppress
from math import inf
from unittest.mock import patch

from cns_bridge.bus.dead.replay import dead_letters
from cns_bridge.bus.fs.database import remove_database
from cns_bridge.bus.journal import checkpoint, compression, frames, writer
from cns_bridge.bus.journal.budget import Account
from cns_bridge.errors import HomeError
from cns_bridge.ledger import queries
from cns_bridge.ledger.index import Index
from cns_bridge.ledger.upkeep.keeper import Keeper
from cns_bridge.protocol.packet import Packet
from cns_bridge.transport.upkeep.pruning import Request
from tests.crash.bus_scenarios import Scenario, same, send
from tests.crash.world import MOST_ROUNDS


class Prune(Scenario):
    """A whole segment goes, and the first batch of the next, which has two more."""

    kept = ("c", "d")

    def prepare(self, world):
        for word in "abcd":
            with patch.object(writer, "SEGMENT_BYTES", 1 if word == "b" else 1 << 20):
                send(world, word)
                world.settle()
            if word == "b":
                self.before = time.time()

    def act(self, world):
        with suppress(OSError):
            request = Request(world.home, self.before)
            world.step("transport", "transport")
            if (outcome := request.outcome()) and not outcome.error:
                world.note("pruned", "yes")

    def check(self, world):
        world.settle()
        if not world.noted("pruned"):
            assert [word for _, word in world.routed()][-len(self.kept) :] == list(self.kept)
            world.stop("transport")
            self.act(world)
        same([word for _, word in world.routed()], list(self.kept))
        world.stop("transport")
        remove_database(world.home.state / "transport/routed.sqlite")
        send(world, *"abcde")
        world.settle()
        same((world.messages("bob"), world.letters()), (list("abcde"), []))


class PruneInPieces(Prune):
    """The disk has no room for a copy of more than one batch."""

    def prepare(self, world):
        super().prepare(world)
        write_file = checkpoint.write_file

        def cramped(path, data):
            if data.count(b"cns-journal-") > 1:
                raise OSError(errno.ENOSPC, "No space left on device")
            write_file(path, data)

        checkpoint.write_file = cramped


class PruneCompressed(PruneInPieces):
    """The batch that goes shares a block with one that stays, and the other has a block of its own."""

    kept = ("c", "d", "z")

    def prepare(self, world):
        super().prepare(world)
        world.stop("transport")
        with patch.object(writer, "SEGMENT_BYTES", 1):
            send(world, "z", to="cat")
            world.settle()
        with patch.object(compression, "BLOCK_BYTES", 700):
            Keeper(world.home, 0).advance(inf)
        assert frames.segment_path(world.home.journal, 2).read_bytes().count(frames.BLOCK_MARK) == 2


def indexed(world):
    with closing(Index(world.home)) as index, index.writing(0):
        while index.advance():
            pass
        return [node["id"] for node in queries.export(index.db, queries.Filter())]


class Compress(Scenario):
    """Three closed segments of mail and readings. The reading r2 caused the mail c."""

    settings = "[ledger]\nmax_readings_bytes = 0"
    kept = ("r1", "a", "r2", "r3", "r4", "r5", "b", "c", "r6")

    def prepare(self, world):
        ann = world.agent("ann")
        for word in Compress.kept:
            with patch.object(writer, "SEGMENT_BYTES", 1 if word in ("r3", "r5", "c") else 1 << 20):
                if word[0] == "r":
                    ann.publish("depth", word, packet_id=word)
                else:
                    data = {"caused_by": ["r2"]} if word == "c" else {}
                    ann.send(data=data, message=word, destination_id="bob", packet_id=word)
                world.settle()
        assert len(frames.segments(world.home.journal)) == 4
        indexed(world)

    def is_done(self, world):
        paths = [frames.segment_path(world.home.journal, one) for one in frames.segments(world.home.journal)]
        return all(map(frames.is_compressed, paths[:-1]))

    def act(self, world):
        for _ in range(16):
            world.step("ledger")

    def check(self, world):
        assert {*self.kept} <= {word for _, word in world.routed()}
        for _ in range(4 * MOST_ROUNDS):
            world.step("ledger")
            if self.is_done(world):
                break
        assert self.is_done(world)
        world.settle("ledger")
        world.stop("ledger")
        same([word for origin, word in world.routed() if origin == "ann"], list(self.kept))
        same(indexed(world), [word for _, word in world.routed()])
        send(world, "a", "b")
        world.settle()
        same((world.messages("bob"), world.letters()), (list("abc"), []))


class Drop(Compress):
    """What is left of the three becomes one, and `human` is told once."""

    settings = "[ledger]\nmax_readings_bytes = 1"
    kept = ("a", "r2", "b", "c", "r6")

    def is_done(self, world):
        account = Account.read(world.home)
        return len(frames.segments(world.home.journal)) == 2 and account.told and account.dropped_to == 7

    def check(self, world):
        super().check(world)
        assert len(world.messages("human")) == 1


class Rotate(Scenario):
    """Bob has mail waiting, a dead letter, and a packet in his outbox, all under the old key."""

    def prepare(self, world):
        send(world, "a", "b")
        world.settle()
        world.agent("bob").reader.claim(0).fail("not now")
        world.settle()
        world.agent("bob").send(message="c", destination_id="cat")
        self.old = world.home.registry.key("bob").secret()

    def act(self, world):
        with suppress(OSError, HomeError):
            world.home.registry.begin_rotation("bob")
            world.note("begun", "yes")
        self.finish(world)

    def finish(self, world):
        for _ in range(MOST_ROUNDS):
            if not world.home.registry.key("bob").old.path.exists():
                return
            world.step("transport")

    def check(self, world):
        self.finish(world)
        world.settle()
        key = world.home.registry.key("bob")
        assert not key.old.path.exists()
        assert key.secret() != self.old or not world.noted("begun")
        same((world.messages("bob"), world.messages("cat")), (["b"], ["c"]))
        (found,) = dead_letters(world.home)
        same(Packet.from_bytes(found.path.read_bytes(), key.secret()).body.message, "a")


SCENARIOS = {"prune": Prune, "prune-in-pieces": PruneInPieces, "rotate": Rotate}
SCENARIOS |= {"prune-compressed": PruneCompressed, "compress": Compress, "drop": Drop}
