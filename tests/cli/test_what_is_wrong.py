"""The commands share the console's judgements: what is stuck, silent, cut short or too late."""

import re
import time
from contextlib import closing

import pytest

from cns_bridge.bus.presence import stalls
from cns_bridge.bus.topics.activity import Activity
from cns_bridge.bus.topics.store import TopicStore
from cns_bridge.contracts.confirm import is_request
from cns_bridge.ledger.drawing import causes_in
from cns_bridge.poller.sweeper import Sweeper
from tests.support import PATIENCE, until


def published_at(times):
    activity = Activity(times[0], times[0])
    for moment in times:
        activity.note("sensor", moment)
    return activity


@pytest.mark.parametrize(
    ("times", "silent_after"),
    [
        (range(0, 600, 60), 180),
        ([tenth / 10 for tenth in range(100)], 10),
        ([*range(0, 600, 60), *range(90_000, 90_200, 60)], 180),  # one outage is not its pace
        ([start + step / 1000 for start in range(0, 3000, 600) for step in range(50)], 1799.85),  # bursts
        ([0, 3, 5, 900, 904, 5000, 5002, 5003], 8950),  # events
        ([0, 0.1, 0.2, 0.3, 0.4], None),
        ([0, 60], None),
    ],
)
def test_a_topic_is_judged_by_its_own_pace(times, silent_after):
    pace = published_at(times).pace()
    assert (pace and pace.silent_after) == silent_after


@pytest.mark.parametrize(
    ("pause", "days", "is_marked"),
    [(60, 0.001, False), (60, 6.9, True), (60, 7.1, False), (7 * 86400, 22, True), (7 * 86400, 29, False)],
)
def test_the_mark_of_silence_lasts_a_week(pause, days, is_marked):
    assert published_at(range(0, 10 * pause, pause)).pace().is_silent(days * 86400) == is_marked


def test_top_and_topics_mark_a_silent_topic(bus):
    now = bus.home.clock.now()
    paces = {"a.hourly": 3600, "b.dead": 5}
    bus.home.state_of("topics")
    with closing(TopicStore.open(bus.home)) as store:
        for topic, pace in paces.items():
            store.note_activity({topic: published_at([now - 300 - pace * n for n in range(9, -1, -1)])}, [])
        store.commit()
    assert [one["silent"] for one in bus.lines("topics")] == [False, True]
    assert re.search(r"b\.dead +10 +silent", bus.cns("topics").stdout)
    assert re.search(r"b\.dead +silent.*\na\.hourly +0", bus.cns("top", "--once").stdout)


def test_doctor_status_and_top_agree_on_who_is_stuck(routing):
    boss, worker, _ = map(routing.connect, ("boss", "worker", "absent"))
    worker.reader.announce()
    boss.send_many(["a job"] * 30, destination_id="worker")
    boss.tell("human", "no hurry")
    boss.tell("absent", "a job")
    until(lambda: not list(routing.record("boss").outbox.glob("[0-3]-*")))
    why = "1 packet waiting and no reader"
    assert {one["name"]: one["stuck"] for one in routing.json("status")["agents"] if one["stuck"]} == {
        "absent": why
    }
    assert f"Stuck: absent has {why}" in routing.cns("status").stdout
    assert f"absent has {why}" in routing.cns("doctor", code=None).stdout
    assert re.search(r"UNSENT *\nabsent +stuck", routing.cns("top", "--once").stdout)


def deliver(bus, recipient, count, **keywords):
    inbox = bus.record(recipient).inbox
    before = len(list(inbox.glob("[0-3]-*")))
    bus.connect("boss").send_many(["a job"] * count, destination_id=recipient, **keywords)
    until(lambda: len(list(inbox.glob("[0-3]-*"))) == before + count)


def stuck_in(bus):
    return {one["name"]: one["stuck"] for one in bus.json("status")["agents"] if one["stuck"]}


def test_a_reader_that_takes_nothing_is_stuck_and_one_that_drains_is_not(routing, monkeypatch):
    hung, deaf, busy = map(routing.connect, ("hung", "deaf", "busy"))
    names = "hung", "deaf", "busy", "human"
    for name in names:
        deliver(routing, name, 3)
    assert hung.reader.claim(PATIENCE)
    deaf.reader.announce()
    monkeypatch.setattr(stalls, "NOTED_AFTER", 0)
    Sweeper(routing.home, routing.connect("boss")).sweep()
    assert busy.receive()
    for name in names:
        deliver(routing, name, 2)
    stuck = stuck_in(routing)
    assert sorted(stuck) == ["deaf", "hung"]
    why = "4 packets waiting, and its reader has taken none for "
    assert stuck["hung"].startswith(why)
    assert f"hung has {why}" in routing.cns("doctor", code=None).stdout
    assert hung.receive() and deaf.receive()
    assert not stuck_in(routing)


