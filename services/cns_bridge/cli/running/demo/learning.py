"""The tour of the whole loop: a novel stimulus, a model's choice, a confirmation, and a reflex."""

from cns_bridge.cli.running.demo.questions import listed
from cns_bridge.cli.running.demo.stage import Stage

SETTINGS = """
[actions.pump]
run = ["echo", "pumping"]
description = "Pumps out the bilge"
allow = ["float"]

[escalator]
model_actions = ["pump"]
propose_after = 1
"""

_STIMULUS = "water is over the floorboards"


def tour(stage: Stage) -> None:
    stage.explain(
        "Another novel stimulus. This time the model is sure, and chooses an action that it may run."
    )
    stage.cns("agent", "add", "float", shown=False)
    stage.cns("send", "pincher", _STIMULUS, "--intent", "sense", "--as", "float")
    stage.cns("recv", "--wait", "30", "--as", "float", expect="novel", shown=False)
    stage.cns("recv", "--wait", "30", "--as", "float", expect="pump it out")
    stage.cns("recv", "--wait", "30", "--as", "float", expect="Success")

    stage.explain("Its choice is proposed too. Confirm it, and the stimulus fires a reflex, with no model.")
    stage.cns("reflex", "review", expect=_STIMULUS, retry=True)
    stage.cns("reflex", "review", "--confirm", listed(stage, _STIMULUS, "reflex", "review")["id"][:8])
    stage.cns("sense", _STIMULUS, "--as", "float", expect="pumping")
