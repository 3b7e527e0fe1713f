"""Blanks in an action's settings, and the settings that are refused."""

import pytest

from cns_bridge.contracts.filling import fill_data, fill_mqtt_name, fill_text, fill_topic
from cns_bridge.errors import PacketError, SettingsError
from cns_bridge.runtime.settings import settings_of

VALUES = {
    "n": 20.0,
    "pi": 3.14159,
    "on": False,
    "sly": '{n}", "x": "1',
    "air": {"PM2.5": 7},
    "words": ["a", "b"],
}


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{n} %, {pi:.1f}, {on}", "20 %, 3.1, false"),
        ("{sly}", VALUES["sly"]),
        ("{air.PM2.5} {words.-1}", "7 b"),
        ('{{n}} {} {"a": 1}', '{n} {} {"a": 1}'),
    ],
)
def test_text(template, text):
    assert fill_text(template, VALUES) == text


def test_data_keeps_its_keys_and_a_lone_blank_its_type():
    template = {"a": "{on}", "b": ["{n}", "{n} s", 3], "c": {"d": "{sly}"}}
    assert fill_data(template, VALUES) == {"a": False, "b": [20.0, "20 s", 3], "c": {"d": VALUES["sly"]}}


@pytest.mark.parametrize("name", ["gone", "n.real", "sly.__class__", "words.7"])
def test_what_is_not_a_key_is_missing(name):
    with pytest.raises(PacketError, match="there is no value for"):
        fill_text(f"{{{name}}}", VALUES)


@pytest.mark.parametrize(
    ("value", "word"), [("Living room", "living_room"), ("a.b", "a_b"), ("*", "-2a"), (7, "7")]
)
def test_a_value_is_one_word_of_a_topic(value, word):
    assert fill_topic("House.{v}.lamp", {"v": value}) == f"house.{word}.lamp"


@pytest.mark.parametrize("value", ["a/b", "+", "#", "", "a\0", "a\n", "$SYS"])
def test_a_value_is_one_level_of_an_mqtt_name_or_is_refused(value):
    with pytest.raises(PacketError):
        fill_mqtt_name("{v}/set", {"v": value})


@pytest.mark.parametrize(
    ("table", "fault"),
    [
        ('publish = "a"\nread = "b"', "give either"),
        ('publish = "a.*"', "publish: .* not a legal topic"),
        ('read = "a.{area"', "read: .* not a legal topic"),
        ('mqtt = "a/#"', "mqtt: .* not one MQTT topic"),
        ('mqtt = "a/b"', r"actions.x.mqtt: it needs \[mqtt\]"),
        ('run = ["true"]\nmessage = "m"', "message and data go with"),
        ('send = "bob"\nsay = "m"', "say goes with"),
        ('publish = "a"\ndata = { b = { "{k}" = 1 } }', "cannot be a key"),
        ('publish = "a"\ndata = { "cns/v1" = { depth = 0 } }', "cannot be a key"),
        ('publish = "a"\ndata = { day = 2030-01-31 }', "data"),
        ("""publish = "a"\nmessage = '{"state": "{value}"}'""", "give it as data"),
    ],
)
def test_bad_settings(bus, table, fault):
    with pytest.raises(SettingsError, match=fault):
        settings_of(bus.home, f"[actions.x]\n{table}".encode())
