"""cns questions, and the verbs behind it."""

from types import SimpleNamespace

import pytest

from cns_bridge import CnsError
from cns_bridge.escalator import listing
from cns_bridge.operating.answers import TooLateError, settle_question
from tests.escalator.fleet import Fleet, outcomes, take
from tests.support import PATIENCE, Bus, until


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Bus(tmp_path_factory.mktemp("questions") / "home") as bus:
        yield Fleet(bus, '[tiers.small]\nagent = "small"\ntimeout = 900')


def put_to_a_person(fleet, text, **keywords):
    about = fleet.ask(text, **keywords)
    fleet.say(fleet.small, "perhaps", 0.2)
    return about, until(fleet.human.reader.peek).id


def test_a_question_whose_packet_was_taken_is_listed_and_can_be_answered(fleet):
    about, question = put_to_a_person(fleet, "shall we \x1b sail?", thread="plans")
    assert take(fleet.human).thread == "plans"
    shown = fleet.bus.cns("questions").stdout
    assert all(
        part in shown for part in (question[:8], "asker", "not in the inbox", "\\x1b sail?", "perhaps")
    )
    assert "empty" in fleet.bus.cns("questions", "--answer", question, code=1).stderr
    fleet.bus.cns("questions", "--answer", question[:8], "at noon")
    answer = take(fleet.asker)
    assert (answer.header.correlation_id, answer.text, answer.thread) == (about, "at noon", "plans")
    assert "no id starts" in fleet.bus.cns("questions", "--dismiss", question, code=1).stderr


def test_a_dismissal_reaches_the_asker_and_clears_the_inbox_even_if_it_must_wait(fleet):
    about, _ = put_to_a_person(fleet, "again?", thread="plans")
    fleet.bus.kill("escalator")
    assert "not running" in fleet.bus.cns("questions", "--dismiss", about, "asked twice").stderr
    fleet.bus.start("escalator")
    told = take(fleet.asker)
    assert told.is_bounce and (told.header.correlation_id, told.thread) == (about, "plans")
    assert told.text == "human dismissed the question: asked twice"
    assert fleet.human.receive() is None and fleet.human.questions(timeout=PATIENCE) == []


@pytest.mark.parametrize(
    ("tier", "ttl", "is_over"),
    [("human", 600, True), ("human", None, True), ("small_lm", 600, True), ("small_lm", 9000, False)],
)
def test_a_question_whose_time_is_up_is_not_offered_though_the_escalator_has_not_closed_it(
    fleet, monkeypatch, tier, ttl, is_over
):
    if tier == "human":
        put_to_a_person(fleet, "in time?", ttl=ttl)
    else:
        fleet.ask("in time?", ttl=ttl)
        take(fleet.small)
    (question,) = listing.open_questions(fleet.bus.home)
    assert question["tier"] == tier
    monkeypatch.setattr(listing, "time", SimpleNamespace(time=lambda: question["expires"] + 1))
    assert listing.open_questions(fleet.bus.home) == ([] if is_over else [question])
    if is_over:
        with pytest.raises(TooLateError):
            settle_question(fleet.human, question["id"], "aye")
    monkeypatch.undo()
    settle_question(fleet.human, question["id"], "", dismiss=True)
    assert take(fleet.asker).is_bounce


def test_only_a_person_settles_a_question_and_may_come_before_a_model(fleet):
    fleet.ask("slow?")
    call = take(fleet.small)
    (mine,) = fleet.asker.questions(timeout=PATIENCE)
    assert mine["tier"] == "small_lm" and fleet.big.questions(timeout=PATIENCE) == []
    with pytest.raises(CnsError, match="only human"):
        fleet.asker.dismiss_question(mine["id"], timeout=PATIENCE)
    with pytest.raises(CnsError, match="no open question"):
        fleet.human.answer_question("nothing", "aye", timeout=PATIENCE)
    fleet.human.answer_question(mine["id"], "no", timeout=PATIENCE)
    answer = take(fleet.asker)
    assert (answer.text, outcomes(answer)) == ("no", ["no_answer", "skipped", "skipped", "answered"])
    fleet.small.reply(call, "yes", data={"confidence": 1, "tokens_used": 7})
    state = fleet.settle(fleet.small, fleet.asker)
    assert (state["open_questions"], state["budgets"]["small_lm"]["tokens_spent"]) == (0, 7)
    assert fleet.asker.receive() is None


def test_what_is_passed_to_a_person_keeps_its_thread_both_ways_and_no_other_part_of_its_envelope(fleet):
    fleet.ask("smoke", intent="alert", thread="fire", ttl=900, data={"deck": 2})
    alert = take(fleet.human)
    assert (alert.body.data["cns/v1"], alert.data["data"]) == ({"thread": "fire"}, {"deck": 2})
    fleet.human.send("response", {}, "seen", destination_id="escalator", correlation_id=alert.id)
    assert take(fleet.asker).thread == "fire"
