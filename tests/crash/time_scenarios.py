"""What waits for a time: delayed packets, schedules, expiry and retries."""

from contextlib import suppress

from cns_bridge.bus.timing import later
from tests.crash.bus_scenarios import Scenario, same, send
from tests.transport.later.passing import let_pass


def send_timed(world, *words, **keywords):
    for word in words:
        world.agent("ann").send(message=word, destination_id="bob", packet_id=word, **keywords)


def settle_after(world, seconds):
    world.stop("transport")
    let_pass(world.home, seconds)
    for _ in range(3):  # the first finds what is due, and a slow machine may need the others
        world.settle()


class Hold(Scenario):
    """From the outbox to bus/later/."""

    def prepare(self, world):
        world.settle()
        send_timed(world, "a", "b", delay=3600)

    def check(self, world):
        world.settle()
        same(world.messages("bob"), [])
        settle_after(world, 3700)
        send_timed(world, "a", delay=3600)
        world.settle()
        same(
            (sorted(world.messages("bob")), world.letters(), later.waiting(world.home)), (["a", "b"], [], [])
        )


class Release(Scenario):
    """Two come due, and a third is cancelled."""

    def prepare(self, world):
        send_timed(world, "a", "b", delay=3600)
        send_timed(world, "c", delay=7200)
        world.settle()
        world.stop("transport")
        let_pass(world.home, 3700)

    def act(self, world):
        with suppress(OSError):
            if later.cancel(world.home, [one for one, _ in later.find(world.home, "c", "ann")]):
                world.note("cancelled", "c")
        world.step("transport", "transport", "transport")

    def check(self, world):
        settle_after(world, 3700)
        arrived = world.messages("bob")
        same((arrived[:2], world.letters()), (["a", "b"], []))
        assert arrived[2:] in ([], [] if world.noted("cancelled") else ["c"]), arrived


class Schedule(Scenario):
    """Many turns were missed."""

    settings = '[schedules.watch]\nevery = "1h"\nto = "bob"\nmessage = "report"'

    def prepare(self, world):
        world.settle()
        world.stop("transport")
        let_pass(world.home, 5.5 * 3600)

    def act(self, world):
        world.step("transport", "transport", "transport")

    def check(self, world):
        settle_after(world, 0)
        same(world.messages("bob"), ["report"])
        settle_after(world, 3600)
        same((world.messages("bob"), world.letters()), (["report"] * 2, []))


class Expire(Scenario):
    def prepare(self, world):
        send_timed(world, "a", ttl=3600)
        send(world, "b")
        world.settle()
        world.stop("transport")
        let_pass(world.home, 3700)

    def act(self, world):
        world.step("transport", "transport", "transport")

    def check(self, world):
        settle_after(world, 0)
        same((world.messages("bob"), world.bounced("ann")), (["b"], ["a"]))
        same([(one.id, "expired" in one.reason) for one in world.letters()], [("a", True)])
        same(list(world.home.path.rglob("*.expired")), [])


class Retry(Scenario):
    """Each packet fails twice."""

    def prepare(self, world):
        send(world, *"abc")
        world.settle()

    def act(self, world):
        while claim := world.agent("bob").reader.claim(0):
            if claim.attempt < 3:
                claim.retry(0)
            else:
                world.note("handled", f"{claim.packet.text} {claim.attempt}")
                claim.finish()

    def check(self, world):
        def read():
            if claim := world.agent("bob").reader.claim(2):
                claim.release()
                self.act(world)

        world.settle(also=read)
        same(sorted(set(world.noted("handled"))), ["a 3", "b 3", "c 3"])
        same((world.mail("bob"), world.letters(), later.waiting(world.home)), ([], [], []))


SCENARIOS = {"delay": Hold, "release": Release, "schedule": Schedule, "expire": Expire, "retry": Retry}
