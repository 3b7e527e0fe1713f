"""What an action has to say, and how `cns sense` and `cns pulse` show it."""

import pytest

from cns_bridge.nmi import ActionSettings, ClawNmiAdapter, ReasoningPulse
from tests.nmi.rig import action, heard


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo 'It is 21 °C.'", "It is 21 °C."),
        ("echo 21.50", "21.50"),
        ("echo '\"quoted\"'", "quoted"),
        ("""echo log; echo '{"say": "Done.", "velocity": 1}'""", "Done."),
        ("""echo log; echo '{"velocity": 1}'""", None),
        ("""echo '{"say": {"not": "words"}}'""", None),
        ("""echo '{"say": "It is jammed."}'; exit 1""", "It is jammed."),
        ("echo Unlocked.; exit 1", None),
        ("true", None),
    ],
)
def test_an_action_says_its_say_or_its_plain_output(script, said):
    claw = ClawNmiAdapter({"act": ActionSettings(run=["sh", "-c", script])}, bindings={"reflex": "act"})
    assert claw.dispatch_pulse(ReasoningPulse("reflex")).to_dict()["say"] == said


def test_sense_prints_it_and_says_how_to_confirm(bus):
    bus.configure(
        action("lamp", "echo The lamp is on.")
        + action("unlock", "true", confirm="sender", confirm_seconds="1h")
        + '[nmi]\nbindings = {interact = "unlock"}'
    )
    human = bus.start("transport", "nmi", "pincher").connect("human")
    human.teach("lamp", "lamp on", action="lamp")
    human.teach("unlock", "unlock the door", action="unlock")
    human.teach("hello", "good morning", reply="Morning.")
    assert bus.cns("sense", "lamp on").stdout == "The lamp is on.\n"
    for text, said in (("lamp on", "The lamp is on."), ("good morning", "Morning."), ("zebra", None)):
        shown = bus.json("sense", text)
        assert (shown["say"], shown["slots"]) == (said, {})
    for command in (("sense", "unlock the door"), ("pulse", "interact")):
        done = bus.cns(*command)
        assert "waiting for human to confirm unlock within 1h\n" in (
            done.stderr if "sense" in command else done.stdout
        )
        bus.cns(*done.stderr.partition("cns ")[2].split())
        assert heard(human).data["fulfillment_status"] == "Success"
