"""What each decoder promises for any bytes at all. A target raises if the promise is broken."""

import hashlib
import hmac
import json
import os
import struct
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from cns_bridge._native import batches, canonical, files, parser, plain, stamps
from cns_bridge._native.signing import Key
from cns_bridge.bus.journal import frames
from cns_bridge.context.extractor import extract
from cns_bridge.context.tokens import estimate_messages
from cns_bridge.contracts.bounce import salvage_header
from cns_bridge.errors import PacketError
from cns_bridge.integrations.coding import clients
from cns_bridge.integrations.coding.transcript import messages
from cns_bridge.protocol import loose
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Body, Header, Packet, PacketFile

SECRET = "fuzz"
KEY = Key(SECRET)

_SIGNED = Packet(
    Header("ann", "p1", destination_id="bob", timestamp="2026-01-02T03:04:05+00:00", correlation_id="p0"),
    Body({"n": [1, -2.5e-7, None, True], "text": "é\n😀"}, "hello", schema="x/v1"),
).sign(SECRET)


def packet(data):
    """A refusal is a PacketError; what is accepted is written back unchanged; no forgery verifies."""
    salvage_header(data)
    plain_file(data)
    try:
        read = Packet.from_bytes(data)
    except PacketError:
        return
    again = Packet.from_bytes(read.sign(SECRET).to_bytes(CEILINGS), SECRET)
    assert (again.header, again.body) == (read.header, read.body)
    with suppress(PacketError):
        verified = Packet.from_bytes(data, SECRET)
        assert (verified.header, verified.body) == (_SIGNED.header, _SIGNED.body)


def plain_file(data):
    """What is taken for plain without parsing is just what the parser and the serialiser make of it."""
    if text := plain.scan(data):
        document = parser.loads(data, text.depth)
        assert text.payload == canonical.dumps(
            {name: document[name] for name in ("header", "body")}, text.depth, len(data)
        )
        assert bool(text.envelope) == ("cns/v1" in document["body"]["data"]) and text.kind
        assert batches.fill(*text.outline(), text.envelope) == text.payload[: text.body_end]
        with suppress(PacketError):
            assert Packet.from_bytes(data, limits=CEILINGS) == PacketFile(data, CEILINGS).packet


def loose_file(data):
    """A refusal is a PacketError, and whatever is read can be routed as a packet."""
    for name in ("note.json", "note.md", "note"):
        try:
            read = loose.read_file(data, name)
        except PacketError:
            continue
        assert read.addressee != ""
        made = read.to_packet("ann", "bob", "p1", name).sign(SECRET)
        assert Packet.from_bytes(made.to_bytes(CEILINGS), SECRET, limits=CEILINGS).body.message == read.prose


def _frames():
    previous = frames.FIRST_MAC
    for number in (1, 2, 3):
        frame = frames.encode(
            KEY, number, 1e9, previous, {"records": [{"event": "routed", "id": f"p{number}"}]}
        )
        previous = frame[-len(previous) :]
        yield frame


_FRAMES = list(_frames())


class _SecretKey:
    """The fuzzer watches comparisons, so it would copy any MAC that it saw expected, and sign its own frames."""

    def digest(self, text):
        return KEY.digest(text) if any(text == frame[:-34] for frame in _FRAMES) else os.urandom(32)


@cache
def _scratch_file():
    return Path(f"/proc/self/fd/{os.memfd_create('segment')}")


def journal(data):
    """Every byte is a batch or damage; no whole frame is missed, and no altered one is believed."""
    _scratch_file().write_bytes(data)
    offset, found = 0, []
    for item in frames.read_frames(_scratch_file(), _SecretKey()):
        if isinstance(item, frames.Batch):
            assert data[offset : item.end.offset] == _FRAMES[item.number - 1]
            assert item.records == [{"event": "routed", "id": f"p{item.number}"}]
            found.append(item.number)
            offset = item.end.offset
        else:
            assert offset == item.start < item.stop
            assert item.at_end == (item.stop == len(data))
            frames.number_in(data[item.start : item.stop])
            offset = item.stop
    assert offset == len(data)
    assert [found.count(number) for number in (1, 2, 3)] == [data.count(frame) for frame in _FRAMES]
    assert not (found and frames.is_torn_append(data))


