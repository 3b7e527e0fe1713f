import time
from datetime import datetime
from pathlib import Path
from zoneinfo import TZPATH, ZoneInfo

import pytest

from cns_bridge.bus.mailbox.timetable import Timed, timed_among
from cns_bridge.errors import SettingsError
from cns_bridge.runtime.settings import settings_of
from cns_bridge.runtime.settings.later import ScheduleSettings
from tests.transport.later.passing import let_pass

ZONE = "America/Anchorage"


def turns(cron, start, count):
    schedule, found = ScheduleSettings(cron, ZONE, to="pilot"), []
    now = datetime.fromisoformat(start).timestamp()
    for _ in range(count):
        now = schedule.turn_after(now, None, None)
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


def local_turns(cron, zone, start, count):
    schedule, found = ScheduleSettings(cron, zone, to="pilot"), []
    now = datetime.fromisoformat(start).timestamp()
    for _ in range(count):
        now = schedule.turn_after(now, None, None)
        found.append(
            f"{datetime.fromtimestamp(now, zone and ZoneInfo(zone)).astimezone(zone and ZoneInfo(zone)):%d %T%z}"
        )
    return " ".join(found)


@pytest.mark.parametrize(
    ("cron", "zone", "start", "expected"),
    [
        ("0 30 2 * * *", "Europe/Berlin", "2027-03-27T12:00Z", "28 03:00:00+0200 29 02:30:00+0200"),
        ("0 30 2 * * *", "Europe/Berlin", "2027-10-30T12:00Z", "31 02:30:00+0200 01 02:30:00+0100"),
        (
            "5,9 0,30 2-3 * * *",
            "Europe/Berlin",
            "2027-03-27T12:00Z",
            "28 03:00:05+0200 28 03:00:09+0200 28 03:30:05+0200",
        ),
        ("7 30 1-3 * * *", "Europe/Berlin", "2027-10-31T00:00Z", "31 02:30:07+0200 31 03:30:07+0100"),
        (
            "7 */30 2 * * *",
            "Europe/Berlin",
            "2027-10-31T00:10Z",
            "31 02:30:07+0200 31 02:00:07+0100 31 02:30:07+0100",
        ),
        ("*/30 * * * * *", "Europe/Berlin", "2027-10-31T00:59Z", "31 02:59:30+0200 31 02:00:00+0100"),
        ("0 15 2 * * *", "Australia/Lord_Howe", "2027-10-02T00:00Z", "03 02:30:00+1100 04 02:15:00+1100"),
        ("*/30 9 * * *", "Australia/Lord_Howe", "2027-04-03T00:00Z", "04 09:00:00+1030 04 09:30:00+1030"),
        ("@daily", "America/Havana", "2027-03-13T12:00Z", "14 01:00:00-0400 15 00:00:00-0400"),
        ("@midnight", "America/Havana", "2027-11-06T12:00Z", "07 00:00:00-0400 08 00:00:00-0500"),
        ("@hourly", "UTC", "2027-01-01T00:10Z", "01 01:00:00+0000 01 02:00:00+0000"),
        (" @Weekly ", "UTC", "2027-01-01T00:10Z", "03 00:00:00+0000 10 00:00:00+0000"),
        ("*/60 */24 * * *", "UTC", "2027-01-01T00:10Z", "02 00:00:00+0000 03 00:00:00+0000"),
    ],
)
def test_seconds_and_nicknames_keep_the_rules_of_daylight_saving(cron, zone, start, expected):
    assert local_turns(cron, zone, start, expected.count(" ") // 2 + 1) == expected


TOKYO = next(str(path) for folder in TZPATH if (path := Path(folder, "Asia/Tokyo")).exists())


@pytest.mark.parametrize(
    ("tz", "start", "expected"),
    [
        *(
            (tz, "2027-03-27T12:00Z", "28 02:30:00+0900 29 02:30:00+0900")
            for tz in ("JST-9", "<+09>-9", "Asia/Tokyo", ":Asia/Tokyo", TOKYO, f":{TOKYO}")
        ),
        ("", "2027-03-27T12:00Z", "28 02:30:00+0000 29 02:30:00+0000"),
        ("CET-1CEST,M3.5.0,M10.5.0/3", "2027-03-27T12:00Z", "28 03:00:00+0200 29 02:30:00+0200"),
        ("CET-1CEST,M3.5.0,M10.5.0/3", "2027-10-30T12:00Z", "31 02:30:00+0200 01 02:30:00+0100"),
    ],
)
def test_the_machines_zone_is_read_from_any_form_of_tz(monkeypatch, tz, start, expected):
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", tz)
            assert local_turns("30 2 * * *", None, start, 2) == expected
    finally:
        time.tzset()


@pytest.mark.parametrize("off_by", [-60, 3600])
def test_a_turn_that_was_planned_in_another_zone_is_corrected_and_not_sent(post, off_by):
    hour = (time.gmtime().tm_hour + 12) % 24
    post.bus.configure(f'[schedules.watch]\ncron = "0 {hour} * * *"\ntimezone = "UTC"\nto = "bob"')
    post.step()
    post.stop()
    folder = post.bus.home.schedules
    (right,) = timed_among(path.name for path in folder.iterdir())
    (folder / right.name).rename(folder / Timed.at(time.time() + off_by, right.label, on_wall=True).name)
    post.step()
    post.drain()
    assert (post.mail("bob"), [path.name for path in folder.iterdir()]) == ([], [right.name])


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
        ('cron = "*/90 * * * *"\nto = "a"', 'minute field.*every = "90m"'),
        ('cron = "*/61 * * * * *"\nto = "a"', 'second field.*every = "61s"'),
        ('cron = "0 1,2-20/36 * * *"\nto = "a"', 'hour field.*every = "36h"'),
        ('cron = "0 0 */45 * *"\nto = "a"', 'day field.*every = "45d"'),
        ('cron = "0 0 1 */18 *"\nto = "a"', "month field.*every"),
        ('cron = "0 0 * * MON/14"\nto = "a"', 'weekday field.*every = "14d"'),
        ('cron = "@reboot"\nto = "a"', "not one of @hourly"),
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
