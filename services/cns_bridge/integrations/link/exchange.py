"""All that passes between this bus and one peer, short of the network: frames come in, and frames go out."""

import logging
import os
from collections.abc import Callable
from math import inf

from cns_bridge.bus.fs.locks import agent_lock
from cns_bridge.bus.home import Home
from cns_bridge.bus.peers import Peer, Peers
from cns_bridge.bus.timing.clock import steady
from cns_bridge.integrations.link import frames
from cns_bridge.integrations.link.arrivals import Arrivals
from cns_bridge.integrations.link.asked import Asked
from cns_bridge.integrations.link.catching_up import Answering, Asking
from cns_bridge.integrations.link.channel import CROSSING_BYTES, Receiver, Sender
from cns_bridge.integrations.link.departures import Departures, Sent
from cns_bridge.integrations.link.frames import (
    PROTOCOL,
    Ack,
    CaughtUp,
    Frame,
    Grant,
    News,
    Numbered,
    Open,
    Parcel,
    Part,
    Query,
    Twin,
)
from cns_bridge.integrations.link.health import Health
from cns_bridge.integrations.link.meters import PeerMeters
from cns_bridge.integrations.link.state import state_file
from cns_bridge.integrations.link.twins import Twins, instance_of
from cns_bridge.integrations.link.window import FIRST_WINDOW, SMALLEST_PIECE
from cns_bridge.protocol.names import is_legal

log = logging.getLogger(__name__)

