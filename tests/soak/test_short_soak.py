"""The soak at a small size, and proof that its verdict can go against the bus."""

from collections import Counter

import pytest

from tests.soak.run import Plan, soak
from tests.soak.verdict import Evidence


def test_every_promise_holds_under_kills(tmp_path):
    evidence = soak(tmp_path, Plan(packets=3000, agents=6, rate=500, every=0.35, seed=3))
    assert evidence.faults() == []
    assert len(evidence.sent) == 3000
    assert evidence.kills.total() >= 2
    assert evidence.actions


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"handled": Counter()}, "lost"),
        ({"handled": Counter({("mail", "ann"): 1})}, "lost"),
        ({"answered": set()}, "lost"),
        ({"routed": Counter(mail=1)}, "missing from the journal"),
        ({"routed": Counter(mail=2, pulse=1)}, "routed twice"),
        ({"actions": Counter(pulse=2)}, "action run twice"),
        ({"handled": Counter({("mail", "bob"): 2})}, "more repeats than kills"),
        ({"temporary": Counter(bob=1)}, "more temporary files than kills"),
        ({"usage": {"nmi": [(30 + step, 9) for step in range(100)]}}, "memory grew"),
        ({"usage": {"nmi": [(30, step) for step in range(100)]}}, "descriptors grew"),
    ],
)
def test_the_verdict_names_a_broken_promise(change, fault):
    sound = {
        "sent": {"mail": "bob", "pulse": "nmi"},
        "handled": Counter({("mail", "bob"): 1}),
        "answered": {"pulse"},
        "routed": Counter(mail=1, pulse=1),
    }
    assert Evidence(**sound).faults() == []
    assert [found.partition(":")[0] for found in Evidence(**sound | change).faults()] == [fault]
