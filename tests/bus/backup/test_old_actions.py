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
