"""A cancelled job is withdrawn or stopped, and has no other outcome."""

import asyncio
import threading
from contextlib import suppress

import pytest

from cns_bridge import AsyncAgent, BounceError, JobCancelled, connect, current_job
from tests.support import PATIENCE, until


def files_of(crew, name):
    record = crew.bus.record(name)
    return [*record.inbox.iterdir(), *record.dead_letters.glob("*")]


@pytest.mark.parametrize("how", ["start", "tell", "delayed"])
def test_a_waiting_packet_is_withdrawn(crew, how):
    worker, asker = crew.agent("worker").agent_id, crew.agent("asker")
    sent = (
        asker.tell(worker) if how == "tell" else asker.start(worker, delay=600 if how == "delayed" else None)
    )
    assert asker.cancel(sent.id) and asker.cancel(sent.id)
    assert files_of(crew, worker) == list(crew.bus.home.later.glob(f"{asker.agent_id}/.*")) == []
    with pytest.raises(JobCancelled, match=f"cancelled by {asker.agent_id}"):
        asker.job(sent.id).result(0)
    assert asker.receive() is None


@pytest.mark.parametrize("ending", [lambda: "late", lambda: 1 / 0])
def test_a_thread_is_told_and_what_it_then_gives_is_dropped(crew, ending):
    told, seen = threading.Event(), []

    def handler(packet):
        job = current_job()
        job.on_cancel(told.set)
        seen.append(job.cancelled)
        told.wait(PATIENCE)
        seen.append(job.cancelled)
        return ending()

    worker, asker = crew.worker(handler, retries=2), crew.agent("asker")
    job = asker.start(worker)
    until(lambda: seen)
    assert job.cancel()
    until(lambda: len(seen) == 2 and not files_of(crew, worker))
    assert (seen, job.state, asker.receive()) == ([False, True], "cancelled", None)


@pytest.mark.parametrize("is_cancelled", [True, False])
def test_on_cancel_is_called_even_if_the_handler_ends_first(crew, monkeypatch, is_cancelled):
    monkeypatch.setattr("cns_bridge.client.jobs.running.time_between_checks", lambda: 1)
    calls, may_end = [], threading.Event()

    def handler(packet):
        current_job().on_cancel(lambda: calls.append("told"))
        current_job().progress("begun")
        may_end.wait(PATIENCE)

    job = crew.agent("asker").start(crew.worker(handler))
    next(job.updates(PATIENCE))
    if is_cancelled:
        assert job.cancel()
    may_end.set()
    until(lambda: not any(thread.name == "cns-cancel" for thread in threading.enumerate()))
    assert calls == (["told"] if is_cancelled else [])


def test_a_coroutine_is_cancelled_and_its_worker_goes_on(crew):
    async def main():
        began, ended = asyncio.Event(), asyncio.Event()

        async def handler(packet):
            if packet.text:
                return "next"
            try:
                began.set()
                await asyncio.sleep(PATIENCE)
            finally:
                ended.set()

        async with AsyncAgent(crew.agent("worker")) as worker, AsyncAgent(crew.agent("asker")) as asker:
            serving = asyncio.create_task(worker.serve(handler))
            job = await asker.start(worker.agent_id)
            await began.wait()
            assert await job.cancel()
            await ended.wait()
            assert (await asker.ask(worker.agent_id, "x", timeout=PATIENCE)).text == "next"
            serving.cancel()
            return worker.agent_id

    assert files_of(crew, asyncio.run(main())) == []


def test_open_steps_are_cancelled_at_any_depth_and_leave_humans_inbox(crew):
    planner, deputy, human = crew.agent("planner"), crew.agent("deputy"), crew.bus.connect("human")
    crew.serve(deputy, lambda packet: deputy.ask("human", f"may {deputy.agent_id}?", step="approval").text)
    crew.serve(planner, lambda packet: planner.ask(deputy.agent_id, step="deputy").text)
    asker, errors = crew.agent("asker"), []

    def ask():
        with pytest.raises(JobCancelled, match="by human") as raised:
            asker.ask(planner.agent_id, timeout=PATIENCE)
        errors.append(raised)

    threading.Thread(target=ask).start()
    (listed,) = until(lambda: [one for one in asker.jobs() if one["state"] == "needs_input"])
    job = human.job(listed["id"])
    question = job.question()
    assert question.id in [packet.id for _, packet in human.reader.waiting()]
    assert job.cancel()
    assert question.id not in [packet.id for _, packet in human.reader.waiting()]
    until(lambda: errors and not files_of(crew, planner.agent_id) and not files_of(crew, deputy.agent_id))


