"""What keeps a flood from filling the disk: bundles of dead letters, turns that expire, and the warning."""

from contextlib import suppress

from cns_bridge.bus.dead import letters
from cns_bridge.bus.dead.replay import dead_letters, purge, replay
from cns_bridge.bus.disk.outlook import Disk
from cns_bridge.bus.disk.trend import Trend
from cns_bridge.contracts.schemas import DISK_SCHEMA
from tests.crash.bus_scenarios import Scenario, same, send
from tests.crash.time_scenarios import send_timed, settle_after
from tests.transport.later.passing import let_pass


def dead(world):
    return sorted(letter.id for letter in world.letters())


class Bundle(Scenario):
    """Two refused packets join a bundle."""

    def prepare(self, world):
        letters.OWN_FILES = 1
        send(world, "a", "b", to="dan")
        world.settle()
        send(world, "c", "d", to="dan")

    def check(self, world):
        world.settle()
        same((dead(world), world.bounced("ann")), (list("abcd"), list("abcd")))
        same([bool(letter.bundle) for letter in world.letters()], [False, True, True, True])


class Unbundle(Bundle):
    """Of three in a bundle, one is purged and two are replayed."""

    def prepare(self, world):
        super().prepare(world)
        world.settle()
        world.home.registry.ensure("dan")

    def act(self, world):
        for found in dead_letters(world.home)[1:]:
            with suppress(OSError):
                (purge if found.letter.id == "c" else replay)(world.home, found)
                world.note("gone", found.letter.id)

    def check(self, world):
        same(set(dead(world)) & set(world.noted("gone")), set())
        self.act(world)
        world.settle()
        same((dead(world), sorted(world.messages("dan"))), (["a"], ["b", "d"]))


class ExpireMany(Scenario):
    """Mail expires into a bundle, and a schedule's turn into nothing."""

    settings = '[schedules.watch]\nevery = "1d"\nto = "bob"\nmessage = "report"\nttl = "1h"'

    def prepare(self, world):
        letters.OWN_FILES = 1
        world.settle()
        settle_after(world, 86401)
        send_timed(world, "a", "b", "c", ttl=3600)
        world.settle()
        same(len(world.mail("bob")), 4)
        world.stop("transport")
        let_pass(world.home, 3700)

    def act(self, world):
        world.step(*["transport"] * 5)

    def check(self, world):
        settle_after(world, 0)
        same((dead(world), world.bounced("ann"), world.mail("bob")), (list("abc"), list("abc"), []))


class Warn(Scenario):
    """The disk is nearly full, and `human` hears of it once."""

    def prepare(self, world):
        world.settle("poller")
        world.stop("poller")
        Disk.is_low_on_space = True

    def act(self, world):
        world.step("poller")

    def check(self, world):
        for _ in range(3):
            world.stop("poller")
            world.settle("poller")
        same([packet.body.schema for packet in world.mail("human")], [DISK_SCHEMA])
        same(list(world.home.state.glob("poller/.*")), [])
        assert Trend.read(world.home).samples[0].time < 10, "the earlier samples are lost"


SCENARIOS = {"warn": Warn, "bundle": Bundle, "unbundle": Unbundle, "expire-many": ExpireMany}
