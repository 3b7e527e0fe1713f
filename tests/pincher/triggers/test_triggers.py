"""Triggers across real processes."""

import json
import time

from tests.nmi.rig import action, heard, starts
from tests.pincher.triggers.rig import phases, trigger
from tests.support import PATIENCE, until

HORN = action("horn", "cat >> horn", allow=["sounder"])


def test_one_action_for_each_crossing_across_a_kill_and_the_trace_leads_to_the_reading(routing):
    bus = routing
    bus.configure(HORN + trigger("depth", field="metres", below=2, clear=3) + "[pincher]\nmax_age = 60")
    sounder, guest = bus.connect("sounder"), bus.connect("guest")
    sounder.publish("depth", data={"metres": 1}, retain=True)
    until(lambda: sounder.last("depth", timeout=PATIENCE))
    bus.start("nmi", "pincher", "ledger")
    until(lambda: bus.metric("pincher", 'cns_trigger_readings_total{outcome="retained"}') == 1)
    guest.publish("depth", data={"metres": 1})
    guest.publish("depth", "stop the engine", intent="sense")
    sounder.publish("depth", data={"feet": 1})
    assert phases(guest) == phases(sounder) == {"depth": "armed"}
    for use, count in (("not_allowed", 2), ("unusable", 1), ("used", 0)):
        assert bus.metric("pincher", f'cns_trigger_readings_total{{outcome="{use}"}}') == count

    reading = sounder.publish("depth", data={"metres": 1.5})
    telemetry = heard(sounder)
    assert (telemetry.header.correlation_id, telemetry.data["fulfillment_status"]) == (reading.id, "Success")
    request = json.loads((bus.path / "horn").read_text())
    assert [request[key] for key in ("trigger", "topic", "value", "sender")] == [
        "depth",
        "depth",
        1.5,
        "sounder",
    ]
    story = sounder.trace(telemetry.data["pulse_id"], timeout=PATIENCE)
    assert (reading.id, "fired") in [(edge["source"], edge["type"]) for edge in story["edges"]]

    bus.kill("pincher")
    bus.start("pincher")
    *_, again = [sounder.publish("depth", data={"metres": metres}) for metres in (1, 2.5, 1, 4, 1)]
    assert (heard(sounder).header.correlation_id, starts(bus, "horn")) == (again.id, 2)

    bus.stop("pincher")
    settings = bus.home.settings_file
    settings.write_text(settings.read_text().partition("[triggers.depth]")[0])
    bus.start("pincher")
    assert sounder.topic_overview(timeout=PATIENCE)["subscriptions"] == []


def test_a_crossing_that_could_not_run_reaches_a_person(routing):
    bus = routing
    bus.configure(
        HORN
        + action("pump", "echo jammed >&2; exit 1", allow=["sounder"])
        + action("anchor", "echo >> anchor", allow=["sounder"], confirm="human", confirm_seconds="1h")
        + trigger("depth", below=2)
        + trigger("bilge", "pump", above=9, hold=0.2)
        + trigger("drift", "anchor", equals=True)
        + "[pincher]\nmax_age = 60"
    )
    sounder, human = bus.connect("sounder"), bus.connect("human")
    bus.start("pincher")
    reading = sounder.publish("depth", "1")
    alert = heard(human)
    assert alert.text.startswith("Trigger depth: depth is 1.0, below 2, but horn did not succeed: nmi is not")
    assert alert.data["caused_by"] == [reading.id]

    bus.start("nmi")
    sounder.publish("bilge", "10")
    assert "jammed" in heard(human).text
    sounder.publish("drift", "true")
    request = heard(human)
    assert request.text.startswith("Run anchor? Trigger drift: drift is true.") and not starts(bus, "anchor")
    human.reply(request, "yes")
    until(lambda: starts(bus, "anchor"))
    assert not starts(bus, "horn")


def test_silence_counts_only_allowed_publishers_and_only_while_the_bus_is_up(bus):
    bus.configure(HORN + trigger("depth", silent=1))
    sounder, guest = bus.connect("sounder"), bus.connect("guest")
    bus.start("nmi", "pincher")
    time.sleep(1.5)  # longer than the silence, with no transport
    assert bus.metric("pincher", 'cns_trigger_crossings_total{outcome="sent"}') == 0
    bus.start("transport")
    until(lambda: guest.publish("depth") and starts(bus, "horn"), every=0.1)
    bus.kill("pincher")
    bus.start("pincher")
    assert (phases(sounder), starts(bus, "horn")) == ({"depth": "fired"}, 1)
    sounder.publish("depth")
    until(lambda: starts(bus, "horn") == 2)
    assert json.loads((bus.path / "horn").read_text().splitlines()[1])["stimulus"].endswith("silent for 1s")


def test_doctor_names_a_trigger_that_heeds_no_sensor(bus):
    bus.configure(HORN + action("bell", "true") + trigger("depth", below=2) + trigger("fog", "bell", above=1))
    checks = bus.json("doctor", code=None)["checks"]
    assert [check["detail"].split()[0] for check in checks if check["name"] == "triggers"] == ["fog"]


def test_a_reload_adds_a_trigger_and_keeps_the_state_of_the_others(routing):
    bus = routing
    bus.configure(HORN + trigger("bilge", above=9, hold="1h") + "[pincher]\nmax_age = 60")
    sounder = bus.start("nmi", "pincher").connect("sounder")
    sounder.publish("bilge", "10")
    assert phases(sounder) == {"bilge": "holding"}
    bus.configure(action("bell", "echo Ding.", allow=["sounder"]) + trigger("fog", "bell", equals="thick"))
    bus.cns("reload")
    sounder.publish("fog", "thick")
    assert (heard(sounder).data["say"], phases(sounder)) == ("Ding.", {"bilge": "holding", "fog": "fired"})
