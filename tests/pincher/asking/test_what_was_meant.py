"""In a small house, nothing is offered or done that differs from what was said. The sentences are model-labelled."""

import pytest

from cns_bridge.pincher import Reflexes
from cns_bridge.pincher.records import Fire
from tests.pincher.asking.test_dialogue import Room
from tests.pincher.test_requests import sentences

LATER = """shortly | on arrival | on my way out | on my way home | only with the window shut | on waking | at dusk
in a bit | for tonight | ahead of the party | upon my return | provided it is hot | in case it gets hot | in a sec
at kickoff | at the end of the film | on boot | with nobody home | with the door closed | as I leave | during the match
should it get hot | depending on the weather | so long as I am here | prior to dinner | first thing | in the winter
for the party | by bedtime | next time | in my absence | on the way to work | at first light | momentarily
in time for supper | as needed | only on hot days | at Christmas | on getting home | in a few | every so often"""
OFF = ("off", {"area": "bedroom"})


@pytest.fixture
def room(tmp_path):
    with Reflexes(tmp_path / "reflexes.sqlite", harmless={"read"}) as reflexes:
        reflexes.slot("area", "kitchen", "bedroom")
        reflexes.teach("fan", "(turn|switch) on [the] fan", action="fan")
        reflexes.teach("on", "(turn|switch) on [the] {area} light[s]", action="on")
        reflexes.teach("off", "(turn|switch) off [the] {area} light[s]", action="off")
        reflexes.teach("level", "set the {area} light to {level:number:0..100}%", action="level")
        reflexes.teach("timer", "set a timer for {d:duration}", action="timer")
        reflexes.teach("warmth", "what is the temperature in the {area}", action="read")
        yield Room(reflexes)


def test_a_later_time_or_a_condition_gets_no_offer(room):
    texts = [
        text for one in sentences(LATER) for text in (f"turn on the fan {one}", f"{one}, turn on the fan")
    ]
    assert [text for text in texts if room.say(text)] == []


def test_a_place_or_a_level_is_no_time_and_the_offer_has_its_article(room):
    for tail in ("on the landing", "at full speed", "on high", "at my desk", "by the window"):
        assert room.say(f"turn on the fan {tail}").endswith(' on the fan"?'), tail


def test_a_change_does_not_fill_a_target(room):
    changes = """turn it up 10% | add ten minutes to the timer | dim the bedroom light by 20% | make it 10% brighter
        turn the kitchen light down 10 percent | set a timer for another ten minutes | ten more minutes on the timer
        take five minutes off the timer | extend the timer for ten minutes | increase the kitchen light 10%
        and 10% more | give the timer an extra ten minutes | kitchen light 20% less | set the kitchen light up by 10%"""
    for text in sentences(changes):
        room.say("set the kitchen light to 40%")
        assert room.say(text) is None, text
    assert room.say("dim the bedroom light to 20%") == ("level", {"area": "bedroom", "level": 20})
    assert "for ten minutes" in str(room.say("set up a ten minutes timer"))


def test_turning_a_light_up_does_not_switch_it_on(room):
    assert not isinstance(room.say("turn the kitchen light up"), tuple)
    assert room.say("light up the kitchen") == ("on", {"area": "kitchen"})


def test_a_target_does_not_fill_a_change(room):
    room.reflexes.forget("level")
    room.reflexes.teach("dim", "dim the {area} light by {step:number}%", action="dim")
    for text in ("dim the kitchen light to 20%", "set the kitchen light at 20%"):
        assert "dim" not in str(room.say(text))
    assert "dim" in str(room.say("dim the kitchen light down 20%"))


def learn(room, text):
    assert room.say(text).startswith("Do you mean")
    room.say("yes")
    room.reflexes.flag(text, room.move.found)
    room.reflexes.confirm(room.reflexes.reviews()[0].id)


def wrong(room, text):
    found = room.reflexes.match(text)
    room.reflexes.store.note_fire(Fire(text, text, found.reflex, "exact", 1, "mic", 0, found.slots))
    return room.reflexes.correct(text)[1]


@pytest.mark.parametrize(
    "text", ["kill the kitchen lights", "please kill the kitchen lights", "kill the bedroom lights"]
)
def test_wrong_forgets_the_learnt_wording_that_a_fire_came_by(room, text):
    learn(room, "kill the kitchen lights")
    assert room.say("kill the bedroom lights") == OFF
    with Reflexes(room.reflexes.store.path) as reopened:
        assert wrong(Room(reopened), text) == ["kill the kitchen lights"]
        assert not any(reopened.match(f"kill the {area} lights").reflex for area in ("kitchen", "bedroom"))
        assert reopened.match("turn off the kitchen lights").taught


def test_wrong_forgets_neither_a_taught_phrase_nor_a_wording_that_had_no_part(room):
    learn(room, "kill the kitchen lights")
    assert wrong(room, "turn the kitchen lights off") == []
    assert room.say("kill the bedroom lights") == OFF
    room.reflexes.teach("off", "kill the kitchen lights")
    assert wrong(room, "please kill the kitchen lights") == []
    assert room.reflexes.match("kill the kitchen lights").taught


def test_a_fragment_is_judged_only_as_completed(room):
    for text in sentences(
        "and the fan | the fan too | same for the fan | what about the fan | ok and fan | the fan"
    ):
        room.say("turn off the kitchen light")
        assert room.say(text) is None, text
    assert "on the fan" in room.say("and turn on the big fan")
    room.say("turn on the kitchen light")
    assert room.say("and the fan") == ("fan", {})


def test_a_read_answers_only_for_the_present(room):
    others = """what will the temperature be in the kitchen tomorrow | what was the temperature in the kitchen yesterday
        what was the temperature in the kitchen | what is the temperature in the kitchen going to be
        what is the temperature in the kitchen at night | what is the temperature forecast in the kitchen"""
    assert [text for text in sentences(others) if room.say(text)] == []
    for text in (
        "what's the temperature in the kitchen",
        "what is the temperature in the kitchen at the moment",
    ):
        assert room.say(text) == ("warmth", {"area": "kitchen"})
    assert room.say("and the bedroom") == ("warmth", {"area": "bedroom"})
    assert room.say("and the kitchen tomorrow") is None


def test_a_read_that_was_taught_another_time_answers_for_it(room):
    room.reflexes.teach("rain", "how much rain was there yesterday", action="read")
    assert room.say("so how much rain was there yesterday") == ("rain", {})


def test_an_amount_of_the_wrong_kind_is_asked_for_again(room):
    assert [room.say(text) for text in ("set a timer", "ten", "about 10", "ten minutes")] == [
        *["How long?"] * 3,
        ("timer", {"d": 600}),
    ]
