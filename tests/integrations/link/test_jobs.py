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
        fleet.link(boat, shore, fleet.server().url, far_exports=("*", "human"))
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


def test_a_cancelled_question_leaves_a_far_tier(crews):
    boat, shore = crews
    sage = shore.bus.connect("sage")
    boat.bus.having("escalator")
    job = boat.agent("asker").start("hermes", "why?")
    until(sage.reader.waiting)
    assert job.cancel()
    until(lambda: not sage.reader.waiting())
