import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge.contracts.slots import Offer
from cns_bridge.integrations.model.actions import tool_name
from cns_bridge.integrations.model.answers import Completion, ToolCall, read_answer

OFFERS = dict.fromkeys(["stop", "stop-all", "lights.dim"], Offer())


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
    read = read_answer(Completion(text), {})
    assert (read.text, read.confidence) == (answer, confidence)


def test_log_probabilities_of_the_answer_alone_outrank_a_higher_stated_confidence():
    tokens = [("Par", math.log(0.9)), ("is", math.log(0.4)), ("\n", math.log(0.6)), ("Confidence: 1", -9.0)]
    read = read_answer(Completion("Paris\nConfidence: 1", tokens), {})
    assert (read.confidence, read.confidence_from) == (0.6, "logprobs")


@pytest.mark.parametrize("is_shown", [False, True])
@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("<think>", "</think>"),
        ("[THINK]", "[/THINK]"),
        ("<thought>", "</thought>"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ],
)
def test_thinking_is_not_scored_however_it_is_marked(opening, closing, is_shown):
    thinking = [(opening, -5.0), ("Paris, or Lyon?\nConfidence: 0.1\n", -5.0), (closing, -5.0)]
    text = "".join(token for token, _ in thinking) * is_shown + "Paris"
    tokens = [*thinking, (" Par", math.log(0.9)), ("is", math.log(0.4)), ("<|return|>", -5.0)]
    read = read_answer(Completion(text, tokens, thought=not is_shown), {})
    assert (read.text, read.confidence) == ("Paris", 0.6)


@pytest.mark.parametrize(
    ("answer", "fields"),
    [
        (["end"], {"text": "end"}),
        (["Troms", "\ufffd"], {"text": "Tromsø"}),
        (["stop", '", "arguments": {}}'], {"text": "", "calls": [ToolCall("stop", "{}")]}),
    ],
)
def test_thinking_with_no_mark_is_not_scored(answer, fields):
    tokens = [("Should I stop? The end", -5.0), *((token, math.log(0.9)) for token in answer)]
    assert read_answer(Completion(tokens=tokens, thought=True, **fields), OFFERS).confidence == 0.9


@pytest.mark.parametrize("text", ["It is Paris", "Paris"])
def test_tokens_that_cover_only_the_thinking_give_no_confidence(text):
    read = read_answer(Completion(text, [("Maybe Paris or Lyon, hmm.", -0.01)], thought=True), {})
    assert (read.text, read.confidence, read.confidence_from) == (text, 0, "none")


@pytest.mark.parametrize(
    ("text", "confidence"),
    [
        ("Paris.\nConfidence: 0.1", 0.1),
        ("Paris (confidence: 10%)", 0.1),
        ("Paris, though my confidence is 0.2.", 0.2),
        ("Paris\n**Confidence level:** 1/5", 0.2),
        ("Paris\nConfidence: 1 out of 10", 0.1),
        ("Paris\nConfidence: very low", 0),
        ("Confidence: 0.1\nParis\nConfidence: 0.9", 0.1),
        ('{"answer": "Paris", "confidence": 0}', 0),
        ("<think>Confidence: 0.1</think>Paris\nConfidence: high", 1),
    ],
)
def test_a_lower_stated_confidence_outranks_fluency(text, confidence):
    assert read_answer(Completion(text, [(text, 0.0)]), {}).confidence == confidence


@pytest.mark.parametrize(
    ("completion", "fault"),
    [
        (Completion("", truncated=True, thought=True), "tokens on thinking"),
        (Completion("", truncated=True), "tokens on thinking"),
        (Completion("<think>Well", truncated=True), "tokens on thinking"),
        (Completion("<think>Well</think>"), "after its thinking"),
        (Completion("Half\nConfidence: 1", fault="filtered"), "filtered"),
        (Completion("", calls=[ToolCall("scuttle", "{}")]), "not offered"),
        (Completion("", calls=[ToolCall("stop", "{}"), ToolCall("stop-all", "{}")]), "2 tools"),
        (Completion("", calls=[ToolCall("stop", '{"level": ')]), "not a JSON object"),
        (Completion('Aye\nAction: stop {"level": NaN}'), "not a JSON object"),
    ],
)
def test_what_is_no_answer_says_why(completion, fault):
    read = read_answer(completion, OFFERS)
    assert (read.text, read.confidence, read.action) == ("", 0, None)
    assert fault in read.fault


@pytest.mark.parametrize(
    "completion",
    [
        Completion("", calls=[ToolCall(tool_name("lights.dim"), '{"to": 5, "in": null, "confidence": 0.8}')]),
        Completion('Action: lights.dim {"to": 5}\nConfidence: 0.8'),
        Completion('**Action:** `lights.dim({"to": 5})`\nConfidence: 0.8'),
        Completion('Action: lights.dim\nSlots: {"to": 5}\nConfidence: 0.8'),
        Completion('{"answer": "", "action": "lights.dim", "slots": {"to": 5}, "confidence": 0.8}'),
    ],
)
def test_slots_come_from_a_tool_call_or_from_text(completion):
    read = read_answer(completion, OFFERS)
    assert (read.text, read.action, read.slots, read.confidence) == (
        "lights.dim",
        "lights.dim",
        {"to": 5},
        0.8,
    )


def test_an_answer_that_was_cut_short_is_not_trusted():
    read = read_answer(Completion("Aye\nAction: stop", [("Aye", 0.0)], truncated=True), OFFERS)
    assert (read.confidence, read.action) == (0.5, None)


@pytest.mark.parametrize(
    ("line", "action"), [("Action: `Stop`.", "stop"), ("Action: scuttle", None), ("stop", None)]
)
def test_only_an_offered_action_can_be_chosen(line, action):
    assert read_answer(Completion(f"Aye.\n{line}"), OFFERS).action == action


@given(
    st.lists(st.sampled_from(["Confidence:", "Action:", "\n", " ", "9", ".", "/10", "%", "{", "stop", "e"]))
)
def test_any_text_gives_a_confidence_in_range(parts):
    assert 0 <= read_answer(Completion("".join(parts)), OFFERS).confidence <= 1
