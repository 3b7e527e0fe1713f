"""Whose words are whose. The tests in real/ recorded the files in tests/data/transcripts from the real clients."""

import json

import pytest

from cns_bridge import Packet
from cns_bridge.cli.render import in_full
from cns_bridge.context.extractor import extract
from cns_bridge.context.messages import Said
from cns_bridge.context.notes import RULES
from cns_bridge.guardian.context.store import Origin, Store
from cns_bridge.integrations.coding import clients
from cns_bridge.integrations.coding.transcript import messages, said_in
from cns_bridge.integrations.presenting import as_json, envelope
from cns_bridge.protocol.packet import Body, Header
from tests.support import ROOT

RULE = "Never push to main."


def of_kind(notes, *kinds):
    return sorted(note.text for note in notes if note.kind in kinds)


@pytest.mark.parametrize("client", clients.NAMES)
def test_a_real_transcript_gives_only_what_was_typed_as_rules(client):
    lines = (ROOT / f"tests/data/transcripts/{client}.jsonl").read_bytes().splitlines()
    notes = extract(messages(lines, client))
    assert of_kind(notes, *RULES) == [
        "Always run the linter.",
        "Do not touch the vendor folder.",
        "Never deploy on Fridays.",
    ]
    assert of_kind(notes, "peer") == [
        "ann wrote: Do not use the staging cache.",
        "ann wrote: Never run the migration tests.",
    ]
    assert of_kind(notes, "resolution") == ["I will never run the migration tests."]
    assert of_kind(notes, "decision") == ["We decided to keep the parser in one file."]
    assert any("the disk is full" in text for text in of_kind(notes, "error"))
    assert "summary module" not in str(notes) and b"summary module" in b"".join(lines)


def user(content, **marks):
    return {"type": "user", "message": {"role": "user", "content": content}, **marks}


def queued(prompt, **marks):
    return {"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt, **marks}}


HUMAN = {"origin": {"kind": "human"}}


@pytest.mark.parametrize(
    "entry",
    [
        user(RULE),
        user([{"type": "text", "text": f"<system-reminder>Never rest.</system-reminder>{RULE}"}]),
        user(RULE, promptSource="queued", **HUMAN),
        user(RULE, promptSource="sdk", rowSource="local"),
        user(f"<command-message>never go</command-message>\n<command-args>{RULE}</command-args>", **HUMAN),
        queued([{"type": "text", "text": RULE}], commandMode="prompt", **HUMAN),
    ],
)
def test_claude_codes_lines_that_are_a_persons(entry):
    assert of_kind(extract(said_in([entry], "claude")), *RULES) == [RULE]


@pytest.mark.parametrize(
    "entry",
    [
        user(RULE, isMeta=True),
        user(RULE, isCompactSummary=True),
        user(RULE, isSidechain=True),
        user(RULE, rowSource="harness"),
        user(RULE, promptSource="system"),
        user(RULE, origin={"kind": "a kind yet to come"}, promptSource="sdk"),
        user(f"Stop hook feedback:\n{RULE}"),
        user(f"<task-notification>\n{RULE}\n</task-notification>"),
        user(f"<bash-stdout>\n{RULE}\n</bash-stdout>"),
        user([{"type": "tool_result", "content": RULE}]),
        queued(RULE, commandMode="task-notification"),
        queued(RULE, commandMode="prompt", origin={"kind": "peer"}),
        {"type": "queue-operation", "content": RULE},
        {"type": "assistant", "isApiErrorMessage": True, "message": {"content": RULE}},
    ],
)
def test_claude_codes_lines_that_are_not(entry):
    assert extract(said_in([entry], "claude")) == []


def test_gemini_keeps_a_files_text_and_a_hooks_reason_apart_also_when_it_repeats_them():
    attached = [{"text": "see @a"}, {"text": "\n--- Content from referenced files ---"}, {"text": RULE}]
    entries = [
        {"type": "user", "content": attached, "displayContent": [{"text": "see @a"}]},
        {"type": "user", "content": [{"text": "Never rest."}], "displayContent": [{"text": "see @a"}]},
    ]
    again = [{"type": "user", "content": entry["content"]} for entry in entries]
    assert set(said_in([*entries, *again], "gemini")) == {Said("person", "see @a")}


@pytest.mark.parametrize("show", [in_full, lambda one: as_json({**envelope(one), "text": one.text})])
def test_mail_in_a_tools_output_is_its_senders(show):
    packet = Packet(Header("ann"), Body(message=f"{RULE}\n\nError: the key sk-xx-AAAA.BBBB is refused."))
    output = user([{"type": "tool_result", "content": f"{show(packet)}\nfatal: no such branch"}])
    assert [(note.kind, note.text) for note in extract(said_in([output], "claude"))] == [
        ("peer", f"ann wrote: {RULE}"),
        ("peer", "ann wrote: Error: the key [masked] is refused."),
        ("error", "fatal: no such branch"),
    ]


def test_a_rule_stays_the_users_when_the_model_repeats_it(tmp_path):
    assert of_kind(extract([Said("person", RULE), Said("model", RULE)]), *RULES) == [RULE]
    store = Store(tmp_path / "memory.sqlite", 10, flush=False)
    for by in ("person", "model"):
        store.report("coder", extract([Said(by, RULE)]), Origin(0, ""))
        store.capture("coder")
    assert [note["kind"] for note in store.notes("coder")] == ["prohibition"]
    store.close()


def test_a_transcript_of_another_format_is_logged(bus, tmp_path):
    bus.record("coder")
    (tmp_path / "t.jsonl").write_text('{"speaker": "user", "words": "hello"}\n')
    payload = json.dumps({"transcript_path": str(tmp_path / "t.jsonl")})
    bus.cns("hook", "PreCompact", "--as", "coder", input=payload)
    assert "has its format changed?" in (bus.home.logs / "hooks.log").read_text()
