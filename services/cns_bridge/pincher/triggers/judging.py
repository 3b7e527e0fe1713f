"""Judges a trigger's `when`, by its reading, other topics' last values, the sun and the time. No I/O."""

import ast
import operator
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from simpleeval import SimpleEval

from cns_bridge.pincher.triggers.readings import Evidence, Reading, as_kind_of
from cns_bridge.protocol.text import one_line
from cns_bridge.runtime.settings.actions import ActionSettings
from cns_bridge.runtime.settings.conditions import CONSTANTS, Condition
from cns_bridge.timing import sun


class Moment(NamedTuple):
    """One moment, on the bus's clock and in epoch seconds."""

    clock: float
    wall: float


class UnknownError(Exception):
    """The condition needs a value that is missing, or that is of the wrong kind."""


class LastValues:
    """Each publisher's newest reading on the topics that conditions read, since not every one counts for all."""

    def __init__(self) -> None:
        self._by_topic: defaultdict[str, dict[str, Reading]] = defaultdict(dict)

    def note(self, topic: str, reading: Reading) -> None:
        readings = self._by_topic[topic]
        known = readings.get(reading.sender)
        if not (known and reading.is_older_than(known.evidence(None))):
            readings[reading.sender] = reading

    def newest(self, topic: str, action: ActionSettings) -> Reading:
        readings = self._by_topic[topic]
        allowed = [reading for sender, reading in readings.items() if action.allows(sender)]
        if readings and not allowed:
            raise UnknownError(
                f"{topic} has a value only from {min(readings)}, whom the action does not allow"
            )
        newest = max(allowed, key=lambda reading: reading.arrived - reading.travelled, default=None)
        if not newest or not (newest.text or newest.data):
            raise UnknownError(f"{topic} has no value")
        return newest


class Judge:
    """One serves every condition. Only the expressions that `parse_condition` allows reach it."""

    def __init__(self, last_values: LastValues, place: sun.Place | None, now: Callable[[], Moment]) -> None:
        self._last_values, self._place, self._now = last_values, place, now
        functions = {"last": self._last, "age": self._age, "abs": lambda number: abs(_number(number))}
        self._evaluator = SimpleEval(_OPERATORS, functions, self._name)
        # A dot is a key, and never an attribute of Python's.
        self._evaluator.nodes.update(dict.fromkeys((ast.Attribute, ast.Subscript), self._key))
        self._evaluator.nodes.update(dict.fromkeys((ast.List, ast.Tuple), self._list))

    def holds(
        self, condition: Condition, action: ActionSettings, topic: str, evidence: Evidence | None
    ) -> bool:
        """Raises UnknownError."""
        self._action, self._topic, self._evidence, self._moment = action, topic, evidence, self._now()
        try:
            return bool(self._evaluate(condition.tree))
        except (TypeError, ArithmeticError) as error:
            raise UnknownError(str(error)) from None

    def _evaluate(self, node: ast.expr) -> Any:
        return self._evaluator.eval("", node)

    def _name(self, node: ast.Name) -> Any:
        name, wall = node.id, self._moment.wall
        if name in CONSTANTS:
            return CONSTANTS[name]
        if name == "topic":
            return self._topic
        if name == "sun_elevation" and self._place:
            return sun.elevation(self._place, wall)
        if name in ("hour", "minute", "weekday"):
            local = time.localtime(wall)
            return {"hour": local.tm_hour, "minute": local.tm_min, "weekday": local.tm_wday}[name]
        evidence = self._evidence
        known = {"value": evidence.value, **(evidence.content or {})} if evidence else {}
        if known.get(name) is None:
            raise UnknownError(f"the reading's {name} is not known")
        return known[name]

    def _last(self, topic: str) -> Any:
        reading = self._last_values.newest(topic.lower(), self._action)
        if reading.ttl is not None and self._age(topic) > reading.ttl:
            raise UnknownError(f"the value of {topic} has expired")
        return reading.data or as_kind_of(reading.text, 0.0)

    def _age(self, topic: str) -> float:
        made = self._last_values.newest(topic.lower(), self._action).made
        return float("inf") if made is None else max(0.0, self._moment.clock - made)

    def _key(self, node: ast.Attribute | ast.Subscript) -> Any:
        """It goes down by itself, since the evaluator looks through the whole of each value that it is given."""
        match node.value:
            case ast.Attribute() | ast.Subscript():
                outer = self._key(node.value)
            case ast.Name():
                outer = self._name(node.value)
            case ast.Call(func=ast.Name(id="last"), args=[ast.Constant(value=str(topic))]):
                outer = self._last(topic)
            case _:
                outer = None
        key = node.attr if isinstance(node, ast.Attribute) else self._evaluate(node.slice)
        found = None
        if isinstance(outer, dict):
            found = outer.get(str(key))
        elif isinstance(outer, list) and isinstance(key, int) and key < len(outer):
            found = outer[key]
        if found is None:
            raise UnknownError(f"{ast.unparse(node)} is missing")
        return found

    def _list(self, node: ast.List | ast.Tuple) -> list[Any]:
        return [self._evaluate(item) for item in node.elts]


def _number(value: Any) -> float:
    number = as_kind_of(value, 0.0)
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise TypeError(f"{one_line(repr(value), 60)} is not a number")
    return float(number)


def _on_numbers(function: Callable[..., Any], *values: Any) -> Any:
    return function(*map(_number, values))


def _equals(left: Any, right: Any) -> bool:
    """Text is read as the other side needs it. Two kinds of value are not merely unequal: `!=` would then fire."""
    first, second = as_kind_of(left, right), as_kind_of(right, left)
    kinds = {float if type(value) is int else type(value) for value in (first, second)}
    if len(kinds) > 1:
        raise TypeError(f"{one_line(repr(left), 60)} cannot be compared with {one_line(repr(right), 60)}")
    return bool(first == second)


def _is_in(item: Any, whole: Any) -> bool:
    if isinstance(whole, list):
        return any(as_kind_of(item, one) == one for one in whole)
    return item in whole


_ON_NUMBERS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    **{node: partial(_on_numbers, function) for node, function in _ON_NUMBERS.items()},
    ast.Not: operator.not_,
    ast.Eq: _equals,
    ast.NotEq: lambda left, right: not _equals(left, right),
    ast.In: _is_in,
    ast.NotIn: lambda item, whole: not _is_in(item, whole),
}
