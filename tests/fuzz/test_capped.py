"""Hostile input in a process with little memory and processor time, which the kernel would end."""

import subprocess
import sys

import pytest

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
from cns_bridge import Packet, PacketBuilder, PacketError
from cns_bridge.contracts.bounce import salvage_header
from cns_bridge.protocol.loose import read_file

LIMIT = 8 << 20
FULL = LIMIT - 200

def packet(value):
    return Packet.from_bytes(b'{"header":{"origin_id":"a"},"body":{"data":{"a":%b}}}' % value)

def write(value):
    return PacketBuilder("a").with_data(a=value).build().to_bytes()

def doubled(times):
    value = ["x" * 1000]
    for _ in range(times):
        value = [value, value]
    return value

def circle():
    value = []
    value.append(value)
    return value

try:
    eval(sys.argv[1])
    print("accepted")
except PacketError as error:
    print("refused:", error)
"""


def outcome(expression):
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, expression], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("packet(b' ' * LIMIT)", "max_packet_bytes"),
        ("packet(b'[' * FULL)", "max_nesting"),
        ("""packet(b'{"a":' * (FULL // 5))""", "max_nesting"),
        ("packet(b'9' * FULL)", "refused"),
        ("packet(b'1e' + b'9' * FULL)", "refused"),
        ("""packet(b'"' + b'\\\\u0041' * (FULL // 6))""", "refused"),
        ("""packet(b'1' + b',"signature":' * (FULL // 13))""", "refused"),
        ("read_file(b'x' * (LIMIT + 1), 'a.txt')", "max_packet_bytes"),
        ("read_file(b'[' * FULL, 'a.json')", "max_nesting"),
        ("read_file(b' ' * FULL, 'a.txt')", "empty"),
        ("write('x' * LIMIT)", "max_packet_bytes"),
        ("write(doubled(50))", "max_packet_bytes"),
        ("write(circle())", "max_nesting"),
    ],
)
def test_input_past_a_limit_is_refused(expression, cause):
    said = outcome(expression)
    assert said.startswith("refused")
    assert cause in said


@pytest.mark.parametrize(
    "expression",
    [
        "packet(b'0.' + b'3' * FULL)",
        "salvage_header(b'\"origin_id\":' * (FULL // 12))",
        "read_file(b'{' + b' ' * FULL + b'!', 'a.txt')",
        "read_file(b'{' + b'a' * FULL, 'a.txt')",
        "read_file(b'\\n' * FULL + b'```', 'a.md')",
        "read_file(b'Date: ' + b'1 ' * (FULL // 2), 'a.md')",
        "read_file(b'Date: 2026' + b' ' * FULL + b'x', 'a.md')",
        "read_file(b'To: ' + '\\u0301\\u0316'.encode() * (FULL // 4), 'a.md').addressee",
        "read_file(b'[' + b'1,' * (FULL // 2) + b'0]', 'a.json')",
    ],
)
def test_the_worst_input_within_the_limits_is_read(expression):
    assert outcome(expression) == "accepted\n"
