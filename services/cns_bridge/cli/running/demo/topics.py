"""The tour of topics: subscribers, the latest reading, and a retained value."""

from cns_bridge.cli.running.demo.stage import Stage

SETTINGS = ""


def tour(stage: Stage) -> None:
    stage.explain(
        "A sensor publishes on a topic, and need not know who listens. The chart wants only the latest."
    )
    stage.cns("agent", "add", "chart")
    stage.cns("subscribe", "tide.*", "--latest", "--as", "chart")
    for metres in ("1.9", "2.4"):
        stage.cns("publish", "tide.height", f"{metres} m", "--retain")
    stage.cns("last", "tide.height", expect="2.4 m")
    stage.cns("recv", "--as", "chart", expect="2.4 m")
    stage.cns("topics", "tide.*", expect="chart")
