from itertools import count

from cns_bridge.cli.running.demo import questions
from cns_bridge.cli.running.demo.stage import Stage
from cns_bridge.contracts.slots import Signature, SlotKind
from tests.escalator.fleet import Fleet, take, tiers
from tests.support import PATIENCE, until

ACTIONS = """
[actions.stop]
send = "motor"
allow = ["asker"]
[actions.reverse]
send = "motor"
allow = ["asker"]
[escalator]
model_actions = ["stop"]
"""


def test_a_repeated_answer_is_proposed_and_once_approved_needs_no_model(bus):
    fleet = Fleet(bus, tiers() + "[escalator]\nlookup_timeout = 60", "pincher")
    for text in ("How deep is the harbour?", "how deep is the harbour"):
        assert bus.metric("escalator", "cns_reflex_proposals_total") == 0
        fleet.ask(text)
        fleet.say(fleet.small, "12 m")
        take(fleet.asker)
    (proposal,) = until(lambda: bus.lines("reflex", "review"))
    assert (proposal["kind"], proposal["reply"]) == ("proposal", "12 m")
    bus.cns("reflex", "review", "--confirm", proposal["id"])
    answer = fleet.asker.ask("hermes", "how deep is the harbour", timeout=PATIENCE).body
    assert (answer.message, answer.data["resolved_by"]) == ("12 m", "mechanical")


def test_a_silent_pincher_holds_no_question_up(bus):
    fleet = Fleet(bus, tiers() + "[escalator]\nlookup_timeout = 0.1")
    bus.connect("pincher").reader.announce()
    fleet.ask("anyone?")
    assert take(fleet.small).body.data["attempts"][0]["outcome"] == "late"


def test_a_models_choice_runs_only_where_the_settings_allow_it(bus):
    fleet, pincher, nmi = Fleet(bus, tiers() + ACTIONS), bus.connect("pincher"), bus.connect("nmi")

    def choose(action, sensor=fleet.asker, via=pincher, **more):
        stimulus_id = f"{action} {sensor.agent_id} {via.agent_id} {more}"
        data = {"sender": sensor.agent_id, "stimulus_id": stimulus_id, **more}
        via.send("query", data, f"rocks, {stimulus_id}", schema="cns/pulse/v1")
        could_run = sensor is fleet.asker and via is pincher and not more
        assert fleet.say(fleet.small, action=action).body.data["actions"] == ["stop"] * could_run
        answer = take(sensor)
        assert answer.header.correlation_id == stimulus_id
        return answer.body.data["action_refused"]

    assert choose("rm -rf") == "no such action is declared"
    assert choose("reverse") == "it is not in escalator.model_actions"
    assert choose("stop", bus.connect("stranger")) == "it does not allow stranger"
    for old in ({"via": nmi}, {"first_seen": None}, {"first_seen": 1.0}):
        assert choose("stop", **old) == "the stimulus is too old to act on"

    fleet.ask("rocks", data={"sender": "human", "stimulus_id": "1"}, schema="cns/pulse/v1")
    assert fleet.say(fleet.small, action="stop").body.data["actions"] == []
    assert take(fleet.asker).body.data["action_refused"] == "only a stimulus can fire an action"

    assert choose("stop") is None
    command = take(nmi).body
    assert (command.schema, command.data["action"], command.data["sender"]) == (
        "cns/reflex/v1",
        "stop",
        "asker",
    )
    assert not nmi.receive()


def test_a_person_can_choose_the_action_to_propose(bus):
    fleet = Fleet(bus, ACTIONS, "pincher")
    fleet.ask("rocks dead ahead", intent="sense", destination_id="pincher")
    question = until(fleet.human.reader.peek).header.packet_id
    assert "declares: stop, reverse" in bus.cns("reply", question, "--action", "halt", code=1).stderr
    bus.cns("reply", question, "--action", "reverse")
    (proposal,) = until(lambda: bus.lines("reflex", "review"))
    assert proposal["action"] == "reverse" and not bus.connect("nmi").receive()


def test_the_tour_goes_from_a_stimulus_to_an_approved_reflex(bus):
    bus.configure(questions.SETTINGS + "[escalator]\nlookup_timeout = 60\n[pincher]\nmax_age = 60")
    bus.start("transport", "poller", "escalator", "pincher")
    questions.tour(Stage(bus.home, print))
    assert bus.metric("escalator", 'cns_tier_answers_total{tier="mechanical"}') == 2
    assert bus.lines("inbox") == []


def test_a_models_slots_are_checked_and_reach_the_action_and_the_proposal(bus):
    dim = '[actions.dim]\nsend = "lamp"\nallow = ["asker"]\ndescription = "Dims"\nmin_confidence = 0.8\n'
    own = '[escalator]\nmodel_actions = ["dim"]\nlookup_timeout = 60\naction_seconds = 600'
    fleet, pincher, nmi = Fleet(bus, tiers() + dim + own), bus.connect("pincher"), bus.connect("nmi")
    signature = Signature([{"level": SlotKind("number", least=0, most=100)}]).to_dict()
    stimuli = count()

    def choose(slots, confidence=0.9, *, looked_up=True):
        data = {"sender": "asker", "stimulus_id": str(next(stimuli)), "slotted": ["dim"]}
        pincher.send("query", data, "too bright", schema="cns/pulse/v1")
        if looked_up:
            pincher.reply(take(pincher), data={"signatures": {"dim": signature}, "reply": "no answer"})
        offers = fleet.say(fleet.small, "", confidence, action="dim", slots=slots).data.get("offers")
        assert offers == ({"dim": {"description": "Dims", **signature}} if looked_up else None)
        return take(fleet.asker).data["action_refused"]

    assert "did not say" in choose({}, looked_up=False)
    pincher.reader.announce()
    assert "out of the range" in choose({"level": 101}) and "out of the range" in choose({"level": 101})
    assert "level is missing" in choose(None)
    assert "min_confidence" in choose({"level": 10}, 0.75)
    assert choose({"level": 30}) is choose({"level": 30.0}) is None
    assert [take(nmi).data["slots"] for _ in range(2)] == [{"level": 30}] * 2
    proposal = take(pincher).data
    assert (proposal["action"], proposal["slots"]) == ("dim", {"level": 30})


def test_a_model_sees_what_pincher_asked_and_did_in_the_thread(bus):
    fleet = Fleet(bus, tiers() + "[escalator]\nlookup_timeout = 60", "pincher")
    fleet.human.slot("area", "galley")
    fleet.human.teach("warmth", "how warm is the {area}", reply="Mild.")
    for text in ("how warm is the", "the galley", "why so"):
        fleet.asker.sense(text, thread="hall")
    turns = [(turn["asked"], turn["answered"]) for turn in fleet.say(fleet.small, "The stove.").data["turns"]]
    assert turns == [("how warm is the", "Which area?"), ("the galley", "Mild.")]
    assert take(fleet.asker).thread == "hall"
    fleet.asker.sense("since when", thread="hall")
    assert [turn["answered"] for turn in take(fleet.small).data["turns"]] == [
        "Which area?",
        "Mild.",
        "The stove.",
    ]
