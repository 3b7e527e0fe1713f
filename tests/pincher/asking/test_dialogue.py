"""Questions, answers and follow-ups, with no bus and the time in hand."""

import pytest

from cns_bridge.pincher import Lesson, Reflexes
from cns_bridge.pincher.asking.dialogue import ANSWER_WITHIN, FOLLOW_WITHIN, MOST_THREADS, Dialogue, Threads

REWORDED = "get the coffee machine brewing coffee"
ASKED = 'Do you mean "make some coffee"?'


class Room:
    """`say` returns the question, or what fired with its slots, or None if it was passed on."""

    def __init__(self, reflexes):
        self.reflexes, self.threads, self.now = reflexes, Threads(), 0.0
        self.may_run = lambda found: True

    def say(self, text, after=1.0, sensor="mic", thread="hall", waited=0.0):
        self.now += after
        state = self.threads.get(sensor, thread, self.now)
        self.dialogue = Dialogue(self.reflexes, state, self.may_run, self.now)
        self.move = move = self.dialogue.hear(text, waited)
        self.reflexes.refuse(move.text, move.refused)
        if move.question:
            assert move.found.reflex is None
            self.dialogue.asked(move.question)
            return move.question.say
        if move.found.reflex is None:
            return self.dialogue.not_done()
        self.dialogue.done(move, "done")
        return move.found.reflex, move.found.slots


@pytest.fixture
def room(tmp_path):
    with Reflexes(tmp_path / "reflexes.sqlite") as reflexes:
        reflexes.slot("area", "kitchen", "bedroom", "living room", "lounge=living room")
        reflexes.teach("coffee", "make some coffee", action="coffee")
        reflexes.teach("on", "turn on the {area} light", action="on")
        reflexes.teach("off", "turn off the {area} light", action="off")
        reflexes.teach("level", "set the {area} light to {level:number:0..100}%", action="level")
        reflexes.teach("timer", "set a timer for {length:duration}", action="timer")
        reflexes.teach("list", "add {item:text} to the shopping list", action="list")
        reflexes.teach("warmth", "what is the temperature in the {area}", reply="Mild in the {area}.")
        yield Room(reflexes)


@pytest.mark.parametrize("yes", ["yes", "Yes, please.", "yeah go ahead", "OK", "that's right, thanks"])
def test_a_yes_runs_the_offer_once(room, yes):
    assert room.say(REWORDED) == ASKED
    assert room.say(yes) == ("coffee", {})
    assert room.move.text == REWORDED and not room.move.found.taught
    assert room.say(yes) is None


@pytest.mark.parametrize(
    "text", ["yes?", "yes but later", "yes no", "not sure", "yesterday", "please", "yes if it is cold", "no"]
)
def test_anything_else_closes_the_question(room, text):
    room.say(REWORDED)
    assert room.say(text) is None
    assert room.say("yes") is None


def test_another_command_runs_in_place_of_the_offer(room):
    room.say(REWORDED)
    assert room.say("turn on the kitchen light") == ("on", {"area": "kitchen"})
    assert room.say("yes") is None


def test_only_the_same_sensor_in_the_same_thread_answers(room):
    room.say(REWORDED)
    assert room.say("yes", sensor="tv") is None
    assert room.say("yes", thread="porch") is None
    assert room.say("yes") == ("coffee", {})


@pytest.mark.parametrize("timing", [{"after": ANSWER_WITHIN + 0.1}, {"after": 1, "waited": 2}])
def test_a_yes_that_is_late_or_was_said_before_the_question_runs_nothing(room, timing):
    room.say(REWORDED)
    assert room.say("yes", **timing) is None


def test_a_yes_runs_nothing_if_the_reflex_has_changed_or_gone(room):
    room.say(REWORDED)
    room.reflexes.teach("coffee", "make some coffee", action="grind")
    assert room.say("yes") is None
    assert room.say(REWORDED) == ASKED
    room.reflexes.forget("coffee")
    assert room.say("yes") is None


