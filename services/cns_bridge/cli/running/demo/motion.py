"""The tour of the Claw: pulses, a real action, constraints, Error and rest."""

from cns_bridge.cli.running.demo.stage import Stage

SETTINGS = """
[actions.drive]
run = ["echo", '{"status": "blocked", "reason": "a crate is in the way", "proximity": 0.2}']

[actions.grip]
run = ["sh", "-c", "echo 'the gripper is stuck' >&2; exit 1"]

[actions.look]
run = ["echo", '{"proximity": 4.5, "sees": "a crate"}']

[nmi.bindings]
navigate = "drive"
interact = "grip"
observe = "look"
"""


def tour(stage: Stage) -> None:
    stage.explain("A pulse says what to do. Here observe is bound to a command, whose output is sensor data.")
    stage.cns("pulse", "rest", expect="Success", shown=False)
    stage.cns("pulse", "observe", expect="a crate")

    stage.explain("Telemetry tells a mind what to try next: another way, or another plan.")
    stage.cns("pulse", "navigate", "3", "-4", "0", expect="ReRoute", code=1)
    stage.cns("pulse", "observe", "--require", "legs", expect="ReThink", code=1)

    stage.explain("A failed action leaves the Claw in Error. Work is refused there, but a reflex still runs.")
    stage.cns("pulse", "interact", expect="the gripper is stuck", code=1)
    stage.cns("pulse", "equip", expect="until a rest or a reset", code=1)
    stage.cns("pulse", "reflex", expect="Success")

    stage.explain("Work spends energy, which raises tension. Rest restores it, and ends the Error.")
    stage.cns("pulse", "rest", expect="idle")
