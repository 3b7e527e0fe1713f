"""The tour of what runs actions: reflexes, the Claw, and a boat's triggers."""

from cns_bridge.cli.running.demo.stage import Stage

SETTINGS = """
[actions.cut_engine]
run = ["echo", '{"velocity": [0, 0, 0]}']
allow = ["bumper"]

[[rules]]
match = "^do not stop the engine$"
reply = "understood: the engine keeps running"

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

[actions.horn]
run = ["echo", "HOOONK"]
allow = ["sounder"]

[actions.anchor]
run = ["echo", "The anchor is down."]
description = "Lets the anchor go"
allow = ["sounder"]
confirm = "human"
confirm_seconds = "5m"

[triggers.shallow]
topic = "boat.depth"
field = "metres"
below = 2
clear = 3
action = "horn"

[triggers.aground]
topic = "boat.depth"
field = "metres"
below = 1
action = "anchor"

[schedules.watch]
cron = "0 */4 * * *"
to = "helm"
message = "report"
"""


def tour_reflexes(stage: Stage) -> None:
    """Teach, fire, refuse, and never the opposite."""
    stage.explain('A reflex ties example phrases to an action that cns.toml declares, here "cut_engine".')
    stage.cns(
        "reflex", "teach", "halt", "stop the engine", "cut the motor", "all stop", "--action", "cut_engine"
    )
    stage.cns("agent", "add", "bumper")

    stage.explain("A stimulus fires it with no language model, and the sensor gets the telemetry.")
    stage.cns("sense", "stop the engine", "--as", "bumper", expect="Success")

    stage.explain("Other words can match too. This only shows the verdict.")
    stage.cns("reflex", "match", "please stop the engine now", expect="halt")

    stage.explain("The opposite never fires. It is novel and goes to hermes, where a rule answers it.")
    stage.cns("sense", "do not stop the engine", "--as", "bumper", "--wait", "30", expect="keeps running")

    stage.explain("An action fires only for the senders that its entry allows.")
    stage.cns("agent", "add", "stowaway")
    stage.cns("sense", "stop the engine", "--as", "stowaway", expect="not allowed", code=1)

    stage.explain("A reflex can also just reply.")
    stage.cns("reflex", "teach", "hail", "anyone aboard?", "--reply", "aye, all hands")
    stage.cns("sense", "anyone aboard?", expect="aye, all hands")


def tour_motion(stage: Stage) -> None:
    """Pulses, a real action, constraints, Error and rest."""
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


def tour_boat(stage: Stage) -> None:
    """A sounder that publishes, a horn that is a trigger, and a watch that is a schedule."""

    def sound(metres: float) -> None:
        stage.cns("publish", "boat.depth", "--data", f'{{"metres": {metres}}}', "--as", "sounder")

    for name in ("sounder", "helm"):
        stage.cns("agent", "add", name, shown=False)
    stage.explain(
        "On a boat, a trigger sounds the horn once the depth is below 2 m. The sounder hears of it."
    )
    sound(1.5)
    stage.cns("recv", "--wait", "30", "--as", "sounder", expect="HOOONK")

    stage.explain("Below 1 m another would drop the anchor, but that action waits for a person's yes.")
    sound(0.8)
    waiting = stage.cns("inbox", expect="Run anchor", retry=True)
    request = next(line for line in waiting.splitlines() if "Run anchor" in line)
    stage.cns("reply", request.split()[0], "yes")
    stage.cns("recv", "--wait", "30", "--as", "sounder", expect="waiting for human", shown=False)
    stage.cns("recv", "--wait", "30", "--as", "sounder", expect="The anchor is down.")

    stage.explain("The next watch is due on a schedule.")
    stage.cns("later", "list", expect="watch")
