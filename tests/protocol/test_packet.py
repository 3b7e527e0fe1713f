import uuid
from datetime import datetime, timedelta

import pytest

from cns_bridge import (
    Body,
    Header,
    Intent,
    LimitError,
    Packet,
    PacketBuilder,
    PacketError,
    Priority,
    Signature,
)
from cns_bridge.contracts.bounce import bounce, salvage_header
from cns_bridge.protocol import Limits
from tests.native.values import nested


def test_defaults():
    document = Packet(Header(origin_id="scout"), Body(), Signature()).to_dict()
    assert uuid.UUID(document["header"].pop("packet_id")).version == 4
    assert datetime.fromisoformat(document["header"].pop("timestamp")).utcoffset() == timedelta(0)
    assert document == {
        "header": {
            "origin_id": "scout",
            "intent": "query",
            "priority": "normal",
            "destination_id": "hermes",
            "version": "1.0",
            "correlation_id": None,
        },
        "body": {
            "data": {},
            "message": "",
            "mime_type": "application/json",
            "encoding": "utf-8",
            "schema": None,
        },
        "signature": {"value": "", "algorithm": "HMAC-SHA256", "key_id": "default", "verified": None},
    }


def test_round_trips():
    packet = Packet(header=Header("scout"), body=Body(data={"a": [1]}, message="é")).sign("secret", "k1")
    assert Packet.from_dict(packet.to_dict()) == packet
    assert Packet.from_json(packet.to_json()) == Packet.from_json(packet.to_json(indent=2)) == packet
    for part in (packet.header, packet.body, packet.signature):
        assert type(part).from_dict(part.to_dict()) == part


def test_verify_judges_the_present_state():
    packet = Packet(Header("scout"), Body({"a": 1}))
    assert packet.verify("secret") is False
    assert packet.sign("secret") is packet
    assert packet.signature.verified is True
    assert packet.verify("other") is False
    assert packet.signature.verified is False
    assert packet.verify("secret") is True
    packet.body.data["a"] = 2
    assert packet.verify("secret") is False
    packet.body.data["a"] = 1
    packet.header.destination_id = "elsewhere"
    assert packet.verify("secret") is False


def test_enums_are_read_in_any_case_and_unknown_fields_are_dropped():
    header = Header.from_dict({"origin_id": "a", "intent": "ALERT", "priority": "Medium", "extra": 1})
    assert header.intent is Intent.ALERT
    assert header.priority is Priority.NORMAL
    assert "extra" not in header.to_dict()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[]", "object"),
        ("{}", "header"),
        ('{"header":{}}', "origin_id"),
        ('{"header":{"origin_id":7}}', "origin_id"),
        ('{"header":{"origin_id":"a","priority":"urgnet"}}', "urgnet"),
        ('{"header":{"origin_id":"a"},"body":{"data":[]}}', "data"),
    ],
)
def test_a_bad_packet_is_refused_with_the_cause(text, cause):
    with pytest.raises(PacketError, match=cause):
        Packet.from_json(text)


def test_writer_and_reader_agree_on_the_limits():
    deepest, too_deep = (Packet(Header("a"), Body({"x": nested(depth)})) for depth in (61, 62))
    assert Packet.from_bytes(deepest.to_bytes()) == deepest
    for attempt in (too_deep.to_bytes, lambda: Packet.from_json(too_deep.to_json())):
        with pytest.raises(LimitError, match="max_nesting = 64"):
            attempt()
    large, small = Packet(Header("a"), Body(message="x" * 1024)), Limits(max_packet_bytes=1024)
    for attempt in (lambda: large.to_bytes(small), lambda: Packet.from_bytes(large.to_bytes(), limits=small)):
        with pytest.raises(LimitError, match="max_packet_bytes = 1024"):
            attempt()


def test_the_builder_sets_every_field():
    builder = PacketBuilder("scout").to("pilot").with_intent(Intent.ALERT).with_priority("HIGH")
    builder.with_packet_id("p1").with_correlation_id("p0").with_data(a=1).with_data(self=2)
    packet = builder.with_message("hi").with_schema("s/v1").signed_with("secret", "k1").build()
    assert packet.header == Header(
        "scout", "p1", "alert", "high", "pilot", packet.header.timestamp, "1.0", "p0"
    )
    assert packet.body == Body({"a": 1, "self": 2}, "hi", schema="s/v1")
    assert packet.signature.key_id == "k1"
    assert packet.verify("secret")


def test_each_build_is_a_packet_of_its_own():
    builder = PacketBuilder("scout").with_data(a=1)
    first, second = builder.build(), builder.with_data(a=2).build()
    assert first.header.packet_id != second.header.packet_id
    assert first.body.data == {"a": 1}


def test_a_bounce_answers_the_failed_packet_and_is_bounded():
    about = Header("scout", priority=Priority.HIGH)
    notice = bounce("transport", "scout", about, "x" * 100_000, "letter")
    assert notice.is_bounce
    assert notice.is_notice
    assert (notice.header.correlation_id, notice.header.priority) == (about.packet_id, Priority.HIGH)
    assert len(notice.to_bytes()) < 10_000


def test_ids_are_salvaged_from_an_invalid_packet():
    header = salvage_header(b'{"header":{"origin_id":"a","packet_id":"p","priority":"urgnet"}}')
    assert (header.origin_id, header.packet_id, header.destination_id) == ("a", "p", "hermes")
    for hopeless in (b"", b"\xff", b"[]", b'{"header":3}', b"[" * 100_000):
        assert salvage_header(hopeless) is None
