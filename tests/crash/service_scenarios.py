"""The services' changes on disk. Each begins with the service's first start, which makes its store."""

from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from cns_bridge.contracts.schemas import CAPTURE_SCHEMA, RECALL_SCHEMA, TEACH_SCHEMA
from cns_bridge.ledger import queries
from cns_bridge.ledger.index import Index
from cns_bridge.nmi import PULSE_SCHEMA, ReasoningPulse
from tests.crash.bus_scenarios import Scenario, same, send


def replies(world, agent, packet_id):
    return [packet for packet in world.mail(agent) if packet.header.correlation_id == packet_id]


def only_reply(world, agent, packet_id):
    found = replies(world, agent, packet_id)
    assert len(found) == 1 and not found[0].is_bounce, found
    same(world.letters(), [])
    return found[0].body


class LedgerBatch(Scenario):
    def prepare(self, world):
        send(world, "a", "b")
        world.settle()
        world.agent("bob").send("response", destination_id="ann", correlation_id="a", packet_id="c")
        world.settle()

    def act(self, world):
        world.step("ledger", "ledger")
        world.stop("ledger")

    def check(self, world):
        send(world, "d")
        world.settle("ledger")
        with closing(Index(world.home)) as index:
            same(sorted(node.id for node in queries.search(index.db, queries.Filter(""), 100)), list("abcd"))
            same([node.id for node in queries.search(index.db, queries.Filter("b"), 100)], ["b"])
            same(index.db.execute("SELECT source, target FROM edges").fetchall(), [("a", "c")])


class Teach(Scenario):
    def prepare(self, world):
        lessons = [{"reflex": "depth", "text": text, "reply": "12 m"} for text in ("how deep", "sound it")]
        world.agent("human").send(
            "command", {"lessons": lessons}, destination_id="pincher", schema=TEACH_SCHEMA, packet_id="teach"
        )
        world.settle()

    def act(self, world):
        world.step("pincher", "pincher", "pincher")

    def check(self, world):
        world.settle("pincher")
        only_reply(world, "human", "teach")
        for text in ("how deep", "sound it"):
            world.agent("ann").send("sense", message=text, destination_id="pincher", packet_id=text)
        world.settle("pincher")
        same(world.messages("ann"), ["12 m", "12 m"])


class Actuate(Scenario):
    """An action that must not run twice. It leaves its mark outside the home."""

    settings = """
        [actions.grip]
        run = ["sh", "-c", 'echo ran >> "${CNS_HOME%/*}/ran"']
        allow = ["ann"]
        [nmi]
        allow = ["ann"]
        bindings = {interact = "grip"}
    """

    def prepare(self, world):
        pulse = ReasoningPulse("interact").to_dict()
        world.agent("ann").send("command", pulse, destination_id="nmi", schema=PULSE_SCHEMA, packet_id="grip")
        world.settle()

    def act(self, world):
        world.step("nmi", "nmi")

    def check(self, world):
        world.settle("nmi")
        self.check_the_runs(world, only_reply(world, "ann", "grip").data)

    def check_the_runs(self, world, frame):
        runs = len(world.noted("ran"))
        assert runs <= 1, f"the action ran {runs} times"
        if frame["fulfillment_status"] == "Success":
            same(runs, 1)
        else:
            assert world.fault and frame["may_have_run"], frame


class Hold(Actuate):
    """The same action waits for a yes: one request, and nothing runs before the answer."""

    settings = Actuate.settings.replace("[nmi]", 'confirm = "human"\nconfirm_seconds = "1h"\n[nmi]')

    def say_yes(self, world):
        world.settle("nmi")
        (request,) = world.mail("human")
        same(len(world.noted("ran")), 0)
        world.agent("human").reply(request, "yes")
        world.settle()

    def check(self, world):
        self.say_yes(world)
        self.check_the_end(world)

    def check_the_end(self, world):
        world.settle("nmi")
        waiting, telemetry = (packet.data for packet in replies(world, "ann", "grip"))
        same((waiting["outcome"], world.letters()), ("waiting", []))
        self.check_the_runs(world, telemetry)


class Confirm(Hold):
    """From the yes to the telemetry."""

    def prepare(self, world):
        super().prepare(world)
        self.say_yes(world)

    def check(self, world):
        self.check_the_end(world)


