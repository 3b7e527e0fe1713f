from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from cns_bridge.errors import SettingsError
from cns_bridge.runtime.settings import settings_of
from cns_bridge.runtime.settings.later import ScheduleSettings
from tests.later.passing import let_pass

ZONE = "America/Anchorage"


def turns(cron, start, count):
    schedule, found = ScheduleSettings(cron, ZONE, to="pilot"), []
    now = datetime.fromisoformat(start).timestamp()
    for _ in range(count):
        now = schedule.turn_after(now, None)
        found.append(f"{datetime.fromtimestamp(now, ZoneInfo(ZONE)):%d %H:%M %Z}")
    return found


def test_a_time_that_spring_skips_runs_at_the_change():
    assert turns("30 2 * * *", "2027-03-13T12:00-09:00", 2) == ["14 03:00 AKDT", "15 02:30 AKDT"]
    assert turns("0 * * * *", "2027-03-14T00:30-09:00", 3) == [
        "14 01:00 AKST",
        "14 03:00 AKDT",
        "14 04:00 AKDT",
    ]


def test_a_time_that_autumn_repeats_runs_once():
    assert turns("30 1 * * *", "2027-11-06T12:00-08:00", 2) == ["07 01:30 AKDT", "08 01:30 AKST"]
    assert turns("30 1 * * *", "2027-11-07T01:10-09:00", 1) == ["08 01:30 AKST"]
    assert turns("0 * * * *", "2027-11-07T00:30-08:00", 3) == [
        "07 01:00 AKDT",
        "07 01:00 AKST",
        "07 02:00 AKST",
    ]


@pytest.mark.parametrize("times", ['every = "200d"', 'cron = "0 0 1 1 *"'])
def test_any_number_of_missed_turns_give_one_packet(post, times):
    post.bus.configure(f'[schedules.watch]\n{times}\nto = "bob"\nmessage = "report"\ndata = {{deck = 2}}')
    post.step()
    post.stop()
    let_pass(post.bus.home, 5 * 366 * 86400)
    for _ in range(2):
        post.step()
        post.drain()
        post.stop()
    (packet,) = post.mail("bob")
    assert (packet["body"]["message"], packet["body"]["data"]) == ("report", {"deck": 2})


def test_it_repeats_and_one_that_cannot_run_holds_up_no_other(post):
    post.bus.configure('[schedules.lost]\nevery = 0.1\nto = "bob"\nsender = "nobody"')
    post.bus.configure('[schedules.beat]\nevery = 0.1\nto = "bob"\nsender = "ann"')
    post.until(lambda: len(post.mail("bob")) >= 3)
    assert {packet["header"]["origin_id"] for packet in post.mail("bob")} == {"ann"}


def test_new_times_drop_the_turn_that_was_planned(post):
    settings = post.bus.home.settings_file
    post.bus.configure('[schedules.watch]\nevery = "1h"\nto = "bob"')
    post.step()
    post.stop()
    settings.write_text(settings.read_text().replace('every = "1h"', 'every = "9h"'))
    let_pass(post.bus.home, 7200)
    post.step()
    post.drain()
    assert (post.mail("bob"), len(list(post.bus.home.schedules.iterdir()))) == ([], 1)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('cron = "61 * * * *"\nto = "a"', "not a cron line .bad minute"),
        ('cron = "0 0 31 2 *"\nto = "a"', "not a cron line"),
        ('cron = ""\nto = "a"', "not a cron line"),
        ('cron = "0 0 * * *"\ntimezone = "Mars/Olympus"\nto = "a"', "not a zone"),
        ('cron = "0 0 * * *"\ntimezone = "../x"\nto = "a"', "not a zone"),
        ('cron = "0 0 * * *"\nevery = 5\nto = "a"', "either cron"),
        ('every = 0\nto = "a"', "at least 0.1"),
        ("every = 5", "either to"),
        ('every = 5\nto = "a b"', "not a legal"),
        ('every = 5\nto = "a"\ndata = {day = 2030-01-31}', "date"),
    ],
)
def test_a_fault_is_named(bus, table, cause):
    bus.configure(f"[schedules.watch]\n{table}")
    with pytest.raises(SettingsError, match=rf"schedules\.watch.*{cause}"):
        settings_of(bus.home)
