"""The check of an action's slots, whoever chose them."""

import json

import pytest

from cns_bridge.contracts.slots import Signature, SlotError, SlotKind

AREA, LEVEL = SlotKind("list", "area"), SlotKind("number", least=0, most=100)
SIGNATURE = Signature(
    [{"area": AREA, "level": LEVEL}, {"length": SlotKind("duration")}, {"note": SlotKind("text")}],
    {"area": ["galley"]},
)


@pytest.mark.parametrize("slots", [{"area": "galley", "level": 100}, {"length": 1.5}, {"note": "$(reboot)"}])
def test_values_that_fill_a_form_pass_after_a_trip_through_json(slots):
    assert Signature.from_dict(json.loads(json.dumps(SIGNATURE.to_dict()))).check(slots) == slots


@pytest.mark.parametrize(
    ("slots", "said"),
    [
        ({"area": "galley"}, "level is missing"),
        ({"area": "attic", "level": 1}, "not in the list area"),
        ({"area": "galley", "level": 101}, "out of the range 0..100"),
        ({"area": "galley", "level": True}, "must be a number"),
        ({"length": float("nan")}, "not a number"),
        ({"length": 10**400}, "too large"),
        ({"length": -1}, "negative"),
        ({"note": " "}, "must be text"),
        ({"note": "a", "sudo": "yes"}, "no slot 'sudo'"),
        (["note"], "must be an object"),
    ],
)
def test_any_other_is_refused_with_the_cause(slots, said):
    with pytest.raises(SlotError, match=said):
        SIGNATURE.check(slots)