class Cross(Actuate):
    """A reading crosses a bound, and the next ones stay past it: the action runs once."""

    settings = f"""{Actuate.settings}
        [pincher]
        max_age = "1h"
        [triggers.shallow]
        topic = "depth"
        below = 2
        action = "grip"
    """

    def prepare(self, world):
        world.step("pincher", "nmi", "transport")
        world.agent("ann").publish("depth", "1", packet_id="first")
        world.settle()
        world.stop("pincher", "nmi")

    def act(self, world):
        world.agent("nmi").reader.announce()
        world.step("pincher", "pincher")

    def check(self, world):
        world.step("nmi")
        world.settle("pincher")
        world.agent("ann").publish("depth", "0.5")
        world.settle("pincher", "nmi")
        same([packet.header.correlation_id for packet in world.mail("ann")], ["first"])
        same((len(world.noted("ran")), world.mail("human"), world.letters()), (1, [], []))


def as_if_the_transport_ran():
    """One that is stepped by hand holds no lock, and a trigger's time counts only while that is held."""
    return patch("cns_bridge.pincher.triggers.runner.is_locked", return_value=True)


class RunOut(Actuate):
    """A trigger's timer has run out while pincher was away: its second action runs once."""

    settings = f"""{Actuate.settings}
        [actions.light]
        run = ["true"]
        allow = ["ann"]
        [pincher]
        max_age = "1h"
        [triggers.hall]
        topic = "hall"
        equals = true
        action = "light"
        then = {{ action = "grip", after = 0.0001 }}
    """

    def prepare(self, world):
        world.step("pincher", "nmi", "transport")
        world.agent("ann").publish("hall", "true")
        world.settle("pincher", "nmi")  # no timer ends yet, since no transport shows that it runs
        same(len(world.noted("ran")), 0)
        world.stop("pincher", "nmi")

    def act(self, world):
        with as_if_the_transport_ran():
            world.step("pincher", "pincher")

    def check(self, world):
        with as_if_the_transport_ran():
            world.stop("pincher")
            world.settle("pincher", "nmi")
        same((len(world.noted("ran")), world.mail("human"), world.letters()), (1, [], []))


class Escalate(Scenario):
    """The small model is unsure, so the question climbs to the big one."""

    settings = '[tiers.small]\nagent = "bob"\n[tiers.big]\nagent = "cat"'

    def prepare(self, world):
        world.agent("ann").send(message="how deep?", packet_id="question")
        world.settle("escalator")
        self.answer(world, "bob", "10 m", 0.1)
        world.settle()

    def answer(self, world, tier, text, confidence):
        (question,) = world.mail(tier)
        world.agent(tier).reply(question, text, data={"confidence": confidence, "tokens_used": 7})

    def act(self, world):
        world.step("escalator", "escalator")

    def check(self, world):
        world.settle("escalator")
        self.answer(world, "cat", "12 m", 0.95)
        world.settle("escalator")
        answer = only_reply(world, "ann", "question")
        same((answer.message, answer.data["tokens_used"]), ("12 m", 14))
        same([len(world.mail(name)) for name in ("bob", "cat", "human")], [1, 1, 0])


class Ask(Escalate):
    """The question's first step, in a new store."""

    def prepare(self, world):
        world.agent("ann").send(message="how deep?", packet_id="question")
        world.settle()

    def check(self, world):
        world.settle("escalator")
        self.answer(world, "bob", "10 m", 0.1)
        super().check(world)


class Capture(Scenario):
    rule = "Never touch the production database."

    def prepare(self, world):
        notes = {"notes": [{"kind": "prohibition", "text": self.rule}]}
        world.agent("ann").send("query", notes, "", None, "guardian", schema=CAPTURE_SCHEMA, packet_id="keep")
        world.settle()

    def act(self, world):
        world.step("guardian", "guardian")

    def check(self, world):
        world.settle("guardian")
        outcome = only_reply(world, "ann", "keep")
        if outcome.data["path"]:
            log = Path(outcome.data["path"])
            assert self.rule in log.read_text()
            same(list(log.parent.glob("*.md")), [log])
        else:
            assert world.fault.startswith("E") and "could not be written" in outcome.message, outcome
        world.agent("ann").send("query", destination_id="guardian", schema=RECALL_SCHEMA, packet_id="recall")
        world.settle("guardian")
        same(only_reply(world, "ann", "recall").message.count(self.rule), 1)


SCENARIOS = {
    "ledger": LedgerBatch,
    "teach": Teach,
    "actuate": Actuate,
    "hold": Hold,
    "confirm": Confirm,
    "cross": Cross,
    "timer": RunOut,
    "ask": Ask,
    "escalate": Escalate,
    "capture": Capture,
}
