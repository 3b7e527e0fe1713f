"""Topics, and work that takes several batches."""

import json
import time
from contextlib import suppress
from unittest.mock import patch

from cns_bridge.bus.fs.locks import lock_file
from cns_bridge.bus.journal import Follower
from cns_bridge.bus.journal.brief import BriefJournal
from cns_bridge.transport import service
from cns_bridge.transport.routing import batch
from cns_bridge.transport.topics import history
from tests.crash.bus_scenarios import Scenario, same, send


def publish(world, topic, *words, **options):
    for word in words:
        world.agent("ann").publish(topic, word, packet_id=word, **options)


def ask_to_subscribe(world, name, pattern):
    data = {"pattern": pattern}
    world.agent(name).send("command", data, destination_id="transport", schema="cns/subscribe/v1")


class Steps(Scenario):
    """A broadcast in two steps, with its sender's next packet behind it."""

    def prepare(self, world):
        batch.FANNED_INBOXES = 2
        world.settle()
        send(world, "all", to="*")
        send(world, "after", to="cat")

    def check(self, world):
        world.settle()
        same([world.messages(name) for name in ("bob", "human", "cat")], [["all"], ["all"], ["all", "after"]])
        same(world.letters(), [])


class Publish(Scenario):
    """Retained readings, for a subscriber to all of them and one to the latest."""

    def prepare(self, world):
        world.agent("bob").subscribe("depth")
        world.agent("cat").subscribe("depth", latest=True)
        publish(world, "depth", "a")
        world.settle()
        publish(world, "depth", "b", retain=True)

    def act(self, world):
        world.step("transport")

    def check(self, world):
        world.settle()
        same((world.messages("bob"), world.messages("cat"), world.letters()), (["a", "b"], ["b"], []))
        world.stop("transport")
        same(world.agent("bob").last("depth").text, "b")


class LastValue(Scenario):
    """A saved value gives way to a retained one, and another topic's is saved with its figures."""

    def prepare(self, world):
        publish(world, "depth", "a")
        publish(world, "speed", "b")
        world.settle()
        world.stop("transport")
        publish(world, "depth", "c", retain=True)
        publish(world, "speed", "d")

    def act(self, world):
        world.step("transport", "transport")
        world.stop("transport")

    def check(self, world):
        world.settle()
        world.stop("transport")
        same(world.agent("bob").last("depth").text, "c")
        same(world.agent("bob").last("speed").text, "d")


class LateReading(Scenario):
    """It has expired in the outbox: it is journalled once, and only a service gets it."""

    def prepare(self, world):
        for name in ("bob", "pincher"):
            world.agent(name).subscribe("depth")
        world.settle()
        world.stop("transport")
        publish(world, "depth", "a", ttl=0.001)

    def check(self, world):
        world.settle()
        same((world.messages("pincher"), world.messages("bob"), world.letters()), (["a"], [], []))
        assert ("ann", "a") in world.routed()


class Subscribe(Scenario):
    """The retained values take two steps."""

    def prepare(self, world):
        batch.FANNED_WEIGHT = 1
        publish(world, "depth", "a", retain=True)
        publish(world, "speed", "b", retain=True)
        world.settle()
        ask_to_subscribe(world, "bob", "*")

    def check(self, world):
        world.settle()
        publish(world, "depth", "c")
        world.settle()
        same((world.messages("bob"), world.letters()), (["a", "b", "c"], []))


class Brief(Scenario):
    """A batch for both journals, and then one for the brief journal alone."""

    settings = '[topics.depth]\nhistory = "1h"'

    def prepare(self, world):
        world.agent("bob").subscribe("depth")
        world.settle()
        publish(world, "depth", "a")
        send(world, "b")
        publish(world, "depth", "c", priority="low")
        service.BATCH_PACKETS = 2

    def check(self, world):
        world.settle()
        publish(world, "depth", "a")
        world.settle()
        same((world.messages("bob"), world.letters()), (["a", "b", "c"], []))


class Thin(Scenario):
    """One topic's records leave a segment of the brief journal, and another's stay."""

    settings = '[topics.depth]\nhistory = "1h"\n[topics.speed]\nhistory = 0'

    def prepare(self, world):
        world.agent("bob").subscribe("*")
        publish(world, "depth", "a")
        publish(world, "speed", "b")
        world.settle()
        history.LEAST_SPAN = 0

    def check(self, world):
        for file in (world.home.state / "transport").glob("routed.sqlite*"):
            file.unlink()
        publish(world, "depth", "a")
        world.settle()
        brief = BriefJournal(world.home)
        kept = [
            record["id"] for one in brief.segments() for frame in brief.read(one) for record in frame.records
        ]
        same((world.messages("bob"), list(filter(None, kept))), (["a", "b"], ["a"]))


class Spared(Scenario):
    """Readings on a topic with `flush`: one is sent and routed, a follower saves its place, and then its time is up."""

    settings = '[topics.depth]\nflush = "1h"'

    def prepare(self, world):
        world.agent("bob").subscribe("depth")
        world.settle()

    def act(self, world):
        world.step("transport")
        self._send(world, "a")
        world.step("transport", "transport", "guardian")
        self._send(world, "b")
        world.step("transport", "transport")
        with patch.object(time, "monotonic", lambda before=time.monotonic: before() + 3600):
            world.step("transport", "transport")
        if world.fault.startswith("power"):
            world.note("due", "a", "b")
        self._send(world, "c")
        world.step("transport", "transport")

    def check(self, world):
        world.settle()
        if (saved := world.home.state / "guardian" / "requests.json").exists() and saved.read_bytes():
            assert json.loads(saved.read_bytes())["cursor"][2] <= max(
                one.number for one in Follower(world.home).read()
            )
        owed = world.noted("due" if world.fault.startswith("power") else "accepted")
        arrived = world.messages("bob")
        same(arrived, sorted({*arrived, *owed}))
        if owed:
            world.stop("transport")
            assert world.agent("bob").last("depth").text >= owed[-1]
        send(world, "mail", to="cat")
        world.settle()
        same((world.messages("cat"), world.letters()), (["mail"], []))
        same(list(world.home.path.rglob("*.loss")), [])

    def _send(self, world, word):
        with suppress(OSError), lock_file(world.home.run / "transport.lock", 0):
            publish(world, "depth", word, retain=True)
            world.note("accepted", word)


class SparedBrief(Spared):
    settings = '[topics.depth]\nflush = "1h"\nhistory = "1d"'


SCENARIOS = {"steps": Steps, "publish": Publish, "subscribe": Subscribe, "brief": Brief, "thin": Thin}
SCENARIOS |= {
    "last-value": LastValue,
    "late-reading": LateReading,
    "spared": Spared,
    "spared-brief": SparedBrief,
}
