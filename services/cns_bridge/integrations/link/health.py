"""Says how a link stands, and why it is not up. No I/O."""

from math import inf

from cns_bridge.integrations.link.channel import Sender
from cns_bridge.integrations.link.departures import Sent
from cns_bridge.integrations.link.frames import PROTOCOL
from cns_bridge.integrations.link.state import Report, Standing
from cns_bridge.integrations.link.twins import TAKEOVER, Twins

_STALLED_AFTER = 10.0  # seconds, and two round trips
_IS_NEWS = 10.0  # seconds for which a frame that could not be used explains a silence


class Health:
    def __init__(self, peer: str, sender: Sender[Sent], twins: Twins) -> None:
        self._peer, self._sender, self._twins = peer, sender, twins
        self.forged = -inf
        self.other_protocol = PROTOCOL, -inf  # and when it was heard
        self._moves = 0
        self._unmoved = 0.0  # seconds of open sessions, with mail to send, since any moved
        self._noted: float | None = None

    def note(self, now: float, *, has_mail: bool) -> None:
        sender = self._sender
        if sender.moves != self._moves or (sender.is_open and not has_mail):
            self._moves, self._unmoved = sender.moves, 0.0
        elif sender.is_open and self._noted is not None:
            self._unmoved += now - self._noted
        self._noted = now if has_mail else None

    def report(self, broker_trouble: str | None, agents: dict[str, bool], now: float) -> Report:
        state, error = ("down", broker_trouble) if broker_trouble else self._standing(now)
        twin = self._twins.trouble(self._peer, now)
        if twin:
            error = f"{error}; {twin}" if error and not self._twins.is_copy else twin
        round_trip = round(self._sender.round_trip or 0.0, 3) if state in ("up", "stalled") else None
        return Report(state, error, round_trip, agents, bool(twin), self._twins.far)

    def _standing(self, now: float) -> tuple[Standing, str | None]:
        peer, sender = self._peer, self._sender
        protocol, heard = self.other_protocol
        if sender.is_open and self._unmoved < _STALLED_AFTER + 2 * (sender.round_trip or 0.0):
            return "up", None
        if sender.is_open:
            why = f"{peer} answers, but its mail is not moving; see whether the transport runs there"
            return "stalled", why
        if now - heard < _IS_NEWS:
            which, where = ("an older", "there") if protocol < PROTOCOL else ("a newer", "here")
            return "stalled", f"{peer} runs {which} release, so mail waits on both buses; upgrade {where}"
        if now - self.forged < _IS_NEWS:
            return "waiting", f"{peer} has another key; make a new one with 'cns link rotate {peer}'"
        if self._twins.has_newcomer(now) and not self._twins.trouble(peer, now):
            why = f"{peer} was rebooted, restored or copied; mail waits {TAKEOVER:g} s for the one that was linked"
            return "waiting", why
        return "waiting", f"the broker is reached, but {peer} does not answer"
