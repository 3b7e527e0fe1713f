"""The arguments of an action: what kind each is, as JSON, and the check of values against that. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from typing import Any, Literal, Self

from cns_bridge.errors import CnsError

Value = str | int | float
Slots = dict[str, Value]

LONGEST_TEXT = 1000


class SlotError(CnsError, ValueError):
    """A slot's value is missing, unknown, of the wrong kind or out of range."""


@dataclass(frozen=True)
class SlotKind:
    """A duration is a number of seconds. `list` names the list of a slot of that kind."""

    kind: Literal["list", "number", "duration", "text"]
    list: str | None = None
    least: float | None = None
    most: float | None = None

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value is not None}

    def check(self, name: str, value: object, listed: Sequence[str] = ()) -> Value:
        """The value as an action gets it. `listed` are the values of its list."""
        if self.kind in ("number", "duration"):
            return self._amount(name, value)
        if not isinstance(value, str) or not value.strip() or len(value) > LONGEST_TEXT:
            raise SlotError(f"{name} must be text of 1 to {LONGEST_TEXT:,} characters, not {value!r:.60}")
        if self.kind == "list" and value not in listed:
            raise SlotError(f"{name} is {value!r:.60}, which is not in the list {self.list}")
        return value

    def _amount(self, name: str, value: object) -> Value:
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise SlotError(f"{name} must be a number, not {value!r:.60}")
        if abs(value) >= 1e15 or not isfinite(value):
            raise SlotError(f"{name} is too large, or not a number")
        if self.kind == "duration" and value < 0:
            raise SlotError(f"{name} is {value:g} seconds, and a duration cannot be negative")
        if self.least is not None and self.most is not None and not self.least <= value <= self.most:
            raise SlotError(f"{name} is {value:g}, which is out of the range {self.least:g}..{self.most:g}")
        return int(value) if value == int(value) else value


@dataclass(frozen=True)
class Signature:
    """The slots of an action. Each of `forms` is a set of slots that some example gives it, and may be empty.

    `lists` has the values of the lists that they name.
    """

    forms: Sequence[Mapping[str, SlotKind]] = ({},)
    lists: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        forms = [{name: SlotKind(**kind) for name, kind in form.items()} for form in data["forms"]]
        return cls(forms, data["lists"])

    def to_dict(self) -> dict[str, Any]:
        return {
            "forms": [{name: kind.to_dict() for name, kind in form.items()} for form in self.forms],
            "lists": {name: list(values) for name, values in self.lists.items()},
        }

    def check(self, slots: object) -> Slots:
        """The slots as the action gets them. Raises SlotError unless they fill one of the forms exactly."""
        if not isinstance(slots, Mapping):
            raise SlotError(f"the slots must be an object, not {slots!r:.60}")
        faults = []
        for form in sorted(self.forms, key=lambda form: len(form.keys() ^ slots.keys())):
            try:
                return self._fill(form, slots)
            except SlotError as error:
                faults.append(error)
        raise faults[0]

    def _fill(self, form: Mapping[str, SlotKind], slots: Mapping[str, object]) -> Slots:
        for name in slots.keys() - form.keys():
            raise SlotError(f"there is no slot {name!r:.60}" + (f" beside {', '.join(form)}" if form else ""))
        for name in form.keys() - slots.keys():
            raise SlotError(f"{name} is missing")
        return {
            name: kind.check(name, slots[name], self.lists.get(kind.list or "", ()))
            for name, kind in form.items()
        }


@dataclass(frozen=True)
class Offer:
    """An action as a tier is offered it: what it does, and its slots."""

    description: str = ""
    signature: Signature = field(default_factory=Signature)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(data["description"], Signature.from_dict(data))

    def to_dict(self) -> dict[str, Any]:
        return {"description": self.description, **self.signature.to_dict()}
