"""One trigger, handed readings and the time."""

import json
import re
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge.bus.home.tables import load_table
from cns_bridge.errors import SettingsError
from cns_bridge.pincher.triggers.machine import Reading, Trigger
from cns_bridge.runtime.settings import Settings
from cns_bridge.runtime.settings.actions import ActionSettings
from cns_bridge.runtime.settings.triggers import TriggerSettings

HORN = ActionSettings(run=["true"], allow=["sounder"])


def trigger(field="m", **settings):
    return Trigger("t", TriggerSettings("boat.depth", "horn", field, **settings), HORN, 10, 0.0)


def reading(value=None, **fields):
    usual = {"id": "r", "sender": "sounder", "priority": "normal", "text": "", "data": {"m": value}, "age": 0}
    return Reading(**usual | fields)


def restarted(old, now, new=None):
    new = new or Trigger("t", old.settings, HORN, 10, 0.0)
    new.restore(json.loads(json.dumps(old.save(now))), 0.0)
    return new


def firings(one, values):
    """A reading each second."""
    return [now for now, value in enumerate(values) if one.read(reading(value), now) and one.fires(now)]


@pytest.mark.parametrize(
    ("settings", "values", "expected"),
    [
        ({"below": 2}, [5, 2, 1.9, 1, 2, 0], [2, 5]),
        ({"below": 2, "clear": 3}, [1, 2.5, 1, 3, 1, 3.1, 1], [0, 6]),
        ({"below": 0}, [0, -1, -(10**400)], [1]),
        ({"above": 90, "clear": 80}, [90, 91, 85, 95, 79, 91], [1, 5]),
        ({"equals": "open"}, ["shut", "open", "open", "shut", "open"], [1, 4]),
        ({"equals": False}, [True, 0, False, 1, False], [2]),
        ({"equals": 0}, [False, 1, 0.0], [2]),
        ({"below": 2, "hold": 2}, [1, 1, 5, 1, 1, 1, 1], [5]),
        ({"below": 2, "clear": 3, "hold": 2}, [1, 2.5, 1, 1, 1], [4]),
    ],
)
def test_it_fires_once_for_each_crossing(settings, values, expected):
    assert firings(trigger(**settings), values) == expected


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans())))
def test_restarts_change_nothing(steps):
    steady, one, fired = trigger(below=2, clear=3), trigger(below=2, clear=3), []
    for now, (value, restart) in enumerate(steps):
        one = restarted(one, 0) if restart else one
        fired += [now] * len(firings(one, [value]))
    assert fired == firings(steady, [value for value, _ in steps])


@pytest.mark.parametrize(
    ("fields", "use"),
    [
        ({"retained": True}, "retained"),
        ({"sender": "guest"}, "not_allowed"),
        ({"age": 10.1}, "stale"),
        ({"age": None}, "stale"),
        ({"data": {}}, "unusable"),
        ({"data": {"m": None}}, "unusable"),
    ],
)
def test_what_is_ignored_neither_fires_nor_arms_nor_breaks_a_silence(fields, use):
    armed, fired, silent = trigger(below=2), trigger(below=2), trigger(silent=5)
    firings(fired, [1])
    for one, value in ((armed, 1), (fired, 9), (silent, 9)):
        before = one.save(4)
        assert (one.read(reading(value, **fields), 4), one.save(4)) == (use, before)


@pytest.mark.parametrize("value", ["1", True, [1], {"m": 1}])
def test_only_a_number_is_compared_with_a_bound(value):
    assert trigger(below=2).read(reading(value), 0) == "unusable"


@pytest.mark.parametrize(
    ("settings", "fields", "fires"),
    [
        ({"field": "hull.cells.1", "below": 2}, {"data": {"hull": {"cells": [9, 1]}}}, True),
        ({"field": "hull.cells.2", "below": 2}, {"data": {"hull": {"cells": [1, 1]}}}, False),
        ({"field": "hull.m", "below": 2}, {"data": {"hull": 1}}, False),
        ({"field": None, "below": 2}, {"text": " 1.5\r\n"}, True),
        ({"field": None, "below": 2}, {"text": "-inf"}, False),
        ({"field": None, "equals": "ON"}, {"text": "ON\n"}, True),
        ({"field": None, "equals": True}, {"text": "true"}, True),
    ],
)
def test_the_value_is_a_path_in_the_data_or_else_the_message(settings, fields, fires):
    one = trigger(**settings)
    one.read(reading(**fields), 0)
    assert one.fires(0) == fires


def test_a_hold_ends_with_no_further_reading_unless_readings_were_lost():
    one = trigger(below=2, hold=5)
    one.read(reading(1), 0)
    one, cut = restarted(one, 3), restarted(one, 3)
    assert [one.fires(now) for now in (1.9, 2, 9)] == [False, True, False]
    assert (cut.interrupt(), cut.fires(9), one.interrupt()) == (True, False, False)


def test_a_silence_adds_up_over_restarts_and_a_reading_arms_it_again():
    one = trigger(field=None, silent=30)
    one.read(reading(), 10)
    one = restarted(one, 30)
    assert [one.fires(now) for now in (9, 10, 99)] == [False, True, False]
    one = restarted(one, 99)
    assert not one.fires(99)
    one.read(reading(), 100)
    assert [one.fires(now) for now in (129, 130)] == [False, True]


def test_a_changed_bound_makes_a_new_trigger():
    one = trigger(below=2)
    firings(one, [1])
    assert restarted(one, 0, trigger(below=2, clear=4)).phase == "fired"
    assert restarted(one, 0, trigger(below=3)).phase == "armed"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"below": None}, "triggers.t: give one of"),
        ({"above": 5}, "not below and above"),
        ({"below": '"2"'}, "triggers.t.below must be a number"),
        ({"clear": 1}, "clear must be at least below"),
        ({"below": None, "above": 2, "clear": 3}, "clear must be at most above"),
        ({"below": None, "equals": 2, "clear": 3}, "clear goes only with"),
        ({"below": None, "equals": "[1]"}, "equals must be"),
        ({"below": None, "equals": "nan"}, "equals must be"),
        ({"below": None, "silent": 0}, "silent must be above 0"),
        ({"below": None, "silent": '"5m"', "hold": 1}, "hold does not go with silent"),
        ({"hold": -1}, "hold must be at least 0"),
        ({"field": '"a..b"'}, "field must be"),
        ({"topic": '"boat.*"'}, "name one topic"),
        ({"topic": '"Boat Depth"'}, "not a legal topic"),
        ({"action": '"hron"'}, "triggers.t.action: there is no [actions.hron] (did you mean 'horn'?)"),
        ({"action": '"own"'}, 'triggers.t.action: own has confirm = "sender"'),
    ],
)
def test_a_fault_in_the_settings_is_named(change, cause):
    keys = {"topic": '"boat.depth"', "action": '"horn"', "below": 2} | change
    text = '[actions.horn]\nsend = "a"\n[actions.own]\nsend = "a"\nconfirm = "sender"\n[triggers.t]\n'
    text += "".join(f"{key} = {value}\n" for key, value in keys.items() if value is not None)
    with pytest.raises(SettingsError, match=re.escape(cause)):
        load_table(Settings, tomllib.loads(text))
