"""Follows the journal, and reads the bus's mood from it."""

from cns_bridge.bus.journal import Follower
from cns_bridge.bus.reader import Claim
from cns_bridge.guardian.mood.thermometer import Thermometer
from cns_bridge.runtime.service import Context, MailService


class Guardian(MailService):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._thermometer = Thermometer(context, self.agent)
        self._follower = Follower(self.home)
        self._follower.seek_recent(2)
        self._follow()

    def handle(self, claim: Claim) -> None:
        if claim.packet.body.schema == "cns/mood/v1":
            self._follow()
            self._thermometer.answer(claim.packet)

    def tick(self, now: float) -> float:
        self._follow()
        self._thermometer.tick(now)
        return 0.25

    def _follow(self) -> None:
        for batch in self._follower.read():
            self._thermometer.observe(batch)