def test_a_race_with_finishing_has_one_outcome(crew):
    (worker, _), asker = crew.counting(), crew.agent("asker")
    for number in range(60):
        job = asker.start(worker, "a")
        threading.Event().wait(number / 20_000)
        if job.cancel():
            with pytest.raises(JobCancelled):
                job.result(0)
        else:
            assert (job.result(0).text, job.state) == ("A", "done")
    assert asker.receive() is None


def test_a_failed_job_stays_failed(crew):
    job = crew.agent("asker").start(crew.worker(lambda packet: 1 / 0))
    with pytest.raises(BounceError):
        job.result(PATIENCE)
    assert (job.cancel(), job.state) == (False, "failed")


def test_a_cancelled_job_does_not_return_when_its_worker_dies(crew):
    worker, asker = crew.agent("worker"), crew.agent("asker")
    code = (
        "import sys, time, cns_bridge; cns_bridge.connect(sys.argv[1]).serve(lambda packet: time.sleep(600))"
    )
    process, job = crew.bus.python(code, worker.agent_id), asker.start(worker.agent_id)
    until(lambda: job.state == "working")
    assert job.cancel()
    process.kill()
    process.wait()
    assert (worker.receive(), files_of(crew, worker.agent_id)) == (None, [])


@pytest.mark.parametrize("intent", ["query", "command"])
def test_what_hermes_passed_to_a_person_is_withdrawn(own_crew, intent):
    bus = own_crew.bus.start("transport", "escalator")
    asker, human = own_crew.agent("asker"), bus.connect("human")
    job = asker.start("hermes", "what is the meaning of it all?", intent=intent)
    until(human.reader.waiting)
    assert job.cancel()
    until(lambda: not human.reader.waiting())
    assert (human.questions(timeout=PATIENCE), job.state) == ([], "cancelled")
    assert "[cancelled]" in bus.cns("trace", job.id).stdout


def test_every_copy_of_a_broadcast_is_withdrawn(own_crew):
    own_crew.bus.start("transport")
    asker, *others = (own_crew.agent("agent") for _ in range(3))
    sent = asker.tell("*", "all hands")
    until(lambda: all(one.reader.waiting() for one in others))
    assert asker.cancel(sent.id)
    assert [one.receive() for one in others] == [None, None]


def test_a_cancellation_outlasts_the_transport(own_crew):
    """The file is put back, as if the transport had died between its commit and the withdrawal."""
    bus = own_crew.bus.start("transport")
    worker, asker = own_crew.agent("worker"), own_crew.agent("asker")
    job = asker.start(worker.agent_id)
    (file,) = until(lambda: list(bus.record(worker.agent_id).inbox.glob("*.json")))
    content = file.read_bytes()
    assert job.cancel()
    bus.kill("transport")
    file.write_bytes(content)
    bus.start("transport")
    assert (job.state, worker.receive()) == ("cancelled", None)


def test_a_member_of_a_pool_is_followed_and_its_generator_closed(crew):
    member, closed = crew.agent("member").agent_id, threading.Event()

    def endless(packet):
        try:
            while not closed.wait(0.01):
                yield "more"
        finally:
            closed.set()

    pool = crew.serve(connect(member, crew.bus.path, pool=f"pool-of-{member}"), endless)
    job = crew.agent("asker").start(pool)
    assert next(job.updates(PATIENCE)).text == "more"
    assert job.cancel()
    assert closed.wait(PATIENCE)
    until(lambda: not files_of(crew, pool))


def test_any_of_several_plain_packets_is_withdrawn(crew):
    asker, worker = crew.agent("asker"), crew.agent("worker")
    sent = [asker.tell(worker.agent_id, text) for text in "abc"]
    until(lambda: len(worker.reader.waiting()) == 3)
    assert asker.cancel(sent[2].id) and asker.cancel(sent[1].id)
    assert [packet.text for packet in worker.poll()] == ["a"]


@pytest.mark.parametrize("ending", ["reply", "nothing", "failure"])
def test_a_step_that_nobody_has_begun_ends_with_its_job(crew, ending):
    planner, absent = crew.agent("planner"), crew.agent("absent")

    def plan(packet):
        with suppress(*() if ending == "failure" else [TimeoutError]):
            planner.ask(absent.agent_id, step="slow", timeout=0.001)
        return "without it" if ending == "reply" else None

    job = crew.agent("asker").start(crew.serve(planner, plan))
    until(lambda: not job.state.is_open)
    assert [one["state"] for one in job.status()["steps"]] == ["cancelled"]
    assert absent.receive() is None and not planner.reader.waiting()


