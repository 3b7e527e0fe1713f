"""A command that the bus runs does not speak as `human`."""

import json
import time

from cns_bridge.nmi.speakers import Speakers
from cns_bridge.protocol.names import is_legal, name_of_action
from tests.support import CNS, PATIENCE, until


def test_actions_and_the_notify_command_have_names_of_their_own(bus):
    bus.configure(f"""
        [actions.pump]
        run = {json.dumps([CNS, "send", "ann", "pumping"])}
        [actions.told]
        run = {json.dumps([CNS, "send", "ann", "told", "--as", "ann"])}
        [nmi]
        bindings = {{ interact = "pump", observe = "told" }}
        [escalator]
        notify = {json.dumps([CNS, "send", "ann", "look"])}
    """)
    ann = bus.start("transport", "nmi", "escalator").connect("ann")
    for intent, sender in {"interact": "action.pump", "observe": "ann"}.items():
        bus.cns("pulse", intent)
        assert ann.receive(PATIENCE).sender == sender
    assert not bus.home.registry.has("action.told")
    ann.tell("human", "news")
    assert ann.receive(PATIENCE).sender == "notify.command"


def test_every_action_has_a_legal_name():
    assert all(is_legal(name_of_action(action)) for action in ("Lamp On", "é", "x" * 99, "a."))


def test_replies_that_a_command_leaves_are_cleared_once_it_has_ended(bus, tmp_path):
    script = f"{CNS} send ann pumping; until [ -e {tmp_path}/go ]; do sleep 0.1; done; {CNS} recv --json"
    bus.configure(f"""
        [actions.pump]
        run = {json.dumps(["sh", "-c", script])}
        timeout = {PATIENCE}
        [nmi]
        bindings = {{ interact = "pump" }}
    """)
    ann, inbox = bus.start("transport", "nmi").connect("ann"), bus.record("action.pump").inbox
    pulse = bus.spawn(CNS, "pulse", "interact")
    told = ann.receive(PATIENCE)
    for _ in range(100):
        ann.reply(told, "noted")
    ann.tell("action.pump", "for the next run")
    until(lambda: len(list(inbox.glob("*.json"))) == 101)
    (tmp_path / "go").touch()
    pulse.wait(PATIENCE)
    until(lambda: len(list(inbox.glob("*.json"))) == 1)
    assert bus.connect("action.pump").receive(PATIENCE).text == "for the next run"


def test_a_running_command_keeps_its_replies(bus):
    bus.record("action.pump")
    speaker, ann = bus.start("transport").connect("action.pump"), bus.connect("ann")
    told = speaker.tell("ann", "pumping")
    ann.reply(told, "to the run that ended")
    until(speaker.reader.waiting)
    time.sleep(0.1)
    began = time.monotonic()
    time.sleep(0.1)
    ann.reply(told, "to the run that goes on")
    until(lambda: len(speaker.reader.waiting()) == 2)
    speakers = Speakers(bus.home, print)
    speakers.note_command_ended("action.pump")
    until(lambda: speakers.read_mail(lambda: {"action.pump": began}) and len(speaker.reader.waiting()) < 2)
    assert speaker.receive(0).text == "to the run that goes on"
