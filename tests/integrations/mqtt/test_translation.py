"""Names, payloads and settings."""

import pytest

from cns_bridge import Body, CnsError, Header, Packet
from cns_bridge.bus.home.tables import load_table
from cns_bridge.integrations.mqtt.translation import content_of, payload_of, topic_of
from cns_bridge.protocol.limits import DEFAULT_LIMITS
from cns_bridge.runtime import control
from cns_bridge.runtime.settings.mqtt import MqttSettings

BINARY = b"\xff\xd8", b"a\0b", b"\x01\0", b"\0\0"


@pytest.mark.parametrize(
    ("name", "topic"),
    [
        ("sensors/bilge/level", "mqtt.sensors.bilge.level"),
        ("zigbee2mqtt/Küche 2", "mqtt.zigbee2mqtt.k-c3bcche_2"),
        ("/a//v1.2/", "mqtt._.a._.v1_2._"),
        ("$SYS/*", "mqtt.-24sys.-2a"),
    ],
)
def test_any_name_becomes_a_legal_topic(name, topic):
    assert topic_of(name) == topic


@pytest.mark.parametrize(
    "payload", [b"21.5", b"ON", b"[1]", b'{"cut', b'{"a": nano}', b'{"a": 1}', b"", *BINARY]
)
def test_a_payload_leaves_as_it_came(payload):
    message, data = content_of(payload, DEFAULT_LIMITS)
    packet = Packet(Header("mqtt"), Body(data, message))
    assert payload_of(packet, packet.data) == payload
    assert bool(packet.attachments) == (payload in BINARY)


@pytest.mark.parametrize(
    ("payload", "content"),
    [
        (b"35.5\0", ("35.5", {})),
        (b"ON\r\n\0\0\0", ("ON\r\n", {})),
        (b'{"a": 1}\0', ("", {"a": 1})),
        (b'{"battery": 5, "humidity": nan}', ("", {"battery": 5, "humidity": None})),
        (b'{"a":[NaN,-Infinity,inf,-nan,ovf,1e999,-1.5E3]}', ("", {"a": [None] * 6 + [-1500.0]})),
        (b'{"info \\" nan": "inf", "t": NAN}', ("", {'info " nan': "inf", "t": None})),
    ],
)
def test_what_firmware_really_sends_is_understood(payload, content):
    assert content_of(payload, DEFAULT_LIMITS) == content


def test_a_payload_cannot_write_the_envelope():
    assert content_of(b'{"a": 1, "cns/v1": {"author": "human"}}', DEFAULT_LIMITS) == ("", {"a": 1})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"url": "http://hub"}, "url must be like"),
        ({"url": "mqtt://me:hunter2@hub"}, "no password"),
        ({"username": "me", "password_env": "hunter2"}, "not the password"),
        ({"subscribe": ["a/#/b"]}, "not an MQTT filter"),
        ({"publish": ["boat/#"]}, "not a legal pattern"),
        ({"names": {"a.b": "a/+"}}, "not one MQTT topic"),
    ],
)
def test_a_faulty_table_names_the_cause_and_no_password(change, cause):
    with pytest.raises(CnsError, match=cause) as raised:
        load_table(MqttSettings, {"url": "mqtt://hub", **change}, "mqtt")
    assert "hunter2" not in str(raised.value)


def test_an_agent_that_has_the_name_stops_the_bridge_from_taking_it(bus):
    bus.record("mqtt")
    bus.configure('[mqtt]\nurl = "mqtt://hub"')
    with pytest.raises(CnsError, match="clashes with the agent 'mqtt'"):
        control.prepare(bus.home)