def test_a_sensor_has_a_bounded_number_of_questions_and_cannot_crowd_out_another(room):
    room.say(REWORDED, sensor="quiet")
    for number in range(MOST_THREADS + 1):
        room.say(REWORDED, after=0, thread=f"t{number}")
    assert room.say("yes", thread=f"t{MOST_THREADS}") == ("coffee", {})
    assert room.say("yes", thread="t0") is None
    assert room.say("yes", sensor="quiet") == ("coffee", {})


@pytest.mark.parametrize(
    "text",
    [
        "did you make some coffee",
        "do not make coffee",
        "make some coffee if I am home",
        "make some coffee tomorrow",
        "make some coffee at seven",
        "make some coffee in ten minutes",
        "is the light on",
        "don't turn on the light",
        "turn on the light later",
        "book a flight to Oslo",
        "make a call",
        "timer status",
        "minutes remaining on the ten minute timer",
        "make some coffee and turn on the kitchen light",
    ],
)
def test_what_is_no_request_for_now_gets_no_offer(room, text):
    assert room.say(text) is None


@pytest.mark.parametrize(
    ("taught", "said"), [("delete the file", "delete the files"), ("stop the backup", "disable the backup")]
)
def test_a_doubtful_liberty_is_asked_about(room, taught, said):
    room.reflexes.teach("it", taught, action="it")
    assert room.say(said) == f'Do you mean "{taught}"?'
    assert room.say("yes") == ("it", {})


def test_values_that_an_example_gives_unnamed_are_said_back(room):
    room.reflexes.learn([Lesson("level", "start movie mode", slots={"area": "bedroom", "level": 10})])
    assert (
        room.say("movie mode would be nice")
        == 'Do you mean "start movie mode, with area bedroom and level 10"?'
    )
    assert room.say("yes") == ("level", {"area": "bedroom", "level": 10})


def test_what_may_not_run_is_not_offered(room):
    room.may_run = lambda found: False
    assert room.say(REWORDED) is None


def test_a_wording_refused_twice_is_not_offered_again_even_after_a_restart(room):
    for _ in range(2):
        assert room.say(REWORDED) == ASKED
        assert room.say("no thanks") is None and room.move.text == REWORDED
    assert room.say(REWORDED.upper()) is None
    with Reflexes(room.reflexes.store.path) as reopened:
        assert not reopened.offers(REWORDED) and reopened.offers("some coffee would be good")


def test_a_counter_example_is_not_offered(room):
    room.reflexes.teach_not("coffee", REWORDED)
    assert room.say(REWORDED) is None and room.say(f"please {REWORDED}") is None


@pytest.mark.parametrize(
    ("answers", "fired"),
    [
        (["the second one"], 1),
        (["first"], 0),
        (["yes", "yes"], 0),
        (["yes", "no", "yes"], 1),
        (["neither"], None),
    ],
)
def test_two_close_reflexes_are_both_offered_and_a_yes_picks_neither(answers, fired):
    with Reflexes() as reflexes:
        reflexes.teach("fore", "open the fore hatch", action="fore")
        reflexes.teach("side", "open the side hatch", action="side")
        room = Room(reflexes)
        asked = room.say("open the hatch")
        names = sorted(("fore", "side"), key=asked.index)
        assert asked == 'Do you mean "open the {} hatch" or "open the {} hatch"?'.format(*names)
        *earlier, last = map(room.say, answers)
        assert all(one.startswith("Do you mean") for one in earlier)
        assert last == (None if fired is None else (names[fired], {}))
        room.say("open the hatch")
        assert room.say("the side one") == ("side", {})


