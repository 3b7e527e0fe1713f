"""Actions that need no program, set off by real triggers and reflexes."""

import json

import pytest

from tests.nmi.rig import action, fire, heard
from tests.pincher.triggers.rig import trigger
from tests.support import PATIENCE, until

TEMPERATURE = """
[actions.temperature]
read = "house.{area}.climate"
say = "It is {temperature} degrees in the {area}."
"""


def start(bus, settings, *names):
    bus.configure(settings + "\n[pincher]\nmax_age = 600")
    agents = list(map(bus.connect, names))
    bus.start("transport", "nmi", "pincher")
    return agents


def test_a_publication_has_the_actions_name_and_rights_and_is_traced_to_its_reading(bus):
    settings = """
        [actions.lamp]
        publish = "house.{room}.lamp"
        data = { on = "{value}", why = "{topic}" }
        allow = ["pir"]
        [actions.tell]
        send = "human"
        message = "{topic}: {why}"
        allow = ["action.lamp"]
        [topics."house.safe.*"]
        publishers = ["owner"]
    """
    settings += trigger("motion", "lamp", field="seen", equals=True, each=True)
    settings += trigger("lit", "tell", topic="house.*.lamp", field="on", equals=True)
    pir, lamp, human = start(bus, settings, "pir", "lamp", "human")
    lamp.subscribe("house.**")
    motion = pir.publish("motion", data={"seen": True, "room": "Hall.*", "topic": "forged"})
    command = heard(lamp)
    assert (command.topic, command.sender) == ("house.hall_-2a.lamp", "action.lamp")
    assert command.data == {"on": True, "why": "motion"}
    assert heard(human).text == "house.hall_-2a.lamp: motion"
    assert motion.id in json.dumps(bus.json("trace", command.id))

    pir.publish("motion", data={"seen": True, "room": "safe"})
    assert "action.lamp may not publish on house.safe.lamp" in heard(human).text
    pir.publish("motion", data={"seen": True})
    assert "there is no value for {room}" in heard(human).text


@pytest.mark.parametrize(
    "table",
    [
        '[actions.echo]\npublish = "loop"\nmessage = "go"\nallow = ["*"]\n',
        action("echo", "cns publish loop go", allow=["*"]),
    ],
    ids=["publish", "command"],
)
def test_a_rule_that_feeds_itself_is_stopped_and_reported(bus, table):
    ann, human = start(bus, table + trigger("loop", "echo", equals="go", each=True), "ann", "human")
    ann.publish("loop", "go")
    assert "8 rules in a row" in human.receive(4 * PATIENCE).text
    assert [one["published"] for one in ann.topics("loop")] == [9]


def test_a_reflex_that_feeds_itself_is_stopped_and_reported(bus):
    (human,) = start(bus, '[actions.echo]\nsend = "pincher"\nmessage = "go"\nallow = ["*"]', "human")
    human.teach("echo", "go", action="echo")
    human.sense("go")
    assert "8 rules in a row" in heard(human).text
    until(lambda: not list(bus.record("action.echo").inbox.glob("*.json")))


def test_a_command_is_given_the_reading(bus):
    (ann,) = start(bus, action("horn", "cat", allow=["ann"]) + trigger("depth", field="m", below=2), "ann")
    ann.publish("depth", "shoal", {"m": 1})
    assert heard(ann).data["sensor_data"]["extras"]["reading"] == {"message": "shoal", "data": {"m": 1}}


def test_a_message_that_does_not_arrive_is_reported(bus):
    human, mic = start(
        bus, '[actions.tell]\nsend = "nobody"\nmessage = "hi"\nallow = ["mic"]', "human", "mic"
    )
    human.teach("tell", "tell them", action="tell")
    mic.sense("tell them")
    assert "there is no agent named 'nobody'" in heard(human).text


def test_a_stimulus_that_is_refused_is_reported_and_its_sender_hears_no_broadcast(bus):
    settings = '[actions.tell]\nsend = "pincher"\nmessage = "sound it"\n' + action("horn", "true")
    human, mic = start(bus, settings, "human", "mic")
    human.teach("tell", "pass it on", action="tell")
    human.teach("horn", "sound it", action="horn")
    human.sense("pass it on")
    assert "action.tell is not allowed to fire 'horn'" in heard(human).text
    bus.stop("nmi")
    human.tell("*", "all")
    assert heard(mic).text == "all"
    assert not list(bus.record("action.tell").inbox.glob("*.json"))


def test_read_says_a_value_or_that_it_is_old_missing_or_closed(bus):
    settings = TEMPERATURE + TEMPERATURE.replace("temperature]", "strict]") + "old_after = 0\n"
    bus.configure(settings + '[topics."house.safe.*"]\nsubscribers = ["owner"]')
    probe, mic, pincher = map(bus.connect, ("probe", "mic", "pincher"))
    bus.start("transport", "nmi")
    for area, data in (
        ("living_room", {"temperature": 21.5}),
        ("safe", {"temperature": 9}),
        ("loft", {"lux": 1}),
    ):
        probe.publish(f"house.{area}.climate", data=data)
    until(lambda: probe.last("house.loft.climate"))

    def asked(area, name="temperature"):
        fire(pincher, name, "mic", slots={"area": area})
        return heard(mic).data

    assert asked("living room")["say"] == "It is 21.5 degrees in the living room."
    assert asked("living room", "strict")["say"].endswith(" old.")
    for area, reason in (
        ("cellar", "no value for house.cellar."),
        ("loft", "loft.climate has no temperature"),
    ):
        lacking = asked(area)
        assert lacking["say"] == "I have no value for that." and reason in lacking["reason"]
    refused = asked("safe")
    assert (refused["say"], refused["state"]) == (None, "idle")
    assert "mic may not subscribe" in refused["reason"]


def test_a_reflex_that_reads_is_matched_as_a_reply_is(bus):
    settings = '[actions.depth]\nread = "depth"\n' + action("probe", "true")
    (human,) = start(bus, settings, "human")
    human.publish("depth", "4.2")
    human.teach("depth", "how deep is the water under the keel", action="depth")
    near = "how deep is the water under the keel here roughly"
    assert human.sense(near).data["say"] == "4.2"
    human.teach("depth", "how deep is the water under the keel", action="probe")
    assert human.sense(near).data["outcome"] == "novel"
