"""All that passes between this bus and one peer, short of the network: frames come in, and frames go out."""

import logging
from collections.abc import Callable
from math import inf

from cns_bridge.bus.clock import steady
from cns_bridge.bus.fs.locks import agent_sign
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.reservations import Reservations
from cns_bridge.bus.peers import Peer, Peers
from cns_bridge.integrations.link import frames
from cns_bridge.integrations.link.arrivals import Arrivals
from cns_bridge.integrations.link.asked import Asked
from cns_bridge.integrations.link.channel import PIECE_BYTES, Receiver, Sender
from cns_bridge.integrations.link.departures import Departures, Sent
from cns_bridge.integrations.link.frames import Ack, Frame, Grant, News, Open, Piece
from cns_bridge.integrations.link.meters import PeerMeters
from cns_bridge.protocol.names import is_legal

log = logging.getLogger(__name__)

# An acknowledgement waits, so that it covers more and does not compete with a reply.
_FIRST_LOOK, _SLOWEST_LOOK = 0.02, 0.5
_FRAME_OVERHEAD = 256


class Exchange:
    """`presence` gives the exported agents, each with whether it is online."""

    def __init__(
        self,
        home: Home,
        peer: Peer,
        asked: Asked,
        meters: PeerMeters,
        presence: Callable[[Peer], dict[str, bool]],
    ) -> None:
        record = home.registry.get(peer.name)
        self.peer, self.reserved = peer, Reservations()
        self.departures, self._arrivals = Departures(home, record, asked), Arrivals(home, record, asked)
        self.sender, self._receiver = Sender[Sent](), Receiver()
        self.far_agents: dict[str, bool] = {}
        self.heard = self.forged = -inf  # on the steady clock
        self._key, self._meters, self._presence = Peers(home).key(peer.name), meters, presence
        self._secrets: list[str] = []
        self._frames: list[Frame] = []
        self._look_at, self._look_after = inf, _FIRST_LOOK
        self.read_keys()

    def read_keys(self) -> None:
        """The last is the one that seals: during a rotation, the old key."""
        self._secrets = list(self._key.accepted())

    def start_afresh(self) -> None:
        """For when frames may have been lost."""
        self.departures.take_back(self.sender.start_afresh())
        self.departures.inbox.hide(agent_sign(self.peer.name))
        self._frames.clear()

    def receive(self, data: bytes) -> None:
        now, secret = steady(), frames.signer(data, self.peer.subject_in, self._secrets)
        if secret is None:
            self.forged = now
            self._meters.frames_refused.inc()
            return
        if secret != self._secrets[-1]:
            log.info("%s has taken up the new key", self.peer.name)
            self._key.old.path.unlink(missing_ok=True)
            self._secrets = [secret]
        try:
            self._take(frames.read(data), now)
        except (ValueError, TypeError, AttributeError) as error:
            log.warning("%s sent a frame that cannot be used: %s", self.peer.name, error)
            self._meters.frames_refused.inc()
            self._receiver.end_session()

    def turn(self, max_payload: int) -> tuple[list[bytes], float]:
        """What is to be published now, and the seconds until the next turn."""
        now, sender = steady(), self.sender
        if sender.has_stalled(now):
            self.start_afresh()
        if now >= self._look_at:
            self._acknowledge(now)
        if sender.has_word(now):
            self._frames.append(sender.word(self._presence(self.peer) if sender.is_open else {}, now))
        while self.departures.is_ready and (room := sender.room):
            now = steady()  # before the ages are read, so that no moment goes uncounted
            sent, crossings = self.departures.take(room, self.reserved)
            if sent:
                self._frames += sender.send(
                    sent, crossings, now, min(PIECE_BYTES, max_payload - _FRAME_OVERHEAD)
                )
        sealed = [frames.seal(frame, self.peer.subject_out, self._secrets[-1]) for frame in self._frames]
        self._frames.clear()
        return sealed, min(sender.next_due, self._look_at) - now

    def close(self) -> None:
        self.departures.inbox.close()

    def _take(self, frame: Frame, now: float) -> None:
        sender, receiver = self.sender, self._receiver
        if isinstance(frame, Open):
            grant, is_new = receiver.opened(frame, now)
            self._frames.append(grant)
            if is_new:
                self._arrivals.unsettled.clear()
                sender.ask_soon()
        elif isinstance(frame, Grant):
            if sender.granted(frame, now):
                self.departures.inbox.show(agent_sign(self.peer.name))
        elif isinstance(frame, Ack):
            for sent, refusal in sender.acknowledged(frame, now):
                self.departures.settle(sent, refusal)
                (self._meters.bounced if refusal else self._meters.sent).inc()
        elif receiver.admits(frame):
            self.heard = now
            self._take_content(frame, now)
            self._look_at, self._look_after = min(self._look_at, now + _FIRST_LOOK), _FIRST_LOOK

    def _take_content(self, frame: Piece | News, now: float) -> None:
        if isinstance(frame, News):
            self.far_agents = {name: bool(online) for name, online in frame.agents.items() if is_legal(name)}
        elif parcel := self._receiver.assemble(frame, now):
            received, refused = self._arrivals.accept(parcel, self.peer, self.reserved)
            self._meters.received.inc(received)
            self._meters.refused.inc(refused)

    def _acknowledge(self, now: float) -> None:
        for refusals in self._arrivals.settled() if self._arrivals.unsettled else ():
            self._receiver.settle(refusals)
            self._look_after = _FIRST_LOOK / 2
        if self._receiver.owes_ack:
            self._frames.append(self._receiver.ack(now))
        self._look_after = min(2 * self._look_after, _SLOWEST_LOOK)
        self._look_at = now + self._look_after if self._arrivals.unsettled else inf
