"""Turns a TOML table into a dataclass, and says exactly what is wrong when it cannot.

A field's annotation gives its type, and its metadata may give `min` and `max`. A `__post_init__` may
raise ValueError for anything finer.
"""

import math
import sys
from collections.abc import Container, Mapping
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

from cns_bridge.bus.home.reservations import AgentList
from cns_bridge.errors import AgentNameError, SettingsError
from cns_bridge.protocol.names import did_you_mean
from cns_bridge.timing.spans import WANTED, Seconds, parse_span

Table = TypeVar("Table")

_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text in quotes",
    list: 'a list, such as ["a", "b"]',
    dict: "a table",
}


def load_table(shape: type[Table], table: Any, where: str = "", top: Container[str] = ()) -> Table:
    """`where` is the table's name, and `top` has the keys that belong outside every table."""
    _expect(table, dict, where)
    known = {field.name: field for field in fields(shape)}  # type: ignore[arg-type]
    prefix = f"{where}." if where else ""
    top = top or [name for name, field in known.items() if isinstance(field.default, str | int)]
    values = {}
    for key, value in table.items():
        if key not in known and key in top:
            raise SettingsError(f"unknown key {prefix + key!r} (it belongs above the first [table])")
        if key not in known:
            hint = did_you_mean(key, known) or _elsewhere(key, shape) or f" (known here: {', '.join(known)})"
            raise SettingsError(f"unknown key {prefix + key!r}{hint}")
        values[key] = _convert(known[key].type, value, prefix + key, top)
        _check_range(values[key], known[key].metadata, prefix + key)
    for name, field in known.items():
        if name not in values and field.default is MISSING and field.default_factory is MISSING:
            raise SettingsError(f"{prefix}{name} is missing")
    try:
        return shape(**values)
    except ValueError as error:
        raise SettingsError(f"{where}: {error}" if where else str(error)) from None


def _elsewhere(key: str, shape: Any) -> str:
    for field in fields(shape):
        if is_dataclass(field.type) and (
            near := did_you_mean(key, (inner.name for inner in fields(field.type)))
        ):
            return f"{near[:-2]} under [{field.name}]?)"
    return ""


def _convert(kind: Any, value: Any, where: str, top: Container[str]) -> Any:
    if kind is Any:
        return value
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return _convert(next(choice for choice in arguments if choice is not NoneType), value, where, top)
    if kind == Seconds:
        try:
            return _convert(float, parse_span(value) if isinstance(value, str) else value, where, top)
        except ValueError:
            raise SettingsError(f"{where} must be {WANTED}, not {value!r:.80}") from None
    if origin is Literal:
        if value not in arguments or type(value) not in map(type, arguments):
            choices = " or ".join(map(repr, arguments))
            hint = did_you_mean(str(value), (choice for choice in arguments if isinstance(choice, str)))
            raise SettingsError(f"{where} must be {choices}, not {value!r}{hint}")
        return value
    if origin is list:
        _expect(value, list, where)
        return [
            _convert(arguments[0], item, f"{where}[{number}]", top) for number, item in enumerate(value, 1)
        ]
    if kind is AgentList:
        try:
            return AgentList(_convert(list[str], value, where, top))
        except AgentNameError as error:
            raise SettingsError(f"{where}: {error}") from None
    if origin is dict:
        _expect(value, dict, where)
        return {key: _convert(arguments[1], item, f"{where}.{key}", top) for key, item in value.items()}
    if isinstance(kind, type) and is_dataclass(kind):
        return load_table(kind, value, where, top)
    if isinstance(kind, type) and issubclass(kind, Enum):
        try:
            return kind(value)
        except ValueError as error:
            raise SettingsError(f"{where}: {error}") from None
    if kind is float and type(value) is int and abs(value) <= sys.float_info.max:
        return float(value)
    _expect(value, kind, where)
    return value


def _expect(value: Any, kind: type, where: str) -> None:
    if type(value) is not kind or (isinstance(value, float) and not math.isfinite(value)):
        raise SettingsError(f"{where} must be {_KINDS[kind]}, not {value!r:.80}")


def _check_range(value: Any, bounds: Mapping[str, Any], where: str) -> None:
    if "min" in bounds and value < bounds["min"]:
        raise SettingsError(f"{where} must be at least {bounds['min']}, not {value}")
    if "max" in bounds and value > bounds["max"]:
        raise SettingsError(f"{where} must be at most {bounds['max']}, not {value}")
