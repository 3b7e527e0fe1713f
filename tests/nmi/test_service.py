import pytest

from cns_bridge import BounceError
from cns_bridge.nmi import Constraint
from tests.nmi.rig import action, fire, heard, held, pulse, send_pulse, starts, state
from tests.support import PATIENCE, until


def start(bus, settings, *agents):
    bus.configure(settings)
    connected = [bus.connect(name) for name in agents]
    bus.start("transport", "nmi")
    return connected


def test_a_reflex_answers_its_sensor_and_acts_only_when_allowed_and_in_time(bus):
    settings = action("brake", "echo >> brake; cat", allow=["Bumper"])
    pincher, bumper, guest, hermes = start(bus, settings, "pincher", "bumper", "guest", "hermes")

    command, reply = fire(pincher, "brake", "bumper"), heard(bumper)
    data = reply.body.data
    assert (reply.header.correlation_id, reply.body.schema) == (
        command.body.data["stimulus_id"],
        "cns/telemetry/v1",
    )
    assert (data["fulfillment_status"], data["reflex"], data["match"]) == ("Success", "stop", "exact")
    assert data["caused_by"] == [command.header.packet_id]
    assert data["sensor_data"]["extras"]["stimulus"] == "halt; $(now)"

    fire(pincher, "brake", "guest")
    refusal = heard(guest)
    assert refusal.is_bounce and "allow under [actions.brake]" in refusal.body.message

    fire(pincher, "break", "bumper")
    assert "did you mean 'brake'" in heard(bumper).body.data["reason"]

    late = fire(pincher, "brake", "bumper", lasts=-1).body.data["stimulus_id"]
    assert heard(bumper).body.data["fulfillment_status"] == "Failure"
    novel = heard(hermes)
    assert (novel.body.message, novel.body.data["stimulus_id"]) == ("halt; $(now)", late)
    hermes.reply(novel, "carry on")
    answer = heard(bumper)
    assert (answer.body.message, answer.header.correlation_id) == ("carry on", late)

    assert (starts(bus, "brake"), state(bumper)["state"]) == (1, "idle")
    assert bus.metric("nmi", "cns_reflex_latency_seconds_count") == 3
    assert 'cns_reflex_latency_seconds_bucket{le="0.05"}' in bus.metrics("nmi")
    assert bus.metric("nmi", 'cns_pulses_total{status="Failure"}') == 2


def test_what_is_refused_bounces_with_the_cause(bus):
    settings = action("grip", "true") + '[nmi]\nallow = ["planner"]\nbindings = {Interact = "grip"}'
    planner, guest = start(bus, settings, "planner", "guest")
    with pytest.raises(BounceError, match=r"allow under \[nmi\]"):
        pulse(guest, "rest")
    with pytest.raises(BounceError, match=r"allow under \[actions.grip\]"):
        pulse(planner, "interact")
    with pytest.raises(BounceError, match="did you mean 'constraints'"):
        planner.ask("nmi", data={"intent_type": "rest", "constraint": []}, timeout=PATIENCE)
    fire(planner, "grip", "human")
    assert "only pincher and escalator" in heard(planner).body.message
    assert pulse(planner, "observe")["fulfillment_status"] == "Success"


def test_slow_actions_are_bounded_and_hold_up_no_reflex(bus):
    settings = (
        held("haul", workers=2)
        + action("brake", "true")
        + '[nmi]\nmax_waiting = 2\nbindings = {interact = "haul"}'
    )
    human, pincher = start(bus, settings, "human", "pincher")
    for _ in range(3):
        send_pulse(human, "interact")
    assert (
        pulse(human, "interact", constraints=[Constraint.time_budget(0.3)])["fulfillment_status"] == "ReThink"
    )
    send_pulse(human, "interact")
    assert "max_waiting = 2" in pulse(human, "interact")["reason"]
    for name in (None, "brake"):
        fire(pincher, name)
        assert heard(human).body.data["fulfillment_status"] == "Success"
    fire(pincher, "haul")
    until(lambda: starts(bus, "haul") == 3)
    assert [state(human)[key] for key in ("state", "actions_running", "actions_waiting")] == ["acting", 3, 2]
    (bus.path / "go").touch()
    assert [heard(human).body.data["fulfillment_status"] for _ in range(5)] == ["Success"] * 5
    assert (starts(bus, "haul"), state(human)["state"]) == (5, "idle")


def test_an_agent_decides_by_its_reply_its_bounce_or_its_silence(bus):
    settings = f"""
        [actions.drive]
        send = "motor"
        timeout = {PATIENCE}
        [actions.nudge]
        send = "motor"
        timeout = 0.1
        [actions.lost]
        send = "nobody"
        timeout = {PATIENCE}
    """
    human, pincher, motor, guest = start(bus, settings, "human", "pincher", "motor", "guest")

    fire(pincher, "drive")
    request = heard(motor)
    assert (request.body.message, request.body.data["sender"]) == ("drive", "human")
    guest.send(
        "response", {"status": "failed"}, destination_id="nmi", correlation_id=request.header.packet_id
    )
    state(guest)
    motor.reply(request, '{"velocity": 2}', data={"status": "blocked"})
    frame = heard(human).body.data
    assert (frame["fulfillment_status"], frame["sensor_data"]["velocity"]) == ("ReRoute", 2)

    fire(pincher, "drive")
    motor.reader.claim(PATIENCE).fail("overheated")
    assert "overheated" in heard(human).body.data["reason"]

    fire(pincher, "lost")
    assert "nobody did not take it" in heard(human).body.data["reason"]

    fire(pincher, "nudge")
    frame = heard(human).body.data
    assert (frame["fulfillment_status"], frame["may_have_run"], frame["state"]) == ("Failure", True, "error")


def test_hermes_gets_one_alert_even_across_a_restart(bus):
    human, hermes = start(bus, "[nmi]\nenergy = 1\nrecovery_per_second = 0", "human", "hermes")
    for _ in range(8):
        pulse(human, "reflex", gravity=1)
    assert bus.metric("nmi", "cns_tension") == 1
    bus.kill("nmi")
    bus.start("nmi")
    assert pulse(human, "reflex", gravity=1)["tension_at_execution"] == 1
    assert [packet.header.intent for packet in hermes.poll()] == ["alert"]


def test_readings_too_large_for_a_packet_do_not_cost_the_telemetry(bus):
    settings = action("scan", "head -c 3000 /dev/zero") + "[limits]\nmax_packet_bytes = 4096"
    human, pincher = start(bus, settings, "human", "pincher")
    fire(pincher, "scan")
    frame = heard(human).body.data
    assert frame["fulfillment_status"] == "Success"
    assert "max_packet_bytes" in frame["sensor_data"]["extras"]["dropped"]
