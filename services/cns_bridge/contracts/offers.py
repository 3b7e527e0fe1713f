"""An action as a tier is offered it: what it does, and its slots. No I/O."""

from dataclasses import dataclass, field
from typing import Any, Self

from cns_bridge.contracts.slots import Signature


@dataclass(frozen=True)
class Offer:
    description: str = ""
    signature: Signature = field(default_factory=Signature)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(data["description"], Signature.from_dict(data))

    def to_dict(self) -> dict[str, Any]:
        return {"description": self.description, **self.signature.to_dict()}
