"""What a speaker is asked about: a reflex, one of its examples, and the values for it. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from cns_bridge.contracts.slots import Slots, Value
from cns_bridge.pincher.templates.syntax import Slot, Template


@dataclass(frozen=True)
class Offer:
    """`said` has the words for each slot that the example names.

    One that `is_accounted_for` has the stimulus's very words, so its missing values are all that is in doubt.
    """

    reflex: str
    example: Template
    slots: Slots = field(default_factory=dict)
    said: Mapping[str, str] = field(default_factory=dict)
    is_accounted_for: bool = False

    @property
    def text(self) -> str:
        return self.example.spoken(self.said)

    @property
    def missing(self) -> list[Slot]:
        return [slot for slot in self.example.slots if slot.name not in self.slots]

    def with_value(self, name: str, value: Value, said: str) -> Self:
        return replace(self, slots={**self.slots, name: value}, said={**self.said, name: said})

    def to_dict(self) -> dict[str, Any]:
        return {"reflex": self.reflex, "slots": self.slots}


def offer_field(offers: Sequence[Offer]) -> dict[str, Any]:
    """As packets and `--json` have it."""
    return {"offer": offers[0].to_dict() if offers else None}
