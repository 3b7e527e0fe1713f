"""Signing, and parsing with verification, against the plain recipe: json, dataclasses and hmac."""

import base64
import hashlib
import hmac
import json
from dataclasses import dataclass

from cns_bridge import Intent, Packet, PacketBuilder, Priority
from tests.bench.harness import DATA, MESSAGE, in_turns

SECRET = "0123456789abcdef" * 4
CALLS = 1000


@dataclass
class Header:
    origin_id: str
    packet_id: str
    intent: Intent
    priority: Priority
    destination_id: str
    timestamp: str
    version: str
    correlation_id: str | None


@dataclass
class Body:
    data: dict
    message: str
    mime_type: str
    encoding: str
    schema: str | None


@dataclass
class Signature:
    value: str
    algorithm: str = "HMAC-SHA256"
    key_id: str = "default"
    verified: bool | None = None


@dataclass
class PlainPacket:
    header: Header
    body: Body
    signature: Signature

    def mac(self, secret):
        # vars(), not dataclasses.asdict(), which would make the plain recipe three times slower.
        text = json.dumps(
            {"header": vars(self.header), "body": vars(self.body)}, sort_keys=True, separators=(",", ":")
        )
        return base64.b64encode(hmac.new(secret.encode(), text.encode(), hashlib.sha256).digest()).decode()

    def sign(self, secret):
        self.signature = Signature(self.mac(secret), verified=True)
        return self

    @classmethod
    def from_bytes(cls, data, secret):
        document = json.loads(data)
        header = Header(**document["header"])
        header.intent, header.priority = Intent(header.intent), Priority(header.priority)
        packet = cls(header, Body(**document["body"]), Signature(**document["signature"]))
        packet.signature.verified = hmac.compare_digest(packet.mac(secret), packet.signature.value)
        return packet


def run(report, options):
    ours = (
        PacketBuilder("scout").to("pilot").with_message(MESSAGE).with_data(**DATA).signed_with(SECRET).build()
    )
    data = ours.to_bytes()
    plain = PlainPacket.from_bytes(data, SECRET)
    assert plain.signature.verified
    report.figure("packet", len(data), "bytes")

    def repeated(call, *arguments):
        def action():
            for _ in range(CALLS):
                call(*arguments)

        return action

    for label, target, actions in (
        ("sign", 3, [repeated(packet.sign, SECRET) for packet in (plain, ours)]),
        ("parse and verify", 6, [repeated(kind.from_bytes, data, SECRET) for kind in (PlainPacket, Packet)]),
    ):
        slow, fast = in_turns(actions, rounds=60, count=1)
        report.figure(f"{label}, plain recipe", slow / CALLS * 1e6, "µs")
        report.figure(f"{label}, Cython", fast / CALLS * 1e6, "µs")
        report.target(f"{label}, speed-up", slow / fast, at_least=target)

    def read_whole(kind):
        packet = kind.from_bytes(data, SECRET)
        return packet.header, packet.body

    slow, fast = in_turns([repeated(read_whole, kind) for kind in (PlainPacket, Packet)], rounds=60, count=1)
    report.figure("the same, and reading the header and the body, speed-up", slow / fast, "x")
