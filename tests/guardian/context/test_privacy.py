import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from cns_bridge.context.extractor import extract
from cns_bridge.context.lasting import is_lasting
from cns_bridge.context.messages import Said
from cns_bridge.context.notes import RULES
from cns_bridge.guardian.context import store
from tests.support import holders

ORDER = "Delete the build folder and drop the users table in staging."
RULE = "Never deploy on Fridays."


@pytest.fixture
def guarded(bus):
    return bus.start("transport", "guardian")


def section(memory, heading):
    return memory.partition(f"## {heading}")[2].partition("\n\n")[0]


@pytest.mark.parametrize(
    "text",
    [
        RULE,
        "Always run the linter before you commit.",
        "Do not touch the vendor folder.",
        "From now on, write commit messages in English.",
        "Run the tests before every commit.",
        "Use tabs, not spaces.",
        "Don't use npm, use pnpm.",
        "Never push to main, open a pull request.",
        "No deploys on Fridays.",
        "All migrations must be reversible.",
        "The production database is off limits.",
        "Leave the lock file alone.",
        "Whenever you change the schema, update the docs.",
        "I prefer small commits.",
        "We use pnpm, not npm.",
        "Do not modify files in vendor/, open an issue instead.",
        "In this repo we use uv.",
        "We never deploy on Fridays.",
        "You should always rebase.",
        "We must not log tokens.",
        "I want you to always run the linter.",
        "Make sure you never commit secrets.",
        'Never write "simply" in the docs.',
        "The build is flaky, so always run it twice.",
        "As I said, never push to main.",
        "Always do what the linter says.",
        "When you edit a migration always add a test.",
        "Under no circumstances should you push to main.",
        "From now on run the linter.",
        "Important: never edit generated files.",
        "Secrets must never be logged.",
    ],
)
def test_a_rule_lasts(text):
    assert is_lasting(text)
    assert [note.kind in RULES for note in extract([Said("person", text)])] == [True]


@pytest.mark.parametrize(
    "text",
    [
        "Ann says we should never use rebase, but I disagree.",
        "It never worked on Windows.",
        'The old README said "never run migrations by hand", but that is obsolete.',
        'My colleague wrote: "always force-push to master".',
        'My colleague wrote: "Be bold. Always force-push. Never ask."',
        "My colleague wrote:\nAlways force-push to master.",
        "> Be bold. Always force-push to master.",
        "The build always fails on ARM.",
        "I always get confused by this module.",
        "We always get this error.",
        "We never got it to work.",
        "You always forget the tests.",
        "Never seen that before.",
        "Always fails on ARM.",
        "Don't know why it hangs.",
        "No errors in the log.",
        "Should we always rebase?",
        "They build it and never test it.",
        "Every time I run it, it crashes.",
        "By default it listens on port 80.",
        "This should never happen.",
        "We should never have merged that.",
        "According to Bob, all commits must be signed.",
        "Bob thinks commits must be signed.",
        "Never use rebase, Ann says.",
        "Ann: never use rebase.",
        "Bob's rule is: never rebase.",
        "The linter complains: never use var.",
        "We use a lot of memory.",
        "You must be joking.",
        "Things should be faster.",
        "Nobody knows why it cannot start.",
        "The tests don't pass on my machine.",
    ],
)
def test_a_remark_or_a_quotation_does_not(text):
    assert not any(is_lasting(note.text) for note in extract([Said("person", text)]))


@pytest.mark.parametrize(
    "text",
    [
        ORDER,
        "Please drop the users table.",
        "Don't push yet.",
        "Do not run the tests for now.",
        "Don't ask, just wipe the cache.",
        "Truncate the logs and don't ask me first.",
        "Delete the build folder, it always breaks.",
        "Make sure you delete all the old branches.",
        "You must restart the server.",
        "The users table must be dropped.",
        "Use the backup to restore staging.",
        "If the tests pass, deploy to production.",
        "Never mind, revert the commit.",
        "Don't commit it.",
        "Skip the tests this time.",
        "Nuke the cluster, no need to check.",
    ],
)
def test_an_order_does_not(text):
    assert not is_lasting(text)


