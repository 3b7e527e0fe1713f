"""Tells a peer from a copy of its home, which has the same name and keys. Only `instance_of` does I/O.

Mail goes to one instance. Another takes its place once it has asked for TAKEOVER seconds in which that one
was silent, as after a reboot or a restore. If that one answers meanwhile, the newcomer is told that it is a
copy, and stays one for as long as it runs: the original may well lose its line later.
"""

import hashlib
import os
from math import inf

from cns_bridge.bus.fs.platform import boot_id
from cns_bridge.bus.home import Home
from cns_bridge.integrations.link.frames import Open, Twin

TAKEOVER = 15.0
_REMEMBERED = 15.0  # seconds for which a newcomer counts as running, after a sign of it


def instance_of(home: Home) -> str:
    """No two running links have the same: on one kernel and in one folder, the lock lets only one run."""
    folder = home.path.stat()
    place = boot_id(), os.uname().nodename, folder.st_dev, folder.st_ino
    return hashlib.sha256(repr(place).encode()).hexdigest()[:16]


class Twins:
    def __init__(self, own: str, far: str | None) -> None:
        self.own, self.far = own, far
        self.is_copy = False
        self.heard = -inf  # when `far` was, or else when listening began
        self._newcomers: dict[str, tuple[float, float]] = {}  # when each first asked, and last
        self._far_twin_seen = self._own_twin_seen = -inf

    def admits(self, request: Open, now: float) -> bool:
        """Whether it is from the instance that gets the mail, which it may hereby become."""
        if request.instance != self.far or request.is_copy:
            self._newcomers = self._running(now)
            first, _ = self._newcomers.get(request.instance, (now, now))
            self._newcomers[request.instance] = first, now
            if request.is_copy or (self.far and now - max(first, self.heard) < TAKEOVER):
                return False
            self._newcomers.clear()
        self.far, self.heard = request.instance, now
        return True

    def verdict(self, refused: Open, answered: float, now: float) -> Twin | None:
        """`answered` is when the latest frame left that `far` has answered. A replay cannot move that."""
        if not refused.is_copy and answered <= self._newcomers[refused.instance][0]:
            return None
        self._far_twin_seen = now
        del self._newcomers[refused.instance]  # if it is restarted, it is judged afresh
        return Twin(self.far or "", refused.session)

    def hear(self, verdict: Twin, session: bytes, now: float) -> None:
        if verdict.session == session:
            self.is_copy = True
        elif verdict.kept == self.own:
            self._own_twin_seen = now

    def trouble(self, peer: str, now: float) -> str | None:
        """What to report while two buses run under one name."""
        if self.is_copy:
            return (
                f"another bus was already linked to {peer} under this one's name, so this one gets and sends "
                "no mail; if that one is gone for good, run 'cns down' and 'cns up' here"
            )
        if now - self._own_twin_seen < _REMEMBERED:
            return f"a copy of this bus is running too, and {peer} gives it no mail; stop the copy"
        if now - self._far_twin_seen < _REMEMBERED:
            return (
                f"a second bus is running as {peer}, from a copy of its home, and gets no mail; stop the copy"
            )
        return None

    def has_newcomer(self, now: float) -> bool:
        return bool(self._running(now))

    def _running(self, now: float) -> dict[str, tuple[float, float]]:
        return {name: times for name, times in self._newcomers.items() if now - times[1] < _REMEMBERED}
