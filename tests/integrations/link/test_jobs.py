"""Jobs whose asker and worker are on different buses."""

import threading

import pytest

from cns_bridge import BounceError, JobCancelled, current_job
from tests.integrations.link.fleet import Fleet, start, until_linked
from tests.jobs.conftest import Crew
from tests.support import PATIENCE, until


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("fleet")) as fleet:
        boat, shore = fleet.bus("boat"), fleet.bus("shore", "sage")
        boat.configure('[tiers.small]\nagent = "shore.sage"\ntimeout = 900')
        fleet.link(boat, shore, fleet.server().url, far_exports=("*", "human", "hermes"))
        start(boat, shore)
        until_linked(boat, shore)
        yield boat, shore


@pytest.fixture
def crews(linked):
    yield (crews := tuple(map(Crew, linked)))
    for crew in crews:
        crew.stop()


def test_progress_pieces_and_a_restart_cross_in_order(crews):
    (boat, shore), go, runs = crews, threading.Event(), []

    def write(packet):
        runs.append(packet.id)
        current_job().progress(f"run {len(runs)}")
        yield "a"
        go.wait(PATIENCE)
        assert len(runs) > 1
        yield "b"

    asker, writer = boat.agent("asker"), f"shore.{shore.worker(write, retries=1)}"
    job = asker.start(writer)
    updates = job.updates(PATIENCE)
    assert [next(updates).text, next(updates).text] == ["run 1", "a"]
    assert (job.state, job.status()["progress"]) == ("working", "run 1")
    go.set()
    assert [one.text or one.kind for one in updates] == ["restart", "run 2", "a", "b"]
    assert job.result(PATIENCE).text == asker.ask(writer, timeout=PATIENCE).text == "ab"
    assert asker.receive() is None


def test_a_repeated_ask_and_a_step_are_done_once(crews):
    (boat, shore), runs = crews, []
    (worker, asked), planner = shore.counting(), boat.agent("planner")
    for _ in range(2):
        assert planner.ask(f"shore.{worker}", "one", packet_id="one", timeout=PATIENCE).text == "ONE"

    def plan(packet):
        runs.append(planner.ask(f"shore.{worker}", "two", step="draft").text)
        assert len(runs) > 1
        return runs[-1]

    job = shore.agent("asker").start(f"boat.{boat.serve(planner, plan, retries=1)}")
    assert (job.result(PATIENCE).text, asked, runs) == ("TWO", ["one", "two"], ["TWO", "TWO"])


def test_cancelling_follows_the_steps_there_and_back(crews):
    boat, shore = crews
    planner, absent, ended = shore.agent("planner"), boat.agent("absent"), []

    def plan(packet):
        try:
            planner.ask(f"boat.{absent.agent_id}", "later", step="wait")
        except JobCancelled:
            ended.append(packet.id)

    job = boat.agent("asker").start(f"shore.{shore.serve(planner, plan)}")
    until(absent.reader.waiting)
    assert job.cancel()
    until(lambda: ended == [job.id] and not absent.reader.waiting())


def test_a_job_that_fails_or_gives_nothing_ends(crews):
    boat, shore = crews
    asker, worker = boat.agent("asker"), shore.worker(lambda packet: {"quiet": None}[packet.text])
    assert asker.start(f"shore.{worker}", "quiet").result(PATIENCE).text == ""
    for to, said in ((worker, "KeyError"), ("nobody", "nobody")):
        with pytest.raises(BounceError, match=said):
            asker.start(f"shore.{to}", "bad").result(PATIENCE)


@pytest.mark.parametrize("how", ["start", "ask", "step"])
def test_a_job_needs_input_while_its_far_handler_waits_for_a_person(crews, how):
    (boat, shore), go = crews, threading.Event()
    asker, middle, planner = boat.agent("asker"), boat.agent("middle"), shore.agent("planner")
    human = shore.bus.connect("human")

    def plan(packet):
        answer = planner.ask("human", "may I?", step="approval")
        go.wait(PATIENCE)
        return answer.text

    to = f"shore.{shore.serve(planner, plan)}"
    if how == "ask":
        with pytest.raises(TimeoutError):
            asker.ask(to, packet_id="plain", timeout=0.001)
        job = asker.job("plain")
    elif how == "step":
        job = asker.start(boat.serve(middle, lambda packet: middle.ask(to, step="far").text))
    else:
        job = asker.start(to)
    until(lambda: job.state == "needs_input")
    assert job.question() is None
    human.reply(human.receive(PATIENCE), "yes")
    until(lambda: job.state == "working")
    go.set()
    assert job.result(PATIENCE).text == "yes" and list(job.updates(PATIENCE)) == []
    assert not middle.reader.waiting() and not planner.reader.waiting()


def test_a_far_person_counts_as_a_local_one_does(crews):
    boat, shore = crews
    asker, planner, human = boat.agent("asker"), boat.agent("planner"), shore.bus.connect("human")
    boat.serve(planner, lambda packet: planner.ask("shore.human", packet.text, step="approval").text)
    for to, state in (("shore.human", "waiting"), (planner.agent_id, "needs_input")):
        job = asker.start(to, "may I?")
        question = human.receive(PATIENCE)
        until(lambda: not list(boat.bus.record("shore").inbox.glob("*.json")))
        assert job.state == state
        human.reply(question, "yes")
        assert job.result(PATIENCE).text == "yes"


def test_what_a_far_hermes_passed_to_a_person_needs_input(crews):
    boat, shore = crews
    shore.bus.having("escalator")
    job, human = boat.agent("asker").start("shore.hermes", "shall we sail?"), shore.bus.connect("human")
    until(lambda: job.state == "needs_input")
    human.reply(human.receive(PATIENCE), "at dawn")
    assert job.result(PATIENCE).text == "at dawn"


def test_a_far_failure_says_which_bus_has_the_dead_letter(crews):
    boat, shore = crews
    worker = shore.worker(lambda packet: 1 / 0)
    for to, keeper, where in ((worker, shore, " on shore"), ("pincher", boat, "")):
        options = "--id", f"for-{to}", "--timeout", PATIENCE
        said = boat.bus.cns("ask", f"shore.{to}", "why?", *options, code=1).stderr
        assert f"see 'cns dead list'{where}." in said
        until(lambda: f"for-{to}" in [letter["id"] for letter in keeper.bus.lines("dead", "list")])  # noqa: B023


def test_a_cancelled_question_leaves_a_far_tier(crews):
    boat, shore = crews
    sage = shore.bus.connect("sage")
    boat.bus.having("escalator")
    job = boat.agent("asker").start("hermes", "why?")
    until(sage.reader.waiting)
    assert job.cancel()
    until(lambda: not sage.reader.waiting())
