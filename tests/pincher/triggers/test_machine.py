"""One trigger, handed readings and the time."""

import re
import tomllib
from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge.bus.home.tables import load_table
from cns_bridge.errors import SettingsError
from cns_bridge.runtime.settings import Settings
from tests.pincher.triggers.rig import Bench, outcome


def firings(one, values):
    """A reading each second."""
    outcomes = (outcome(one.read(value, now).crossing) or one.ends(now) for now, value in enumerate(values))
    return [now for now, found in enumerate(outcomes) if found == "acts"]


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
    assert firings(Bench(**settings), values) == expected


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans())))
def test_restarts_change_nothing(steps):
    steady, one, fired = Bench(below=2, clear=3), Bench(below=2, clear=3), []
    for now, (value, restart) in enumerate(steps):
        one = one.restarted(0) if restart else one
        fired += [now] * len(firings(one, [value]))
    assert fired == firings(steady, [value for value, _ in steps])


@pytest.mark.parametrize(
    ("fields", "use"),
    [({"sender": "guest"}, "not_allowed"), ({"data": {}}, "unusable"), ({"data": {"m": None}}, "unusable")],
)
def test_what_is_ignored_neither_fires_nor_arms_nor_breaks_a_silence(fields, use):
    armed, fired, silent = Bench(below=2), Bench(below=2), Bench(silent=5)
    firings(fired, [1])
    for one, value in ((armed, 1), (fired, 9), (silent, 9)):
        before = one.saved(4)
        assert (one.read(value, 4, **fields), one.saved(4)) == ((use, None, None), before)


@pytest.mark.parametrize("doubtful", [{"retained": True}, {"age": 10.1}, {"age": None}])
def test_a_reading_that_may_not_act_still_arms_and_its_crossing_is_reported_once(doubtful):
    one = Bench(below=2)
    steps = [(1, {}), (9, doubtful), (1, doubtful), (0, doubtful), (1, {}), (0, doubtful)]
    found = [outcome(one.read(value, at, **fields).crossing) for at, (value, fields) in enumerate(steps)]
    assert found == ["acts", None, "reported", None, "acts", None]


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([0, 11, None]), st.booleans())))
def test_every_crossing_acts_once_or_is_reported_and_only_a_fresh_reading_acts(steps):
    one, outcomes = Bench(equals=True), None
    for at, (is_wet, age, restart) in enumerate(steps):
        one = one.restarted(at) if restart else one
        found = outcome(one.read(is_wet, at, age=age).crossing)
        outcomes = [*(outcomes or []), *filter(None, [found])] if is_wet else None
        assert outcomes in (None, ["acts"], ["reported"], ["reported", "acts"])
        assert (found == "acts") <= (is_wet and age == 0) and bool(found) <= is_wet
        assert not (is_wet and age == 0) or "acts" in outcomes


@pytest.mark.parametrize(
    "late",
    [{"priority": "low"}, {"sender": "spare"}, {"age": None}, {"priority": "low", "arrived": 5.01}],
)
def test_an_older_reading_never_overwrites_a_newer_one(late):
    fired, armed = Bench(below=2), Bench(below=2)
    fired.read(1, 5)
    armed.read(9, 5)
    assert (fired.read(9, 4, now=6, **late).use, fired.phase) == ("older", "fired")
    assert (outcome(armed.read(1, 4, now=6, **late).crossing), armed.phase) == ("reported", "armed")


@pytest.mark.parametrize("fields", [{}, {"priority": "high"}, {"sender": "spare"}])
def test_a_senders_clock_that_is_behind_hides_no_reading(fields):
    one = Bench(below=2)
    one.read(9, 5)
    assert outcome(one.read(1, 6, written=-3600, **fields).crossing) == "acts"


def test_a_retained_value_is_news_only_when_it_has_changed():
    one = Bench(below=2)
    one.read(9, 0, retaining=True)
    one.read(1, 1)
    one = one.restarted(2)
    assert (one.read(9, 3, retained=True, age=None).crossing, one.phase) == (None, "fired")


@pytest.mark.parametrize("value", ["deep", "nan", True, [1], {"m": 1}])
def test_only_a_number_is_compared_with_a_bound(value):
    assert Bench(below=2).read(value).use == "unusable"


@pytest.mark.parametrize(
    ("settings", "fields", "fires"),
    [
        ({"field": "hull.cells.1", "below": 2}, {"data": {"hull": {"cells": [9, 1]}}}, True),
        ({"field": "hull.cells.2", "below": 2}, {"data": {"hull": {"cells": [1, 1]}}}, False),
        ({"field": "hull.m", "below": 2}, {"data": {"hull": 1}}, False),
        ({"field": "bar", "below": 2}, {"data": {"bar": "0.4"}}, True),
        ({"field": "wet", "equals": True}, {"data": {"wet": "True"}}, True),
        ({"field": "air.PM2.5", "above": 50}, {"data": {"air": {"PM2.5": 80, "PM2": 1}}}, True),
        ({"field": "a.b.c", "above": 50}, {"data": {"a.b": {"c": 80}}}, True),
        ({"field": ["a.b", 0], "above": 50}, {"data": {"a.b": [80], "a": {"b": [1]}}}, True),
        ({"field": None, "below": 2}, {"text": " 1.5\r\n"}, True),
        ({"field": None, "below": 2}, {"text": '"1.5"\0'}, True),
        ({"field": None, "below": 2}, {"text": "-inf"}, False),
        ({"field": None, "equals": "ON"}, {"text": "ON\n"}, True),
        ({"field": None, "equals": "OFF"}, {"text": '"OFF"'}, True),
        ({"field": None, "equals": '"OFF"'}, {"text": '"OFF"\n'}, True),
        ({"field": None, "equals": "OFF"}, {"text": '"OFF" or not'}, False),
        ({"field": None, "equals": True}, {"text": "true"}, True),
    ],
)
def test_the_value_is_a_path_in_the_data_or_else_the_message(settings, fields, fires):
    assert bool(Bench(**settings).read(**fields).crossing) == fires