def test_a_long_job_is_given_time_and_a_restart_of_the_poller_forgets_no_stall(routing):
    worker, record = routing.connect("worker"), routing.record("worker")
    worker.reader.announce()
    deliver(routing, "worker", 3)

    def look(watch, now):
        watch.see(record, [file.name for file in record.inbox.iterdir()], now)
        watch.note(now)
        return stalls.stall_of(routing.home, record)

    first, second = stalls.StallWatch(routing.home), stalls.StallWatch(routing.home)
    assert not look(first, 0) and not look(first, 119)
    assert look(first, 120) and not stuck_in(routing)
    assert worker.receive()
    assert not look(first, 200)
    stall = look(first, 200 + 3600)
    assert stall.since <= time.time() - 3600 and list(stuck_in(routing)) == ["worker"]
    deliver(routing, "worker", 2, priority="high")
    assert look(second, 0) == look(second, 500) == stall
    assert worker.receive().header.priority == "high"
    assert not look(second, 501)


def test_status_and_top_say_what_in_your_inbox_needs_you(routing):
    bilge = routing.connect("bilge")
    assert "Needs you" not in routing.cns("status").stdout
    for intent in ("sense", "alert", "command", "query"):
        bilge.tell("human", "water", intent=intent)
    until(lambda: routing.json("status")["needs_you"] == {"alerts": 1, "confirmations": 0, "asked": 2})
    for command in (["status"], ["top", "--once"]):
        assert re.search("Needs you:? +1 alert, 2 requests for an answer", routing.cns(*command).stdout)


def test_a_reply_stays_in_the_branch_of_its_request_whatever_else_caused_it():
    edges = [
        ("job", "a", "caused"),
        ("job", "b", "caused"),
        ("a", "reply", "answered"),
        ("b", "reply", "caused"),
    ]
    story = {
        "nodes": [{"id": name} for name in ("job", "a", "b", "reply")],
        "edges": [dict(zip(("source", "target", "type"), edge, strict=True)) for edge in edges],
    }
    assert [edge["source"] for edge in causes_in(story)["reply"]] == ["a", "b"]


def test_a_trace_says_at_which_steps_it_is_cut(routing):
    talker, sent = routing.connect("talker"), []
    for number in range(30):
        sent.append(
            talker.tell("talker", f"step {number}", data={"caused_by": [one.id for one in sent[-1:]]})
        )
    until(lambda: len(talker.reader.waiting()) == 30)
    first, *_, last = routing.cns("trace", sent[15].id, "--limit", 10).stdout.splitlines()
    assert first.endswith("step 8  (more before this)") and last.endswith("step 17  (more after this)")


def test_dead_list_and_trace_keep_the_end_of_an_error(routing):
    clerk, parser = routing.connect("clerk"), routing.connect("parser")
    sent = clerk.tell("parser", "read the manifest")
    parser.reader.claim(PATIENCE).fail("Traceback\n" + "  a frame\n" * 1000 + "KeyError: 'tonnage'")
    assert clerk.receive(PATIENCE).text.endswith("KeyError: 'tonnage'")
    assert re.search(r"clerk +read the manifest +Traceback.*'tonnage'\n", routing.cns("dead", "list").stdout)
    assert "KeyError: 'tonnage'" in routing.cns("trace", sent.id).stdout


def test_a_second_answer_is_refused_and_a_dismissed_question_is_not_called_dead(routing):
    routing.start("escalator")
    asker, human = routing.connect("asker"), routing.connect("human")
    asked = [asker.tell("hermes", text) for text in ("which buoy?", "which flag?")]
    until(lambda: len(human.reader.waiting()) == 2)
    routing.stop("escalator")
    buoy, flag = (one["id"] for one in routing.lines("questions"))
    routing.cns("reply", buoy, "red")
    assert "Too late" in routing.cns("reply", buoy, "green", code=1).stderr
    routing.cns("questions", "--answer", buoy, "green", code=1)
    routing.cns("questions", "--dismiss", flag)
    assert not routing.lines("questions")
    routing.start("escalator")
    assert [asker.receive(PATIENCE).text for _ in asked] == ["red", "human dismissed the question"]
    assert "[dead]" not in routing.cns("trace", asked[1].id).stdout


def test_a_no_after_a_yes_is_too_late_also_after_a_restart(bus):
    bus.configure(
        '[actions.anchor]\nrun = ["true"]\nallow = ["*"]\nconfirm = "human"\nconfirm_seconds = "10m"'
    )
    human = bus.start("transport", "pincher", "nmi").connect("human")
    human.teach("anchor", "drop the anchor", action="anchor")
    bus.connect("helm").sense("drop the anchor")
    (request,) = until(lambda: [packet for _, packet in human.reader.waiting() if is_request(packet)])
    bus.cns("reply", request.id, "yes")
    assert "anchor had been confirmed already" in bus.cns("reply", request.id, "no", code=1).stderr
    bus.stop("nmi")
    assert "Too late" in bus.start("nmi").cns("reply", request.id, "no", code=1).stderr
    assert not human.reader.waiting()
