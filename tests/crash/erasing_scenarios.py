"""Erasing and forgetting. Whatever stops them, nothing else is lost, and a second try leaves no byte."""

from contextlib import suppress

from cns_bridge.bus.journal import Follower, packet_of
from cns_bridge.contracts.schemas import CAPTURE_SCHEMA, FORGET_SCHEMA, RECALL_SCHEMA
from cns_bridge.guardian.context.store import id_of
from cns_bridge.runtime.service import DISK_ERRORS
from tests.crash.bus_scenarios import Scenario, same, send
from tests.support import holders

TOKEN = "zq7canary41xk"


class Erase(Scenario):
    """With the bus down. The packet waits for Bob, whose reply quotes it, and both are in the ledger's index."""

    def prepare(self, world):
        send(world, "a")
        secret = world.agent("ann").send(message=f"Use {TOKEN}", destination_id="bob", packet_id="secret")
        world.settle()
        world.agent("bob").reply(secret, f"I have {TOKEN}")
        world.settle("ledger")

    def act(self, world):
        with suppress(*DISK_ERRORS):
            world.agent("human").erase("secret")
            world.note("erased", "yes")

    def check(self, world):
        if not world.noted("erased"):
            self.act(world)
        same(holders(world.home.path, TOKEN), [])
        send(world, "b")
        world.settle("ledger")
        same((world.messages("bob"), world.messages("ann")), (["a", "b"], ["I have [erased]"]))
        records = [record for batch in Follower(world.home).read() for record in batch.records]
        same([packet_of(record).text for record in records[:3]], ["a", "[erased]", "[erased]"])


class Forget(Scenario):
    """The note is in a capture's packet and in its log. The guardian tries again by itself."""

    kept, unwanted = "Never deploy on Fridays.", f"Never mention {TOKEN}."

    def prepare(self, world):
        notes = [{"kind": "prohibition", "text": text} for text in (self.kept, self.unwanted)]
        self.tell(world, "sense", CAPTURE_SCHEMA, notes=notes)
        world.settle("guardian")
        self.tell(world, "sense", FORGET_SCHEMA, id=id_of("ann", self.unwanted))
        world.settle()

    def tell(self, world, intent, schema, **data):
        world.agent("ann").send(intent, data, destination_id="guardian", schema=schema)

    def act(self, world):
        world.step("guardian")

    def check(self, world):
        world.step("guardian", "guardian")  # these services have no runner to pause the transport
        world.stop("guardian")
        same(holders(world.home.path, TOKEN), [])
        self.tell(world, "query", RECALL_SCHEMA)
        world.settle("guardian")
        same([item["text"] for item in world.mail("ann")[-1].data["items"]], [self.kept])
        same(world.letters(), [])


SCENARIOS = {"erase": Erase, "forget": Forget}
