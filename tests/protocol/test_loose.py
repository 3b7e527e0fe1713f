import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge import Intent, LimitError, Packet, PacketError, Priority
from cns_bridge.protocol import Limits
from cns_bridge.protocol.loose import read_file, read_value
from tests.native.values import texts, values

NOON = "2026-03-01T12:00:00+00:00"
PROSE = "The bilge pump ran twice during the night."
NOTE = f"""# Engine room: morning report

**From:** Bosun (deck)
**To:** Pilot
**Timestamp:** 2026-03-01 12:00 UTC
**Priority:** LOW

---

{PROSE}
To: nobody, since the header has ended
"""


@pytest.mark.parametrize(
    "document",
    [
        {"from": "bosun", "to": "pilot", "timestamp": "2026-03-01T12:00:00Z", "content": PROSE},
        {"source": "bosun", "target": "pilot", "timestamp": 1772366400.0, "payload": {"task": PROSE}},
        {"sender": "bosun", "recipient": "pilot", "time": 1772366400000, "body": PROSE, "priority": "P2"},
        {"Agent": "bosun", "To": ["pilot"], "date": "Sun, 01 Mar 2026 13:00:00 +0100", "signal": PROSE},
        {
            "from": {"name": "bosun"},
            "to": "pilot",
            "ts": 1772366400,
            "content": {"code": "OK", "watch": PROSE},
        },
        {
            "header": {
                "origin_id": "bosun",
                "destination_id": "pilot",
                "timestamp": "2026-03-01T03:00-09:00",
            },
            "body": {"intent": "STATUS_REPORT", "payload": {"data": {"message": PROSE}}},
        },
    ],
)
def test_every_dialect_says_the_same(document):
    loose = read_file(json.dumps(document, indent=2).encode(), "note.md.json")
    assert (loose.sender, loose.recipient, loose.time, loose.prose) == ("bosun", "pilot", NOON, PROSE)
    assert loose.original == document


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_markdown_with_a_header_block(encoding):
    loose = read_file(NOTE.replace("\n", "\r\n").encode(encoding), "note.md")
    assert (loose.sender, loose.recipient, loose.time) == ("Bosun (deck)", "Pilot", NOON)
    assert (loose.priority, loose.prose) == (Priority.LOW, NOTE.strip())


def test_the_subject_comes_first():
    assert read_value({"body": PROSE, "subject": "Pump"}).prose == f"Pump\n\n{PROSE}"


@pytest.mark.parametrize("text", ["hello there", "[urgent] call me", '["a quote"] opens this note'])
def test_other_text_is_a_plain_message(text):
    loose = read_file(text.encode(), "note.txt")
    assert (loose.prose, loose.sender, loose.recipient, loose.time) == (text, None, None, None)


def test_a_time_that_names_no_moment_is_kept_as_written():
    assert read_value({"time": "after lunch"}).time == "after lunch"


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        (b'{\n  "from": bosun\n}', "a.json", "line 2, column 11"),
        (b'{"from": "bosun",', "a", "line 1, column 18"),
        (b" \n", "a.md", "empty"),
        (b"ELF data\0\0", "a", "binary"),
        (b"one\ncaf\xe9 two", "a.txt", "line 2"),
    ],
)
def test_what_cannot_be_read_is_reported(data, name, cause):
    with pytest.raises(PacketError, match=cause):
        read_file(data, name)


def test_limits_apply():
    for data in (b"x" * 2000, b"[" * 100):
        with pytest.raises(LimitError):
            read_file(data, "a.json", Limits(max_packet_bytes=1024))


def test_the_packet_keeps_the_claims_in_its_data():
    document = {"from": "bosun", "to": "pilot", "ts": NOON, "type": "ALERT", "text": PROSE}
    packet = read_value(document).to_packet("human", "ledger", "p1", "a.json")
    assert (packet.header.origin_id, packet.header.intent) == ("human", Intent.ALERT)
    assert (packet.body.schema, packet.body.message) == ("cns/loose/v1", PROSE)
    claims = {"sender": "bosun", "recipient": "pilot", "time": NOON, "original": document}
    assert claims.items() <= packet.body.data.items()


@pytest.mark.parametrize("intent", ["heartbeat", "register", "escalation", "gossip"])
def test_a_loose_file_cannot_have_an_intent_that_the_bus_acts_on(intent):
    assert read_value({"type": intent}).to_packet("a", "b", "p", "f").header.intent is Intent.SENSE


KEYS = st.sampled_from(["from", "to", "time", "priority", "type", "body", "header", "subject"])


@given(st.dictionaries(KEYS, values | texts, max_size=3))
def test_any_json_becomes_a_packet(document):
    packet = read_file(json.dumps(document).encode(), "a.json").to_packet("a", "b", "p", "a.json")
    assert Packet.from_bytes(packet.to_bytes()).body.data["original"] == json.loads(json.dumps(document))


@given(st.binary(max_size=60), st.sampled_from(["a.json", "a.md", "a"]))
def test_any_bytes_are_read_or_raise_packet_error(data, name):
    with suppress(PacketError):
        assert isinstance(read_file(data, name).prose, str)
