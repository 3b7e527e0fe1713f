"""A module that has moved still imports by the path that a release gave it."""

from importlib import import_module

import pytest

from cns_bridge import _moved
from tests.compat.surface import RECORDS

RELEASED = sorted(
    {name for path in RECORDS.with_name("modules").iterdir() for name in path.read_text().split()}
)


def test_every_released_module_imports():
    assert len(RELEASED) > 200
    for name in RELEASED:
        import_module(name)


def test_an_old_path_gives_the_very_objects_of_the_new():
    for old, new in _moved.MOVED.items():
        before, now = import_module(f"cns_bridge.{old}"), import_module(f"cns_bridge.{new}")
        names = [
            name for name, value in vars(now).items() if getattr(value, "__module__", "") == now.__name__
        ]
        assert all(getattr(before, name) is getattr(now, name) for name in names), old


def test_a_renamed_class_keeps_its_old_name_at_its_old_path():
    from cns_bridge.transport.routing.id_filter import IdFilter

    assert import_module("cns_bridge.transport.sieve").Sieve is IdFilter


def test_a_path_that_never_was_does_not_import():
    with pytest.raises(ModuleNotFoundError):
        import_module("cns_bridge.cli.reflex.nothing")
