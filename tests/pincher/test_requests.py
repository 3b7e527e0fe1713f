"""Only a request for now may be offered an action. The sentences are model-labelled."""

import pytest

from cns_bridge.pincher import Reflexes
from cns_bridge.pincher.language.amounts import amount_mismatch
from cns_bridge.pincher.language.requests import why_not_a_request

REQUESTS = """start the pump | louder | fan off | could you dim it a bit? | Sam, can you put the kettle on
I would like a tea now | I need more light | I want to watch a film | can we have some music? | how about a cup of tea
it's far too cold in here | I can't hear it | it isn't warm enough | the floor is filthy | I'm thirsty
the oven is on, turn it off | turn off the oven because we are leaving | no, open the hatch | don't forget to lock up
why don't you open a window | it would be great if you shut the door | I was wondering if you could dim the lamp
turn on the night light | light the second floor | good night, lamps off | set the fan at 40 percent | stop it at once
set a timer for ten minutes | keep the door closed | I want the door locked | have the robot sweep the hall
open the hatch if you can | the lamp should be brighter | turn the red lamp off | turn on the heated towel rail
play the morning playlist | turn on the lights in the living room right now | switch the pump back on | turn on the LED
lights on in the day room | set the speed to 5 | get the pump started | do the vacuuming | raise the left blind"""
OTHERS = {
    "question": """is the pump on | Sam, is the door locked | the lamp, is it on | pump running? | which fans are on
        tell me if the oven is off | do you know whether it is locked | pump status | any windows open | lamp on or off
        I wonder if the fan is on | can I open the hatch | should I start the pump | did you lock up | when is it on
        hey sam is the heater on | has the pump stopped | check if the door is shut | do the lamps work
        I want to know the temperature | can you tell me how warm it is | have you locked the door | how's the pump
        sam are the lights on | could you check whether it is locked | are you able to tell me the level""",
    "negates": """don't open it | never start the pump | no need to lock up | I don't want any tea
        open the door, no wait, don't | all lamps off except the porch | I'd rather you didn't start it
        leave the lamp alone | you can't open the hatch | lamp on, never mind""",
    "condition": """open it if it gets hot | when I leave, lock up | run it until it is empty | lock up after dinner
        start it as soon as Sam arrives | suppose we open the hatch | stop it once it is full""",
    "time": """start it at six | start it at 6:30 | tea at seven thirty | lamp off in ten minutes | do it later
        heat on tomorrow | run it every morning | mute it for an hour | lock up tonight | start it on Mondays
        in the evening close the blinds | set a timer in five minutes | remind me to lock up | I will open the hatch
        open it in a bit | tea at 7am | lamp off at night | start it at half past six | lock up at dinner time
        lamp off in 10 | tea for eight o'clock | vacuum at lunch | I'm going to start the pump""",
    "past": """I closed the hatch | the pump was on | Sam turned the lamp off | closed the hatch | I have locked up
        the heater has stopped | we already started it | I turned it off and locked up
        the pump stopped | thanks for turning on the lamp""",
    "report": """the door is locked | the lamp's on | I like tea | the fan is running | the lights are off in the hall
        someone left the oven on | the vacuum is on | closing the hatch | the coffee tastes great | I am making tea""",
    "someone": """Sam said open the hatch | the manual says stop the pump | "open the hatch\"""",
}


def sentences(text):
    return [one.strip() for line in text.splitlines() for one in line.split("|")]


@pytest.mark.parametrize("text", sentences(REQUESTS))
def test_a_command_a_wish_or_a_complaint_is_a_request(text):
    assert why_not_a_request(text) == ""


@pytest.mark.parametrize(
    ("kind", "text"), [(kind, text) for kind in OTHERS for text in sentences(OTHERS[kind])]
)
def test_another_sentence_is_not_and_the_reason_names_its_kind(kind, text):
    assert kind in why_not_a_request(text)


def test_a_duration_is_no_later_time_for_what_takes_one():
    assert why_not_a_request("water the plants for ten minutes", takes_duration=True) == ""
    assert "time" in why_not_a_request("water the plants in ten minutes", takes_duration=True)
    assert "time" in why_not_a_request("water the plants for ten minutes each morning", takes_duration=True)


def test_a_duration_is_offered_only_to_an_example_that_takes_one():
    with Reflexes() as reflexes:
        reflexes.teach("water", "water the plants for {length:duration}", action="water")
        reflexes.teach("mute", "mute the speaker", action="mute")
        (offer,) = reflexes.offers("irrigate the plants for ten minutes")
        assert (offer.reflex, offer.slots) == ("water", {"length": 600})
        assert not reflexes.offers("mute the speaker for ten minutes")


CHANGES = """turn the light up 10% | turn the power down ten percent | turn it back up 10 | dim it by about 20% | 5 more
add ten minutes to the timer | make it two degrees warmer | another five minutes | knock 5 minutes off | raise it 10%"""
TARGETS = (
    "turn the light up to 10% | dim it to 20% | set up a 5 minute timer | light 40% | lower blind 2 to 30%"
)


@pytest.mark.parametrize("text", sentences(f"{CHANGES} | {TARGETS}"))
def test_an_amount_suits_only_an_example_that_takes_its_kind(text):
    is_change = text in sentences(CHANGES)
    assert bool(amount_mismatch(text, "set the light to 5%")) == is_change
    assert bool(amount_mismatch(text, "dim the light by 5%")) != is_change
