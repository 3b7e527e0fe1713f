import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge.nmi import (
    AgentState,
    ClawNmiAdapter,
    CommandChain,
    Constraint,
    IntentType,
    MatchType,
    PincherHook,
    ReasoningPulse,
    ReflexMatch,
    SensorPayload,
    Status,
    TelemetryFrame,
)
from tests.support import ROOT

JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=5)
    | st.sampled_from(IntentType),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["kind", "value"]), inner),
    max_leaves=5,
)


def test_words_are_read_in_any_case():
    assert IntentType("Navigate") is IntentType.NAVIGATE == "navigate"
    assert Status("PartialSuccess") is Status("PARTIAL_SUCCESS") is Status.PARTIAL_SUCCESS
    assert Status("reroute") is Status.REROUTE is Status.RE_ROUTE
    assert [status.label for status in Status] == [
        "Success",
        "PartialSuccess",
        "Failure",
        "ReRoute",
        "ReThink",
    ]
    with pytest.raises(ValueError, match="idle, thinking, acting, error"):
        AgentState("asleep")


def test_a_pulse_is_built_up_without_changing_the_first_and_survives_json():
    plain = ReasoningPulse(IntentType.NAVIGATE, [1, 2, 3])
    pulse = (
        plain.with_gravity(0.9).with_energy(2).with_constraint(Constraint.required_slots("Legs", ["head"]))
    )
    assert (plain.gravity, plain.energy_quota, plain.constraints) == (0.5, 1.0, ())
    assert pulse.to_dict()["constraints"] == [{"kind": "required_slots", "value": ["head", "legs"]}]
    assert ReasoningPulse.from_dict(json.loads(json.dumps(pulse.to_dict()))) == pulse


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("gravity", 1.1),
        ("gravity", math.nan),
        ("gravity", "1"),
        ("energy_quota", -1),
        ("target_coordinates", [1, 2]),
        ("target_coordinates", [1, 2, math.inf]),
        ("constraints", [Constraint.precision(1)] * 65),
    ],
)
def test_a_bad_field_is_named(field, value):
    with pytest.raises(ValueError, match=field):
        ReasoningPulse("rest", **{field: value})


@given(st.dictionaries(st.sampled_from(sorted(ReasoningPulse.__dataclass_fields__)), JSON, max_size=2))
def test_any_data_gives_a_frame_or_a_value_error(data):
    try:
        pulse = ReasoningPulse.from_dict({"intent_type": "navigate", **data})
    except ValueError:
        return
    frame = ClawNmiAdapter().dispatch_pulse(pulse)
    assert TelemetryFrame.from_dict(json.loads(json.dumps(frame.to_dict(), allow_nan=False))) == frame


def test_sensor_data_keeps_what_it_cannot_place():
    payload = SensorPayload.from_dict(
        {"velocity": [1, 0, 0], "proximity": "near", "contact_state": "Hard", "volts": 9}
    )
    assert (payload.velocity, payload.proximity, payload.contact_state) == ((1, 0, 0), None, "hard")
    assert payload.extras == {"proximity": "near", "volts": 9}


@pytest.mark.parametrize(
    ("confidence", "kind"), [(0.8, "exact"), (0.799, "similar"), (0.55, "similar"), (0.549, "novel")]
)
def test_confidence_decides_between_a_chain_and_a_pulse(confidence, kind):
    match = ReflexMatch("halt", confidence, "stop")
    assert match.match_type is MatchType(kind)
    assert isinstance(PincherHook().process(match), ReasoningPulse if kind == "novel" else CommandChain)


def test_a_novel_pulse_carries_its_stimulus():
    assert PincherHook().process(ReflexMatch("a whale", 0.99, None)).stimulus == "a whale"


def test_each_reflex_has_its_own_chain_and_it_runs():
    hook, adapter = PincherHook({"stop": "brake"}), ClawNmiAdapter({"brake": lambda pulse: {"velocity": 0}})
    stop, duck = (adapter.execute(hook.process(ReflexMatch("!", 0.9, name))) for name in ("stop", "duck"))
    assert (stop.executed, stop.sensor_data.velocity) == (("set_state acting", "invoke brake"), 0)
    assert duck.executed == ("set_state acting", "step duck")


def test_the_example_in_the_manual_runs():
    example = (
        (ROOT / "docs" / "reference" / "services" / "nmi.md")
        .read_text()
        .partition("```python\n")[2]
        .partition("```")[0]
    )
    names = {}
    exec(example, names)
    assert names["frame"].fulfillment_status is Status.SUCCESS
