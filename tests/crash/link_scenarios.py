"""A link's changes on disk. The home is linked to itself, so that each fault can strike either end."""

import time
from itertools import count
from unittest.mock import patch

from cns_bridge.bus.peers import Peers
from cns_bridge.integrations.link import pairing
from cns_bridge.integrations.link.asked import Asked
from cns_bridge.integrations.link.exchange import Exchange
from cns_bridge.integrations.link.meters import PeerMeters
from cns_bridge.runtime.metrics import Metrics
from cns_bridge.runtime.service import DISK_ERRORS
from tests.crash.bus_scenarios import Scenario, same, send
from tests.crash.world import MOST_ROUNDS

LARGE = "0123456789" * 450  # so that it goes in parts


def carry(world):
    """Runs both ends, with no broker between them, until no mail waits. Says whether it got that far."""
    home, clock, asked, ends = world.home, count(time.monotonic(), 0.02), None, []
    try:
        with patch("cns_bridge.integrations.link.exchange.steady", clock.__next__):
            asked = Asked(home)
            for name in ("far", "near"):
                end = Exchange(home, Peers(home).get(name), asked, PeerMeters(Metrics(), name), lambda _: {})
                end.departures.reserved, end.max_payload = home.registry.reservations(), 1 << 20
                end.connected()
                ends.append(end)
            for _ in range(MOST_ROUNDS):
                for end, other in (ends, ends[::-1]):
                    end.departures.inbox.attend()
                    for data in end.turn()[0]:
                        other.receive(data)
                if any(home.registry.get("near").outbox.glob("[!.]*")):
                    world.step("transport")
                if not world.mail("far"):
                    return True
    except DISK_ERRORS:
        pass
    finally:
        for one in filter(None, [*ends, asked]):
            one.close()
    return False


class Link(Scenario):
    """Each packet crosses once and in order, and the one that the far end refuses is a dead letter."""

    def prepare(self, world):
        home, urls = world.home, ["nats://127.0.0.1:1"]
        pairing.invite(home, "far", "near", urls)
        pairing.invite(home, "near", "far", urls, exports=["bob"])
        pairing.change(home, "near", pair=Peers(home).get("far").pair, side="joiner")
        Peers(home).key("near").write(Peers(home).key("far").secret())
        send(world, "a", to="far.bob")
        world.agent("ann").send(message=LARGE, destination_id="far.bob")
        send(world, "unwanted", to="far.cat")
        send(world, "b", to="far.bob")
        world.settle()

    def act(self, world):
        carry(world)

    def check(self, world):
        assert carry(world), "mail still waits"
        world.settle()
        same((world.messages("bob"), world.messages("cat")), (["a", LARGE, "b"], []))
        same(world.bounced("ann"), ["unwanted"])
        same(["not exported" in letter.reason for letter in world.letters()], [True])


SCENARIOS = {"link": Link}
