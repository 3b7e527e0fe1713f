"""`when`: what it can say, what it refuses, and what a trigger does when it is false or cannot be judged."""

import re
import time
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge.runtime.settings.conditions import parse_condition
from tests.pincher.triggers.rig import Bench, outcome, reading

DATA = {"m": 1, "items": [3, "4.5"], "PM2.5": 80, "on": True, "mode": "eco", "none": None, "huge": 10**400}


def judged(when, wall="2027-06-21T12:30+00:00"):
    """True, False, or why it cannot be judged."""
    one = Bench(below=2, when=when)
    one.wall = datetime.fromisoformat(wall).timestamp()
    one.last_values.note("house.light", reading(at=40, data={"lux": 12}))
    one.last_values.note("house.mode", reading(at=40, data={}, text='"away"'))
    one.last_values.note("house.heat", reading(at=40, data={}, text="21.5", ttl=600))
    one.last_values.note("house.brief", reading(at=40, data={}, text="1", ttl=5))
    one.last_values.note("house.guest", reading(at=40, sender="guest"))
    crossing = one.read(at=100, data=DATA, text="hello").crossing
    return bool(crossing) and (crossing.doubt or True)


@pytest.fixture(autouse=True)
def in_greenwich(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    "when",
    [
        'last("house.light").lux < 20 and last("House.Light")["lux"] == 12.0',
        'last("house.mode") == "away" and last("house.heat") + 1 > 22',
        '59 < age("house.light") <= 60',
        'data.items[1] * 2 == 9 and data["PM2.5"] / 2 - 1 == 39 and abs(-data.m) == value',
        'data.on and data.on == true and not data.mode in ["boost", "away"] and "m" in data',
        'message == "hello" and topic == "boat.depth"',
        "hour == 12 and minute == 30 and weekday == 0 and 55 < sun_elevation < 61",
        "data.on\n  or data.missing",
    ],
)
def test_a_condition_and_its_negation(when):
    assert (judged(when), judged(f"not ({when})")) == (True, False)


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ('not last("house.nothing").lux > 20', "house.nothing has no value"),
        ('last("house.guest").m != 1', "only from guest"),
        ('last("house.brief") == 1', "has expired"),
        ('last("house.light").level != 1', "last('house.light').level is missing"),
        ("data.none != 1", "data.none is missing"),
        ("data.items[5] < 1", "is missing"),
        ("data.mode.upper != 1", "is missing"),
        ("data.mode != 1", "'eco' cannot be compared with 1"),
        ("data.mode * 1000000000 > 1", "'eco' is not a number"),
        ("data.huge * data.huge > 1", "too large"),
        ("1 / (data.m - 1) > 1", "division by zero"),
    ],
)
def test_a_value_that_is_missing_or_unfit_never_fires(when, cause):
    assert cause in judged(when)


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ("data.clear()", "data.clear cannot be called"),
        ("hour < 9 ** 9 ** 9", "is not allowed; use comparisons, and, or, not, + - * /, at character 8"),
        ("'é' == huor", "did you mean 'hour'?), at character 8"),
        ("lux < 20", "a field is data.lux"),
        ("data.__class__", "must be written as"),
        ("__import__('os')", "cannot be called"),
        ("[x for x in data]", "is not allowed"),
        ("lambda: 1", "is not allowed"),
        ("f'{hour}'", "is not allowed"),
        ("data[hour]", "is not allowed"),
        ("last(topic)", "takes a topic in quotes"),
        ("last('a.*')", "name one topic"),
        ("hour = 3", "invalid syntax, at character 6"),
        ("", "invalid syntax"),
        ("-" * 400 + "1", "nested more than 20 deep"),
        ("1+" * 400 + "1", "may have 500 characters"),
    ],
)
def test_a_fault_is_named_with_its_place(when, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        parse_condition(when)


OPERANDS = [
    "data",
    "data.items",
    "data.huge",
    "data.mode",
    "message",
    "hour",
    "true",
    "[1]",
    "'a'",
    "0",
    "-data",
]
OPERATORS = ["+", "*", "/", "<", "==", "!=", "in", "not in", "and", "or not"]


@given(st.lists(st.tuples(st.sampled_from(OPERANDS), st.sampled_from(OPERATORS)), max_size=4))
def test_no_condition_that_is_taken_raises(pairs):
    found = judged(" ".join(word for pair in pairs for word in pair) + " value")
    assert found in (True, False) or "cannot be judged" in found


def test_a_trigger_that_was_held_back_stays_armed_and_a_missing_value_is_told_once():
    one = Bench(equals=True, when='last("light") < 20')
    found = []
    for at, lux in enumerate([None, None, "90", "5"]):
        if lux:
            one.last_values.note("light", reading(at=at, data={}, text=lux))
            one.last_values.note("light", reading(at=at + 0.5, data={}, text="0", sender="guest"))
        found.append(outcome(one.read(True, at).crossing))
    assert found == ["reported", None, None, "acts"]


def test_a_hold_and_a_silence_are_judged_at_their_ends():
    held, silent = Bench(below=2, hold=5, when="hour >= 8"), Bench(silent=60, when="hour >= 8")
    held.read(1, 0)
    assert (held.ends(5), silent.ends(60), held.trigger.why) == (
        None,
        None,
        "its condition is false: hour >= 8",
    )
    held.read(1, 6)
    held.wall = silent.wall = 8 * 3600
    assert (held.ends(11), silent.ends(70)) == ("acts", "acts")
