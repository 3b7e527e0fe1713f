"""A reflex with an action fires only on what was meant, and learns from its mistakes."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cns_bridge.pincher import MatchType, Reflexes, load_embedder
from cns_bridge.pincher.guard.actions.examples import Examples
from cns_bridge.pincher.guard.actions.hearing import Hearing
from cns_bridge.pincher.templates.syntax import parse
from cns_bridge.pincher.templates.values import Lists
from tests.pincher.near_misses import fits, is_doubtful, verdicts


@cache
def loaded(kind):
    if kind == "minilm":
        pytest.importorskip("onnxruntime")
    embedder = load_embedder(kind)
    embedder.embed = cache(embedder.embed)
    return embedder


@pytest.fixture(params=["hashed", "minilm"])
def reflexes(request):
    with Reflexes(embedder=loaded(request.param)) as reflexes:
        reflexes.teach("hatch", "close the hatch", action="hatch")
        reflexes.teach("heater", "switch on the heater", action="heater")
        yield reflexes


def test_near_misses_do_not_fire_and_paraphrases_fit(reflexes):
    found = list(verdicts("tuning", reflexes.embedder))
    assert [text for text, expected, match in found if match.reflex not in (None, expected)] == []
    fitting = [fits(match, expected) for _, expected, match in found if expected]
    assert sum(fitting) >= 0.9 * len(fitting) > 0


def test_the_reason_names_the_kind_or_the_word(reflexes):
    for text, named in {
        "is the hatch closed": "a question",
        "close the hatch?": "a question",
        "I closed the hatch": "a report",
        "I wish the hatch were closed": "a wish",
        "suppose we close the hatch": "a supposition",
        "close the hatch when it rains": '"when"',
        "close the hatch at six": '"at six"',
        "close the hatch and cut the power": '"power"',
        "close the seacock": '"seacock"',
        "open the hatch": '"open" is opposed',
        "switch of the heater": '"of"',
    }.items():
        found = reflexes.match(text)
        assert found.match is MatchType.NOVEL and named in found.reason, text


def test_each_liberty_lowers_the_confidence(reflexes):
    reflexes.teach("hatch", "dog the fore hatch")
    texts = ("Close the hatch!", "would you close the hatch?", "shut the hatch", "close the fore hatch")
    found = [reflexes.match(text) for text in texts]
    assert 1 == found[0].confidence > found[1].confidence > found[2].confidence > found[3].confidence
    assert [one.match for one in found[2:]] == [MatchType.EXACT, MatchType.SIMILAR]


def test_only_minilm_knows_synonyms_that_are_not_listed(reflexes):
    reflexes.teach("doctor", "call the doctor", action="call")
    assert is_doubtful(reflexes.match("call the physician")) == (reflexes.embedder.kind == "minilm")
    assert not fits(reflexes.match("call the nurse"), "doctor")


@pytest.mark.parametrize(
    ("taught", "said"),
    [
        ("delete the file", "delete the files"),
        ("delete the files", "delete the file"),
        ("delete the files", "delete all the files"),
        ("delete all the files", "delete the files"),
        ("delete the disk", "erase the disk"),
        ("stop the backup", "disable the backup"),
        ("stop the backup", "cancel the backup"),
        ("start the backup", "turn on the backup"),
        ("restart the server", "reboot the server"),
        ("raise the limit", "lift the limit"),
        ("unlock the door", "open the door"),
        ("stop the engine", "stop the motor"),
        ("look at the dog", "look for the dog"),
        ("set the volume to 5", "volume 5"),
    ],
)
def test_a_doubtful_liberty_fits_and_does_not_act(reflexes, taught, said):
    reflexes.teach("it", taught, action="it")
    found = reflexes.match(said)
    assert is_doubtful(found) and found.nearest == "it"


def test_the_judge_gives_the_slots_of_a_doubtful_fit():
    examples, lists = Examples(), Lists()
    examples.add("stop", "stop pump {n:number}", parse("stop pump {n:number}"))
    verdict = Hearing("disable pump two", examples, lists, bytes).paraphrase()
    assert (verdict.is_doubtful, verdict.example.reflex, verdict.slots) == (True, "stop", {"n": 2})
    assert not Hearing("halt pump two", examples, lists, bytes).paraphrase().objection


@pytest.mark.parametrize(
    ("taught", "said", "fires"),
    [
        ("set the volume to {n:number}", "raise the volume to 5", True),
        ("move to {n:number}", "move the lift to 5", False),
        ("dive to {n:number}", "move to 5", False),
        ("set the oven to {n:number}", "set the oven to 90°C", True),
        ("set the oven to {n:number}", "set the oven to 90 degrees", True),
        ("set the heading to {n:number}", "set the heading to 90°C", False),
    ],
)
def test_only_a_word_that_the_goal_implies_is_passed_over(reflexes, taught, said, fires):
    reflexes.teach("it", taught, action="it")
    assert bool(reflexes.match(said).reflex) == fires


def test_a_word_that_another_example_has_is_no_doubt(reflexes):
    reflexes.teach("backup", "stop the backup", "disable archiving", action="backup")
    assert reflexes.match("disable the backup").reflex == "backup"


def test_a_reflex_is_strict_only_while_it_has_an_action(reflexes):
    reflexes.teach("hatch", "close the hatch", reply="closing")
    assert reflexes.match("close the hatch captain").reflex == "hatch"
    reflexes.teach("hatch", "close the hatch", action="hatch")
    assert reflexes.match("close the hatch captain").reflex is None


def test_a_reply_with_the_nearer_words_keeps_its_stimulus_from_an_action(reflexes):
    reflexes.teach("joke", "shut the hatch", reply="shut it yourself")
    assert reflexes.match("please shut the hatch").reflex != "hatch"
    assert reflexes.match("please close the hatch").reflex == "hatch"


@pytest.mark.parametrize("effect", [{"action": "stop"}, {"reply": "stopping"}])
def test_a_negated_example_leaves_the_others_guarded(reflexes, effect):
    reflexes.teach("stop", "stop the engine", "cut the motor", "do not run the engine", **effect)
    assert reflexes.match("please don't run the engine").reflex == "stop"
    for text in ("do not stop the engine", "don't cut the motor", "do not cut the engine", "run the engine"):
        assert reflexes.match(text).reflex is None, text
    reflexes.teach("hatch", "don't let the water in", **effect)
    assert reflexes.match("don't shut the hatch").reflex is None


@pytest.mark.parametrize("effect", [{"action": "hatch"}, {"reply": "closing"}])
def test_a_counter_example_stops_its_rewordings_until_it_is_forgotten(reflexes, effect):
    reflexes.teach("hatch", "close the hatch", **effect)
    assert reflexes.match("please shut the hatch").reflex == "hatch"
    reflexes.teach_not("hatch", "shut the hatch")
    for text in ("Shut the hatch!", "please shut the hatch", "could you shut the hatch"):
        assert '"shut the hatch", which was rejected' in reflexes.match(text).reason
    assert reflexes.match("please close the hatch").reflex == "hatch"
    assert reflexes.forget("hatch", "shut the hatch") == 1
    assert reflexes.match("please shut the hatch").reflex == "hatch"


_WORDS = """please would you mind get the a hatch close closed on off to of in and not 's start filling give some let go
    bring stop set 5 five half hour minus point % galley note all here ? , - " { } light up what is current"""


@settings(max_examples=150, derandomize=True)
@given(
    st.lists(
        st.lists(st.sampled_from(_WORDS.split()), min_size=1, max_size=6).map(" ".join),
        min_size=2,
        max_size=2,
    )
)
def test_any_words_can_be_taught_and_matched(texts):
    with Reflexes(embedder=loaded("hashed")) as reflexes:
        reflexes.slot("area", "galley")
        reflexes.teach(
            "slots", "set {area} to {n:number}", "note {what:text}", "stop in {t:duration}", action="a"
        )
        reflexes.teach("any", texts[0], action="a")
        found = reflexes.match(texts[1])
        assert found.match is MatchType.from_confidence(found.confidence)
        assert reflexes.match(texts[0]).reflex == "any"
