"""Results that programs written for 0.2 count on."""

import pytest

from cns_bridge import (
    Body,
    BusSpace,
    CompactionGuardian,
    EscalationEngine,
    EscalationRule,
    EscalationTier,
    Header,
    Packet,
    PacketError,
    PersonalLog,
    Priority,
    TierResult,
)


def test_a_packet_at_or_above_bump_to_does_not_escalate():
    rule = EscalationRule(Priority.LOW, 1, Priority.HIGH)
    assert [rule.should_escalate(0, one, False, now=9) for one in Priority] == [True, True, False, False]


def test_every_node_without_a_parent_is_an_orphan():
    log = PersonalLog()
    root = log.append("root")
    for _ in range(2):
        log.record("a", "step", parent_id=root.node_id)
    log.append("alone")
    assert log.graph.stats()["orphan_rate"] == 0.5
    assert log.get_node("unknown") is None


def test_a_break_counts_unless_a_crossing_caused_it_and_the_journal_quotes_it(tmp_path):
    guardian = CompactionGuardian(100, ai_writings_dir=tmp_path, journal_path=tmp_path / "journal")
    assert "No insights" in guardian.creative_break([]).path.read_text()
    assert (guardian.trigger_count, guardian.has_triggered) == (1, True)
    guardian.check(90)
    assert "No insights" not in guardian.creative_break(["The tide turns at six"]).path.read_text()
    assert guardian.trigger_count == 2
    guardian.creative_break(["again"])
    assert guardian.trigger_count == 3
    assert "The tide turns at six" in guardian.journal_path.read_text().split("Guardian Entry")[2]


def test_a_threshold_above_1_forces_the_climb():
    engine = EscalationEngine(confidence_threshold=1.1)
    for tier in EscalationTier:
        engine.register_handler(
            tier, lambda query: TierResult(resolved=True, response="sure", confidence=1.0)
        )
    assert engine.handle("?").tiers_tried == list(EscalationTier)


@pytest.mark.parametrize("document", [{"body": {}}, {"header": {}}])
def test_a_missing_header_is_a_packet_error(document):
    with pytest.raises(PacketError, match=r"^header"):
        Packet.from_dict(document)


def ring_after(count, senders, text, **header):
    space = BusSpace("bus", deadband=0.2)
    space.ingest(*[Packet(Header("watch"), Body(message="status check"))] * 4).deadband_check()
    space.ingest(*(Packet(Header(f"a{n % senders}", **header), Body(message=text)) for n in range(count)))
    return space.deadband_check()


@pytest.mark.parametrize("senders", [1, 10])
@pytest.mark.parametrize("text", ["FIRE! FLOOD! EVACUATE NOW!!!", "fire in the galley, flood in the hold"])
def test_alerts_ring_a_space_as_an_alarm(senders, text):
    ring = ring_after(10, senders, text, intent="alert", priority="critical")
    assert (ring.direction, ring.is_alarm) == ("down", True)


@pytest.mark.parametrize("text", ["joy", "What a wonderful day, I love this crew!"])
def test_joy_rings_a_space_upward(text):
    ring = ring_after(8, 1, text, intent="alert")
    assert (ring.direction, ring.is_alarm) == ("up", False)
