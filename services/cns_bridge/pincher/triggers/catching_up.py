"""Proves that the readings sent on a topic before some moment have all been read.

A hold or a silence ends because nothing came, which means something only if nothing is on its way. A reading
can wait beyond a bridge or a link, in its publisher's outbox, and in pincher's inbox. It only moves forwards,
so the places are checked in that order, and no clocks are compared.
"""

from collections.abc import Iterator, Sequence

from cns_bridge.bus import under_way
from cns_bridge.client.connection import BusAgent
from cns_bridge.contracts import catch_up
from cns_bridge.pincher.records import PINCHER
from cns_bridge.pincher.triggers.machine import Trigger
from cns_bridge.protocol.packet import Packet


class CatchUp:
    """For `triggers`, which share a rule, and a relay if they have one.

    `began` is the caller's time, and `answer` comes from the relay.
    """

    def __init__(
        self, agent: BusAgent, triggers: Sequence[Trigger], began: float, *, is_repeat: bool
    ) -> None:
        self._agent, self._home = agent, agent.home
        self.triggers, self.began, self.is_repeat = triggers, began, is_repeat
        self.answer: catch_up.Answer | None = None
        self.obstacle, self.is_over = "", False
        self._query_id = self._relay = ""
        self._obstacles = self._wait()

    def advance(self) -> bool:
        """Says whether it is over. Until then, `obstacle` says what it waits for."""
        self.obstacle = next(self._obstacles, "")
        self.is_over = not self.obstacle
        return self.is_over

    def hear(self, packet: Packet) -> None:
        if (packet.sender, packet.header.correlation_id) == (self._relay, self._query_id):
            self.answer = catch_up.Answer.of(packet)

    def _wait(self) -> Iterator[str]:
        registry = self._home.registry
        known = {trigger.last.sender for trigger in self.triggers if trigger.last}
        action = self.triggers[0].terms.action
        known.update(action.allow)
        if holder := registry.reservations().of_topic(self.triggers[0].topic):
            is_peer = holder.kind == "peer"
            query = catch_up.link_query(holder.name, known) if is_peer else catch_up.query(holder.name)
            self._relay, self._query_id = query["destination_id"], self._agent.send(**query).id
            while not self.answer:
                yield f"{holder.name} is out of touch"
            senders = {holder.name: True}
        else:
            senders = {name: name in known for name in registry.names() if action.allows(name)}
        yield from under_way.obstacles(self._home, senders, PINCHER)