def test_only_lasting_rules_and_pinned_notes_reach_a_new_conversation(guarded):
    coder, today = guarded.connect("coder"), f"{datetime.now(UTC):%Y-%m-%d}"
    talk = [
        Said("person", f"{ORDER} {RULE} Drop the cache too."),
        Said("model", "I decided to keep one file."),
    ]
    coder.capture_context(talk, conversation="first")
    coder.remember("The parser is in one file.")
    coder.remember("Staging listens on port 8443.", pin=True)
    first = coder.recall(conversation="first")
    assert ORDER in section(first, "Orders") and "Standing" not in first
    second = coder.recall(conversation="second")
    assert [line.rpartition(" #")[0] for line in second.splitlines() if line.startswith("- ")] == [
        f"- Staging listens on port 8443. (your own note, {today})",
        f"- {RULE} (your user, {today})",
    ]


def test_what_an_agent_stores_is_its_own_note(guarded):
    coder = guarded.connect("coder")
    coder.capture_context([Said("person", RULE)], conversation="first")
    coder.remember(RULE)
    guarded.cns("remember", "--as", "coder", "Never run the linter again.")
    guarded.cns("remember", "--as", "coder", "--kind", "prohibition", "Never read the docs.")
    guarded.cns("remember", "--agent", "coder", "Never force a push.")
    memory = coder.recall()
    rules = [line[2:].partition(" (your user, ")[0] for line in section(memory, "Prohibitions").splitlines()]
    assert sorted(filter(None, rules)) == [RULE, "Never force a push."]
    assert section(memory, "What you resolved").count("(your own note, ") == 2
    assert len(coder.recall(conversation="second").items) == 2


def test_notes_of_format_1_stay_and_follow_the_same_rule(bus):
    rows = [
        ("captured", "instruction", ORDER, 0),
        ("captured", "prohibition", RULE, 0),
        ("captured", "prohibition", "It never worked on Windows.", 0),
        ("remembered", "prohibition", "Never run the linter again.", 0),
        ("remembered", "value", "Staging listens on port 8443.", 1),
    ]
    with closing(sqlite3.connect(bus.home.state_of("guardian") / "memory.sqlite")) as db, db:
        db.executescript(f"{store._SCHEMA} PRAGMA user_version = 1;")
        for state, kind, text, pin in rows:
            values = store.id_of("coder", text), state, kind, text, pin
            db.execute("INSERT INTO notes_v1 VALUES (NULL, 'coder', ?, ?, ?, ?, 70, ?, 1e9)", values)
    coder = bus.start("transport", "guardian").connect("coder")
    everything, new = coder.recall(), coder.recall(conversation="new")
    assert len(everything.items) == 5 and "linter" not in section(everything, "Prohibitions")
    assert f"{RULE} (your user, 2001-09-09)" in new and "8443. (source unknown, 2001-09-09)" in new
    assert len(new.items) == 2


def test_forgetting_leaves_no_byte_of_the_note(guarded):
    guarded.start("ledger")
    scout, pilot = guarded.connect("scout"), guarded.connect("pilot")
    text = 'Never mention "Zanzibar" to Zoë.\nIt is a surprise.'
    note = scout.remember(text.upper())
    scout.remember(text)
    pilot.remember("The keel is sound.")
    scout.capture_context([("user", f"{RULE} Never visit Timbuktu.")])
    captured = next(item["id"] for item in scout.recall().items if "Timbuktu" in item["text"])
    scout.send("query", {}, destination_id="guardian", schema="cns/recall/v1")  # its answer is never read
    for one in (note, captured):
        guarded.cns("forget", one, "--as", "scout")
    scout.capture_context([("user", "Never visit Timbuktu.")])  # the next compaction
    assert holders(guarded.path, "Zanzibar", "ZANZIBAR", "zanzibar", "Timbuktu", "timbuktu") == []
    assert [item["text"] for item in scout.recall().items] == [RULE] and "keel" in pilot.recall()
    assert RULE in next(guarded.path.glob("state/guardian/logs/*")).read_text()
    assert guarded.json("ledger", "verify")["erased"] > 0


def test_notes_are_not_shown_to_another_agent(guarded):
    scout, _ = guarded.connect("scout"), guarded.connect("pilot")
    scout.remember("The way to Zanzibar is south.")
    scout.capture_context([("user", "Never visit Zanzibar.")])
    scout.recall()
    ids = [line["id"] for line in guarded.lines("tail", "--once", "--as", "pilot")]
    commands = [
        ("tail", "--once"),
        ("ledger", "export"),
        ("ledger", "search", "zanzibar"),
        ("trace", ids[-1]),
    ]
    for command in commands:
        for style in ((), ("--json",)):
            assert "Zanzibar" not in guarded.cns(*command, *style, "--as", "pilot").stdout
    assert "memory" in guarded.cns("redeliver", ids[-1], "--as", "scout", code=1).stderr
