import random
import time

from cns_bridge.escalator.store import Store
from tests.escalator.fleet import Fleet, outcomes, take, tiers
from tests.support import until


def test_a_burst_cannot_overrun_the_tokens_and_a_crash_does_not_refill_them(bus):
    fleet = Fleet(bus, tiers("max_tokens_per_hr = 1000\ntimeout = 1000"))
    fleet.asker.send_many([f"question {number}" for number in range(10)])
    assert fleet.settle()["budgets"]["small_lm"]["calls_spent"] == 1
    fleet.crash()
    assert [fleet.say(fleet.small, tokens=500).body.data["max_tokens"] for _ in range(2)] == [1000, 500]
    for _ in range(8):
        assert outcomes(take(fleet.big)) == ["no_answer", "over_budget"]
    fleet.crash()
    fleet.ask("one more")
    assert "1,000 of 1,000 tokens" in take(fleet.big).body.data["attempts"][1]["reason"]
    assert bus.metric("escalator", 'cns_budget_remaining_tokens{tier="small_lm"}') == 0
    assert not fleet.small.receive()


def test_calls_count_from_when_they_are_made(bus):
    fleet = Fleet(bus, tiers("max_calls_per_hr = 2"))
    fleet.asker.send_many(["one", "two", "three"])
    assert take(fleet.big).body.message == "three"
    assert fleet.settle()["open_by_tier"] == {"mechanical": 0, "small_lm": 2, "big_lm": 1, "human": 0}


def test_deadlines_outlive_a_crash_and_an_answer_given_meanwhile_counts(bus):
    fleet = Fleet(bus, tiers("timeout = 3"))
    fleet.asker.send_many(["answered", "ignored"])
    first, second = take(fleet.small), take(fleet.small)
    bus.kill("escalator")
    fleet.small.reply(first, "in time", data={"confidence": 1})
    until(lambda: time.time() > second.body.data["expires"])
    bus.start("escalator")
    assert take(fleet.asker).body.message == "in time"
    assert take(fleet.big).body.message == "ignored"


def test_what_was_committed_but_not_sent_leaves_at_the_next_start(bus, monkeypatch):
    escalator, asker = bus.connect("escalator"), bus.connect("asker")
    store = Store(escalator)
    monkeypatch.setattr(store, "_send", lambda packets: None)
    with store.change():
        store.post(escalator.compose("response", message="kept", destination_id="asker"))
    store.close()
    bus.start("transport", "escalator")
    assert take(asker).body.message == "kept"


def test_under_repeated_kills_every_question_is_answered_once(bus):
    fleet, chance = Fleet(bus, tiers("timeout = 1000", "timeout = 1000")), random.Random(4)
    asked, answered = [], []

    def play():
        for tier, confidence in ((fleet.small, 0.1), (fleet.big, 0.9)):
            for question in tier.poll():
                tier.reply(question, question.body.message, data={"confidence": confidence, "tokens_used": 1})
        answered.extend(fleet.asker.poll())
        return len(answered) >= len(asked)

    for round in range(4):
        asked += fleet.asker.send_many(
            [f"{round} {number}" if number % 5 else "ping" for number in range(60)]
        )
        time.sleep(chance.uniform(0, 0.03))
        play()
        time.sleep(chance.uniform(0, 0.03))
        fleet.crash()
    until(play)
    state = fleet.settle(fleet.small, fleet.big, fleet.asker)
    play()
    assert sorted((packet.header.correlation_id, packet.body.message) for packet in answered) == sorted(
        (packet.header.packet_id, packet.body.message.replace("ping", "pong")) for packet in asked
    )
    assert (state["open_questions"], state["budgets"]["big_lm"]["tokens_spent"]) == (0, 4 * 48)
    assert bus.lines("dead", "list") == []
