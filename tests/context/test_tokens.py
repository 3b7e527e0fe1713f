from math import ceil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge import token_estimator as tokens
from tests.bench.bench_tokens import samples

# What FacebookAI/xlm-roberta-base counts for the samples, in their order.
REAL = [68, 75, 55, 65, 74, 49, 58, 67, 50, 124, 149, 118, 99, 92, 93, 108, 58]


def formula(text):
    return ceil((len(text) / 4 + len(text.split()) / 0.75) / 2)


@given(st.lists(st.sampled_from(["The", "café,", "isn't", "(mostly)", "open.", "\n", "No;", "—", "42"])))
def test_latin_prose_keeps_the_formula(words):
    assert tokens.estimate_tokens(" ".join(words)) == formula(" ".join(words))


def test_a_long_text_keeps_it_too():
    text = "Holding course at seven knots. " * 9000
    assert tokens.estimate_tokens_detailed(text) == tokens.TokenEstimate(formula(text), len(text), 45_000)


def test_other_scripts_and_code_are_near_a_real_count():
    for (group, text), real in zip(samples(), REAL, strict=True):
        assert tokens.estimate_tokens(text) == pytest.approx(real, rel=0.35), group


def test_each_message_adds_four():
    messages = [{"role": "user", "content": [{"type": "text", "text": "hello world"}]}, {"content": None}]
    assert tokens.estimate_messages(messages) == formula("hello world") + 8


def test_health():
    assert [tokens.context_health(used, 100) for used in (59, 60, 79, 80)] == [
        "green",
        "yellow",
        "yellow",
        "red",
    ]
    assert (tokens.context_pressure(150, 100), tokens.tokens_remaining(150, 100)) == (1.0, 0)
    assert tokens.format_health(90_000, 100_000) == "RED: 90,000 / 100,000 tokens (90%), 10,000 remaining"
    assert "(10.5%)" in tokens.format_health(105, 1000)


@pytest.mark.parametrize(
    "name",
    [
        "context_health",
        "context_pressure",
        "tokens_remaining",
        "should_trigger_creative_break",
        "format_health",
    ],
)
def test_impossible_counts_are_refused(name):
    with pytest.raises(ValueError, match="limit must be positive"):
        getattr(tokens, name)(1, 0)
    with pytest.raises(ValueError, match="used must be non-negative"):
        getattr(tokens, name)(-1, 10)
