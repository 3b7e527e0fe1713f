"""Runs every command that prints JSON against a real bus, and collects the keys."""

import json

from cns_bridge.runtime.roster import SERVICE_CLASSES
from tests.support import PATIENCE, until

_KEYED_BY_DATA = {"agents", "kinds", "by_agent", "by_kind"}  # as objects, their keys are names, not a format


def _paths(value, prefix):
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, prefix)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield prefix + key
            if not (key in _KEYED_BY_DATA and isinstance(inner, dict)):
                yield from _paths(inner, f"{prefix}{key}.")


def json_keys(bus):
    """Facts such as "status: services.pid". It configures `bus`, and leaves its services running."""
    keys, folder = set(), bus.path.parent

    def run(command, *arguments, **options):
        lines = until(lambda: bus.lines(*command.split(), *arguments, **options))
        keys.update(_paths(lines, f"{command}: "))
        return lines[0]

    bus.configure('[agents.upper]\nrun = ["tr", "a-z", "A-Z"]\n[actions.stop]\nrun = ["echo", "stopped"]')
    run("init")
    bus.start(*SERVICE_CLASSES)
    _mail(bus, run, folder)
    _reflexes(bus, run, folder)
    note = run("remember", "--pin", "Never touch production.")
    run("recall")
    run("forget", note["id"])
    run("hooks install", "--as", "pilot", "--project", folder)
    run("hooks remove", "--project", folder)
    for command in (
        "status",
        "logs",
        "mood",
        "ledger summary",
        "ledger export",
        "ledger verify",
        "ledger rebuild",
    ):
        run(command)
    run("doctor", code=None)
    run("top", "--once")
    run("tail", "--once", "-n", "1000")
    run("trace", run("ledger search", "hello")["id"])
    run("ledger prune", "--before", "2001-01-01")
    return keys


def _mail(bus, run, folder):
    run("agent add", "pilot")
    run("agent list")
    run("agent rotate", "pilot")
    run("agent invite", "rover", "--dir", folder / "mount", "--output", folder / "rover.json")
    run("join", folder / "rover.json", "--home", folder / "far")
    run("agent remove", "rover")
    run("ask", "upper", "hello")
    sent = run("send", "pilot", "may I dock?")
    run("inbox", "--as", "pilot")
    run("recv", "--as", "pilot", "--wait", PATIENCE)
    run("reply", "--as", "pilot", sent["id"], "berth 4")
    (folder / "note.md").write_text("From: boss\n\nAll is well.")
    run("import", folder / "note.md")
    for command in ("dead replay", "dead purge"):
        bus.connect("pilot").send(destination_id="nobody")
        run("dead show", run("dead list")["id"])
        run(command, "--all")


def _reflexes(bus, run, folder):
    run("reflex teach", "halt", "stop the engine", "--action", "stop")
    rows = folder / "rows.jsonl"
    rows.write_text(json.dumps({"text": "play the music", "reflex": "play", "reply": "playing"}))
    run("reflex import", rows)
    run("reflex list")
    run("reflex list", "halt")
    run("reflex match", "stop the engine")
    run("reflex eval", rows)
    run("reflex export", folder / "exported.csv")
    for stimulus in ("stop the engine", "play the music", "where is the kettle"):
        run("sense", stimulus)
    until(lambda: "kettle" in bus.cns("inbox").stdout)  # the novel one has climbed to a person
    run("reflex teach", "film", "play the movie", "--reply", "showing")
    doubtful = (
        "play the mu",
        "play the musical movie",
        "play musical chairs",
        "play a tune",
        "some music",
        "mus",
    )
    assert any(run("sense", stimulus)["match"] == "similar" for stimulus in doubtful)
    run("reflex review", "--confirm", run("reflex review")["id"])
    run("reflex forget", "play")
    run("pulse", "navigate", "1", "2", "3")
    run("pulse", "--state")
    run("pulse", "--reset")
