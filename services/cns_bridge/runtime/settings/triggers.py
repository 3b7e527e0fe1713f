"""[triggers.NAME]."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cns_bridge.protocol.names import did_you_mean
from cns_bridge.protocol.topics import check_topic
from cns_bridge.runtime.settings.actions import ActionSettings
from cns_bridge.timing.spans import Seconds

CONDITIONS = ("below", "above", "equals", "silent")
_MOST_KEYS = 16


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

    def __post_init__(self) -> None:
        check_topic(self.topic)
        given = [name for name in CONDITIONS if getattr(self, name) is not None]
        if len(given) != 1:
            raise ValueError(
                f"give one of below, above, equals and silent, not {' and '.join(given) or 'none'}"
            )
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
        if not 0 <= self.hold < math.inf:
            raise ValueError(f"hold must be at least 0, not {self.hold:g}")
        if self.silent is not None and not 0 < self.silent < math.inf:
            raise ValueError(f"silent must be above 0, not {self.silent:g}")
        if self.silent is not None and self.hold:
            raise ValueError("hold does not go with silent, which is a span already")
        if self.clear is not None:
            self._check_clear(self.clear)

    @property
    def condition(self) -> str:
        return next(name for name in CONDITIONS if getattr(self, name) is not None)

    @property
    def bound(self) -> Any:
        return getattr(self, self.condition)

    @property
    def field_name(self) -> str:
        return ".".join(map(str, self.field)) if isinstance(self.field, list) else self.field or ""

    def check_action(self, name: str, actions: Mapping[str, ActionSettings]) -> None:
        where = f"triggers.{name}.action"
        if self.action not in actions:
            raise ValueError(
                f"{where}: there is no [actions.{self.action}]{did_you_mean(self.action, actions)}"
            )
        if actions[self.action].confirm == "sender":
            raise ValueError(
                f'{where}: {self.action} has confirm = "sender", and a reading cannot confirm; use "human"'
            )

    def _check_clear(self, clear: float) -> None:
        if self.below is None and self.above is None:
            raise ValueError("clear goes only with below or above")
        if self.below is not None and clear < self.below:
            raise ValueError(f"clear must be at least below ({self.below:g}), not {clear:g}")
        if self.above is not None and clear > self.above:
            raise ValueError(f"clear must be at most above ({self.above:g}), not {clear:g}")


def _is_field(field: object) -> bool:
    keys = field.split(".") if isinstance(field, str) else field
    if not (isinstance(keys, list) and 0 < len(keys) <= _MOST_KEYS):
        return False
    return all(type(key) in (str, int) and key != "" for key in keys)