@pytest.mark.parametrize("fails", [False, True])
def test_a_step_under_way_ends_with_a_job_that_is_done_but_is_kept_for_a_replay(crew, fails):
    planner, late, runs = crew.agent("planner"), crew.agent("late"), []
    begun, go, was_cancelled = threading.Event(), threading.Event(), []

    def work(packet):
        begun.set()
        go.wait(PATIENCE)
        was_cancelled.append(current_job().cancelled)
        return "a"

    def plan(packet):
        runs.append(packet.id)
        if len(runs) > 1:
            return planner.ask(worker, step="one").text + planner.ask(late.agent_id, step="two").text
        for to, step in ((worker, "one"), (late.agent_id, "two")):
            with suppress(TimeoutError):
                planner.ask(to, step=step, timeout=0.001)
        begun.wait(PATIENCE)
        assert not fails
        return None

    worker = crew.worker(work)
    job = crew.agent("asker").start(crew.serve(planner, plan))
    until(lambda: not job.state.is_open)
    go.set()
    assert until(lambda: was_cancelled) == [not fails] and late.receive() is None
    if fails:
        crew.bus.cns("dead", "replay", job.id)
        late.reply(late.receive(PATIENCE), "b")
        assert (job.result(PATIENCE).text, was_cancelled) == ("ab", [False])


def test_a_reply_by_hand_leaves_the_steps_of_a_handler_that_goes_on(crew):
    planner, helper, results = crew.agent("planner"), crew.agent("helper"), []

    def plan(packet):
        with suppress(TimeoutError):
            planner.ask(helper.agent_id, step="slow", timeout=0.001)
        planner.reply(packet, "under way")
        results.append(planner.ask(helper.agent_id, step="slow").text)

    job = crew.agent("asker").start(crew.serve(planner, plan))
    assert job.result(PATIENCE).text == "under way"
    assert [one["state"] for one in job.status()["steps"]] == ["waiting"]
    helper.reply(helper.receive(PATIENCE), "done")
    assert until(lambda: results) == ["done"]


def test_a_step_ends_with_a_plain_ask_that_a_pool_has_answered(crew):
    name, absent = crew.agent("member").agent_id, crew.agent("absent")
    member = connect(name, crew.bus.path, pool=f"pool-of-{name}")

    def plan(packet):
        with suppress(TimeoutError):
            member.ask(absent.agent_id, step="slow", timeout=0.001)
        return "without it"

    crew.serve(member, plan)
    assert crew.agent("asker").ask(f"pool-of-{name}", timeout=PATIENCE).text == "without it"
    until(lambda: not member.unrouted())
    assert absent.receive() is None


def test_a_step_that_its_jobs_reply_has_overtaken_is_not_delivered(own_crew):
    bus = own_crew.bus.start("transport")
    asker, planner, absent = map(own_crew.agent, ("asker", "planner", "absent"))
    job = asker.start(planner.agent_id, priority="critical")
    until(planner.reader.waiting)
    bus.stop("transport")

    def plan(packet):
        with suppress(TimeoutError):
            planner.ask(absent.agent_id, step="slow", timeout=0.001, priority="low")
        return "without it"

    own_crew.serve(planner, plan)
    until(lambda: not list(bus.record(planner.agent_id).inbox.iterdir()))
    bus.start("transport")
    assert job.result(PATIENCE).text == "without it"
    until(lambda: [one["state"] for one in job.status()["steps"]] == ["cancelled"])
    assert absent.receive() is None


@pytest.mark.parametrize("slow_one", ["reports progress", "has not taken it"])
def test_a_broadcast_is_open_and_can_be_cancelled_while_any_copy_is(own_crew, slow_one):
    asker, quick, slow, _ = map(own_crew.bus.connect, ("asker", "quick", "slow", "absent"))
    own_crew.bus.start("transport")
    told = threading.Event()

    def begin(packet):
        current_job().progress("begun")
        return "done"

    def begin_and_wait(packet):
        current_job().on_cancel(told.set)
        begin(packet)
        told.wait(PATIENCE)

    own_crew.serve(quick, begin)
    job = asker.job(asker.tell("*", "all hands").id)
    assert asker.receive(PATIENCE).text == "done"
    if slow_one == "reports progress":
        own_crew.serve(slow, begin_and_wait)
        until(lambda: any(one["to"] == "slow" and one["progress"] for one in asker.jobs()))
    assert job.state in ("waiting", "working")
    assert job.cancel() and job.state == "cancelled"
    until(lambda: files_of(own_crew, "slow") == files_of(own_crew, "absent") == [])
