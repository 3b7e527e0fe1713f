"""The bus's own changes on disk. `prepare` runs once, `act` meets the fault, and `check` recovers and judges."""

import shutil
from contextlib import suppress
from unittest.mock import patch

from cns_bridge.bus.dead.replay import dead_letters, replay
from cns_bridge.bus.fs import filesystems
from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.journal import frames, writer
from cns_bridge.transport import service as transport
from cns_bridge.transport.routing.inboxes import Stage
from tests.crash.faults import FAULTS


def same(found, wanted):
    assert found == wanted, f"found {found}, wanted {wanted}"


def send(world, *words, to="bob"):
    """Each word is a packet's message and its id."""
    for word in words:
        world.agent("ann").send(message=word, destination_id=to, packet_id=word)


class Scenario:
    settings = ""
    faults = tuple(FAULTS)

    def prepare(self, world):
        pass

    def act(self, world):
        world.step("transport", "transport")


class Send(Scenario):
    """One packet, a few flushed one by one, and enough for one flush of the filesystem."""

    groups = (["a"], ["b", "c"], list("defghijk"))

    def prepare(self, world):
        world.settle()

    def act(self, world):
        for group in self.groups:
            with suppress(OSError):
                if len(group) == 1:
                    send(world, *group)
                else:
                    items = [{"message": word, "packet_id": word} for word in group]
                    with patch.object(filesystems, "flushes_at_once", lambda _, files: files >= 8):
                        world.agent("ann").send_many(items, destination_id="bob")
                world.note("accepted", *group)

    def check(self, world):
        world.settle()
        arrived = world.messages("bob")
        same(arrived, sorted({*arrived, *world.noted("accepted")}))
        words = [word for group in self.groups for word in group]
        send(world, *words)
        world.settle()
        same((sorted(world.messages("bob")), world.letters()), (words, []))


class Route(Scenario):
    """A new home's first batch, by both routes: ordinary mail, a repeat, and a file that another program named."""

    def prepare(self, world):
        send(world, "a", "b", "c", "a")
        packet = world.agent("cat").compose(message="d", destination_id="ann")
        (world.home.registry.get("cat").outbox / "note.json").write_bytes(packet.to_bytes())

    def check(self, world):
        world.settle()
        send(world, "b")
        world.settle()
        same((world.messages("bob"), world.messages("ann"), world.letters()), (["a", "b", "c"], ["d"], []))


class Recover(Route):
    """The fault strikes the recovery from an earlier crash: a committed batch, then a torn append."""

    def prepare(self, world):
        super().prepare(world)
        with patch.object(Stage, "publish", side_effect=KeyboardInterrupt), suppress(KeyboardInterrupt):
            world.step("transport")
        (segment,) = frames.segments(world.home.journal)
        path = frames.segment_path(world.home.journal, segment)
        path.write_bytes(path.read_bytes() + path.read_bytes()[:30])
        assert list(world.home.path.rglob("*.stage"))


class FirstUse(Scenario):
    """The home itself is new."""

    faults = ("power loss",)

    def prepare(self, world):
        shutil.rmtree(world.home.path)
        world.home.path.mkdir()

    def act(self, world):
        world.agent("bob")
        send(world, "a")
        world.note("accepted", "a")
        world.step("transport")

    def check(self, world):
        if world.noted("accepted"):
            world.settle()
            same(world.messages("bob"), ["a"])
        world.home.init()
        world.agent("bob")
        send(world, "a")
        world.settle()
        same(world.messages("bob"), ["a"])


class Defer(Scenario):
    """The inbox is away for the first batch, and then comes back."""

    def prepare(self, world):
        send(world, "a", "b")
        world.home.registry.get("bob").inbox.rmdir()

    def act(self, world):
        world.step("transport")
        with suppress(OSError):
            Place(world.home.registry.get("bob").inbox).open_or_make()
        world.step("transport", "transport", "transport")

    def check(self, world):
        world.home.registry.get("bob").inbox.mkdir(exist_ok=True)
        send(world, "c")
        world.settle()
        same((world.messages("bob"), world.letters()), (["a", "b", "c"], []))


class Broadcast(Scenario):
    """Two inboxes take it, and a third is full."""

    settings = "[limits]\nmax_inbox_packets = 2"

    def prepare(self, world):
        send(world, "a", "b", to="cat")
        world.settle()
        world.agent("ann").broadcast("all", timeout=0, packet_id="all")

    def check(self, world):
        world.settle()
        same([world.messages(name) for name in ("bob", "human", "cat")], [["all"], ["all"], ["a", "b"]])
        (letter,) = world.letters()
        assert "max_inbox_packets" in letter.reason, letter
        same(len(world.bounced("ann")), 1)


