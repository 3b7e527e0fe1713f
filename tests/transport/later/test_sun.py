"""Schedules that follow the sun, and that run an action."""

from datetime import UTC, datetime
from itertools import pairwise

import astral.sun
import pytest

from cns_bridge.errors import SettingsError
from cns_bridge.runtime.settings import settings_of
from cns_bridge.timing.sun import Place, next_event, parse_event
from tests.nmi.rig import heard
from tests.support import until
from tests.transport.later.passing import let_pass

NEW_YEAR = datetime(2027, 1, 1, tzinfo=UTC).timestamp()
DAY = 86400
PORCH = """
[place]
latitude = 52.52
longitude = 13.4
[actions.porch]
publish = "porch"
message = "{state}"
"""


def turns_of_a_year(place, text):
    turns, now = [], NEW_YEAR
    while (now := next_event(place, parse_event(text), now)) < NEW_YEAR + 365 * DAY:
        turns.append(now)
    return turns


@pytest.mark.parametrize(
    ("text", "event", "offset"),
    [
        ("sunset-30m", "sunset", -1800),
        ("Sunrise + 1h30m", "sunrise", 5400),
        ("dawn", "dawn", 0),
        ("noon", "noon", 0),
    ],
)
def test_times_agree_with_astrals_own(text, event, offset):
    expected = getattr(astral.sun, event)(
        astral.Observer(52.52, 13.4), datetime(2027, 1, 1).date()
    ).timestamp()
    assert next_event(Place(52.52, 13.4), parse_event(text), NEW_YEAR) == pytest.approx(
        expected + offset, abs=90
    )


@pytest.mark.parametrize("place", [Place(64.15, -21.94), Place(-16.5, 179.9), Place(-14.3, -179.9)])
def test_one_sunset_a_day_where_it_crosses_midnight_or_the_date_line(place):
    gaps = [later - earlier for earlier, later in pairwise(turns_of_a_year(place, "sunset"))]
    assert len(gaps) >= 363
    assert all(abs(gap - DAY) < 600 for gap in gaps)


def test_polar_days_and_nights_are_passed_over():
    turns = turns_of_a_year(Place(69.65, 18.96), "sunrise")
    assert datetime.fromtimestamp(turns[0], UTC).strftime("%d %b") in ("14 Jan", "15 Jan", "16 Jan")
    assert [round((b - a) / DAY / 10) for a, b in pairwise(turns) if b - a > 2 * DAY] == [7]
    assert all(turns_of_a_year(Place(pole, 0), name) for pole in (90, -90) for name in ("sunrise", "dusk"))


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ('[schedules.s]\nsun = "sunset"\nto = "bob"', r"schedules.s.sun: it needs \[place\]"),
        (PORCH + '[schedules.s]\nsun = "sunset-30"\nto = "bob"', "sun: .* is not dawn"),
        (PORCH + '[schedules.s]\nsun = "sunset+2d"\nto = "bob"', "more than 12h"),
        (PORCH + '[schedules.s]\nevery = 5\naction = "prch"', "schedules.s.action: .*porch"),
        (PORCH + '[schedules.s]\nevery = 5\naction = "porch"\nto = "bob"', "give either"),
    ],
)
def test_bad_settings(bus, settings, fault):
    with pytest.raises(SettingsError, match=fault):
        settings_of(bus.home, settings.encode())


def test_missed_actions_run_once_each_in_the_order_of_their_last_turns_and_a_failure_is_reported(bus):
    def schedule(name, every, data):
        return f'[schedules.{name}]\nevery = "{every}"\naction = "porch"\ndata = {{ {data} }}\n'

    tables = (
        schedule("on", "2h", 'state = "ON"'),
        schedule("off", "3h", 'state = "OFF"'),
        schedule("bad", "4h", ""),
    )
    bus.configure(PORCH + "".join(tables))
    lamp, human = bus.connect("lamp"), bus.connect("human")
    lamp.subscribe("porch")
    bus.start("transport").stop("transport")
    let_pass(bus.home, 4.5 * 3600)
    bus.start("transport", "nmi")
    assert [heard(lamp).text, heard(lamp).text] == ["OFF", "ON"]
    assert "Schedule bad: every 4h, but porch did not succeed" in heard(human).text


def test_a_turn_of_the_sun_that_was_missed_is_run(bus):
    bus.configure(PORCH + '[schedules.on]\nsun = "sunset"\naction = "porch"\ndata = { state = "ON" }')
    lamp = bus.connect("lamp")
    lamp.subscribe("porch")
    bus.start("transport").stop("transport")
    let_pass(bus.home, 3 * DAY)
    bus.start("transport", "nmi")
    assert heard(lamp).text == "ON"
    until(lambda: bus.json("later", "list")["due"] > datetime.now(UTC).timestamp())
