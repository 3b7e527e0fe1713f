"""Triggers while the transport and pincher are away."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from cns_bridge.bus.timing.clock import Setting
from tests.nmi.rig import action, heard, starts
from tests.pincher.triggers.rig import phases, trigger
from tests.support import until

ACTIONS = action("horn", "echo >> horn", allow=["sounder"]) + action("bell", "echo >> bell", allow=["*"])


def start(bus, *triggers, max_age=600):
    bus.configure(ACTIONS + "".join(triggers) + f"[pincher]\nmax_age = {max_age}")
    sounder, human = bus.connect("sounder"), bus.connect("human")
    bus.start("transport", "nmi", "pincher")
    return sounder, human


def test_readings_from_an_outage_of_the_transport_end_a_hold_and_sound_an_alarm(bus):
    sounder, human = start(bus, trigger("depth", below=2), trigger("door", "bell", equals="open", hold=4))
    sounder.publish("door", "open")
    until(lambda: phases(sounder)["door"] == "holding")
    bus.kill("transport")
    sounder.send_many(["ahead of the readings"] * 300, destination_id="sounder")
    sounder.publish("door", "shut")
    sounder.publish("depth", "1")
    time.sleep(4)  # the hold
    bus.start("transport")
    until(lambda: starts(bus, "horn"))
    assert (phases(human), starts(bus, "bell")) == ({"depth": "fired", "door": "armed"}, 0)


@pytest.mark.parametrize("away", ["transport", "pincher"])
def test_readings_that_expire_on_their_way_end_a_hold_and_are_reported(bus, away):
    sounder, human = start(bus, trigger("depth", below=2), trigger("door", "bell", equals="open", hold=4))
    sounder.publish("door", "open")
    until(lambda: phases(sounder)["door"] == "holding")
    bus.stop(away)
    bus.connect("logger").subscribe("depth")
    sounder.publish("door", "shut", ttl=0.5)
    late = sounder.publish("depth", "1", ttl=0.5)
    time.sleep(4)  # the hold, and the transport's removal of what has expired
    bus.start(away)
    assert heard(human).data["caused_by"] == [late.id]
    assert (phases(human), starts(bus, "bell"), starts(bus, "horn")) == (
        {"depth": "armed", "door": "armed"},
        0,
        0,
    )
    assert "logger: expired" in bus.cns("trace", late.id).stdout


def test_a_hold_completes_after_a_stop_that_is_longer_than_max_age(bus):
    sounder, _ = start(bus, trigger("door", equals="open", hold=3), max_age=3)
    sounder.publish("door", "open")
    until(lambda: phases(sounder)["door"] == "holding")
    for name in ("pincher", "transport"):
        bus.stop(name)
    time.sleep(3.1)  # max_age, and the hold
    bus.start("transport", "pincher")
    until(lambda: starts(bus, "horn") == 1)


def test_stale_crossings_are_gathered_in_a_report_that_outlives_a_kill_and_the_trigger_stays_armed(bus):
    sounder, human = start(bus, trigger("depth", below=2), max_age=3)
    bus.kill("pincher")
    readings = [sounder.publish("depth", metres) for metres in ["1", "0", "5", "1", "5", "1"]]
    time.sleep(3.1)  # max_age
    bus.start("pincher")
    assert phases(sounder) == {"depth": "armed"}
    bus.kill("pincher")
    bus.start("pincher")
    causes = set()
    while len(causes) < 3:
        alert = heard(human)
        assert "max_age is 3 s" in alert.text and alert.data["count"] == len(alert.data["caused_by"])
        causes.update(alert.data["caused_by"])
    assert (causes, starts(bus, "horn")) == ({readings[n].id for n in (0, 3, 5)}, 0)
    until(lambda: sounder.publish("depth", "1") and starts(bus, "horn"), every=0.3)


def test_a_reading_that_waited_through_a_reboot_has_no_known_age(bus):
    sounder, human = start(bus, trigger("depth", below=2))
    bus.stop("transport")
    sounder.publish("depth", "1")
    clock = bus.home.state / "clock"
    clock.write_bytes(Setting.read(clock)._replace(origin="another boot").to_bytes())
    bus.start("transport")
    assert "its age is not known" in heard(human).text and not starts(bus, "horn")


def test_an_overtaken_reading_is_reported_and_changes_nothing(bus):
    sounder, human = start(bus, trigger("depth", below=2))
    bus.kill("pincher")
    sounder.publish("depth", "1", priority="low")
    sounder.publish("depth", "5", priority="critical")
    until(lambda: len(list(bus.record("pincher").inbox.glob("*.uscp.json"))) == 2)
    bus.start("pincher")
    assert "a newer reading" in heard(human).text
    assert (phases(human), starts(bus, "horn")) == ({"depth": "armed"}, 0)


def test_a_trigger_that_can_use_no_reading_is_reported_once_and_fails_doctor(bus):
    def faults():
        checks = bus.json("doctor", code=None)["checks"]
        return [one["detail"] for one in checks if (one["name"], one["status"]) == ("triggers", "fault")]

    sounder, human = start(bus, trigger("depth", field="metres", below=2))
    sounder.publish("depth", data={"feet": 1})
    assert heard(human).text.endswith("it has no metres: its keys are feet")
    until(faults)  # the alert is sent before the fault is saved
    bus.kill("pincher")
    bus.start("pincher")
    (shown,) = bus.lines("triggers")
    assert (shown["last_reading"]["topic"], shown["why"]) == ("depth", "it has no metres: its keys are feet")
    sounder.publish("depth", data={"feet": 2})
    assert faults() == ["depth can use none of its readings: it has no metres: its keys are feet"]
    sounder.publish("depth", data={"metres": 9})
    assert (phases(sounder), faults(), human.receive()) == ({"depth": "armed"}, [], None)


@pytest.mark.parametrize(("state", "phase"), [("of format 1", "fired"), ("{", "armed"), ("[]", "armed")])
def test_a_store_of_format_1_opens_and_a_state_that_cannot_be_read_stops_nothing(bus, state, phase):
    fired = {"watches": ["depth", None, "below", 2.0], "phase": "fired", "elapsed": 0.0, "at": 1.0}
    fired["last"] = ["r", "sounder", "normal", 1.0]
    with closing(sqlite3.connect(bus.home.state_of("pincher") / "triggers.sqlite")) as db, db:
        db.executescript("""
            CREATE TABLE triggers (name TEXT PRIMARY KEY, state TEXT);
            CREATE TABLE crossings (number INTEGER PRIMARY KEY, id TEXT UNIQUE, command TEXT, sent INTEGER);
            PRAGMA user_version = 1;
        """)
        db.execute(
            "INSERT INTO triggers VALUES ('depth', ?)", [state.replace("of format 1", json.dumps(fired))]
        )
    sounder, _ = start(bus, trigger("depth", below=2))
    assert phases(sounder) == {"depth": phase}
    sounder.publish("depth", "5")
    sounder.publish("depth", "1")
    until(lambda: starts(bus, "horn") == 1)
