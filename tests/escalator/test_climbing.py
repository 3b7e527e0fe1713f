import json

import pytest

from cns_bridge import BounceError
from cns_bridge.errors import SettingsError
from cns_bridge.runtime.settings import settings_of
from tests.escalator.fleet import Fleet, outcomes, take, tiers
from tests.support import PATIENCE, until


def test_a_question_climbs_until_an_answer_counts(bus):
    fleet = Fleet(bus, tiers())
    pong = fleet.asker.ask("hermes", "PING", timeout=PATIENCE).body
    assert (pong.message, pong.data["resolved_by"], pong.data["confidence"]) == ("pong", "mechanical", 1)

    asked = fleet.ask("how deep? \udc80", data={"place": "harbour"})
    fleet.say(fleet.small, "10 m", 0.5, 7)
    question = fleet.say(fleet.big, "12 m", 0.7, 30).body.data
    assert (question["asker"], question["best_answer"]) == ("asker", "10 m")
    assert (question["context"], question["caused_by"]) == ({"place": "harbour"}, [asked])
    answer = take(fleet.asker)
    assert (answer.header.correlation_id, answer.body.message) == (asked, "12 m")
    assert (answer.body.data["resolved_by"], answer.body.data["tokens_used"]) == ("big_lm", 37)
    assert outcomes(answer) == ["no_answer", "unsure", "answered"]
    assert bus.metric("escalator", 'cns_tier_tokens_total{tier="big_lm"}') == 30
    assert bus.metric("escalator", 'cns_tier_calls_total{tier="mechanical"}') == 2

    for nonsense in ({"confidence": "high"}, {"confidence": 7, "tokens_used": -5}, {"confidence": [1]}, {}):
        fleet.ask("again?")
        fleet.small.reply(take(fleet.small), "sure", data=nonsense)
        fleet.big.reply(take(fleet.big), '{"message": "sure", "confidence": NaN, "tokens_used": Infinity}')
        assert outcomes(take(fleet.human)) == ["no_answer", "unsure", "unsure"]
    assert fleet.settle()["budgets"]["small_lm"]["tokens_spent"] == 7


def test_a_person_sees_the_question_and_is_the_only_one_who_can_answer(bus):
    fleet = Fleet(bus, '[tiers.small]\nagent = "small"')
    fleet.ask("shall we sail?")
    fleet.say(fleet.small, "perhaps \x1b[2J", 0.4)
    question = until(fleet.human.reader.peek).header.packet_id
    for shown in (bus.cns("inbox").stdout, bus.cns("inbox", "--full").stdout):
        assert "asker (via escalator)" in shown and "shall we sail?" in shown and "perhaps \\x1b[2J" in shown
    assert bus.metric("escalator", 'cns_open_questions{tier="human"}') == 1
    assert bus.metric("escalator", "cns_human_question_oldest_age_seconds") > 0

    fleet.big.send("response", {"confidence": 1}, "yes", None, "escalator", question)
    assert "only human was asked" in take(fleet.big).body.message
    assert "stays open" in bus.cns("reply", question[:8], "", code=1).stderr
    assert "[tiers.big] is not set" in bus.cns("recv").stdout
    bus.cns("reply", question[:8], "no")
    answer = take(fleet.asker).body
    assert (answer.message, answer.data["resolved_by"], answer.data["confidence"]) == ("no", "human", 1)
    assert bus.metric("escalator", "cns_human_question_oldest_age_seconds") == 0

    fleet.ask("and tomorrow?")
    fleet.say(fleet.small, "yes", 0.4)
    bus.cns("reply", until(fleet.human.reader.peek).header.packet_id, "--accept")
    assert take(fleet.asker).body.message == "yes"


def test_a_command_can_be_a_tier_and_one_that_bounces_is_passed_at_once(bus):
    printed = json.dumps({"message": "12 m", "confidence": 0.8, "tokens_used": 5})
    bus.configure('[tiers.small]\nagent = "nobody"\ntimeout = 1000\n[tiers.big]\nagent = "script"')
    bus.configure(f"[agents.script]\nrun = ['echo', '{printed}']")
    bus.start("transport", "poller", "escalator")
    answer = bus.json("ask", "hermes", "how deep?", "--timeout", PATIENCE)["body"]
    assert (answer["message"], answer["data"]["tokens_used"]) == ("12 m", 5)
    assert "no agent named 'nobody'" in answer["data"]["attempts"][1]["reason"]


