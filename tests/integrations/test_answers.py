import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge.integrations.model.answers import Completion, read_answer


@pytest.mark.parametrize(
    ("text", "answer", "confidence"),
    [
        ("Paris.\nConfidence: 0.9", "Paris.", 0.9),
        ("Paris. Confidence: .8", "Paris.", 0.8),
        ("Paris\r\n\r\n**Confidence:** 85%\r\n", "Paris", 0.85),
        ("Confidence: 7/10\nParis", "Paris", 0.7),
        ('```json\n{"answer": "Paris", "confidence": 0.6}\n```', "Paris", 0.6),
        ("<think>Confidence: 1</think>\nParis\nConfidence: 0,4", "Paris", 0.4),
        ("Paris\nConfidence: 7", "Paris", 0),
        ("Paris\nConfidence: -1", "Paris", 0),
        ("Paris", "Paris", 0),
        ("Confidence: 1", "", 0),
        ("<think>I wonder", "", 0),
        ("Action: close the valve first\nConfidence: 1", "Action: close the valve first", 1),
    ],
)
def test_a_stated_confidence_is_taken_out_of_the_answer(text, answer, confidence):
    read = read_answer(Completion(text), [])
    assert (read.text, read.confidence) == (answer, confidence)


def test_log_probabilities_of_the_answer_alone_outrank_what_is_stated():
    tokens = [("Par", math.log(0.9)), ("is", math.log(0.4)), ("\n", math.log(0.6)), ("Confidence: 1", -9.0)]
    read = read_answer(Completion("Paris\nConfidence: 1", tokens), [])
    assert (read.confidence, read.confidence_from) == (0.6, "logprobs")


def test_an_answer_that_was_cut_short_is_not_trusted():
    read = read_answer(Completion("Aye\nAction: stop", [("Aye", 0.0)], truncated=True), ["stop", "stop-all"])
    assert (read.confidence, read.action) == (0.5, None)


@pytest.mark.parametrize(
    ("line", "action"), [("Action: `Stop`.", "stop"), ("Action: scuttle", None), ("stop", None)]
)
def test_only_an_offered_action_can_be_chosen(line, action):
    assert read_answer(Completion(f"Aye.\n{line}"), ["stop"]).action == action


@given(
    st.lists(st.sampled_from(["Confidence:", "Action:", "\n", " ", "9", ".", "/10", "%", "{", "stop", "e"]))
)
def test_any_text_gives_a_confidence_in_range(parts):
    assert 0 <= read_answer(Completion("".join(parts)), ["stop"]).confidence <= 1
