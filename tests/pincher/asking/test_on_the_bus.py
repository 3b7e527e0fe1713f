"""A conversation through `cns sense` and the services."""

import json
import os
import pty
import sys

import pytest

from tests.support import PATIENCE, Bus

SETTINGS = """
[actions.coffee]
run = ["echo", "Brewing."]
allow = ["mic", "tutor"]

[actions.light]
run = ["true"]
allow = ["mic"]

[actions.unlock]
run = ["true"]
allow = ["mic"]
min_confidence = 1

[actions.anchor]
run = ["true"]
allow = ["mic"]
confirm = "human"

[pincher]
teachers = ["tutor"]
max_age = 600
"""
ASKED = 'Do you mean "make some coffee"?'


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with Bus(tmp_path_factory.mktemp("asking") / "home") as bus:
        bus.configure(SETTINGS)
        for name in ("mic", "tutor", "guest", "human", "hermes"):
            setattr(bus, name, bus.connect(name))
        bus.start("transport", "pincher", "nmi")
        bus.human.slot("area", "kitchen", "bedroom")
        bus.human.teach("coffee", "make some coffee", action="coffee")
        bus.human.teach("light", "turn on the {area} light", action="light")
        bus.human.teach("unlock", "unlock the front door", action="unlock")
        bus.human.teach("anchor", "drop the anchor", action="anchor")
        yield bus


def test_standard_output_is_only_what_to_say(home):
    def sense(text, *more):
        return home.cns("sense", text, "--as", "mic", *more)

    assert sense("some coffee would be good", "--thread", "hall").stdout == f"{ASKED}\n"
    assert sense("yes please", "--thread", "hall").stdout == "Brewing.\n"
    for text, told in (("turn on the kitchen light", "Success"), ("turn on the light", "passed to hermes")):
        done = sense(text)
        assert done.stdout == "" and told in done.stderr


def test_the_offer_is_in_the_json_with_or_without_a_thread(home):
    text, offer = "kitchen light on would be good", {"reflex": "light", "slots": {"area": "kitchen"}}
    asked = home.json("sense", text, "--as", "mic", "--thread", "json")
    assert (asked["outcome"], asked["match"], asked["offer"]) == ("asked", "novel", offer)
    assert asked["say"] == 'Do you mean "turn on the kitchen light"?'
    passed = home.json("sense", text, "--as", "mic")
    assert (passed["outcome"], passed["say"], passed["offer"]) == ("novel", None, offer)
    assert home.json("reflex", "match", text)["offer"] == offer
    scores = home.json(
        "reflex", "eval", input=f"text,reflex\n{text},light\n{text},\nzebra,\nmake some coffee,coffee\n"
    )
    counts = [scores[name] for name in ("fired_right", "offered_right", "offered_wrong", "passed_on_right")]
    assert counts == [1, 1, 1, 1]


def test_on_a_terminal_it_reads_the_answer_itself(home):
    ours, theirs = pty.openpty()
    command = sys.executable, "-m", "cns_bridge", "sense", "a coffee would be lovely", "--as", "mic"
    process = home.spawn(*command, stdin=theirs, stdout=theirs)
    os.write(ours, b"y\n")
    assert process.wait(PATIENCE) == 0
    shown = b""
    while b"Brewing." not in shown:
        shown += os.read(ours, 4096)
    assert ASKED.encode() in shown
    os.close(ours)
    os.close(theirs)


def test_a_yes_stands_in_for_the_match_alone(home):
    assert home.guest.sense("some coffee would be good", thread="t").data["outcome"] == "novel"
    assert home.mic.sense("unlock the door", thread="t").data["outcome"] == "novel"
    assert home.mic.sense("drop the big anchor", thread="t").data["outcome"] == "asked"
    waiting = home.mic.sense("yes", thread="t").data
    assert (waiting["outcome"], waiting["stimulus"]) == ("waiting", "drop the big anchor")


def test_a_yes_proposes_the_wording_and_a_teachers_yes_teaches_it(home):
    for agent, text in ((home.mic, "I want some coffee"), (home.tutor, "I would like some coffee")):
        assert agent.sense(text, thread="learn").text == ASKED
        assert agent.sense("yes", thread="learn").data["say"] == "Brewing."
    assert home.mic.sense("I would like some coffee").data["confidence"] == 1
    assert "I want some coffee" in [review["text"] for review in home.lines("reflex", "review")]


def test_after_a_no_hermes_gets_the_request_and_the_turns(home):
    for text in ("turn on the kitchen light", "coffee beans, make some"):
        home.mic.sense(text, thread="no")
    word = home.mic.sense("no", thread="no")
    pulses = iter(lambda: home.hermes.receive(PATIENCE), None)
    pulse = next(one for one in pulses if one.data["stimulus_id"] == word.header.correlation_id)
    assert pulse.text == "coffee beans, make some"
    assert [turn["asked"] for turn in pulse.data["turns"]] == ["turn on the kitchen light", pulse.text, "no"]
    assert json.dumps({"area": "kitchen"}) in pulse.data["turns"][0]["answered"]


def test_a_restart_drops_the_question(home):
    assert home.mic.sense("some coffee would be good", thread="restart").data["outcome"] == "asked"
    home.kill("pincher")
    home.start("pincher")
    assert home.mic.sense("yes", thread="restart").data["outcome"] == "novel"