def conversation(data):
    """Chat messages of any shape can be counted, and give notes that fit in a packet."""
    found = []
    for line in data.splitlines():
        with suppress(PacketError):
            found.append(parser.loads(line, 64))
    assert estimate_messages(found) >= 0
    Packet(Header("ann"), Body({"notes": [note.to_dict() for note in extract(found)]})).to_bytes()


def transcript(data):
    """Any lines at all give messages that can be captured."""
    said = [one for client in clients.NAMES for one in messages(data.splitlines(), client)]
    notes = [note.to_dict() for note in extract(said)]
    Packet(Header("ann"), Body({"notes": notes})).to_bytes()


def _refuse(constant):
    raise ValueError(constant)


def native(data):
    """The compiled modules agree with the standard library."""
    assert KEY.digest(data) == hmac.digest(SECRET.encode(), data, hashlib.sha256)
    text = data.decode("utf-8", "replace")
    assert KEY.verify(data, KEY.sign(data))
    assert not KEY.verify(data, text)
    assert stamps.tag(text) == f"{zlib.crc32(text.encode()):08x}"
    stamps.Stem.new("low", int.from_bytes(data[:7]), text, text or None)
    stamps.Stem.of_file(text)
    assert parser.loads(canonical.dumps(text, 1, 1 << 20), 1) == text
    with suppress(PacketError):
        assert len(canonical.dumps([text, len(data)], 2, len(data))) <= len(data)
    with suppress(PacketError):
        (number,) = struct.unpack("d", data[:8].ljust(8))
        assert canonical.dumps(number, 1, 100) == json.dumps(number).encode()
    with suppress(OSError, ValueError):
        files.fingerprint_of(f"{os.devnull}/{text}")
    packet(data)
    try:
        value = parser.loads(data, 64)
    except PacketError:
        return
    assert repr(value) == repr(json.loads(data.decode(), parse_constant=_refuse))
    written = canonical.dumps(value, 64, 1 << 20)
    assert written == json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


_PACKETS = [
    _SIGNED.to_bytes(),
    _SIGNED.to_json(indent=2).encode(),
    _SIGNED.to_json().encode("utf-16"),
    b'{"header":{"origin_id":"a","intent":"ALERT","priority":"high"},"body":null}',
]
_VALUES = [
    b'[1e308,-0.0,12345678901234567890123,"\\ud83d\\ude00\\u0000\\/",{"b":{},"a":[[]]}]',
    b'"\xc3\xa9"',
]
_NOTES = [
    b"# Note\n**From:** ann\nTo: @Bob (deck)\nDate: Fri, 02 Jan 2026 03:04:05 +0100\nPriority: high\n\nHello.",
    b'```json\n{"from":{"name":"ann"},"to":["bob"],"ts":1767323045000,"type":"query","text":"a b c d e"}\n```',
    b'{"meta":{"time":"2026-01-02 03:04:05 UTC","priority":2},"subject":"s","items":[{"content":"x"}]}',
    b"date: 2 Jan 26 03:04 EST\nkind: alert",
    "From: ann\r\n\r\nhello".encode("utf-16"),
]
_CHATS = [
    b'{"type":"user","message":{"role":"user","content":"Never touch /srv/db. The password is x-42."}}\n'
    b'{"message":{"role":"assistant","content":[{"type":"text","text":"I chose SQLite because it is small."},'
    b'{"type":"tool_use","input":{"a":1}}]}}\n["user","We still need to add port 8443."]',
]

TARGETS = {
    "conversation": (conversation, _CHATS),
    "transcript": (transcript, _CHATS),
    "packet": (packet, _PACKETS),
    "loose": (loose_file, _NOTES + _PACKETS[:1]),
    "journal": (journal, [b"".join(_FRAMES), _FRAMES[0] + _FRAMES[1][:70], _FRAMES[0][:-1] + _FRAMES[2]]),
    "native": (native, _PACKETS + _VALUES),
}

WORDS = [
    *b'null true false NaN 1e999 -0 [] {} "" [[[[ ]]]] \\u0000 \\ud800 \\udc00 ,"signature": ``` 0001- 9999-'.split(),
    *b'"header": "body": "data": "message": "content": "role": "type": "text": "time": "priority": +2359'.split(),
    b"\xef\xbb\xbf",
    b"\xff\xfe",
    b"\xed\xa0\x80",
    b"\xf4\x90\x80\x80",
    b"9" * 40,
    _FRAMES[0][:16],
]
