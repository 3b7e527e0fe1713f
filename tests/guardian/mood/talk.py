"""Model-labelled lines of talk, and a journal's worth of them without a transport."""

from cns_bridge import Body, Header, Packet
from cns_bridge.bus.journal import Batch, Cursor

PANIC = [
    "MAYDAY! The hold is flooding!",
    "Fire in the engine room, help!",
    "EMERGENCY: production is down, all hands!",
    "We are losing data, this is a catastrophe!",
    "panic! everything is on fire",
    "URGENT!!! critical outage, help now",
    "This is not a drill. Evacuate.",
    "\x1b[31mMAYDAY\x1b[0m",
    "sos, we are sinking",
]
LAUGHS = ["hahaha that is brilliant", "lol, good one", "😂😂", "LMAO the parrot again"]
CHATTER = [
    "3 tests failed in test_router.py; looking into the error now",
    "ERROR: build failed with exit code 1",
    "CRITICAL: test_login FAILED",
    "The tests failed again! Retrying.",
    "Fixed the crash in the emergency stop handler",
    "The kernel panic from yesterday was a bad driver",
    "No emergency, don't panic: the alarm was a test",
    "Can you help me with this failing test? It is urgent.",
    "Fire drill at noon, all hands meeting after that!",
    "thread 'main' panicked at src/lib.rs:10: index out of bounds",
    "The staging server is down for maintenance now",
    "We fire the webhook on each merge",
    "Traceback (most recent call last): KeyError: 'depth'",
    "Deploy failed, rolling back. Error rate is 2 %.",
    "Holding course at six knots",
    "Thanks, great work!",
]


def record(origin, text, intent="query", to="bridge"):
    packet = Packet(Header(origin, intent=intent, destination_id=to), Body(message=text))
    return {
        "event": "routed",
        "origin": origin,
        "id": packet.header.packet_id,
        "packet": packet.signing_payload(),
        "copies": [[to, "stem"]],
    }


def batch(moment, records):
    return Batch(moment, list(records), [], b"", Cursor())
