"""Sends what a peer's parcels hold through its outbox. A parcel is settled once the transport has taken it all."""

from collections import deque
from functools import partial

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.home.reservations import Reservations
from cns_bridge.bus.mailbox.outbox import Outbox
from cns_bridge.bus.peers import Peer
from cns_bridge.bus.timing.clock import steady
from cns_bridge.errors import PacketError
from cns_bridge.integrations.link.admission import localise
from cns_bridge.integrations.link.asked import Asked
from cns_bridge.integrations.link.frames import Parcel
from cns_bridge.integrations.link.parts import Parts
from cns_bridge.protocol.packet import Packet

Refusals = list[tuple[int, str]]  # a packet's place in its parcel, and the reason

_ROOM = 512  # bytes that a longer name, the envelope and the signature can add


class Arrivals:
    def __init__(self, home: Home, record: AgentRecord, asked: Asked) -> None:
        self._name, self._limits = record.name, home.settings.limits
        self._key, self._asked = home.registry.key(record.name), partial(asked.name, record.name)
        self._place = Place(record.outbox)
        self._outbox = Outbox(self._place, home.settings)
        self.parts = Parts(home, record.name)
        self.unsettled: deque[tuple[list[str], Refusals]] = deque()

    def accept(self, parcel: Parcel, peer: Peer, reserved: Reservations) -> tuple[int, int]:
        """Returns how many were let in, and how many refused. Raises ValueError if parts are missing."""
        packets, refusals, secret = [], Refusals(), self._key.secret()
        for place, (content, age, ttl_left, digest, *_) in enumerate(parcel.packets):
            payload = self.parts.whole(digest) if digest else content
            try:
                packet = Packet.from_bytes(payload, limits=self._limits)
                transit = max(steady() - parcel.left, 0.0)
                age = None if age is None else age + transit
                ttl_left = None if ttl_left is None else ttl_left - transit
                localise(packet, peer, reserved, self._asked, age, ttl_left).sign(secret, self._name)
                if len(payload) + _ROOM > self._limits.max_packet_bytes:
                    packet.to_bytes(self._limits)
                packets.append(packet)
            except PacketError as error:
                refusals.append((place, str(error)))
        self.unsettled.append((self._outbox.put_many(packets), refusals))
        return len(packets), len(refusals)

    def settled(self) -> list[Refusals]:
        """The transport removes a file only after it has journalled the packet, or its refusal."""
        done = []
        with self._place.open() as folder:
            while self.unsettled:
                names = self.unsettled[0][0]
                while names and folder.status(names[-1]) is None:
                    names.pop()
                if names:
                    break
                done.append(self.unsettled.popleft()[1])
        return done
