"""The pincher process. The tests read the inboxes of nmi and hermes themselves."""

import pytest

from cns_bridge import BounceError
from cns_bridge.pincher import Reflex
from cns_bridge.pincher.arc import decide, staleness
from tests.support import PATIENCE, Bus, until

SETTINGS = """
[actions.stop]
run = ["true"]
allow = ["bumper"]

[pincher]
teachers = ["tutor"]
max_age = 600
"""


def furnish(bus):
    bus.configure(SETTINGS)
    for name in ("nmi", "hermes", "escalator", "bumper", "human", "tutor"):
        setattr(bus, name, bus.connect(name))
    bus.nmi.reader.announce()
    bus.start("transport", "pincher")
    bus.human.teach("stop", "stop the engine", "cut the motor", action="stop")
    bus.tutor.teach("depth", "how deep is it here", reply="12 m")
    return bus


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Bus(tmp_path_factory.mktemp("arc") / "home") as bus:
        yield furnish(bus)


@pytest.fixture
def arc(running):
    """No test may leave a packet that it did not expect."""
    yield running
    state(running)
    assert [name for name in ("nmi", "hermes", "bumper") if getattr(running, name).receive()] == []


def state(bus):
    return bus.human.ask("pincher", schema="cns/state/v1", timeout=PATIENCE).body.data


def stimulate(bus, text, **keywords):
    return bus.bumper.send("sense", message=text, destination_id="pincher", **keywords).header.packet_id


def test_an_exact_stimulus_fires_at_its_own_priority(arc):
    sent = stimulate(arc, "stop the engine", priority="critical")
    fired = arc.nmi.receive(PATIENCE)
    assert (fired.body.schema, fired.header.priority) == ("cns/reflex/v1", "critical")
    expected = {
        "action": "stop",
        "match": "exact",
        "sender": "bumper",
        "stimulus_id": sent,
        "caused_by": [sent],
    }
    assert expected.items() <= fired.body.data.items()
    assert state(arc)["latency_p99_seconds"] > 0
    assert 'cns_reflex_latency_seconds_bucket{le="0.05"}' in arc.metrics("pincher")


def test_a_reply_reflex_answers_anyone(arc):
    assert arc.connect("guest").sense("how deep is it here").body.message == "12 m"


def test_an_action_does_not_fire_for_a_sender_that_is_not_allowed(arc):
    data = arc.connect("guest").sense("stop the engine").body.data
    assert data["outcome"] == "refused" and "[actions.stop]" in data["reason"]


@pytest.mark.parametrize("text", ["do not stop the engine", "stop the engine " * 100])
def test_a_novel_stimulus_goes_to_hermes_whose_answer_reaches_the_sensor(arc, text):
    word = arc.bumper.sense(text)
    assert word.body.data["match"] == "novel" and word.body.data["reason"]
    pulse = arc.hermes.receive(PATIENCE)
    assert (pulse.body.schema, pulse.body.message, pulse.body.data["stimulus"]) == (
        "cns/pulse/v1",
        text,
        text,
    )
    arc.tutor.reply(pulse, "nobody asked me")
    arc.hermes.reply(pulse, "carry on")
    answer = arc.bumper.receive(PATIENCE)
    assert (answer.body.message, answer.header.correlation_id) == ("carry on", word.header.correlation_id)


def test_a_stimulus_too_long_to_pass_on_is_still_answered(arc):
    reply = arc.bumper.sense("x" * (5 << 20)).body
    assert reply.data["match"] == "novel" and "max_packet_bytes" in reply.message


def test_the_sensor_hears_when_nmi_refuses_the_command(arc):
    sent = stimulate(arc, "cut the motor")
    arc.nmi.reader.claim(PATIENCE).fail("jammed")
    told = arc.bumper.receive(PATIENCE)
    assert told.header.correlation_id == sent and "jammed" in told.body.message


def test_without_nmi_the_stimulus_is_escalated_at_once(arc):
    arc.nmi.close()
    assert "nmi is not running" in arc.bumper.sense("stop the engine").body.data["reason"]
    assert arc.hermes.receive(PATIENCE).body.message == "stop the engine"


