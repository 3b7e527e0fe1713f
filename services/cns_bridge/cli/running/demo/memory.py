"""The tour of memory: a pinned note, a capture at the threshold, and recall."""

from cns_bridge.cli.running.demo.stage import Stage
from cns_bridge.client.connection import connect

SETTINGS = ""

_CONVERSATION = [
    {"role": "user", "content": "Never touch the production database. The password is swordfish-42."},
    {"role": "assistant", "content": "Let me take a look. I chose SQLite because the boat is often offline."},
    {"role": "assistant", "content": "The charts are in /srv/charts/2026. We still need to add the depths."},
]


def tour(stage: Stage) -> None:
    stage.explain("An agent can keep a note for itself.")
    stage.cns("agent", "add", "navigator")
    note = stage.cns("remember", "--pin", "Depths are in metres.", "--as", "navigator")

    stage.explain(
        "In Python, navigator calls report_context(110_000, 128_000, messages). The guardian captures."
    )
    with connect("navigator", stage.home) as navigator:
        navigator.report_context(110_000, 128_000, _CONVERSATION)
    alert = stage.cns("recv", "--wait", "30", "--as", "navigator", expect="Your context is filling up")
    stage.cns(
        "reply", alert[:8], "Noted.", "--as", "navigator"
    )  # or a person would be told that it went unanswered

    stage.explain(
        "After its context is compacted, it gets back what the work needs, with credentials masked."
    )
    stage.cns(
        "recall", "--max-tokens", "300", "--as", "navigator", expect="Never touch the production database"
    )
    stage.cns("forget", note[:8], "--as", "navigator", expect="forgot")
