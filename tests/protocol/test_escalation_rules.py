from dataclasses import FrozenInstanceError
from datetime import UTC, datetime, timedelta

import pytest

from cns_bridge import EscalationRule, Intent, Priority, ProtocolContext, higher_priority

SENT = datetime(2026, 1, 1, tzinfo=UTC)


def test_the_enums_are_strings():
    assert " ".join(Intent) == "sense command query response alert heartbeat register escalation"
    assert " ".join(Priority) == "low normal high critical"
    assert all(member.name == member.upper() for member in (*Intent, *Priority))


def test_priorities_are_ordered_by_urgency():
    assert [priority.rank for priority in Priority] == [0, 1, 2, 3]
    assert sorted(Priority) == list(Priority)
    assert higher_priority(Priority.NORMAL, Priority.CRITICAL) is Priority.CRITICAL
    assert higher_priority(Priority.HIGH, Priority.LOW) is Priority.HIGH


@pytest.mark.parametrize(
    ("priority", "answered", "seconds", "expected"),
    [
        ("high", False, 30, True),
        ("high", False, 29.9, False),
        ("high", True, 99, False),
        ("normal", False, 99, False),
    ],
)
def test_the_default_rule(priority, answered, seconds, expected):
    now = SENT + timedelta(seconds=seconds)
    for sent in (SENT, SENT.isoformat(), SENT.timestamp(), SENT.replace(tzinfo=None)):
        assert EscalationRule().should_escalate(sent, Priority(priority), answered, now=now) is expected


def test_a_rule_is_a_frozen_record():
    rule = EscalationRule()
    assert rule.to_dict() == {"min_priority": "high", "no_response_seconds": 30.0, "bump_to": "critical"}
    with pytest.raises(FrozenInstanceError):
        rule.bump_to = Priority.LOW


def test_the_first_matching_rule_wins_and_none_lowers_a_priority():
    rules = [EscalationRule(Priority.LOW, 10, Priority.HIGH), EscalationRule(Priority.LOW, 5)]
    check = ProtocolContext(escalation_rules=rules).check_escalation
    assert [check(0, Priority.LOW, False, now) for now in (1, 6, 11)] == ["low", "critical", "high"]
    assert check(0, Priority.CRITICAL, False, 11) is Priority.CRITICAL


def test_secrets_are_found_in_any_case_and_not_printed():
    context = ProtocolContext(secrets={"Scout": "hush"})
    assert (context.get_secret("scout"), context.get_secret("pilot")) == ("hush", None)
    assert "hush" not in repr(context)
