"""A restored bus runs nothing that its original may have run."""

import time

import pytest

from cns_bridge import Agent
from cns_bridge.bus.backup.mark import MAY_HAVE_RUN
from cns_bridge.bus.dead.replay import dead_letters
from cns_bridge.bus.mailbox.timetable import Timed, timed_of
from tests.escalator.fleet import Fleet, take, tiers
from tests.nmi.rig import action, fire, heard, held, pulse, send_pulse, starts, state
from tests.pincher.triggers.rig import phases, trigger
from tests.support import PATIENCE, Bus, until


@pytest.fixture
def copy_of(tmp_path):
    copies = []

    def copy_of(bus, then=lambda: None):
        bus.connect("human").backup(tmp_path / "file")
        then()
        Agent.restore(tmp_path / "file", tmp_path / "copy")
        copies.append(Bus(tmp_path / "copy"))
        return copies[-1]

    yield copy_of
    for copy in copies:
        copy.close()


def test_orders_that_were_running_waiting_or_unsent_are_refused_and_new_ones_run(bus, copy_of):
    bus.configure(held("park", idempotent=True) + action("grip", "echo >> grip"))
    bus.configure('[nmi]\nbindings = {interact = "grip"}')
    human, pincher = bus.start("transport", "nmi").connect("human"), bus.connect("pincher")
    fire(pincher, "park")
    until(lambda: starts(bus, "park"))
    bus.kill("nmi")
    fire(pincher, "grip")
    until(lambda: list(bus.record("nmi").inbox.glob("*.json")))
    bus.stop("transport")
    send_pulse(human, "interact")

    copy = copy_of(bus).start("transport", "nmi")
    human = copy.connect("human")
    assert [heard(human).body.data["reason"] for _ in range(3)] == [MAY_HAVE_RUN] * 3
    assert (starts(copy, "park"), starts(copy, "grip")) == (1, 0)  # the first is in the backup
    assert pulse(human, "interact")["fulfillment_status"] == "Success"
    assert starts(copy, "grip") == 1


def test_a_timer_and_a_turn_that_fell_due_before_the_restore_do_not_act(bus, copy_of):
    bus.configure("".join(action(name, f"echo >> {name}", allow=["pir"]) for name in ("on", "off", "chime")))
    bus.configure(
        '[triggers.hall]\ntopic = "motion"\nfield = "seen"\nequals = true\naction = "on"\n'
        'then = { action = "off", after = "3s" }\n[schedules.bell]\nevery = "1h"\naction = "chime"'
    )
    bus.start("transport", "nmi", "pincher").connect("pir").publish("motion", data={"seen": True})
    until(lambda: starts(bus, "on"))
    for name in ("pincher", "transport"):
        bus.stop(name)
    (turn,) = bus.home.schedules.iterdir()
    timed = timed_of(turn.name)
    turn.rename(turn.with_name(Timed.at(time.time(), timed.label).name))

    copy = copy_of(bus, lambda: time.sleep(3)).start("transport", "nmi", "pincher")
    assert MAY_HAVE_RUN in heard(copy.connect("human")).text
    copy.connect("pir").publish("motion", data={"seen": True})
    until(lambda: starts(copy, "on") == 2)
    assert starts(copy, "chime") == 0


def test_a_command_on_its_way_is_a_dead_letter_and_a_ttl_does_not_start_again(bus, copy_of):
    bus.configure(f'[actions.drill]\nsend = "robot"\ntimeout = {PATIENCE}')
    inbox = bus.record("robot").inbox
    fire(bus.start("transport", "nmi").connect("pincher"), "drill")
    until(lambda: list(inbox.glob("*.json")))
    bus.stop("transport")
    bus.connect("ann").tell("robot", "stale", ttl=3)

    copy = copy_of(bus, lambda: time.sleep(3)).start("transport")
    assert heard(copy.connect("ann")).is_bounce
    assert copy.connect("robot").receive(0) is None
    assert MAY_HAVE_RUN in [found.letter.reason for found in dead_letters(copy.home)]


@pytest.mark.parametrize("yes_is", ["given later", "waiting"])
def test_an_open_confirmation_is_closed_and_a_new_one_runs(bus, copy_of, yes_is):
    bus.configure(action("unlock", "echo >> unlock", allow=["mic"], confirm="human", confirm_seconds="1h"))
    mic, human = bus.connect("mic"), bus.connect("human")
    fire(bus.start("transport", "nmi").connect("pincher"), "unlock", "mic")
    assert heard(mic).data["outcome"] == "waiting"
    request = heard(human)
    bus.stop("nmi")
    if yes_is == "waiting":
        human.reply(request, "yes")

    copy = copy_of(bus).start("transport", "nmi")
    mic, human = copy.connect("mic"), copy.connect("human")
    assert heard(mic).data["reason"] == MAY_HAVE_RUN
    if yes_is == "given later":
        human.reply(request, "yes")
    state(human)  # which nmi answers after the yes
    assert starts(copy, "unlock") == 0
    fire(copy.connect("pincher"), "unlock", "mic")
    human.reply(heard(human), "yes")
    until(lambda: starts(copy, "unlock") == 1)