# An acknowledgement waits, so that it covers more and does not compete with a reply.
_FIRST_LOOK, _SLOW_LINES_LOOK, _SLOWEST_LOOK = 0.02, 0.25, 0.5
# A line that slows down suddenly is left with a fast line's window, which only a new connection throws away.
_CLOG_BYTES, _CLOG_SECONDS = 16 * FIRST_WINDOW, 8.0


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
        record, remembered = home.registry.get(peer.name), state_file(home, peer.name).read()
        self.peer, self.far_agents = peer, remembered.agents
        self.departures, self._arrivals = Departures(home, record, asked), Arrivals(home, record, asked)
        self.sender, self._receiver = Sender[Sent](), Receiver()
        self._twins = Twins(instance_of(home), remembered.far_instance)
        self.health = Health(peer.name, self.sender, self._twins)
        self._asking, self._answering = Asking(self.departures), Answering(home, peer.name, self.departures)
        self.is_clogged = False
        self._connection = self._far_connection = b""
        self.max_payload = 0  # of the broker; whoever carries the frames sets it
        self._key, self._meters, self._presence = Peers(home).key(peer.name), meters, presence
        self._secrets: list[str] = []
        self._frames: list[Frame] = []
        self._look_at, self._look_after = inf, _FIRST_LOOK
        self.read_keys()

    def read_keys(self) -> None:
        """The last is the one that seals: during a rotation, the old key."""
        self._secrets = list(self._key.accepted())

    def connected(self) -> None:
        self._connection, self.is_clogged = os.urandom(8), False
        self._twins.heard = steady()
        self._renew(steady())

    def disconnected(self) -> None:
        self._start_afresh()
        self._frames.clear()

    def receive(self, data: bytes) -> None:
        now, secret = steady(), frames.signer(data, self.peer.subject_in, self._secrets)
        if secret is None:
            self.health.forged = now
            self._meters.frames_refused.inc()
            return
        if secret != self._secrets[-1]:
            log.info("%s has taken up the new key", self.peer.name)
            self._key.old.path.unlink(missing_ok=True)
            self._secrets = [secret]
        try:
            self._take(frames.read(data), len(data), now)
        except (ValueError, TypeError, AttributeError) as error:
            log.warning("%s sent a frame that cannot be used: %s", self.peer.name, error)
            self._meters.frames_refused.inc()
            self._receiver.end_session()

    def turn(self) -> tuple[list[bytes], float]:
        """What is to be published now, and the seconds until the next turn."""
        now, sender = steady(), self.sender
        if sender.has_stalled(now):
            self.is_clogged |= sender.window.in_flight > _CLOG_BYTES
            self._start_afresh()
        if now >= self._look_at:
            self._acknowledge(now)
        if sender.has_word(now):
            self._say(self._word(now))
        while sender.has_room and (mail := self._mail()):
            self._say(mail)
        has_mail = sender.is_open and bool(self.departures.head() or sender.unsettled)
        self.health.note(now, has_mail=has_mail)
        if sender.is_open:
            self._say(self._asking.due(now))
        self._say(self._answering.due())
        sealed = [frames.seal(frame, self.peer.subject_out, self._secrets[-1]) for frame in self._frames]
        self._frames.clear()
        return sealed, min(sender.next_due - now, self._look_at - now, self._answering.pause)

    def close(self) -> None:
        self.departures.inbox.close()

    def _start_afresh(self) -> None:
        """For when frames may have been lost."""
        self.departures.take_back(self.sender.start_afresh())
        self.departures.inbox.release(agent_lock(self.peer.name))

    def _say(self, frame: Frame | None) -> None:
        if frame:
            self._frames.append(frame)

    def _word(self, now: float) -> Open | News | None:
        sender, twins = self.sender, self._twins
        if sender.is_open:
            is_idle = not (self.departures.is_ready or sender.unsettled)
            return sender.news(self._presence(self.peer), now, is_idle=is_idle)
        return sender.open(now)._replace(
            instance=twins.own, connection=self._connection, is_copy=twins.is_copy
        )

    def _mail(self) -> Parcel | Part | None:
        """The next frame of the most urgent mail."""
        now = steady()  # before the ages are read, so that no moment goes uncounted
        sender, sent, crossings, size = self.sender, list[Sent](), [], 0
        while head := self.departures.head():
            in_parts = sender.needs_parts(head.payload)
            if sent and size + len(head.payload) > sender.piece:
                break
            if in_parts and (part := sender.part(head.digest, head.payload, now)):
                return part
            sent.append(head.sent)
            crossings.append(self.departures.take(head, in_parts=in_parts))
            size += len(head.payload) + CROSSING_BYTES
        self.departures.note_asked(sent)
        return sender.parcel(sent, crossings, size, now) if sent else None

    def _take(self, frame: Frame, size: int, now: float) -> None:
        match frame:
            case Open() | Grant() if frame.protocol != PROTOCOL:
                self.health.other_protocol = frame.protocol, now
            case Twin():
                self._twins.hear(frame, self.sender.session, now)
            case _ if self._twins.is_copy:
                pass
            case Open():
                self._take_open(frame, now)
            case Grant():
                self._take_grant(frame, now)
            case Ack():
                for sent, refusal in self.sender.acknowledged(frame, now):
                    self.departures.settle(sent, refusal)
                    (self._meters.bounced if refusal else self._meters.sent).inc()
            case Query() if self.sender.is_open:  # which it is not on a copy that has yet to be told so
                self._answering.hear(frame)
            case CaughtUp():
                self._asking.hear(frame)
            case Parcel() | Part() | News() if self._receiver.follows_a_loss(frame):
                self._renew(now)
            case Parcel() | Part() | News() if self._receiver.admits(frame, now):
                self._twins.heard = now
                self._take_content(frame)
                self._plan_ack(size, now)
                if size > FIRST_WINDOW * 2 and not isinstance(frame, News):
                    self.is_clogged |= now - frame.left > _CLOG_SECONDS

    def _take_open(self, request: Open, now: float) -> None:
        twins = self._twins
        if not twins.admits(request, now):
            self._say(twins.verdict(request, self.sender.answered, now))
            return
        grant, is_new = self._receiver.opened(request, now)
        self._grant(grant)
        if is_new:
            self._arrivals.unsettled.clear()
            if self.sender.is_open and request.connection != self._far_connection:
                self._start_afresh()  # what was on its way went with its last process
            self.sender.ask_soon()

    def _grant(self, grant: Grant) -> None:
        held, own = list(self._arrivals.parts.sizes.items()), self._twins.own
        self._say(
            grant._replace(instance=own, connection=self._connection, max_payload=self.max_payload, held=held)
        )

    def _renew(self, now: float) -> None:
        if grant := self._receiver.renew(now):
            self._arrivals.unsettled.clear()
            self._grant(grant)

    def _take_grant(self, grant: Grant, now: float) -> None:
        if grant.instance != self._twins.far:
            return
        if self.sender.is_renewal(grant):
            self.departures.take_back(self.sender.renew(grant, self.max_payload, now))
        elif self.sender.granted(grant, self.max_payload, now):
            self.departures.inbox.hold(agent_lock(self.peer.name))
        else:
            return
        self._far_connection, self._twins.heard = grant.connection, now

    def _take_content(self, frame: Numbered) -> None:
        if isinstance(frame, Part):
            self._arrivals.parts.add(frame)
        elif isinstance(frame, Parcel):
            received, refused = self._arrivals.accept(frame, self.peer, self.departures.reserved)
            self._meters.received.inc(received)
            self._meters.refused.inc(refused)
        else:
            if frame.agents is not None:
                self.far_agents = {name: bool(on) for name, on in frame.agents.items() if is_legal(name)}
            if frame.is_idle:
                self._arrivals.parts.clear()

    def _plan_ack(self, size: int, now: float) -> None:
        """On a slow line, one Ack is to tell both that a parcel came and that it is settled."""
        wait = min(max((self.sender.round_trip or 0.0) / 8, _FIRST_LOOK), _SLOW_LINES_LOOK)
        if wait == _FIRST_LOOK and size >= SMALLEST_PIECE:
            wait = 0.0  # the sender's window is waiting to grow
        self._look_at, self._look_after = min(self._look_at, now + wait), _FIRST_LOOK / 2

    def _acknowledge(self, now: float) -> None:
        for refusals in self._arrivals.settled() if self._arrivals.unsettled else ():
            self._receiver.settle(refusals)
            self._look_after = _FIRST_LOOK / 2
            if refusals:  # the reasons of many parcels would not fit in a frame
                self._say(self._receiver.ack(now))
        if self._receiver.owes_ack:
            self._say(self._receiver.ack(now))
        self._look_after = min(2 * self._look_after, _SLOWEST_LOOK)
        self._look_at = now + self._look_after if self._arrivals.unsettled else inf
