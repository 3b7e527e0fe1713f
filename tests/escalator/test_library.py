import copy
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge.escalation import EscalationEngine, EscalationOutcome, EscalationTier, TierBudget, TierResult

MECHANICAL, SMALL, BIG, HUMAN = EscalationTier


def engine_of(*results, **options):
    engine = EscalationEngine(**options)
    for tier, result in zip(EscalationTier, results, strict=False):
        engine.register_handler(tier, result if callable(result) else lambda query, result=result: result)
    return engine


def test_the_first_answer_that_reaches_the_threshold_ends_the_climb():
    engine = engine_of(
        TierResult(), TierResult("maybe", 0.69, 10), TierResult("yes", 0.7, 30), TierResult("no", 1)
    )
    outcome = engine.handle("?")
    assert outcome == EscalationOutcome("yes", 0.7, BIG, MECHANICAL, [MECHANICAL, SMALL, BIG], 40)
    assert outcome.to_dict()["attempts"][1]["reason"] == "confidence 0.69 is below 0.7"
    assert engine.stats() == engine.export_metrics()
    assert engine.stats()["tiers"]["SMALL_LM"] == {
        "calls": 1,
        "tokens": 10,
        "avg_confidence": 0.69,
        "escalation_rate": 1.0,
    }
    assert (engine.stats()["total_calls"], engine.stats()["overall_escalation_rate"]) == (3, 2 / 3)
    engine.reset_metrics()
    assert engine.stats()["tiers"] == {}


def test_with_no_answer_the_outcome_is_for_a_person():
    engine = EscalationEngine()
    engine.register_handler(BIG, lambda query: TierResult("a guess", 0.2))
    engine.register_handler(SMALL, lambda query: TierResult(None, 1.0))
    outcome = engine.handle("?")
    assert (outcome.response, outcome.resolved_by, outcome.escalated_from) == (None, HUMAN, SMALL)
    assert (outcome.best_answer, engine.configured_tiers) == ("a guess", [SMALL, BIG])


@pytest.mark.parametrize("broken", [lambda query: 1 / 0, lambda query: "text", lambda query: None])
def test_a_broken_handler_passes_to_the_next_tier(broken):
    assert engine_of(broken, TierResult("yes", 1)).handle("?").resolved_by == SMALL


@given(st.one_of(st.floats(), st.text(), st.none(), st.booleans(), st.integers(), st.just(10**400)))
def test_nonsense_is_neither_confidence_nor_a_refund(value):
    outcome = engine_of(TierResult("yes", value, value)).handle("?")
    assert outcome.tokens_used >= 0
    assert (outcome.response == "yes") == (type(value) in (int, float) and 0.7 <= value <= 1)


@pytest.mark.parametrize("threads", [1, 16])
def test_a_budget_is_charged_at_real_usage(threads):
    def model(query):
        time.sleep(0.005)
        return TierResult("yes", 1, 500)

    engine = engine_of(model, budgets={MECHANICAL: TierBudget(max_tokens_per_hr=1000)})
    with ThreadPoolExecutor(threads) as pool:
        assert sum(outcome.tokens_used for outcome in pool.map(engine.handle, range(100))) == 1000


def test_a_budget_rolls_over_an_hour():
    budget = TierBudget(2, 100)
    assert budget.consume(60, now=0) and not budget.consume(41, now=1) and budget.consume(10, now=1800)
    assert not budget.can_afford(now=3599)
    assert budget.remaining(now=3600) == {"calls_remaining": 1, "tokens_remaining": 90}
    assert copy.deepcopy(budget) == TierBudget(max_calls_per_hr=2, max_tokens_per_hr=100)
    assert TierBudget().remaining() == {"calls_remaining": -1, "tokens_remaining": -1}


def test_impossible_limits_are_refused():
    with pytest.raises(ValueError, match="max_calls_per_hr"):
        TierBudget(-1)
    with pytest.raises(ValueError, match="from 0 up"):
        EscalationEngine(-0.1)


def test_the_library_loads_nothing_of_the_process():
    code = (
        "import sys, cns_bridge.escalation; print({'sqlite3', 'regex', 'prometheus_client'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
