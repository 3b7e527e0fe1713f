"""Declares triggers and asks a running pincher how they stand; or holds one rule, and hands it the time."""

import json

import tomlkit

from cns_bridge.pincher.triggers.judging import Judge, LastValues, Moment
from cns_bridge.pincher.triggers.machine import Now
from cns_bridge.pincher.triggers.readings import Reading
from cns_bridge.pincher.triggers.rule import Rule
from cns_bridge.runtime.settings.actions import ActionSettings
from cns_bridge.runtime.settings.triggers import TriggerSettings
from cns_bridge.timing.sun import Place
from tests.support import PATIENCE

HORN = ActionSettings(run=["true"], allow=["sounder", "spare"])
BERLIN = Place(52.52, 13.4)


def trigger(name, action="horn", **settings):
    return tomlkit.dumps({"triggers": {name: {"topic": name, "action": action, **settings}}})


def phases(agent):
    """The answer comes after all that the agent has published."""
    return agent.ask("pincher", schema="cns/state/v1", timeout=PATIENCE).data["triggers"]


def outcome(crossing):
    return crossing and ("reported" if crossing.doubt else "then" if crossing.is_timer else "acts")


def reading(value=None, at=0, now=None, **fields):
    """One that arrived at `at`, as it is read then or at `now`."""
    usual = {"id": f"r{at}", "sender": "sounder", "priority": "normal", "text": "", "data": {"m": value}}
    times = {"age": 0 if now is None else now - at, "arrived": at, "written": at}
    return Reading(**usual | times | fields)


class Bench:
    """A rule on `boat.depth`, with no bus. `wall` is the time of day for its condition."""

    def __init__(self, field="m", topic="boat.depth", **settings):
        self.last_values, self.now, self.wall = LastValues(), 0, 0
        judge = Judge(self.last_values, BERLIN, lambda: Moment(self.now, self.wall))
        self._arguments = {"field": field, "topic": topic, **settings}
        self.rule = Rule("t", TriggerSettings(action="horn", **self._arguments), HORN, 10, judge, Now(0, 0))

    @property
    def trigger(self):
        return self.rule.trigger_on("boat.depth", Now(0, 0))

    @property
    def phase(self):
        return self.trigger.phase

    def read(self, value=None, at=0, now=None, topic="boat.depth", **fields):
        self.now = at if now is None else now
        return self.rule.read(topic, reading(value, at, now, **fields), Now(self.now, self.now))

    def ends(self, now):
        """What becomes of a hold, a silence or a timer at that time."""
        self.now, moment = now, Now(now, now)
        return outcome(self.trigger.complete(moment)) if self.trigger.seconds_left(moment) <= 0 else None

    def saved(self, now):
        return json.loads(json.dumps(self.trigger.save(Now(now, now))))

    def restarted(self, now, new=None):
        new = new or Bench(**self._arguments)
        new.trigger.restore(self.saved(now), Now(now, 0))
        return new