def test_a_field_that_could_mean_two_keys_is_no_value():
    one = Bench("air.PM2.5", above=50)
    verdict = one.read(data={"air": {"PM2.5": 80, "PM2": {"5": 80}}})
    assert verdict.use == "unusable" and '["air", "PM2", "5"] or ["air", "PM2.5"]' in one.rule.ignored.why


def test_a_hold_runs_from_its_reading_and_through_restarts():
    one = Bench(below=2, hold=60)
    one.read(1, 0, now=30)
    one = one.restarted(40)
    assert [one.ends(now) for now in (59, 60, 99)] == [None, "acts", None]


@pytest.mark.parametrize(
    ("start", "ended_at", "expected"),
    [({}, 7, None), ({}, 9, "reported"), ({"travelled": 1}, 7.5, None), ({"travelled": 30}, 1, "reported")],
)
def test_a_hold_that_has_ended_never_acts(start, ended_at, expected):
    one = Bench(below=2, hold=8)
    one.read(1, 0, **start)
    assert (outcome(one.read(9, ended_at, now=20).crossing), one.ends(20)) == (expected, None)


@pytest.mark.parametrize("start", [{"retained": True}, {"age": None}, {"age": 301}, None])
def test_a_hold_in_doubt_acts_only_if_a_reading_confirms_it(start):
    doubted = Bench(below=2, hold=8)
    doubted.read(1, 0, **start or {})
    if start is None:
        doubted.trigger.lose_track("the bus was down")
    confirmed = doubted.restarted(1)
    confirmed.read(1, 5)
    assert [one.ends(8) for one in (doubted.restarted(1), confirmed)] == ["reported", "acts"]


def test_a_silence_adds_up_over_restarts_and_a_reading_arms_it_again():
    one = Bench(field=None, silent=30)
    one.read(at=10)
    one = one.restarted(30)
    one.read(at=5, retained=True, written=99)
    assert [one.ends(now) for now in (9, 10, 99)] == [None, "acts", None]
    one = one.restarted(99)
    assert not one.ends(99)
    one.read(at=80, now=100)
    assert [one.ends(now) for now in (129, 130)] == [None, "acts"]


@pytest.mark.parametrize(
    ("settings", "values", "seconds_left"),
    [
        ({"below": 2}, [None], 3),
        ({"below": 2}, [None, 5, *[None] * 9], inf),
        ({"below": 2}, [5, *[None] * 10], 30),
        ({"equals": "single", "each": True}, [None], 86400),
        ({"below": 2, "topic": "boat.*"}, [None], 86400),
        ({"below": 2, "topic": "boat.*"}, [None, "deep"], 3),
        ({"equals": "single"}, ["double", *[None] * 99], inf),
    ],
)
def test_a_trigger_is_deaf_if_it_never_worked_or_has_long_stopped(settings, values, seconds_left):
    one = Bench(**settings)
    for value in values:
        one.read(value)
    assert one.rule.hearing.seconds_left(0) == seconds_left


def test_a_changed_bound_makes_a_new_trigger():
    one = Bench(below=2)
    firings(one, [1])
    assert one.restarted(0, Bench(below=2, clear=4)).phase == "fired"
    assert one.restarted(0, Bench(below=3)).phase == "armed"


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
        ({"field": "[]"}, "field must be"),
        ({"field": 5}, "field must be"),
        ({"topic": '"boat.d*"'}, "whole words"),
        ({"topic": '"Boat Depth"'}, "not a legal pattern"),
        ({"each": "true", "hold": 1}, "does not go with hold"),
        ({"when": '"data.lux <"'}, "triggers.t.when: invalid syntax"),
        ({"when": '"sun_elevation < 0"'}, "triggers.t.when: sun_elevation needs [place]"),
        ({"then": '{action = "hron", after = 1}'}, "triggers.t.then.action: there is no [actions.hron]"),
        ({"then": '{action = "horn"}'}, "triggers.t.then.after is missing"),
        ({"then": '{action = "horn", after = 0}'}, "after must be above 0"),
        (
            {"action": '"open"', "then": '{action = "horn", after = 1}'},
            'add "mqtt" to allow under [actions.horn]',
        ),
        ({"action": '"hron"'}, "triggers.t.action: there is no [actions.hron] (did you mean 'horn'?)"),
        ({"action": '"own"'}, 'triggers.t.action: own has confirm = "sender"'),
    ],
)
def test_a_fault_in_the_settings_is_named(change, cause):
    keys = {"topic": '"boat.depth"', "action": '"horn"', "below": 2} | change
    text = '[actions.horn]\nsend = "a"\n[actions.own]\nsend = "a"\nconfirm = "sender"\n'
    text += '[actions.open]\nsend = "a"\nallow = ["mqtt"]\n[triggers.t]\n'
    text += "".join(f"{key} = {value}\n" for key, value in keys.items() if value is not None)
    with pytest.raises(SettingsError, match=re.escape(cause)):
        load_table(Settings, tomllib.loads(text))
