"""What the matcher decides, with either embedder."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cns_bridge.contracts.reflex import MatchType
from cns_bridge.pincher.embedders import load_embedder
from cns_bridge.pincher.evaluation import Evaluation, evaluate
from cns_bridge.pincher.matcher import Matcher
from cns_bridge.pincher.stock import MAX_CHARACTERS
from tests.bench.clinc import taught
from tests.pincher.domains import lessons_and_cases

LESSONS = [
    ("stop", "stop the engine"),
    ("stop", "shut down the engine"),
    ("door", "open the cargo door"),
    ("status", "report the battery level"),
]


@pytest.fixture(scope="module", params=["hashed", "minilm"])
def embedder(request):
    if request.param == "minilm":
        pytest.importorskip("onnxruntime")
    loaded = load_embedder(request.param)
    loaded.embed = cache(loaded.embed)
    return loaded


@pytest.fixture
def matcher(embedder):
    return taught(embedder, LESSONS)


@pytest.mark.parametrize("text", ["stop the engine", "  Stop the\tENGINE! "])
def test_a_taught_phrase_is_exact_even_among_closer_centroids(matcher, text):
    matcher.add("rival", "stop the engine now")
    matcher.add("stop", "bake a cake")
    found = matcher.match(text)
    assert (found.reflex, found.confidence, found.match) == ("stop", 1.0, MatchType.EXACT)


def test_a_paraphrase_fires_and_names_its_example(matcher):
    found = matcher.match("please stop the engine now")
    assert (found.reflex, found.match) == ("stop", MatchType.EXACT)
    assert found.confidence < 1 and "stop the engine" in found.reason


@pytest.mark.parametrize("text", ["who wrote moby dick", "", " \n", "...", "\U0001f4a7"])
def test_an_unrelated_stimulus_is_novel(matcher, text):
    found = matcher.match(text)
    assert (found.reflex, found.match) == (None, MatchType.NOVEL) and found.confidence < 0.55


def test_with_nothing_taught_everything_is_novel(embedder):
    assert Matcher(embedder).match("stop").reason == "no reflex has been taught"


@pytest.mark.parametrize(
    ("text", "word"), [("do not stop the engine", "not"), ("close the cargo door", "close")]
)
def test_an_opposite_is_novel_with_the_reason_until_it_is_taught(matcher, text, word):
    found = matcher.match(text)
    assert (found.reflex, found.match) == (None, MatchType.NOVEL) and f'"{word}"' in found.reason
    matcher.add("other", text)
    assert matcher.match(text).reflex == "other"


def test_reflexes_that_are_each_others_opposites_both_fire(embedder):
    matcher = taught(embedder, [("on", "turn on the lights"), ("off", "turn off the lights")])
    for side in ("on", "off"):
        found = matcher.match(f"please turn the lights {side}")
        assert (found.reflex, found.match) == (side, MatchType.EXACT)
        assert matcher.match(f"do not turn {side} the lights").reflex is None


def test_an_opposite_does_not_fall_to_a_reflex_about_something_else(embedder):
    matcher = taught(embedder, [("lights", "turn on the lights"), ("fan", "turn off the fan")])
    assert matcher.match("turn off the lights").reflex is None
    assert matcher.match("turn on the fan").reflex is None


def test_a_command_with_another_subject_is_never_exact(embedder):
    assert taught(embedder, LESSONS[:1]).match("stop the music").match is not MatchType.EXACT


def test_a_long_stimulus_is_novel_and_a_long_example_is_refused(matcher):
    text = "stop the engine".ljust(MAX_CHARACTERS + 1)
    assert matcher.match(text).reflex is None and "too long" in matcher.match(text).reason
    with pytest.raises(ValueError, match="limit is 1,000"):
        matcher.add("stop", text)
    with pytest.raises(ValueError, match="blank"):
        matcher.add("stop", " ")
    assert len(matcher) == len(LESSONS)


@pytest.mark.parametrize("text", ["stop the engine", "please stop the engine"])
def test_a_rejected_stimulus_fires_again_only_once_it_is_taught(matcher, text):
    matcher.reject("stop", text)
    assert matcher.match(text.upper() + ".").reflex is None and "rejected" in matcher.match(text).reason
    assert matcher.match("shut down the engine").reflex == "stop"
    matcher.add("stop", text)
    assert matcher.match(text).reflex == "stop"


def test_what_is_discarded_or_removed_stops_firing(matcher):
    matcher.discard("stop", "stop the engine")
    assert matcher.match("stop the engine").confidence < 1
    matcher.remove("stop")
    assert matcher.match("shut down the engine").reflex is None
    assert matcher.match("please report the battery level").reflex == "status"


def test_the_latest_lesson_wins_a_phrase(matcher):
    matcher.add("halt", "stop the engine")
    assert matcher.match("stop the engine").reflex == "halt"
    matcher.remove("halt")
    assert matcher.match("stop the engine").reflex == "stop"


@pytest.mark.parametrize("text", ["stop the engine", "please stop the engine"])
def test_among_hides_a_reflex_without_promoting_another(matcher, text):
    matcher.add("query", "how do i stop the engine safely")
    assert matcher.match(text, among={"stop"}).reflex == "stop"
    assert matcher.match(text, among={"query"}).reflex is None


def test_kept_vectors_give_the_same_verdicts(matcher):
    restarted = Matcher(matcher.embedder)
    for reflex, text in reversed(LESSONS):
        restarted.add(reflex, text, matcher.vector(text))
    assert restarted.match("what is the battery level") == matcher.match("what is the battery level")


def test_other_scripts_and_emoji_are_told_apart(embedder):
    matcher = taught(embedder, [("light", "включи свет"), ("fire", "\U0001f525")])
    assert matcher.match("включи свет пожалуйста").reflex == "light"
    assert matcher.match("какая погода").reflex is None
    assert matcher.match("\U0001f4a7").reflex is None


@settings(max_examples=60)
@given(text=st.text(st.characters(), max_size=40))
def test_any_text_gets_a_band_that_agrees_with_its_confidence(embedder, text):
    found = taught(embedder, LESSONS).match(text + "\ud800")
    assert found.match is MatchType.from_confidence(found.confidence)
    assert (found.reflex is None) == (found.match is MatchType.NOVEL)


@pytest.mark.parametrize("reflexes", [1, 3, 7])
def test_the_bands_hold_in_domains_that_the_calibration_never_saw(embedder, reflexes):
    total = Evaluation()
    for lessons, cases in lessons_and_cases(reflexes, examples=3):
        matcher = taught(embedder, lessons)
        for text, expected in cases:
            total.count(expected, matcher.match(text))
    assert total.fire_rate >= (0.7 if embedder.kind == "minilm" else 0.6)
    assert total.precision >= 0.88 and total.escalation_rate >= 0.9 and total.exact_precision >= 0.95


def test_an_evaluation_counts_strangers_that_fire_against_precision(matcher):
    cases = [
        ("stop the engine", "stop"),
        ("open the cargo door", "stop"),
        ("do not stop the engine", "stop"),
        ("report the battery level", None),
        ("who wrote moby dick", None),
    ]
    result = evaluate(matcher, iter(cases))
    assert [share for _, share in result.rows()] == [2 / 3, 2 / 3, 1 / 3, 1 / 2, 2 / 3, 1 / 3]
    assert result.confusions == {("stop", "door"): 1, (None, "status"): 1}
    assert evaluate(matcher, []).precision is None
