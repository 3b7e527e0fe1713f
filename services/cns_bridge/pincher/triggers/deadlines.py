"""Ends the holds and silences whose time is up, each once the readings sent until then have been read."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from cns_bridge.client.connection import BusAgent
from cns_bridge.pincher.triggers.catching_up import CatchUp
from cns_bridge.pincher.triggers.machine import Crossing, Now, Trigger
from cns_bridge.protocol.packet import Packet

# Seconds of uptime to wait for that. A hold is then reported. A silence acts: that nothing gets through is its alarm.
_HOLD_PATIENCE, _SILENCE_PATIENCE = 30.0, 5.0
_PROMPT = 0.5  # more readings may have been sent during a slower catch-up, so another follows it


class Deadlines:
    def __init__(self, agent: BusAgent, max_age: float) -> None:
        self._agent, self._max_age = agent, max_age
        self._catch_ups: dict[str, CatchUp] = {}
        self._due_since: dict[Trigger, float] = {}

    def waited(self, now: Now) -> float | None:
        """For how long the latest trigger to fall due has waited, or None if none does."""
        return now.uptime - max(self._due_since.values()) if self._due_since else None

    def hear(self, answer: Packet) -> None:
        for catch_up in self._catch_ups.values():
            catch_up.hear(answer)

    def forget(self, trigger: Trigger) -> None:
        """A reading has ended its wait, so a catch-up that is under way says nothing about its next."""
        if self._due_since.pop(trigger, None) is not None:
            self._catch_ups.pop(trigger.settings.topic, None)

    def advance(self, due: Sequence[Trigger], now: Now) -> Iterator[tuple[Trigger, Crossing]]:
        """Call it only while the transport runs."""
        self._due_since = {trigger: self._due_since.get(trigger, now.uptime) for trigger in due}
        by_topic = defaultdict(list)
        for trigger in due:
            by_topic[trigger.settings.topic].append(trigger)
        for topic, triggers in by_topic.items():
            # Out of the table meanwhile: one that raises cannot go on.
            catch_up = self._catch_ups.pop(topic, None)
            catch_up = catch_up or CatchUp(self._agent, triggers, now.clock, is_repeat=False)
            if not catch_up.advance():
                self._catch_ups[topic] = catch_up
                yield from self._give_up(triggers, catch_up.obstacle, now)
            elif now.clock - catch_up.began > (
                max(self._max_age, _PROMPT) if catch_up.is_repeat else _PROMPT
            ):
                self._catch_ups[topic] = CatchUp(self._agent, triggers, now.clock, is_repeat=True)
                yield from self._give_up(triggers, "readings come too slowly", now)
            else:
                yield from self._complete(catch_up)

    def _complete(self, catch_up: CatchUp) -> Iterator[tuple[Trigger, Crossing]]:
        for trigger in catch_up.triggers:
            last, answer = trigger.last, catch_up.answer
            if last and answer and answer.may_have_lost(last.arrived, unassured=last.unassured):
                trigger.lose_track(f"{last.sender} was away during the hold, and may have missed its end")
            del self._due_since[trigger]
            yield trigger, trigger.complete()

    def _give_up(self, due: Sequence[Trigger], obstacle: str, now: Now) -> Iterator[tuple[Trigger, Crossing]]:
        for trigger in due:
            is_silence = bool(trigger.settings.silent)
            if now.uptime - self._due_since[trigger] >= (_SILENCE_PATIENCE if is_silence else _HOLD_PATIENCE):
                self.forget(trigger)
                doubt = "" if is_silence else f"{obstacle}, so it is not known whether that still holds"
                yield trigger, trigger.complete(doubt)
