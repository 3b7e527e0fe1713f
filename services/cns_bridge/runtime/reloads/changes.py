"""What differs between the settings in force and those in the file, and which of it must wait for a restart."""

from collections.abc import Iterator
from dataclasses import is_dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

from cns_bridge.runtime.settings import Settings

# Fixed for the life of a process: how its stores flush, its socket, and the model that it has loaded.
AT_START_ONLY = ("durability", "metrics.ports", "pincher.embedder", "pincher.model_dir", "pincher.language")


class Change(NamedTuple):
    """`settings` is what to run on: the wanted ones, less the keys in `restart`."""

    settings: Settings
    applied: list[str]
    restart: list[str]


def change_between(running: Settings, wanted: Settings) -> Change:
    settings = wanted
    for key in AT_START_ONLY:
        path = key.split(".")
        settings = _with(settings, path, reduce(getattr, path, running))
    return Change(settings, list(_differing(running, settings)), list(_differing(settings, wanted)))


def _with(table: Any, path: list[str], value: Any) -> Any:
    name, *rest = path
    return replace(table, **{name: _with(getattr(table, name), rest, value) if rest else value})


def _differing(old: Any, new: Any, key: str = "") -> Iterator[str]:
    """The keys as cns.toml spells them. A table that came or went is one key, and so is a list."""
    if old == new:
        return
    if is_dataclass(old) and is_dataclass(new):
        old, new = vars(old), vars(new)
    if not (isinstance(old, dict) and isinstance(new, dict)):
        yield key
        return
    for name in {**old, **new}:
        part = f'"{name}"' if "." in name else name
        yield from _differing(old.get(name), new.get(name), f"{key}.{part}" if key else part)
