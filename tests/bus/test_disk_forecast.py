"""The days until the disk is full, from samples; and what the home holds."""

import os
import random
from math import inf

import pytest

from cns_bridge.bus.disk.forecast import DAY, HOUR, Room, Sample, forecast, thinned
from cns_bridge.bus.disk.usage import measure

GB = 10**9


def forecasts(used, seconds, *, free=10 * GB, every=600, readings=lambda time: 0, budget=inf):
    """One after each sample. `used` and `readings` give the bytes that have been taken by a time."""
    samples = []
    for time in range(0, int(seconds) + 1, every):
        left = free - int(used(time) + readings(time))
        samples = thinned([*samples, Sample(time, left, 0, int(readings(time)), {})])
        assert len(samples) < 250
        yield forecast(samples, Room(left, inf, budget - readings(time)))


def last(*arguments, **options):
    return list(forecasts(*arguments, **options))[-1]


def warns(one):
    return one.is_settled and one.seconds <= 8 * DAY


def test_steady_growth_is_warned_of_with_a_week_left_despite_noise():
    noise = random.Random(1)
    found = forecasts(lambda time: 0.5 * GB * time / DAY + noise.randrange(10**7), 15 * DAY, every=1800)
    first = next(number for number, one in enumerate(found) if warns(one))
    assert 7.5 < 20 - first * 1800 / DAY < 8.5


def test_growth_by_day_alone_is_warned_of_in_time():
    def used(time):
        return 0.5 * GB * (time // DAY + min(1, time % DAY / (8 * HOUR)))

    first = next(number for number, one in enumerate(forecasts(used, 15 * DAY, every=1800)) if warns(one))
    assert 7 < 19.3 - first * 1800 / DAY < 9


def test_a_runaway_after_a_quiet_day_is_warned_of_within_the_hour():
    found = last(lambda time: max(0, time - DAY) * 4 * GB / HOUR, DAY + HOUR, every=120)
    assert warns(found) and found.seconds == pytest.approx(1.5 * HOUR, rel=0.05)


def test_a_young_forecast_is_given_but_not_believed():
    assert last(lambda time: 10_000 * time, 50, every=10).basis == 0
    found = last(lambda time: 10_000 * time, 300, every=10)
    assert found.seconds == pytest.approx(10**6, rel=0.01) and not found.is_settled


@pytest.mark.parametrize("at", [0, 100, HOUR])
@pytest.mark.parametrize(("size", "lasts"), [(7 * GB, 5), (5 * GB, 60), (GB, 900)])
def test_one_burst_is_no_trend(at, size, lasts):
    def used(time):
        return size * min(1, max(0, time - at) / lasts)

    assert not any(map(warns, forecasts(used, at + 1800, every=15)))
    assert not any(map(warns, forecasts(used, 3 * DAY, every=1800)))


def test_what_is_cleared_each_night_is_no_trend_and_one_clearing_hides_none():
    assert not any(map(warns, forecasts(lambda time: GB * (time % DAY) / DAY, 6 * DAY, every=1800)))
    found = last(lambda time: GB * time / DAY - 4 * GB * (time > 4 * DAY), 7 * DAY, every=1800)
    assert found.seconds == pytest.approx(7 * DAY, rel=0.05)


@pytest.mark.parametrize(
    ("budget", "others", "days"),
    [(2 * GB, 0, inf), (inf, 0, 9), (20 * GB, 0, 9), (2 * GB, 0.1, 79), (20 * GB, 1, 4)],
)
def test_readings_grow_only_up_to_their_budget(budget, others, days):
    found = last(
        lambda time: others * GB * time / DAY, DAY, readings=lambda time: GB * time / DAY, budget=budget
    )
    assert found.seconds / DAY == pytest.approx(days, rel=0.01)


def test_readings_that_no_ledger_weighs_and_drops_are_not_held_to_their_budget():
    found = last(lambda time: GB * time / DAY, 3 * DAY, readings=lambda time: GB, budget=2 * GB)
    assert warns(found) and found.seconds / DAY == pytest.approx(6, rel=0.01)


def test_inodes_can_run_out_first():
    samples = [Sample(hour * HOUR, GB, 100_000 - 1000 * hour, 0, {}) for hour in range(25)]
    assert forecast(samples, Room(GB, 76_000, inf))[:2] == (pytest.approx(76 * HOUR), "inodes")


def test_a_large_folder_is_counted_and_its_size_estimated(bus, tmp_path):
    inbox = bus.record("away").inbox
    before = measure(bus.home)
    for number in range(3000):
        (inbox / str(number)).write_bytes(b"x")
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "large").write_bytes(bytes(1 << 20))
    (bus.path / "link").symlink_to(tmp_path / "elsewhere")
    found = measure(bus.home)
    taken = sum(os.stat(path).st_blocks * 512 for path in inbox.iterdir())
    assert (found["inboxes"].files, found["inboxes"].largest) == (3000, "bus/agents/away/inbox")
    assert found["inboxes"].bytes - before["inboxes"].bytes == pytest.approx(taken, rel=0.05)
    assert found["other"].bytes - before["other"].bytes < 1 << 20
