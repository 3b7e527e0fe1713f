"""The tour of the ways to send: mail, topics, and packets that wait for their time."""

from cns_bridge.cli.running.demo.stage import Stage
from cns_bridge.protocol.builder import PacketBuilder

SETTINGS = """
[agents.upper]
run = ["tr", "a-z", "A-Z"]

[agents.broken]
run = ["sh", "-c", "echo 'the rudder is jammed' >&2; exit 1"]

[schedules.new_year]
cron = "0 6 1 1 *"
to = "upper"
message = "happy new year"
"""


def tour_mail(stage: Stage) -> None:
    """Ask, urgency, failure, forgery and loose files."""
    stage.explain('Any command can be an agent. In cns.toml, "upper" is: tr a-z A-Z')
    stage.cns("ask", "upper", "hello", expect="HELLO")

    stage.explain("Mail waits for an agent that is away, and the most urgent comes first.")
    stage.cns("agent", "add", "pilot")
    stage.cns("send", "pilot", "polish the brass", "--priority", "low")
    urgent = stage.cns("send", "pilot", "rocks ahead", "--priority", "critical")
    stage.cns("inbox", "--as", "pilot", expect="rocks ahead", retry=True)
    stage.cns("reply", urgent[:8], "turning now", "--as", "pilot")
    stage.cns("recv", "--wait", "30", expect="turning now")

    stage.explain("A failure is never silent: the asker hears at once, and the packet is kept.")
    stage.cns("ask", "broken", "steer north", expect="the rudder is jammed", code=1)

    stage.explain(
        "A packet signed with the wrong key is dropped into the outbox of pilot. It goes no further."
    )
    forged = PacketBuilder("pilot").to("human").with_message("abandon ship").signed_with("a guess").build()
    (stage.home.registry.get("pilot").outbox / "forged.uscp.json").write_bytes(forged.to_bytes())
    stage.cns("dead", "list", expect="signature does not match", retry=True)

    stage.explain("Loose notes can be brought in too. They are shown as unverified.")
    note = stage.home.path.parent / "watch.md"
    note.write_text("From: lookout\n\nAll quiet on the night watch.\n", encoding="utf-8")
    stage.cns("import", str(note), "--to", "human")
    stage.cns("recv", "--wait", "30", expect="unverified")

    stage.explain("Everything that moved is in the journal, and each service exports metrics.")
    stage.cns("tail", "--once", "-n", "5", expect="unverified")
    stage.cns("status", expect="/metrics")


def tour_topics(stage: Stage) -> None:
    """Subscribers, the latest reading, and a retained value."""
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


def tour_later(stage: Stage) -> None:
    """A delayed packet, a schedule and expiry."""
    stage.explain("A packet can wait for its time, and a schedule in cns.toml sends one again and again.")
    stage.cns("ask", "upper", "the tide has turned", "--delay", "0.5", expect="TIDE")
    reminder = stage.cns("send", "human", "change the watch", "--delay", "4h")
    stage.cns("later", "list", expect="change the watch", retry=True)
    stage.cns("later", "cancel", reminder[:8], expect="Cancelled")

    stage.explain("An order that would be wrong later expires, and its sender is told.")
    stage.cns("agent", "add", "sleeper", shown=False)
    stage.cns("ask", "sleeper", "hard to port", "--ttl", "0.5", expect="expired", code=1)
