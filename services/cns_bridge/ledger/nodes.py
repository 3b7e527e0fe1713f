"""A decision and an edge, as values. Both check their fields, and raise ValueError with the cause."""

import math
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, Self

from cns_bridge.protocol.ids import new_id, now_iso
from cns_bridge.timing.moments import to_datetime


def text_hash(text: str) -> str:
    return sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:12] if text else ""


def check_number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> None:
    if isinstance(value, bool) or not (
        isinstance(value, int | float) and abs(value) < 1e300 and low <= value <= high
    ):
        bounds = f" from {low} to {high}" if high < math.inf else ""
        raise ValueError(f"{name} must be a number{bounds}, not {value!r:.80}")


def _check_texts(record: object, *names: str) -> None:
    for name in names:
        if not isinstance(value := getattr(record, name), str):
            raise ValueError(f"{name} must be text, not {value!r:.80}")


def _known(shape: Any, data: Mapping[str, Any], *more: str) -> dict[str, Any]:
    if not isinstance(data, Mapping):
        raise ValueError(f"a {shape.__name__} must be an object, not {data!r:.80}")
    return {name: data[name] for name in (*(one.name for one in fields(shape)), *more) if name in data}


@dataclass(frozen=True, init=False)
class DecisionNode:
    """`id` is another name for `node_id`. `metadata` is copied. `timestamp` is ISO 8601."""

    agent_id: str
    decision_type: str
    input_hash: str
    output_hash: str
    node_id: str
    timestamp: str
    parent_id: str | None
    confidence: float
    metadata: dict[str, Any] = field(hash=False)
    summary: str

    def __init__(
        self,
        agent_id: str = "",
        decision_type: str = "decision",
        input_hash: str = "",
        output_hash: str = "",
        node_id: str | None = None,
        timestamp: str | datetime | float | None = None,
        parent_id: str | None = None,
        confidence: float = 1.0,
        metadata: Mapping[str, Any] | None = None,
        summary: str = "",
        *,
        id: str | None = None,
    ) -> None:
        if id and node_id and id != node_id:
            raise ValueError("give id or node_id, not both")
        if isinstance(timestamp, datetime | int | float):
            timestamp = to_datetime(timestamp).isoformat()
        vars(self).update(
            agent_id=agent_id,
            decision_type=decision_type,
            input_hash=input_hash,
            output_hash=output_hash,
            node_id=node_id or id or new_id(),
            timestamp=timestamp or now_iso(),
            parent_id=parent_id or None,
            confidence=confidence,
            metadata=deepcopy(dict(metadata)) if metadata else {},
            summary=summary,
        )
        _check_texts(self, "agent_id", "decision_type", "node_id", "timestamp", "summary")
        if parent_id:
            _check_texts(self, "parent_id")
        check_number("confidence", confidence, 0, 1)

    @property
    def id(self) -> str:
        return self.node_id

    @property
    def day(self) -> str:
        """The date in UTC."""
        try:
            return to_datetime(self.timestamp).astimezone(UTC).date().isoformat()
        except (ValueError, OverflowError):
            return self.timestamp[:10]

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "metadata": deepcopy(self.metadata)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        return cls(**_known(cls, data, "id"))


@dataclass(frozen=True)
class ConsequenceEdge:
    source_node: str
    target_node: str
    edge_type: str = "caused"
    edge_id: str = field(default_factory=new_id)
    weight: float = 1.0
    timestamp: str = field(default_factory=now_iso)

    def __post_init__(self) -> None:
        _check_texts(self, "source_node", "target_node", "edge_type", "edge_id")
        check_number("weight", self.weight)

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        known = _known(cls, data)
        return cls(known.pop("source_node", None), known.pop("target_node", None), **known)
