"""Plain files are recognised without parsing, and their packets behave like any other."""

import copy
import dataclasses
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge import Agent, FileSystemTransport
from cns_bridge._native.packets import text_of
from cns_bridge._native.plain import MOST_BYTES, scan
from cns_bridge.errors import LimitError, PacketError, SignatureError
from cns_bridge.protocol.limits import Limits
from cns_bridge.protocol.packet import Body, Header, Packet
from tests.native.values import nested, numbers, plain_canonical, texts, values

SECRET = "s"
HEADER = Header("ann", "p1", destination_id="bob", correlation_id="p0")
MADE = Packet(HEADER, Body({"v": [1, 2.5]}, "hello")).sign(SECRET, "ann")
FILE = MADE.to_bytes()


def file_with(value):
    return FILE.replace(b"[1,2.5]", value)


@given(numbers | texts | st.lists(numbers | texts | st.none() | st.booleans()), texts)
def test_what_we_write_is_plain(value, message):
    text = plain_canonical(value)
    packet = Packet(HEADER, Body({"v": json.loads(text)}, message)).sign(SECRET)
    assert scan(packet.to_bytes()).payload == packet.signing_payload()


@given(values, st.booleans())
def test_whatever_is_plain_is_canonical(value, ascii_only):
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=ascii_only).encode("utf-8", "surrogatepass")
    assert not scan(file_with(text)) or text == plain_canonical(json.loads(text))


@given(st.from_regex(r"-?[0-9]{1,17}(\.0{0,5}[0-9]{0,17})?(e[-+]?[0-9]{1,3})?", fullmatch=True))
def test_a_number_is_plain_only_in_its_one_spelling(text):
    try:
        is_canonical = json.dumps(json.loads(text)) == text
    except ValueError:
        is_canonical = False
    assert bool(scan(file_with(text.encode()))) == is_canonical


@pytest.mark.parametrize(
    "value",
    rb"""-0 1.50 0.00001 1E5 1e999 -inf nan NaN - 1. [1,] [,1] {"b":1,"a":2} {"a":1,"a":1} {"a"} "\/" "\u0041"
    "\u00E9" "\u000a" "\u12" "\x" tru [1} {"a":1]""".split(),
)
def test_another_spelling_is_not_plain(value):
    assert scan(file_with(value)) is None


def test_no_part_of_a_file_is_plain():
    assert scan(FILE)
    assert not any(scan(FILE[:size]) for size in range(len(FILE)))
    assert not any(
        map(scan, (FILE + b"\0", file_with(b"[" * 9000), file_with(b'"%b"' % (b"x" * MOST_BYTES))))
    )


def test_limits_and_the_signature_are_checked():
    deep = file_with(plain_canonical(nested(6)))
    assert Packet.from_bytes(deep, limits=Limits(max_nesting=9))
    with pytest.raises(LimitError, match="max_nesting"):
        Packet.from_bytes(deep, limits=Limits(max_nesting=8))
    with pytest.raises(LimitError, match="max_nesting"):
        Packet.from_bytes(deep).to_bytes(Limits(max_nesting=8))
    with pytest.raises(LimitError, match="max_packet_bytes"):
        Packet.from_bytes(FILE, limits=Limits(max_packet_bytes=100))
    with pytest.raises(SignatureError):
        Packet.from_bytes(deep, SECRET)
    assert [Packet.from_bytes(FILE, key).signature.verified for key in (None, SECRET)] == [None, True]


@pytest.mark.parametrize(
    "view",
    [
        repr,
        vars,
        copy.copy,
        copy.deepcopy,
        dataclasses.asdict,
        dataclasses.replace,
        lambda packet: packet,
        lambda packet: pickle.loads(pickle.dumps(packet)),
        lambda packet: (packet.body, json.dumps(packet, default=vars)),
    ],
)
def test_a_packet_whose_parts_are_unbuilt_is_the_same_dataclass(view):
    unbuilt = Packet.from_bytes(FILE, SECRET)
    assert text_of(unbuilt)
    assert view(unbuilt) == view(MADE)


def test_a_composed_packet_is_written_as_it_now_is(tmp_path):
    ann = Agent("ann", FileSystemTransport(tmp_path, tmp_path), secret=SECRET)
    data = {"pair": (1, 2)}
    kept, changed, replaced = (ann.compose(data=data, message="first") for _ in range(3))
    assert kept.to_bytes() is text_of(kept).data
    changed.body.message = "second"
    replaced.body = Body(message="third")
    written = [Packet.from_bytes(ann.transport.send(one).read_bytes()) for one in (kept, changed, replaced)]
    assert [(one.text, one.verify(SECRET)) for one in written] == [
        ("first", True),
        ("second", False),
        ("third", False),
    ]
    assert kept.body.data is data
    with pytest.raises(PacketError, match=r"body\.message must be text"):
        ann.send(message=5)
