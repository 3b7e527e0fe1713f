"""Saves the triggers' states when they are worth saving, and brings them back."""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from cns_bridge.bus.fs.set_aside import UNLOADABLE
from cns_bridge.bus.timing.clock import steady_origin
from cns_bridge.pincher.triggers.machine import LONGEST_GAP, Now, Trigger
from cns_bridge.pincher.triggers.rule import Rule
from cns_bridge.pincher.triggers.store import WHOLE_RULE, Outcome, TriggerStore
from cns_bridge.protocol.topics import matches
from cns_bridge.timing.spans import format_span

log = logging.getLogger(__name__)


def doubt_after_gap(seconds: float) -> str:
    """Why a hold cannot count on its last reading after the bus was down for so long, or nothing if it can."""
    if seconds <= LONGEST_GAP:
        return ""
    return f"the bus was down for {format_span(seconds)} during the hold, and no reading has come since"


class Keeper:
    def __init__(self, store: TriggerStore, rules: Mapping[str, Rule], now: Now) -> None:
        self._store, self._rules = store, rules
        unwanted = []
        for name, topic, state in store.states():
            try:
                if not self._restore(name, topic, json.loads(state), now):
                    unwanted.append((name, topic))
            except UNLOADABLE as error:
                log.error("trigger %s starts afresh on %s: %s has %r", name, topic, store.path, error)
                unwanted.append((name, topic))
        store.forget(unwanted)
        self._saved_hearings = {rule: rule.hearing.milestone() for rule in rules.values()}
        self._saved = {one: one.milestone(now) for rule in rules.values() for one in rule.triggers.values()}

    def commit(
        self, rules: Iterable[Rule], triggers: Iterable[Trigger], outcomes: Sequence[Outcome], now: Now
    ) -> None:
        """The crossings, together with whichever of these have changed."""
        changed = [one for one in triggers if one.milestone(now) != self._saved.get(one)]
        heard = [rule for rule in rules if rule.hearing.milestone() != self._saved_hearings[rule]]
        if changed or heard or outcomes:
            # A command's flush follows its sending, so that the action does not wait for it.
            rearmed = any(
                one.phase == "armed" and self._saved.get(one, [""])[0] == "fired" for one in changed
            )
            self._save(heard, changed, outcomes, now, flush=rearmed or any(one.reason for one in outcomes))

    def save_the_rest(self, now: Now) -> None:
        """The last readings, and how long each has waited. A phase that could not be committed is dropped."""
        deaf = [rule for rule in self._rules.values() if rule.hearing.fault]
        unchanged = [one for one, saved in self._saved.items() if saved[0] == one.phase]
        self._save(deaf, unchanged, [], now, flush=False)

    def _restore(self, name: str, topic: str, saved: dict[str, Any], now: Now) -> bool:
        """False if the settings no longer have a place for it."""
        rule = self._rules.get(name)
        if rule and topic == WHOLE_RULE:
            rule.restore(saved)
            return True
        has_timer = topic != WHOLE_RULE and saved["timer"]
        if has_timer and not (rule and rule.settings.then):
            log.warning("the timer of the trigger %s on %s is dropped, since its `then` is gone", name, topic)
            has_timer = False
        if not rule or not (has_timer or matches(rule.settings.topic, topic)):
            return False
        trigger = rule.trigger_on(topic, now)
        trigger.restore(saved, now)
        if saved["boot"] not in (None, steady_origin()):
            trigger.lose_track("the machine was restarted during the hold, and no reading has come since")
        trigger.lose_track(doubt_after_gap(now.clock - saved["at"]))
        return True

    def _save(
        self,
        rules: Sequence[Rule],
        triggers: Sequence[Trigger],
        outcomes: Sequence[Outcome],
        now: Now,
        *,
        flush: bool,
    ) -> None:
        states = [(rule.name, WHOLE_RULE, rule.save()) for rule in rules]
        states += [
            (one.terms.name, one.topic, {**one.save(now), "boot": steady_origin()}) for one in triggers
        ]
        self._store.save(states, outcomes, flush=flush)
        self._saved_hearings.update((rule, rule.hearing.milestone()) for rule in rules)
        self._saved.update((trigger, trigger.milestone(now)) for trigger in triggers)
