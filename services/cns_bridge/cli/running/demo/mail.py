"""The tour of mail: ask, urgency, failure, forgery and loose files."""

from cns_bridge.cli.running.demo.stage import Stage
from cns_bridge.protocol.builder import PacketBuilder

SETTINGS = """
[agents.upper]
run = ["tr", "a-z", "A-Z"]

[agents.broken]
run = ["sh", "-c", "echo 'the rudder is jammed' >&2; exit 1"]
"""


def tour(stage: Stage) -> None:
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
