"""A pool as one of its members sees it."""

from dataclasses import replace
from typing import TYPE_CHECKING

from cns_bridge.bus.home import Home
from cns_bridge.bus.pools.membership import pools_of
from cns_bridge.client.connection import BusAgent
from cns_bridge.errors import CnsError
from cns_bridge.protocol.context import ProtocolContext
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.packet import Packet

if TYPE_CHECKING:
    from cns_bridge.bus.mailbox.reader import Policy


class PoolAgent(BusAgent):
    """Reads the pool's inbox. It answers through the member's outbox, so that the bus knows who did."""

    def __init__(self, home: Home, pool: str, member: str, context: ProtocolContext | None = None) -> None:
        super().__init__(home, home.registry.get(pool), context, author=home.registry.get(member))

    @property
    def is_member(self) -> bool:
        return self.agent_id in pools_of(self.home.path, self.author)

    def signed(self, packet: Packet) -> Packet:
        if packet.header.intent != Intent.RESPONSE or not packet.header.correlation_id:
            raise CnsError(f"only answers go in the name of a pool; send other mail as {self.author}")
        return packet.sign(self._signing_secret(), self.author)

    def _policy(self) -> "Policy":
        policy, home, pool, member = super()._policy(), self.home.path, self.agent_id, self.author
        return replace(policy, wants=lambda header: policy.wants(header) and pool in pools_of(home, member))
