"""A cancelled question leaves every tier, and nobody is reminded of it."""

from tests.escalator.fleet import Fleet, take, tiers
from tests.support import until


def test_it_leaves_a_tier_that_timed_out_and_the_one_that_has_it(bus):
    fleet = Fleet(bus, tiers(small="timeout = 0.1", big="timeout = 900"))
    job = fleet.asker.start("hermes", "why?", priority="low")
    until(lambda: fleet.small.reader.waiting() and fleet.big.reader.waiting())
    held = fleet.big.reader.claim()
    bus.kill("escalator")
    assert job.cancel()
    bus.start("escalator")
    until(lambda: held.is_cancelled and not fleet.small.reader.waiting())
    fleet.big.reply(held.packet, "because", data={"confidence": 0.1})
    assert fleet.settle(fleet.big, fleet.asker)["open_questions"] == 0
    assert (job.state, fleet.human.receive(), fleet.asker.receive()) == ("cancelled", None, None)


def test_a_plain_question_is_withdrawn_from_among_others(bus):
    fleet = Fleet(bus, "")
    asked = [fleet.ask(text) for text in ("first", "second", "third")]
    until(lambda: len(fleet.human.reader.waiting()) == 3)
    assert fleet.asker.cancel(asked[1])
    until(lambda: [packet.text for _, packet in fleet.human.reader.waiting()] == ["first", "third"])


def test_no_reminder_and_no_notification_follows(bus, tmp_path):
    log = tmp_path / "notified"
    fleet = Fleet(
        bus,
        f"[escalator]\nnotify = ['sh', '-c', 'cat >> {log}']\nnotify_every = 900\n"
        "[[escalation]]\nmin_priority = 'high'\nno_response_seconds = 900",
    )
    fleet.asker.tell("human", "the first, which is told at once")
    until(log.exists)
    take(fleet.human)
    jobs = [fleet.asker.start(to, "forget this", priority="high") for to in ("hermes", "human")]
    until(lambda: len(fleet.human.reader.waiting()) == 2 and fleet.settle()["watched"] == 1)
    assert all(job.cancel() for job in jobs)
    until(lambda: not fleet.human.reader.waiting() and fleet.settle()["watched"] == 0)
    fleet.asker.tell("human", "fire", priority="critical")
    until(lambda: "fire" in log.read_text())
    assert len(log.read_text().splitlines()) == 2
