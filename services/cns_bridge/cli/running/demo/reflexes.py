"""The tour of the reflex arc: teach, fire, refuse, and never the opposite."""

from cns_bridge.cli.running.demo.stage import Stage

SETTINGS = """
[actions.cut_engine]
run = ["echo", '{"velocity": [0, 0, 0]}']
allow = ["bumper"]

[[rules]]
match = "^do not stop the engine$"
reply = "understood: the engine keeps running"
"""


def tour(stage: Stage) -> None:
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
