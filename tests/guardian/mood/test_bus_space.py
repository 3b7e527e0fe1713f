import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge import PacketBuilder
from cns_bridge.bus_space import (
    DEFAULT_DIALS,
    BusSpace,
    Dial,
    DialBank,
    Message,
    RoomField,
    classify_handshake,
)
from tests.guardian.mood.talk import LAUGHS, PANIC

PLAIN = "The ship holds its course for the harbour."


def packet(intent, text=""):
    return PacketBuilder("pilot").with_intent(intent).with_message(text).build()


def test_every_dialect_is_read():
    space, sent = BusSpace("deck"), packet("alert", "rocks ahead")
    for form in (sent, sent.to_dict(), sent.to_json()):
        assert space.packet(form).text == "alert rocks ahead"
    loose = {"from": "cook", "type": "status", "timestamp": 1786047720, "payload": {"text": "soup is on"}}
    assert space.packet(loose) == Message("cook", "status soup is on", 1786047720)
    assert space.packet("**From:** bosun\n\nAll quiet.").author == "bosun"
    assert space.packet(("mate", "aye")).to_dict()["author"] == "mate"
    assert space.packet(packet("heartbeat").to_dict()).text == "heartbeat"
    assert space.ingest(None, 7, b"x", {}, " ", ("a", "b", "c")) is space
    assert (len(space), len(space.room), space.skipped) == (7, 7, 6)


@pytest.mark.parametrize(
    ("dial", "more", "less"),
    [
        ("mood", "Lovely work, thanks", PLAIN),
        ("mood", PLAIN, "This is not good"),
        ("joke_landing", "hahaha", PLAIN),
        ("joke_landing", PLAIN, "groan, too soon"),
        ("volume", "HOLD THE LINE!", PLAIN),
        ("earnestness", "I honestly believe this matters", PLAIN),
        ("cynicism", "Oh great, whatever", PLAIN),
        ("panic", "Mayday!", "Don't panic"),
        ("vision", packet("sense", "12 m"), PLAIN),
        ("vision", "a photo from the camera", "the docker image is built"),
        ("model_vs_code", PLAIN, "def f(x): return {x: g(x)}"),
    ],
)
def test_each_dial_responds(dial, more, less):
    high, low = (BusSpace("deck").ingest(item).read().readings[dial] for item in (more, less))
    assert high > low + 0.2


def test_presence_counts_voices_and_volume_counts_pace():
    crowd = BusSpace("deck").ingest(*(Message(f"a{n}", PLAIN, n) for n in range(20))).read().readings
    alone = BusSpace("deck").ingest(*(Message("a", PLAIN, 600 * n) for n in range(20))).read().readings
    assert crowd["presence"] > 0.8 > 0.4 > alone["presence"]
    assert crowd["volume"] > 0.4 > 0.1 > alone["volume"]


def test_warmth_and_kappa_follow_their_formulas():
    names = ("mood", "joke_landing", "earnestness", "presence", "volume", "cynicism", "panic")
    field = RoomField(dict(zip(names, (1, -1, 1, 0.75, 0, 0.5, 1), strict=True)) | {"vision": 1})
    assert field.warmth() == pytest.approx(0.30 - 0.15 + 0.10 + 0.05 - 0.10 - 0.075 - 0.10)
    assert field.concentration() == pytest.approx(2 * math.sqrt(4 * 0.25 + 2.25 + 0.0625))


@given(
    st.lists(
        st.text() | st.dictionaries(st.sampled_from(["from", "ts", "type", "text"]), st.text() | st.floats())
    )
)
def test_any_input_keeps_the_dials_in_range(items):
    space = BusSpace("deck").ingest(*items)
    assert all(dial.low <= space.read().readings[dial.name] <= dial.high for dial in DEFAULT_DIALS)
    assert len(space) + space.skipped == len(items)
    json.dumps(space.to_dict(), allow_nan=False)


def test_a_caller_can_supply_dials():
    class Length(Dial):
        name = "length"

        def read(self, room):
            return len(room)

    space = BusSpace("deck", bank=DialBank([Length()])).ingest("a", "b")
    assert space.read_field().readings == {"length": 2}
    assert len(space.read_field(DialBank().add(Dial("half", lambda room: 0.5))).readings) == 10
    with pytest.raises(ValueError, match="no metric 'panic'"):
        space.deadband_check("panic")


def test_the_room_is_bounded():
    space = BusSpace("deck").ingest(*(("a", str(n)) for n in range(1500)), ("a", "x" * 100_000))
    assert (len(space), space.room.messages[0].text, len(space.room.messages[-1].text)) == (1000, "501", 8000)


@pytest.mark.parametrize(
    ("intent", "text", "kind"),
    [
        ("ACK", "got all of that, thanks", "receipt"),
        ("heartbeat", "", "receipt"),
        ("handshake_echo", "one two three", "receipt"),
        ("query", "", "cargo"),
        ("backup", "two words", "receipt"),
        ("backup", "now three words", "cargo"),
        (None, "機関室で火災が発生", "cargo"),
    ],
)
def test_classify_handshake(intent, text, kind):
    assert classify_handshake(intent, text) == kind


def test_handshake():
    space = BusSpace("deck")
    assert (space.handshake(), space.handshake_kind()) == (0, "silent")
    assert space.ingest(packet("query")).handshake_kind() == "cargo"
    assert space.ingest(packet("heartbeat")).handshake_kind() == "mixed"
    space.ingest({"type": "ack"}, {"type": "signal", "text": "two words"})
    assert (space.handshake(), space.handshake(2), space.handshake_kind()) == (-0.5, -1, "receipt")


def test_the_deadband_rings_once_for_each_move():
    space = BusSpace("deck").ingest(*[("mate", "Good morning, all is calm")] * 3)
    assert space.deadband_check() is space.deadband_check("panic") is None
    assert space.ingest(("mate", PLAIN)).deadband_check() is None
    ring = space.ingest(*PANIC).deadband_check()
    assert (ring.direction, ring.is_alarm, ring.is_laugh) == ("down", True, False)
    assert space.deadband_check() is None
    assert space.deadband_check("panic").is_alarm
    assert "panicking" in space.send_back()
    laugh = space.ingest(*LAUGHS * 8).deadband_check()
    assert (laugh.direction, laugh.is_alarm, laugh.is_laugh, laugh.previous) == (
        "up",
        False,
        True,
        ring.value,
    )
