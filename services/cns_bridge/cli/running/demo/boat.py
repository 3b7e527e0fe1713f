"""The tour of a boat: a sounder that publishes, a horn that is a trigger, and a watch that is a schedule."""

from cns_bridge.cli.running.demo.stage import Stage

SETTINGS = """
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


def tour(stage: Stage) -> None:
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
