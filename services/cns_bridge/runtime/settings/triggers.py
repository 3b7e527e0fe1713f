"""[triggers.NAME]."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from cns_bridge.protocol.topics import ONE, check_pattern
from cns_bridge.runtime.settings.actions import ActionSettings
from cns_bridge.runtime.settings.checks import check_declared
from cns_bridge.runtime.settings.conditions import Condition, parse_condition
from cns_bridge.timing.spans import Seconds

CONDITIONS = ("below", "above", "equals", "silent")
_MOST_KEYS = 16
_parsed = cache(parse_condition)


@dataclass(frozen=True)
class TimerSettings:
    """A second action, for when no reading has met the bound for `after` seconds."""

    action: str
    after: Seconds

    def __post_init__(self) -> None:
        if not 0 < self.after < math.inf:
            raise ValueError(f"after must be above 0, not {self.after:g}")


@dataclass(frozen=True)
class TriggerSettings:
    """A reflex on a reading. Without `field`, the reading is the publication's message."""

    topic: str
    action: str
    field: Any = None
    below: float | None = None
    above: float | None = None
    equals: Any = None
    silent: Seconds | None = None
    clear: float | None = None
    hold: Seconds = 0.0
    each: bool = False
    when: str | None = None
    then: TimerSettings | None = None

    def __post_init__(self) -> None:
        vars(self).update(topic=check_pattern(self.topic))
        given = [name for name in CONDITIONS if getattr(self, name) is not None]
        if len(given) > 1 or not (given or self.each):
            found = " and ".join(given) or "none; or each = true, to fire on every reading"
            raise ValueError(f"give one of below, above, equals and silent, not {found}")
        if self.field is not None and not _is_field(self.field):
            raise ValueError(
                f"field must be a key of the data, up to {_MOST_KEYS} keys joined by dots, or a list of them, "
                f"not {self.field!r:.80}"
            )
        equals = self.equals
        if not (
            isinstance(equals, str | int | None) or (isinstance(equals, float) and math.isfinite(equals))
        ):
            raise ValueError(f"equals must be a number, text, true or false, not {equals!r:.80}")
        self._check_times()
        if self.clear is not None:
            self._check_clear(self.clear)

    @property
    def condition(self) -> str | None:
        """Which of CONDITIONS it has. With none, every reading meets it."""
        return next((name for name in CONDITIONS if getattr(self, name) is not None), None)

    @property
    def bound(self) -> Any:
        """What a value is compared with."""
        return next((one for one in (self.below, self.above, self.equals) if one is not None), None)

    @property
    def field_name(self) -> str:
        return ".".join(map(str, self.field)) if isinstance(self.field, list) else self.field or ""

    @property
    def is_pattern(self) -> bool:
        return ONE in self.topic

    @property
    def identity(self) -> list[Any]:
        """A change to any of these makes it a new trigger."""
        return [self.topic, self.field, self.condition, self.bound]

    @property
    def parsed_when(self) -> Condition | None:
        return None if self.when is None else _parsed(self.when)

    def check_with(self, name: str, actions: Mapping[str, ActionSettings], *, has_place: bool) -> None:
        """Whatever involves the other tables, or needs the key's whole name for its message."""
        where = f"triggers.{name}"
        _check_action(f"{where}.action", self.action, actions)
        if self.then:
            _check_action(f"{where}.then.action", self.then.action, actions)
            second = actions[self.then.action].allow
            for agent in actions[self.action].allow:
                if not (
                    agent == "human" or second.includes(agent, lambda one: "." not in one and one != "mqtt")
                ):
                    raise ValueError(
                        f"{where}.then.action: {self.action} allows {agent}, and {self.then.action} could not "
                        f'follow it; add "{agent}" to allow under [actions.{self.then.action}]'
                    )
        try:
            condition = self.parsed_when
        except ValueError as error:
            raise ValueError(f"{where}.when: {error}") from None
        if condition and condition.needs_sun and not has_place:
            raise ValueError(f"{where}.when: sun_elevation needs [place], with latitude and longitude")

    def _check_times(self) -> None:
        if not 0 <= self.hold < math.inf:
            raise ValueError(f"hold must be at least 0, not {self.hold:g}")
        if self.silent is not None and not 0 < self.silent < math.inf:
            raise ValueError(f"silent must be above 0, not {self.silent:g}")
        if self.silent is not None and self.hold:
            raise ValueError("hold does not go with silent, which is a span already")
        if self.each and (self.hold or self.silent or self.clear is not None):
            raise ValueError(
                "each fires on every matching reading, so it does not go with hold, clear or silent"
            )

    def _check_clear(self, clear: float) -> None:
        if self.below is None and self.above is None:
            raise ValueError("clear goes only with below or above")
        if self.below is not None and clear < self.below:
            raise ValueError(f"clear must be at least below ({self.below:g}), not {clear:g}")
        if self.above is not None and clear > self.above:
            raise ValueError(f"clear must be at most above ({self.above:g}), not {clear:g}")


def _check_action(where: str, action: str, actions: Mapping[str, ActionSettings]) -> None:
    check_declared(where, action, actions)
    if actions[action].confirm == "sender":
        raise ValueError(
            f'{where}: {action} has confirm = "sender", and a reading cannot confirm; use "human"'
        )


def _is_field(field: object) -> bool:
    keys = field.split(".") if isinstance(field, str) else field
    if not (isinstance(keys, list) and 0 < len(keys) <= _MOST_KEYS):
        return False
    return all(type(key) in (str, int) and key != "" for key in keys)