def test_a_hold_that_ended_before_the_restore_is_reported_and_a_new_one_acts(bus, copy_of):
    bus.configure(action("horn", "echo >> horn", allow=["pir"]) + trigger("door", equals="open", hold="4s"))
    sensor = bus.start("transport", "pincher").connect("pir")
    sensor.publish("door", "open")
    assert phases(sensor) == {"door": "holding"}
    bus.stop("pincher")

    copy = copy_of(bus, lambda: time.sleep(4)).start("transport", "nmi", "pincher")
    assert MAY_HAVE_RUN in heard(copy.connect("human")).text
    assert starts(copy, "horn") == 0
    copy.connect("pir").publish("door", "open")
    until(lambda: starts(copy, "horn") == 1)


def test_a_models_choice_for_an_old_stimulus_does_not_run_and_for_a_new_one_does(bus, copy_of):
    settings = '[escalator]\nmodel_actions = ["stop"]\naction_seconds = "1h"\n'
    fleet = Fleet(bus, tiers() + action("stop", "true", allow=["asker"]) + settings)
    bus.connect("nmi")

    def question_on(bus, stimulus):
        data = {"sender": "asker", "stimulus_id": stimulus}
        bus.connect("pincher").send("query", data, stimulus, schema="cns/pulse/v1")
        return take(bus.connect("small"))

    def refusal_of(question):
        copy.connect("small").reply(question, "stopping", data={"confidence": 0.9, "action": "stop"})
        return take(copy.connect("asker")).data["action_refused"]

    old = question_on(bus, "rocks")
    fleet.settle()
    copy = copy_of(bus).start("transport", "escalator")
    assert refusal_of(old) == MAY_HAVE_RUN
    assert refusal_of(question_on(copy, "a reef")) is None
    assert take(copy.connect("nmi")).data["stimulus_id"] == "a reef"


@pytest.mark.parametrize("pincher_was", ["stopped", "behind a stopped transport"])
def test_a_model_cannot_act_on_a_stimulus_that_pincher_first_sees_after_the_restore(
    bus, copy_of, pincher_was
):
    settings = '[escalator]\nmodel_actions = ["stop"]\naction_seconds = "1h"\nlookup_timeout = 60\n'
    Fleet(bus, tiers() + action("stop", "true", allow=["asker"]) + settings)
    inbox = bus.record("pincher").inbox
    if pincher_was != "stopped":
        bus.stop("transport")
    bus.connect("asker").send("sense", {}, "rocks", destination_id="pincher")
    until(lambda: pincher_was != "stopped" or list(inbox.glob("*.json")))

    copy = copy_of(bus).start("transport", "escalator", "pincher")
    small, asker = copy.connect("small"), copy.connect("asker")
    small.reply(take(small), "stopping", data={"confidence": 0.9, "action": "stop"})
    assert take(asker).data["outcome"] == "novel"
    assert take(asker).data["action_refused"] in (MAY_HAVE_RUN, "the stimulus is too old to act on")


def test_what_actions_sent_is_held_back_but_not_an_alert_or_a_programs_mail(bus, copy_of):
    bus.configure(
        '[actions.nudge]\nsend = "robot"\nmessage = "toggle"\n'
        '[actions.lamp]\npublish = "lamp.set"\nmessage = "on"\n'
        '[actions.warn]\nsend = "human"\nmessage = "look out"\n' + action("report", "true")
    )
    robot = bus.start("transport", "nmi").connect("robot")
    robot.subscribe("lamp.set")
    bus.connect("action.report").tell("robot", "all is well")
    for name in ("nudge", "lamp", "warn"):
        fire(bus.connect("pincher"), name)
    until(lambda: len(list(bus.record("robot").inbox.glob("*.json"))) == 3)
    until(lambda: len(list(bus.record("human").inbox.glob("*.json"))) == 4)  # with the telemetry of each

    copy = copy_of(bus).start("transport")
    assert [packet.text for packet in copy.connect("robot").poll()] == ["all is well"]
    assert "look out" in [packet.text for packet in copy.connect("human").poll()]
    held_back = [found for found in dead_letters(copy.home) if found.letter.reason == MAY_HAVE_RUN]
    assert len(held_back) == 2
    for found in held_back:
        copy.cns("dead", "replay", found.letter.id)
    assert {heard(copy.connect("robot")).text for _ in held_back} == {"toggle", "on"}


def test_a_request_for_a_yes_no_longer_waits_in_the_inbox(bus, copy_of):
    bus.configure(action("unlock", "true", allow=["mic"], confirm="human", confirm_seconds="1h"))
    bus.connect("mic")
    fire(bus.start("transport", "nmi").connect("pincher"), "unlock", "mic")
    until(lambda: list(bus.record("human").inbox.glob("*.json")))

    copy = copy_of(bus)
    assert copy.connect("human").receive(0) is None
    assert [found.letter.reason for found in dead_letters(copy.home)] == [MAY_HAVE_RUN]