class Claim(Scenario):
    """Claim, handle and finish."""

    def prepare(self, world):
        send(world, "a", "b", "c")
        world.settle()

    def act(self, world):
        while claim := world.agent("bob").reader.claim(0):
            with suppress(RuntimeError), claim as packet:
                self.handle(world, packet.body.message)

    def handle(self, world, word):
        world.note("handled", word)

    def drain(self, world):
        reader = world.agent("bob").reader

        def read():
            if claim := reader.claim(2):
                with suppress(RuntimeError), claim as packet:
                    self.handle(world, packet.body.message)
                self.act(world)

        world.settle(also=read)
        same(world.mail("bob"), [])

    def check(self, world):
        self.drain(world)
        handled = world.noted("handled")
        same((sorted(set(handled)), world.letters()), (["a", "b", "c"], []))
        if not world.fault.startswith("power"):  # a finish is not flushed
            assert len(handled) <= 4, handled


class FailInHandler(Claim):
    def handle(self, world, word):
        if word == "b":
            raise RuntimeError("no such harbour")
        super().handle(world, word)

    def check(self, world):
        self.drain(world)
        same(sorted(set(world.noted("handled"))), ["a", "c"])
        same({(one.id, "no such harbour" in one.reason) for one in world.letters()}, {("b", True)})
        same(set(world.bounced("ann")), {"b"})


class Forgery(Claim):
    def prepare(self, world):
        super().prepare(world)
        file = sorted(world.home.registry.get("bob").inbox.iterdir())[1]
        file.write_bytes(file.read_bytes().replace(b'"message":"b"', b'"message":"x"'))

    def check(self, world):
        self.drain(world)
        same(sorted(set(world.noted("handled"))), ["a", "c"])
        same({(one.id, "signature" in one.reason) for one in world.letters()}, {("b", True)})


class Refuse(Scenario):
    def prepare(self, world):
        world.settle()
        send(world, "a", to="nobody")
        send(world, "b")

    def check(self, world):
        world.settle()
        same((world.messages("bob"), world.bounced("ann")), (["b"], ["a"]))
        letters = [(letter.id, "nobody" in letter.reason) for letter in world.letters()]
        # A move between directories of which only one was flushed leaves the file in both.
        same(sorted(set(letters)) if world.fault.startswith("power") else letters, [("a", True)])


class Replay(Scenario):
    """A letter from an inbox, one from an outbox, and one whose id was in use."""

    def prepare(self, world):
        send(world, "a")
        send(world, "b", to="dan")
        world.agent("ann").send(message="c", destination_id="cat", packet_id="a")
        world.settle()
        world.agent("bob").reader.claim(0).fail("not now")
        world.home.registry.ensure("dan")
        world.settle()
        same(len(world.letters()), 3)

    def act(self, world):
        for found in dead_letters(world.home):
            with suppress(OSError):
                replay(world.home, found)
                world.note("replayed", found.letter.file)

    def check(self, world):
        back = {letter.file for letter in world.letters()} & set(world.noted("replayed"))
        assert not back, f"replayed, and dead again: {back}"
        if world.fault.startswith("power") and world.messages("bob"):
            for found in dead_letters(world.home):  # an unfinished move may have left it in both folders
                if found.letter.stage == "inbox":
                    found.store.purge(found.letter)
        self.act(world)
        world.settle()
        same([world.messages(name) for name in ("bob", "dan", "cat")], [["a"], ["b"], ["c"]])
        same(world.letters(), [])


class Roll(Scenario):
    """Every batch starts a segment and saves the index of routed packets."""

    def prepare(self, world):
        writer.SEGMENT_BYTES = transport.SAVE_EVERY = transport.BATCH_PACKETS = 1
        send(world, "a")
        world.settle()
        send(world, "b", "c")

    def act(self, world):
        super().act(world)
        world.stop("transport")

    def check(self, world):
        world.settle()
        send(world, "a", "b", "c", "d")
        world.settle()
        same((world.messages("bob"), world.letters()), (["a", "b", "c", "d"], []))
        assert len(frames.segments(world.home.journal)) >= 4


SCENARIOS = {
    "send": Send,
    "route": Route,
    "recover": Recover,
    "first-use": FirstUse,
    "defer": Defer,
    "broadcast": Broadcast,
    "claim": Claim,
    "fail": FailInHandler,
    "forgery": Forgery,
    "refuse": Refuse,
    "replay": Replay,
    "roll": Roll,
}
