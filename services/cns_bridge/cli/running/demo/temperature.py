"""The tour of the bus's temperature: the dials, and a ring."""

from cns_bridge.cli.running.demo.stage import Stage

SETTINGS = ""

_CRIES = {
    "bosun": "Mayday! The hold is flooding!",
    "stoker": "Fire in the engine room, help!",
    "cook": "Emergency, all hands on deck now!",
}


def tour(stage: Stage) -> None:
    stage.explain("The bus has a temperature: nine dials, read from the words and the pace of its traffic.")
    stage.cns("mood", expect="warmth")

    stage.explain("One agent that shouts rings nothing. When several panic at once, you are told, once.")
    for name in ("bridge", *_CRIES):
        stage.cns("agent", "add", name, shown=False)
    for name, cry in _CRIES.items():
        stage.cns("send", "bridge", cry, "--as", name)
    stage.cns("recv", "--wait", "30", expect="Fleet-wide panic")
    stage.cns("mood", expect="panic")
