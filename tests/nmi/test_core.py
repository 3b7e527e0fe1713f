import sys

import pytest

from cns_bridge.nmi import (
    ActionSettings,
    ClawNmiAdapter,
    Command,
    CommandChain,
    ConservationBudget,
    Constraint,
    NmiDispatcher,
    PulseRefused,
    ReasoningPulse,
    Status,
    Tension,
)


def adapter(spent=0.0, action=None, intent="interact", clock=lambda: 0.0):
    return ClawNmiAdapter(
        {"act": action} if action else {},
        bindings={intent: "act"} if action else {},
        budget=ConservationBudget(10, spent),
        clock=clock,
    )


def send(claw, intent, *constraints, target=(0, 0, 0), **fields):
    return claw.dispatch_pulse(ReasoningPulse(intent, target, constraints=constraints, **fields))


def script(code, **settings):
    return ActionSettings(run=[sys.executable, "-S", "-c", code], **settings)


@pytest.mark.parametrize(
    ("intent", "commands"),
    {
        "navigate": "set_state thinking, set_state acting, step",
        "interact": "equip arms, set_state acting, step",
        "observe": "equip head, set_state thinking, set_state acting, step",
        "equip": "equip torso, equip legs",
        "reflex": "set_state acting, step",
        "rest": "unequip head, unequip torso, unequip arms, unequip legs, unequip special, set_state idle",
    }.items(),
)
def test_translation_is_a_table(intent, commands):
    assert ", ".join(map(str, NmiDispatcher().translate(ReasoningPulse(intent)))) == commands


def test_navigating_steps_toward_the_target_and_stops_there():
    claw = adapter()
    frames = [send(claw, "navigate", target=(0, -1.5, 0)) for _ in range(3)]
    assert [frame.sensor_data.positional_delta for frame in frames] == [(0, -1, 0), (0, -0.5, 0), (0, 0, 0)]
    assert frames[0].state_hash != frames[1].state_hash == frames[2].state_hash


def test_work_raises_tension_until_it_is_trimmed_and_then_refused():
    claw = adapter()
    frames = [send(claw, "navigate", gravity=1) for _ in range(40)]
    tensions = [frame.tension_at_execution for frame in frames]
    assert tensions == sorted(tensions) and tensions[:2] == [0, 0.03]
    assert list(dict.fromkeys(frame.fulfillment_status for frame in frames)) == [
        "success",
        "partial_success",
        "re_think",
    ]
    for frame in frames:
        assert frame.energy_spent == pytest.approx(
            len(frame.executed) * 0.1 * (1 + frame.tension_at_execution)
        )
    assert "energy is left" in frames[-1].reason


def test_time_and_rest_restore_energy():
    now = [0.0]
    claw = adapter(10, clock=lambda: now[0])
    assert send(claw, "equip").fulfillment_status is Status.RETHINK
    now[0] = 100.0
    frame = send(claw, "equip", gravity=0.8)
    assert (frame.tension_at_execution, frame.slots) == (0.4, ("torso", "legs"))
    frame = send(claw, "rest", energy_quota=0)
    assert (frame.energy, frame.slots, frame.state) == (10, (), "idle")


def test_trimming_starts_above_the_line_and_keeps_the_action_and_its_slots():
    look = ActionSettings(run=["true"], needs=["arms"])
    assert send(adapter(7, look, "observe"), "observe", gravity=1).trimmed == ()
    frame = send(adapter(7.1, look, "observe"), "observe", gravity=1)
    assert frame.fulfillment_status is Status.PARTIAL_SUCCESS
    assert frame.trimmed == ("equip head", "set_state thinking")
    assert frame.executed == ("equip arms", "set_state acting", "invoke act")
    frame = send(adapter(7.1, look, "observe"), "observe", Constraint.required_slots("head"), gravity=1)
    assert frame.trimmed == ("set_state thinking",)


def test_a_reflex_runs_whole_with_no_energy():
    frame = send(adapter(10), "reflex", Constraint.precision(1), Constraint.energy_ceiling(0.2), gravity=1)
    assert (frame.fulfillment_status, frame.tension_at_execution, frame.energy) == (Status.SUCCESS, 1, 0)


