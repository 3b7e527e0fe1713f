"""The transport's work between batches: pruning, and key rotation."""

import errno
import time
from contextlib import suppress
from unittest.mock import patch

from cns_bridge.bus.dead.replay import dead_letters
from cns_bridge.bus.fs.database import remove_database
from cns_bridge.bus.journal import checkpoint, writer
from cns_bridge.errors import HomeError
from cns_bridge.protocol.packet import Packet
from cns_bridge.transport.upkeep.pruning import Request
from tests.crash.bus_scenarios import Scenario, same, send
from tests.crash.world import MOST_ROUNDS


class Prune(Scenario):
    """A whole segment goes, and the first batch of the next, which has two more."""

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
            assert [word for _, word in world.routed()][-2:] == ["c", "d"]
            world.stop("transport")
            self.act(world)
        same([word for _, word in world.routed()], ["c", "d"])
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
            if data.count(b"cns-journal-1") > 1:
                raise OSError(errno.ENOSPC, "No space left on device")
            write_file(path, data)

        checkpoint.write_file = cramped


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
