"""The poller watches a made-up disk through made-up days, and `human` is told in time."""

import json
import os
import time
from types import SimpleNamespace

import pytest

from cns_bridge.bus.disk import outlook
from cns_bridge.bus.disk.forecast import DAY, HOUR
from cns_bridge.poller import disk_watch
from cns_bridge.runtime.metrics import Metrics
from tests.support import until

GB = 10**9


class Days:
    def __init__(self, bus, monkeypatch):
        self.bus, self.now, self.free, self.metrics = bus, 0.0, 10 * GB, Metrics()
        clock = SimpleNamespace(monotonic=lambda: self.now, thread_time=time.thread_time)
        monkeypatch.setattr(disk_watch, "time", clock)
        monkeypatch.setattr(outlook, "os", SimpleNamespace(statvfs=self.statvfs))
        self.boot()

    def statvfs(self, path):
        return os.statvfs_result((1, 1, 30 * GB, 0, int(self.free), 0, 0, 0, 0, 0))

    def boot(self):
        """With no orderly end, and a monotonic clock that starts again."""
        self.now = 0.0
        self.watch = disk_watch.DiskWatch(self.bus.connect("poller"), self.metrics, None)

    def run(self, days, gb_a_day):
        for _ in range(round(days * 24)):
            self.now += HOUR
            self.free -= gb_a_day * GB / 24
            self.watch.tend()

    def alerts(self):
        files = sorted(self.bus.record("poller").outbox.glob("*.json"))
        return [json.loads(file.read_bytes())["body"] for file in files]


@pytest.fixture
def days(bus, monkeypatch):
    return Days(bus, monkeypatch)


def test_human_is_told_with_a_week_left_and_on_the_last_day_through_restarts(days):
    for _ in range(19):
        days.run(1, 0.5)
        days.boot()
    days.run(0.9, 0.5)
    week, day = days.alerts()
    assert 7 <= week["data"]["days_until_full"] <= 8 and "be full in 8 days" in week["message"]
    assert day["data"]["days_until_full"] <= 1
    assert "files outside the home" in week["message"]
    sample = days.metrics.registry.get_sample_value
    assert sample("cns_disk_full_in_seconds") == pytest.approx(0.1 * DAY, rel=0.2)
    assert sample("cns_disk_forecast_settled") == 1


def test_a_new_shortage_is_told_after_room_was_made(days):
    days.run(4, 1)
    days.free += 10 * GB
    days.run(4, 1)
    assert len(days.alerts()) == 1
    days.run(5, 1)
    assert len(days.alerts()) == 2


def test_a_disk_that_is_nearly_full_is_told_of_with_no_trend_and_once(days):
    days.free = 0.1 * GB
    days.run(3, 0)
    (alert,) = days.alerts()
    assert "nearly full" in alert["message"]


@pytest.mark.parametrize("damage", ["", "[]", '{"samples": [[1]], "warned": 3}'])
def test_a_damaged_file_starts_the_forecast_afresh(days, damage):
    (days.bus.home.state_of("poller") / "disk.json").write_text(damage)
    days.boot()
    days.run(3, 1)
    assert len(days.alerts()) == 1


def test_status_and_doctor_show_the_forecast_and_name_what_grows(days):
    bus, free = days.bus, os.statvfs(days.bus.path).f_bavail * os.statvfs(days.bus.path).f_frsize
    assert bus.json("status")["disk"]["days_until_full"] is None
    days.free, inbox = free * 1.2, bus.record("away").inbox
    days.run(1.25, free / GB / 5)
    for number in range(300):
        (inbox / f"{number}.uscp.json").write_bytes(bytes(1000))
    shown = bus.cns("status").stdout
    assert "Warning: the disk is filling" in shown and "be full in 5 days" in shown
    assert "most is in bus/agents/away/inbox" in shown
    report = bus.json("doctor", code=1)
    assert report["disk"]["days_until_full"] == pytest.approx(5, rel=0.1)
    assert (report["disk"]["growing"], report["disk"]["parts"]["inboxes"]["files"]) == (["inboxes"], 300)
    assert next(check["status"] for check in report["checks"] if check["name"] == "disk") == "warning"


def test_a_running_poller_shows_what_the_home_holds(bus):
    (bus.record("away").inbox / "waiting").touch()
    bus.start("poller")
    until(lambda: bus.metric("poller", 'cns_home_files{part="inboxes"}') == 1)
    until((bus.home.state / "poller" / "disk.json").exists)