@pytest.mark.parametrize(
    ("holds", "fails", "reason"),
    [
        (Constraint.time_budget(1), Constraint.time_budget(0), "time budget"),
        (Constraint.energy_ceiling(0.57), Constraint.energy_ceiling(0.56), "energy ceiling"),
        (Constraint.precision(0.5), Constraint.precision(0.51), "precision"),
        (Constraint.required_slots("arms"), Constraint.required_slots("arms", "legs"), "not equipped: legs"),
        (Constraint.avoided_states("thinking"), Constraint.avoided_states("acting"), "avoided state: acting"),
    ],
)
def test_each_constraint_is_enforced_and_a_refusal_changes_nothing(holds, fails, reason):
    claw = adapter(9)
    frame = send(claw, "interact", holds, fails, gravity=1)
    assert frame.fulfillment_status is Status.RETHINK and reason in frame.reason
    assert (frame.energy, frame.slots, frame.executed) == (1, (), ())
    assert send(claw, "interact", holds, gravity=1).fulfillment_status is Status.SUCCESS


def test_the_quota_is_enforced_to_the_digit():
    NmiDispatcher().validate(ReasoningPulse("interact").with_energy(0.3))
    with pytest.raises(PulseRefused, match="energy quota"):
        NmiDispatcher().validate(ReasoningPulse("interact").with_energy(0.29))


def test_fuzziness_rises_only_above_the_line():
    assert [Tension(level).fuzziness for level in (0.5, 0.8, 0.9, 1)] == [0, 0, 0.5, 1]


def test_the_alert_comes_once_for_each_spell_of_fatigue():
    claw = adapter(8.5)
    alerts = [claw.begin(ReasoningPulse("reflex", gravity=gravity), 0).alert for gravity in (0.5, 1, 0.1, 1)]
    assert alerts == [False, True, False, False]
    send(claw, "rest")
    assert sum(claw.begin(ReasoningPulse("reflex", gravity=1), 0).alert for _ in range(60)) == 1


@pytest.mark.parametrize("leave", [ClawNmiAdapter.reset, lambda claw: send(claw, "rest")])
def test_error_refuses_work_lets_reflexes_through_and_ends_by_rest_or_reset(leave):
    claw = adapter(action=lambda pulse: 1 / 0)
    assert "ZeroDivisionError" in send(claw, "interact").reason
    refused, reflex = send(claw, "observe"), send(claw, "reflex")
    assert (refused.fulfillment_status, refused.executed) == (Status.FAILURE, ())
    assert (reflex.fulfillment_status, reflex.state) == (Status.SUCCESS, "error")
    leave(claw)
    assert send(claw, "observe").fulfillment_status is Status.SUCCESS


@pytest.mark.parametrize(
    ("code", "status", "state", "reason"),
    [
        ("""print('{"blocked": true}'); raise SystemExit(3)""", "ReRoute", "idle", "blocked"),
        ("""print('log line\\n{"status": "Partial"}')""", "PartialSuccess", "idle", "only a part"),
        ("""print('{"status": "failed", "reason": "no fuel"}')""", "Failure", "error", "no fuel"),
        ("raise SystemExit('jammed')", "Failure", "error", "jammed"),
    ],
)
def test_a_command_decides_its_status(code, status, state, reason):
    frame = send(adapter(action=script(code)), "interact")
    assert (frame.to_dict()["fulfillment_status"], frame.state) == (status, state) and reason in frame.reason


@pytest.mark.parametrize("printed", ["plain text", '{"proximity": NaN}'])
def test_output_that_is_not_json_is_kept_as_text(printed):
    frame = send(adapter(action=ActionSettings(run=["echo", printed])), "interact")
    assert (frame.fulfillment_status, frame.sensor_data.extras) == (Status.SUCCESS, {"output": printed})


def test_a_time_budget_cuts_an_action_short():
    claw = adapter(action=ActionSettings(run=["sleep", "60"], timeout=100))
    frame = send(claw, "interact", Constraint.time_budget(0.05))
    assert frame.fulfillment_status is Status.FAILURE and frame.may_have_run and "0.05 s" in frame.reason


@pytest.mark.parametrize(
    ("output", "position"),
    [
        ({"blocked": True}, (0, 0, 0)),
        ({"positional_delta": [0, 7, 0]}, (0, 7, 0)),
        ({"positional_delta": None}, (1, 0, 0)),
        (None, (1, 0, 0)),
    ],
)
def test_the_action_says_how_far_the_claw_went(output, position):
    claw = adapter(action=lambda pulse: output, intent="navigate")
    send(claw, "navigate", target=(9, 0, 0))
    assert claw.claw.position == position


def test_a_chain_of_which_only_some_actions_ran_is_a_partial_success():
    claw = ClawNmiAdapter({"good": lambda pulse: None, "bad": lambda pulse: {"status": "failed"}})
    frame = claw.execute(CommandChain("c", tuple(map(Command.invoke, ["good", "bad", "good"]))))
    assert (frame.fulfillment_status, frame.executed, frame.state) == (
        "partial_success",
        ("invoke good",),
        "error",
    )
