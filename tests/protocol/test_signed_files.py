import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge import Packet, PacketBuilder, PacketError, SignatureError
from tests.native.values import plain_canonical, plain_mac, values
from tests.support import ROOT

VECTORS = json.loads((ROOT / "tests/data/signing-vectors.json").read_bytes())
SECRET = VECTORS["secret"]
PACKET = PacketBuilder("scout").with_message("café\n☂").with_data(x=1.5).signed_with(SECRET).build()


def vectors(valid):
    cases = [case for case in VECTORS["cases"] if case["valid"] is valid]
    return pytest.mark.parametrize("case", cases, ids=[case["name"] for case in cases])


def as_written(text, after=""):
    return f'{text[:-1]},"signature":{{"value":"{plain_mac(SECRET, text.encode())}"}}{after}}}'.encode()


@vectors(valid=True)
def test_a_valid_vector_verifies_under_its_secret_only(case):
    packet = Packet.from_bytes(case["file"].encode(), SECRET)
    assert packet.signature.verified is True
    if case["form"] != "as written":
        assert packet.signing_payload().decode() == case["signed_text"]
        assert packet.verify(SECRET)
    with pytest.raises(SignatureError):
        Packet.from_bytes(case["file"].encode(), "another")


@vectors(valid=False)
def test_an_invalid_vector_is_refused(case):
    with pytest.raises(PacketError):
        Packet.from_bytes(case["file"].encode(), SECRET)


def test_what_we_write_is_both_signed_texts_at_once():
    data = PACKET.to_bytes()
    document = json.loads(data)
    text = plain_canonical({"header": document["header"], "body": document["body"]})
    assert data.rpartition(b',"signature":')[0] + b"}" == text
    assert document["signature"]["value"] == plain_mac(SECRET, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_file_verifies_however_an_editor_saved_it(encoding):
    for text in (PACKET.to_json(), PACKET.to_json(indent=4).replace("\n", "\r\n")):
        assert Packet.from_bytes(f"{text}\r\n".encode(encoding), SECRET) == PACKET
    foreign = as_written('{"header":{"origin_id":"js"},"body":{"message":"é","data":{"x":1e21}}}').decode()
    assert Packet.from_bytes(f"{foreign}\r\n".encode(encoding), SECRET).body.message == "é"


@pytest.mark.parametrize("after", [',"body":{"message":"forged"}', ',"extra":1'])
def test_nothing_may_follow_an_as_written_signature(after):
    text = '{"header":{"origin_id":"js"},"body":{"message":"real"}}'
    assert Packet.from_bytes(as_written(text), SECRET).body.message == "real"
    with pytest.raises(SignatureError):
        Packet.from_bytes(as_written(text, after), SECRET)


def test_verified_in_a_file_is_not_believed():
    assert json.loads(PACKET.to_json())["signature"]["verified"] is True
    assert Packet.from_json(PACKET.to_json()).signature.verified is None


def test_a_missing_id_is_derived_from_the_text():
    def id_of(message):
        return Packet.from_dict({"header": {"origin_id": "a"}, "body": {"message": message}}).header.packet_id

    assert id_of("one") == id_of("one") != id_of("two")


def test_no_changed_byte_verifies_as_other_content():
    good = PACKET.to_bytes()
    for at in range(len(good)):
        with suppress(PacketError):
            packet = Packet.from_bytes(good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :], SECRET)
            assert (packet.header, packet.body) == (PACKET.header, PACKET.body)


@given(st.binary(max_size=60), st.integers(0, 500), st.integers(0, 500))
def test_any_bytes_parse_or_raise_packet_error(noise, start, stop):
    good = PACKET.to_bytes()
    for data in (noise, good[:start] + noise + good[stop:]):
        with suppress(PacketError):
            assert isinstance(Packet.from_bytes(data).header.origin_id, str)


FIELDS = [(part, name) for part, members in PACKET.to_dict().items() for name in members]


@given(st.sampled_from(FIELDS), values)
def test_any_value_in_any_field_is_refused_or_can_be_written_again(field, value):
    document = PACKET.to_dict()
    document[field[0]][field[1]] = value
    try:
        packet = Packet.from_json(json.dumps(document))
    except PacketError:
        return
    assert Packet.from_bytes(packet.to_bytes()) == packet
