"""A restored bus runs nothing that its original may have run."""

import time

import pytest

from cns_bridge import Agent
from cns_bridge.bus.backup.mark import MAY_HAVE_RUN
from cns_bridge.bus.dead.replay import dead_letters
from cns_bridge.bus.mailbox.timetable import Timed, timed_of
from tests.nmi.rig import action, fire, heard, held, pulse, send_pulse, starts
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
