"""A step is done once for its job."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

import cns_bridge
from cns_bridge import AsyncAgent, BounceError, StepError, current_job
from cns_bridge.bus.mailbox.claims import MAX_DEATHS
from cns_bridge.client.jobs import steps
from cns_bridge.ledger.upkeep import keeper
from tests.support import PATIENCE, until

PLANNER = """
import os, sys, cns_bridge
name, pool, worker, approver, log = sys.argv[1:]
planner = cns_bridge.connect(name, pool=pool or None)

def look_up(text):
    with open(log, "a") as file:
        file.write("looked up\\n")
    return {"price": len(text)}

def plan(packet):
    job = cns_bridge.current_job()
    draft = planner.ask(worker, packet.text, step="draft")
    price = job.step("price", look_up, draft.text)
    job.progress(f"waiting in {os.getpid()}")
    answer = planner.ask(approver, "go on?", step="approval")
    return f"{draft.text} {price['price']} {answer.text}"

planner.serve(plan)
"""


def waits(job, process):
    return job.status()["progress"] == f"waiting in {process.pid}" and job.state == "needs_input"


def no_death_counts(bus, name):
    return not any("-d" in path.name[-10:] for path in bus.record(name).inbox.glob(".*.claim"))


def test_kills_during_a_wait_repeat_nothing_and_make_no_dead_letter(crew, tmp_path):
    (worker, asked), asker, planner = crew.counting(), crew.agent("asker"), crew.agent("planner").agent_id
    job = asker.start(planner, "trip")
    for _ in range(MAX_DEATHS + 1):
        process = crew.bus.python(PLANNER, planner, "", worker, asker.agent_id, tmp_path / "log")
        until(lambda process=process: waits(job, process) and no_death_counts(crew.bus, planner))
        process.kill()
        process.wait()
    assert job.question().text == "go on?"
    asker.reply(asker.receive(PATIENCE), "yes")
    process = crew.bus.python(PLANNER, planner, "", worker, asker.agent_id, tmp_path / "log")
    assert job.result(PATIENCE).text == "TRIP 4 yes"
    process.kill()
    assert (asked, (tmp_path / "log").read_text(), asker.receive()) == (["trip"], "looked up\n", None)
    assert [(one["step"], one["state"]) for one in job.status()["steps"]] == [
        ("draft", "done"),
        ("price", "done"),
        ("approval", "done"),
    ]


def test_another_member_of_a_pool_goes_on_with_the_steps(crew, tmp_path):
    (worker, asked), asker = crew.counting(), crew.agent("asker")
    first, second = (crew.agent("member").agent_id for _ in range(2))
    pool = f"pool-of-{first}"
    cns_bridge.connect(first, crew.bus.path, pool=pool).close()
    job = asker.start(pool, "trip")
    for member in (first, second):
        process = crew.bus.python(PLANNER, member, pool, worker, asker.agent_id, tmp_path / "log")
        until(lambda process=process: waits(job, process))
        if member == first:
            process.kill()
    asker.reply(asker.receive(PATIENCE), "yes")
    reply = job.result(PATIENCE)
    process.kill()
    assert (reply.text, reply.author) == ("TRIP 4 yes", second)
    assert (asked, (tmp_path / "log").read_text(), asker.receive()) == (["trip"], "looked up\n", None)


def test_a_member_clears_away_the_replies_that_came_while_it_was_dead(crew, tmp_path):
    (worker, _), asker, member = crew.counting(), crew.agent("asker"), crew.agent("member").agent_id
    pool, inbox = f"pool-of-{member}", crew.bus.record(member).inbox
    cns_bridge.connect(member, crew.bus.path, pool=pool).close()
    job, arguments = (
        asker.start(pool, "trip"),
        (PLANNER, member, pool, worker, asker.agent_id, tmp_path / "log"),
    )
    process = crew.bus.python(*arguments)
    question = asker.receive(PATIENCE)
    process.kill()
    process.wait()
    asker.tell(member, "its own mail")
    asker.reply(question, "yes")
    until(lambda: len(list(inbox.glob("*.json"))) >= 2)
    crew.processes.append(crew.bus.python(*arguments))
    assert job.result(PATIENCE).text == "TRIP 4 yes"
    until(lambda: len(list(inbox.glob("*.json"))) == 1)
    assert crew.bus.connect(member).receive().text == "its own mail"


@pytest.mark.parametrize("how", ["retry", "replay"])
def test_only_the_step_that_failed_is_tried_again(crew, how):
    (worker, asked), planner, asker = crew.counting(), crew.agent("planner"), crew.agent("asker")
    tries = []
    flaky = crew.worker(lambda packet: str(1 // (len(tries.append(1) or tries) - 1)))

    def plan(packet):
        return planner.ask(worker, "a", step="one").text + planner.ask(flaky, step="two").text

    job = asker.start(crew.serve(planner, plan, retries=how == "retry"))
    if how == "replay":
        with pytest.raises(BounceError, match="ZeroDivisionError"):
            job.result(PATIENCE)
        crew.bus.cns("dead", "replay", job.id)
    assert (job.result(PATIENCE).text, asked, len(tries)) == ("A1", ["a"], 2)


def test_closing_the_agent_during_a_wait_puts_the_job_back(crew):
    (worker, asked), planner, asker = crew.counting(), crew.agent("planner"), crew.agent("asker")

    def plan(packet):
        return planner.ask(worker, "a", step="one").text + planner.ask(asker.agent_id, step="two").text

    job = asker.start(crew.serve(planner, plan))
    question = asker.receive(PATIENCE)
    planner.close()
    until(lambda: list(crew.bus.record(planner.agent_id).inbox.glob("*.json")))
    asker.reply(question, "b")
    until(lambda: job.state == "waiting")
    crew.serve(planner, plan)
    assert (job.result(PATIENCE).text, asked, asker.receive()) == ("Ab", ["a"], None)


@pytest.mark.parametrize("moment", ["before the step", "between its send and its wait"])
def test_closing_the_agent_just_before_a_wait_puts_the_job_back(crew, monkeypatch, moment):
    planner, asker = crew.agent("planner"), crew.agent("asker")
    put = planner._put

    def plan(packet):
        if moment == "before the step":
            planner.close()
        else:
            monkeypatch.setattr(planner, "_put", lambda packet: (put(packet), planner.close()))
        return planner.ask(asker.agent_id, step="approval").text

    job = asker.start(planner.agent_id)
    planner.serve(plan)
    monkeypatch.undo()
    crew.serve(planner, lambda packet: planner.ask(asker.agent_id, step="approval").text)
    asker.reply(asker.receive(PATIENCE), "yes")
    assert job.result(PATIENCE).text == "yes"


@pytest.mark.parametrize("is_bound", [False, True])
def test_steps_run_side_by_side_on_threads(crew, is_bound):
    worker, planner = crew.agent("worker"), crew.agent("planner")

    def plan(packet):
        def ask(name):
            return planner.ask(worker.agent_id, name, step=name).text

        with ThreadPoolExecutor(3) as pool:
            return "".join(pool.map(current_job().bind(ask) if is_bound else ask, "abc"))

    job = crew.agent("asker").start(crew.serve(planner, plan))
    for packet in [worker.receive(PATIENCE) for _ in range(3)]:
        worker.reply(packet, packet.text * 2)
    assert job.result(PATIENCE).text == "aabbcc"


@pytest.mark.parametrize("in_a_pool", [False, True])
def test_a_coroutine_takes_steps(crew, in_a_pool):
    (worker, asked), name, local = crew.counting(), crew.agent("planner").agent_id, []
    pool = f"pool-of-{name}" if in_a_pool else None

    async def double(number):
        local.append(number)
        return 2 * number

    async def main():
        async with AsyncAgent(name, home=crew.bus.path, pool=pool) as planner:

            async def plan(packet):
                job = current_job()
                replies = await asyncio.gather(*(planner.ask(worker, one, step=one) for one in "ab"))
                numbers = await job.step("double", double, 2), await job.step("sum", sum, [1, 2])
                local.append("ran")
                if local.count("ran") == 1:
                    raise RuntimeError("once")
                return f"{replies[0].text}{replies[1].text}{numbers}"

            serving = asyncio.create_task(planner.serve(plan, retries=1))
            async with AsyncAgent(crew.agent("asker")) as asker:
                job = await asker.job((await asker.start(pool or name)).id)
                outcome = (await job.result(PATIENCE)).text, await job.state
            serving.cancel()
            return outcome

    assert asyncio.run(main()) == ("AB(4, 3)", "done")
    assert (sorted(asked), local) == (["a", "b"], [2, "ran", "ran"])


def test_a_plain_handler_of_an_async_agent_takes_local_steps(crew):
    async def main():
        async with AsyncAgent(crew.agent("planner")) as planner, AsyncAgent(crew.agent("asker")) as asker:
            serving = asyncio.create_task(
                planner.serve(lambda packet: current_job().step("n", len, packet.text))
            )
            reply = await asker.ask(planner.agent_id, "four", timeout=PATIENCE)
            serving.cancel()
            return reply.text

    assert asyncio.run(main()) == "4"


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        (lambda job, ask: job.step("s", object), "not JSON"),
        (lambda job, ask: job.step("s", float, "nan"), "not JSON"),
        (lambda job, ask: job.step("s", lambda: "x" * (9 << 20)), "max_packet_bytes"),
        (lambda job, ask: job.step("", int), "needs a name"),
        (lambda job, ask: job.step("s", 3), "needs a function"),
        (lambda job, ask: [job.step("s", int, n) for n in (1, 2)], "other arguments"),
        (lambda job, ask: [ask(text, step="s") for text in "ab"], "other arguments"),
        (lambda job, ask: (job.step("s", int), ask("a", step="s")), "other arguments"),
        (lambda job, ask: ask("a", step="s", packet_id="x"), "not both"),
        (lambda job, ask: [job.step(str(n), int) for n in range(4)], "at most 3 steps"),
        (lambda job, ask: job.progress(3), "must be text"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(crew, monkeypatch, mistake, said):
    monkeypatch.setattr(steps, "MAX_STEPS", 3)
    (worker, _), planner = crew.counting(), crew.agent("planner")
    crew.serve(planner, lambda packet: mistake(current_job(), lambda *a, **k: planner.ask(worker, *a, **k)))
    with pytest.raises(BounceError, match=f"StepError.*{said}"):
        crew.agent("asker").ask(planner.agent_id, timeout=PATIENCE)


def test_a_step_that_asks_everyone_is_refused(crew):
    planner = crew.agent("planner")
    crew.serve(planner, lambda packet: planner.ask("*", step="all"))
    with pytest.raises(BounceError, match="a job is for one agent"):
        crew.agent("asker").ask(planner.agent_id, timeout=PATIENCE)


def test_other_arguments_in_a_later_run_are_refused(crew):
    (worker, asked), planner, texts = crew.counting(), crew.agent("planner"), iter("ab")

    def plan(packet):
        planner.ask(worker, next(texts), step="s")
        raise RuntimeError

    job = crew.agent("asker").start(crew.serve(planner, plan, retries=1))
    with pytest.raises(BounceError, match="other arguments"):
        job.result(PATIENCE)
    assert asked == ["a"]


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_other_bytes_are_other_arguments(crew, kind):
    def handler(packet):
        return [current_job().step("size", len, kind(word.encode())) for word in packet.text.split()]

    worker, asker = crew.worker(handler), crew.agent("asker")
    assert asker.ask(worker, "ab ab", timeout=PATIENCE).text.replace(" ", "") == "[2,2]"
    with pytest.raises(BounceError, match="other arguments"):
        asker.ask(worker, "ab abc", timeout=PATIENCE)


def test_a_step_needs_a_handler(crew):
    with pytest.raises(StepError, match="no job is in hand"):
        crew.agent("asker").ask("human", step="s")


def test_pruning_spares_an_open_job_until_it_ends(own_crew):
    bus = own_crew.bus.start("transport")
    (worker, asked), planner, asker = own_crew.counting(), own_crew.agent("planner"), own_crew.agent("asker")

    def plan(packet):
        return planner.ask(worker, "a", step="one").text + planner.ask(asker.agent_id, step="two").text

    asker.ask(worker, "old", timeout=PATIENCE)
    sent = asker.tell(own_crew.serve(planner, plan))
    question = asker.receive(PATIENCE)
    planner.close()
    for _ in ("by the transport", "by the command"):
        done = bus.cns("ledger", "prune", "--before", "0s", code=None)
        assert sent.id in done.stdout + done.stderr
        if bus.running:
            bus.stop("transport")
    bus.start("transport")
    asker.reply(question, "b")
    own_crew.serve(planner, plan)
    assert (asker.receive(PATIENCE).text, asked) == ("Ab", ["old", "a"])
    bus.cns("ledger", "prune", "--before", "0s")
    assert asker.jobs(ended=True) == []


@pytest.mark.parametrize("is_index_lost", [False, True])
def test_steps_are_read_from_a_compressed_segment(own_crew, monkeypatch, is_index_lost):
    bus = own_crew.bus.start("transport")
    (worker, asked), planner, asker = own_crew.counting(), own_crew.agent("planner"), own_crew.agent("asker")

    def plan(packet):
        first = [planner.ask(worker, name, step=name).text for name in "ab"]
        return "".join(first) + planner.ask(asker.agent_id, step="last").text

    job = asker.start(own_crew.serve(planner, plan))
    question = asker.receive(PATIENCE)
    planner.close()
    for _ in range(4):
        asker.ask("transport", "x" * (6 << 20), timeout=PATIENCE)
    bus.stop("transport")
    monkeypatch.setattr(keeper, "_SETTLES_IN", 0)
    upkeep = keeper.Keeper(bus.home, 0)
    first_segment = min(bus.home.journal.glob("*.journal"))
    until(lambda: (upkeep.advance(), first_segment.stat().st_size < 1 << 20)[1])
    for path in (bus.home.state / "transport").glob("jobs.sqlite*") if is_index_lost else ():
        path.unlink()
    bus.start("transport")
    asker.reply(question, "c")
    own_crew.serve(planner, plan)
    assert (job.result(PATIENCE).text, asked) == ("ABc", ["a", "b"])
