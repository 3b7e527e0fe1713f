"""The tour of the ledger: search, trace and verify."""

import json

from cns_bridge.cli.running.demo.stage import Stage

SETTINGS = ""


def tour(stage: Stage) -> None:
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
