"""The tour of what the bus keeps of its traffic: history, memory and temperature."""

import json

from cns_bridge.cli.running.demo.stage import Stage
from cns_bridge.client.connection import connect

_CONVERSATION = [
    {"role": "user", "content": "Never touch the production database. The password is swordfish-42."},
    {"role": "assistant", "content": "Let me take a look. I chose SQLite because the boat is often offline."},
    {"role": "assistant", "content": "The charts are in /srv/charts/2026. We still need to add the depths."},
]

_CRIES = {
    "bosun": "Mayday! The hold is flooding!",
    "stoker": "Fire in the engine room, help!",
    "cook": "Emergency, all hands on deck now!",
}


def tour_history(stage: Stage) -> None:
    """Search, trace and verify."""
    stage.explain("The ledger has every packet so far, and no agent did anything to put it there.")
    stage.cns("ledger", "search", "turning now", expect="turning now", retry=True)

    stage.explain("Any outcome can be traced to its cause. This is the longest story of the tour.")
    today = json.loads(stage.cns("ledger", "summary", "--json", shown=False).splitlines()[-1])
    yesterday = json.loads(
        stage.cns("ledger", "summary", "yesterday", "--json", shown=False).splitlines()[-1]
    )
    outcome = max(today["top_chain"], yesterday["top_chain"], key=len)[-1]  # the tour may span midnight
    stage.cns("trace", outcome["id"][:8], expect="└─")

    stage.explain("The journal's batches are chained by MAC, so one that was altered or removed would show.")
    stage.cns("ledger", "verify", expect="intact")


def tour_memory(stage: Stage) -> None:
    """A pinned note, a capture at the threshold, and recall."""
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


def tour_temperature(stage: Stage) -> None:
    """The dials, and a ring."""
    stage.explain("The bus has a temperature: nine dials, read from the words and the pace of its traffic.")
    stage.cns("mood", expect="warmth")

    stage.explain("One agent that shouts rings nothing. When several panic at once, you are told, once.")
    for name in ("bridge", *_CRIES):
        stage.cns("agent", "add", name, shown=False)
    for name, cry in _CRIES.items():
        stage.cns("send", "bridge", cry, "--as", name)
    stage.cns("recv", "--wait", "30", expect="Fleet-wide panic")
    stage.cns("mood", expect="panic")