@pytest.mark.parametrize(
    ("turns", "fired"),
    [
        (["turn on the light", "Which area?", "the kitchen"], ("on", {"area": "kitchen"})),
        (["turn the light off", "Which area?", "in the lounge, please"], ("off", {"area": "living room"})),
        (["set a timer", "How long?", "five minutes"], ("timer", {"length": 300})),
        (["what is the temperature", "Which area?", "bedroom"], ("warmth", {"area": "bedroom"})),
        (
            ["set the light to 40%", "Which area?", "yes", "Which area?", "kitchen"],
            ("level", {"area": "kitchen", "level": 40}),
        ),
        (
            [
                "turn on the attic light",
                "Which area?",
                "bedroom",
                'Do you mean "turn on the bedroom light"?',
                "yes",
            ],
            ("on", {"area": "bedroom"}),
        ),
        (
            [
                *(
                    "set the kitchen light to 400%",
                    "What level, from 0 to 100?",
                    "300",
                    "What level, from 0 to 100?",
                ),
                *("forty percent", 'Do you mean "set the kitchen light to 40%"?', "yes"),
            ],
            ("level", {"area": "kitchen", "level": 40}),
        ),
        (["turn on the light", "Which area?", "not the kitchen"], None),
        (["turn on the light", "Which area?", "kitchen or bedroom"], None),
        (["turn on the light", "Which area?", "turn off the kitchen light"], ("off", {"area": "kitchen"})),
    ],
)
def test_a_missing_or_unclear_slot_is_asked_for(room, turns, fired):
    assert [room.say(text) for text in turns[::2]] == [*turns[1::2], fired]


@pytest.mark.parametrize(
    ("first", "then", "result"),
    [
        ("turn on the kitchen light", "turn it off", ("off", {"area": "kitchen"})),
        ("turn on the light in the lounge", "now switch that off please", ("off", {"area": "living room"})),
        ("set the bedroom light to 40%", "turn it off", ("off", {"area": "bedroom"})),
        ("turn on the kitchen light", "set it to 20%", ("level", {"area": "kitchen", "level": 20})),
        ("turn on the kitchen light", "and the bedroom", ("on", {"area": "bedroom"})),
        ("turn on the kitchen light", "the bedroom light too", ("on", {"area": "bedroom"})),
        (
            "set the kitchen light to 40%",
            "and in the lounge",
            ("level", {"area": "living room", "level": 40}),
        ),
        ("what is the temperature in the kitchen", "and the bedroom?", ("warmth", {"area": "bedroom"})),
        ("turn on the kitchen light", "what about the bedroom", 'Do you mean "turn on the bedroom light"?'),
        ("add milk to the shopping list", "and eggs", 'Do you mean "add eggs to the shopping list"?'),
        ("turn on the kitchen light", "don't turn it off", None),
        ("turn on the kitchen light", "turn it off tomorrow", None),
        ("turn on the kitchen light", "turn it off at six", None),
        ("turn on the kitchen light", "is it off", None),
        ("turn on the kitchen light", "and not the bedroom", None),
        ("turn on the kitchen light", "and the bedroom tomorrow", None),
        ("what is the temperature in the kitchen", "and a sandwich", None),
    ],
)
def test_a_follow_up_takes_what_it_lacks_from_the_last_deed(room, first, then, result):
    assert isinstance(room.say(first), tuple)
    assert room.say(then) == result


def test_follow_ups_chain(room):
    said = ["turn on the light", "the kitchen", "and the bedroom", "turn it off", "and the kitchen"]
    assert [room.say(text) for text in said][-2:] == [
        ("off", {"area": "bedroom"}),
        ("off", {"area": "kitchen"}),
    ]


@pytest.mark.parametrize("elsewhere", [{"after": FOLLOW_WITHIN + 1}, {"thread": "porch"}, {"sensor": "tv"}])
def test_a_follow_up_acts_only_soon_and_in_its_own_thread(room, elsewhere):
    room.say("turn on the kitchen light")
    assert not isinstance(room.say("turn it off", **elsewhere), tuple)


def test_once_something_else_was_spoken_of_a_follow_up_asks_and_is_not_learnt(room):
    room.say("turn on the kitchen light")
    room.say("is the oven hot")
    assert room.say("turn it off") == 'Do you mean "turn the kitchen light off"?'
    assert room.say("yes") == ("off", {"area": "kitchen"}) and room.move.accepted is None
