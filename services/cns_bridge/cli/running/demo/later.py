"""The tour of time: a delayed packet, a schedule and expiry."""

from cns_bridge.cli.running.demo.stage import Stage

SETTINGS = """
[schedules.new_year]
cron = "0 6 1 1 *"
to = "upper"
message = "happy new year"
"""


def tour(stage: Stage) -> None:
    stage.explain("A packet can wait for its time, and a schedule in cns.toml sends one again and again.")
    stage.cns("ask", "upper", "the tide has turned", "--delay", "0.5", expect="TIDE")
    reminder = stage.cns("send", "human", "change the watch", "--delay", "4h")
    stage.cns("later", "list", expect="change the watch", retry=True)
    stage.cns("later", "cancel", reminder[:8], expect="Cancelled")

    stage.explain("An order that would be wrong later expires, and its sender is told.")
    stage.cns("agent", "add", "sleeper", shown=False)
    stage.cns("ask", "sleeper", "hard to port", "--ttl", "0.5", expect="expired", code=1)