def test_a_similar_stimulus_fires_and_once_rejected_never_does(arc):
    tried = ["stop the engine", "stop the engine motor"]
    text = next(
        one["text"]
        for one in arc.lines("reflex", "match", input="\n".join(tried))
        if one["match"] == "similar"
    )
    stimulate(arc, text)
    assert arc.nmi.receive(PATIENCE).body.data["match"] == "similar"
    (review,) = until(lambda: arc.lines("reflex", "review"))
    assert (review["kind"], review["text"], review["reflex"]) == ("similar", text, "stop")
    arc.cns("reflex", "review", "--reject", review["id"][:6])
    assert "rejected" in arc.bumper.sense(text).body.data["reason"]
    assert arc.hermes.receive(PATIENCE)


def test_a_confirmed_proposal_answers_lookups_and_an_action_never_does(arc):
    def look_up(text):
        return arc.escalator.ask("pincher", text, schema="cns/reflex-lookup/v1").body.data["reply"]

    proposal = {
        "schema": "cns/reflex-proposal/v1",
        "data": {"text": "who cooks?", "reply": "Sam", "source": "human"},
    }
    with pytest.raises(BounceError, match="only the escalator"):
        arc.bumper.ask("pincher", intent="sense", **proposal)
    arc.escalator.send("sense", destination_id="pincher", **proposal)
    assert (look_up("who cooks?"), look_up("stop the engine")) == (None, None)
    (review,) = arc.lines("reflex", "review")
    arc.cns("reflex", "review", "--confirm", review["id"])
    assert look_up("Who cooks?") == "Sam"


def test_what_cannot_be_taught_is_refused_with_the_cause(arc):
    with pytest.raises(BounceError, match="teachers"):
        arc.bumper.teach("stop", "hello")
    with pytest.raises(BounceError, match="did you mean 'stop'"):
        arc.human.teach("halt", "halt", action="stpo")
    with pytest.raises(BounceError, match="must be a list"):
        arc.human.ask("pincher", schema="cns/reflex-teach/v1", data={"lessons": 3})


def test_more_lessons_than_the_queue_holds_all_take_effect_in_order(arc):
    lessons = [
        {"reflex": "count", "text": f"count {n} of {m}", "reply": str(n)}
        for n in range(40)
        for m in range(30)
    ]
    requests = [{"data": {"lessons": lessons[at : at + 30]}} for at in range(0, len(lessons), 30)]
    arc.tutor.send_many(requests, destination_id="pincher", schema="cns/reflex-teach/v1")
    assert [arc.tutor.receive(PATIENCE).body.data["added"] for _ in requests] == [30] * 40
    assert arc.bumper.sense("count 0 of 0").body.message == "39"
    arc.cns("reflex", "forget", "count")


def test_after_a_kill_reflexes_remain_but_nothing_old_fires(bus):
    furnish(bus).kill("pincher")
    stimulate(bus, "stop the engine")
    inbox = bus.record("pincher").inbox
    waited = until(lambda: [file for file in inbox.glob("*.uscp.json") if b'"sense"' in file.read_bytes()])[0]
    copy = waited.read_bytes()
    bus.start("pincher")
    assert "outage" in bus.bumper.receive(PATIENCE).body.data["reason"]
    assert bus.hermes.receive(PATIENCE).body.message == "stop the engine"
    state(bus)
    bus.kill("pincher")
    bus.start("pincher")
    (inbox / "again.uscp.json").write_bytes(copy)
    until(lambda: not (inbox / "again.uscp.json").exists())
    fresh = stimulate(bus, "cut the motor")
    assert bus.nmi.receive(PATIENCE).body.data["stimulus_id"] == fresh
    assert state(bus)["stimuli"] == 1


@pytest.mark.parametrize(
    ("first_seen", "expected"), [(None, "transport"), (49, "outage of pincher"), (89, "maximum age of 10 s")]
)
def test_a_stale_stimulus_is_escalated(first_seen, expected):
    decision = decide(Reflex("brace"), "bumper", staleness(first_seen, 50, 100, 10), {}, True)
    assert decision.outcome == "novel" and expected in decision.reason
    assert decide(Reflex("brace"), "bumper", staleness(91, 50, 100, 10), {}, True).outcome == "fired"


def test_an_action_that_was_removed_from_the_settings_is_refused():
    assert decide(Reflex("stop", "stop"), "human", "", {}, True).outcome == "refused"