def test_a_late_tier_is_passed_over_and_still_charged(bus):
    fleet = Fleet(bus, tiers("timeout = 0.1"))
    fleet.ask("how deep?")
    for_big = take(fleet.big)
    fleet.say(fleet.small, "too late", 1, 400)
    assert fleet.settle(fleet.small)["budgets"]["small_lm"]["tokens_spent"] == 400
    fleet.big.reply(for_big, "12 m", data={"confidence": 1})
    answer = take(fleet.asker)
    assert (answer.body.message, outcomes(answer)) == ("12 m", ["no_answer", "late", "answered"])


def test_questions_from_tiers_and_from_the_person_only_go_up(bus):
    fleet = Fleet(bus, tiers())
    fleet.small.send(message="from small")
    assert outcomes(fleet.say(fleet.big)) == ["no_answer", "skipped"]
    assert take(fleet.small).body.data["resolved_by"] == "big_lm"
    fleet.big.send(message="from big")
    assert outcomes(take(fleet.human)) == ["no_answer", "skipped", "skipped"]

    asked = fleet.human.send(message="from me").header.packet_id
    fleet.say(fleet.small, confidence=0)
    fleet.say(fleet.big, confidence=0)
    fleet.say(fleet.human, "my own answer")
    assert take(fleet.human).header.correlation_id == asked
    assert fleet.settle()["open_questions"] == 1


def test_alerts_commands_and_loose_questions_reach_the_person_and_no_model(bus):
    fleet = Fleet(bus, tiers())
    fleet.ask("just so you know", intent="sense")
    fleet.ask("ping", data={"sender": "lookout"}, schema="cns/loose/v1")
    fleet.ask("fire", intent="alert")
    order = fleet.ask("abandon ship", intent="command")
    loose, alert, command = (take(fleet.human) for _ in range(3))
    assert loose.is_loose and loose.body.data["via"] == "asker"
    assert (alert.header.intent, alert.body.message, alert.body.data["sender"]) == ("alert", "fire", "asker")
    fleet.human.reply(command, "aye")
    reply = take(fleet.asker)
    assert (reply.header.correlation_id, reply.body.message) == (order, "aye")
    assert fleet.settle()["open_questions"] == 0 and not fleet.small.receive() and not fleet.human.receive()


def test_the_asker_is_told_when_nobody_can_answer(bus):
    fleet = Fleet(bus, "[escalator]\nmax_open = 1\nkeep_days = 0.00003\n[limits]\nmax_packet_bytes = 5000")
    with pytest.raises(BounceError, match="cannot be sent"):
        fleet.asker.ask("hermes", "x" * 4300, timeout=PATIENCE)
    fleet.asker.send_many(["first", "second"])
    assert "escalator.max_open" in take(fleet.asker).body.message
    assert "not even human: timed out" in take(fleet.asker).body.message


def test_a_pattern_cannot_hang_the_process(bus):
    fleet = Fleet(bus, "[[rules]]\nmatch = '^(a|aa)+$'\nreply = 'never'")
    fleet.ask("a" * 200 + "!")
    assert "rules[2] timed out" in take(fleet.human).body.data["attempts"][0]["reason"]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("[[rules]]\nmatch = '(oops'\nreply = 'x'", r"rules\[1\].*'\(oops' is not a regular expression"),
        ("[tiers.small]\nagent = 'escalator'", "is a service"),
        ("[tiers.big]\nagent = 'human'", "always the last tier"),
        ("[escalator]\nmodel_actions = ['stop']", "no such"),
        ("[escalator]\nnotify = []", "notify must name a program"),
    ],
)
def test_bad_settings_are_named(bus, settings, complaint):
    bus.configure(settings)
    with pytest.raises(SettingsError, match=complaint):
        settings_of(bus.home)
