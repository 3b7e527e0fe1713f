"""Handles, progress and pieces."""

import asyncio
import json
import threading

import pytest

from cns_bridge import AskTimeout, AsyncAgent, Attachment, BounceError, CnsError, Update, current_job
from cns_bridge.bus.journal import Follower
from cns_bridge.client.jobs import running
from tests.support import PATIENCE, until


def words(packet):
    current_job().progress("begun")
    yield from packet.text.partition(" ")


WORDS = [Update("progress", "begun"), Update("piece", "a"), Update("piece", " "), Update("piece", "b")]


def test_a_follower_gets_each_piece_and_a_plain_ask_the_whole(crew):
    worker, asker = crew.worker(words), crew.agent("asker")
    job = asker.start(worker, "a b")
    assert list(job.updates(PATIENCE)) == WORDS
    assert (job.result(0).text, job.state) == ("a b", "done")
    assert asker.ask(worker, "c d", timeout=PATIENCE).text == "c d"
    assert asker.receive() is None


def test_an_async_generator_is_followed_by_a_coroutine(crew):
    async def handler(packet):
        await current_job().progress("begun")
        for piece in packet.text.partition(" "):
            yield piece

    async def main():
        async with AsyncAgent(crew.agent("worker")) as worker, AsyncAgent(crew.agent("asker")) as asker:
            serving = asyncio.create_task(worker.serve(handler))
            job = await asker.start(worker.agent_id, "a b")
            seen = [update async for update in job.updates(PATIENCE)], (await job.result()).text
            serving.cancel()
            return seen

    assert asyncio.run(main()) == (WORDS, "a b")


def test_pieces_come_while_the_handler_waits_and_a_restart_is_marked(crew):
    go_on, runs = threading.Event(), []

    def handler(packet):
        runs.append(1)
        yield "a"
        yield "b"
        go_on.wait(PATIENCE)
        if len(runs) == 1:
            raise RuntimeError

    job = crew.agent("asker").start(crew.worker(handler, retries=1))
    updates = job.updates(PATIENCE)
    assert [next(updates).text, next(updates).text, job.state] == ["a", "b", "working"]
    go_on.set()
    assert list(updates) == [Update("restart"), Update("piece", "a"), Update("piece", "b")]
    assert job.result().text == "ab"


def test_many_pieces_make_few_packets(crew):
    worker = crew.worker(lambda packet: (f"{number} " for number in range(10_000)))
    job = crew.agent("asker").start(worker)
    assert "".join(update.text for update in job.updates(PATIENCE)) == job.result().text
    records = [record for batch in Follower(crew.bus.home).read() for record in batch.records]
    assert 2 <= sum(record["origin"] == worker for record in records) < 200


@pytest.mark.parametrize(("pieces", "said"), [("abcd", "at most 3 pieces"), ([1], "must be text")])
def test_bad_pieces_fail_the_job(crew, monkeypatch, pieces, said):
    monkeypatch.setattr(running, "MAX_PIECES", 3)
    job = crew.agent("asker").start(crew.worker(lambda packet: (piece for piece in pieces)))
    with pytest.raises(BounceError, match=said):
        job.result(PATIENCE)
    assert job.state == "failed"


def test_a_job_is_found_again_and_listed(crew):
    worker, asker = crew.agent("worker"), crew.agent("asker")
    file = Attachment("a.txt", b"x" * 7_000 * 800)
    asker.start(worker.agent_id, "a", packet_id="j\ud800", thread="t", data={"n": 1}, attachments=[file])
    other = asker.start(worker.agent_id, "b", priority="low")
    again = crew.bus.connect(asker.agent_id)
    job = again.job("j\ud800")
    assert (again.job(other.id).state, job.packet().data, job.packet().attachments) == (
        "waiting",
        {"n": 1},
        [file],
    )
    with pytest.raises(AskTimeout):
        job.result(0)
    worker.reply(worker.receive(PATIENCE), "done", attachments=[file])
    assert job.result(PATIENCE).attachments == [file]
    assert [one["id"] for one in again.jobs()] == [other.id]
    assert [(one["id"], one["state"]) for one in again.jobs(ended=True, thread="t")] == [(job.id, "done")]


def test_a_job_is_its_askers_and_humans_alone(crew):
    (worker, _), asker, other = crew.counting(), crew.agent("asker"), crew.agent("other")
    job = asker.start(worker, "a")
    job.result(PATIENCE)
    assert crew.bus.connect("human").job(job.id).result().text == "A"
    for attempt in (other.job, other.cancel, lambda name: other.job(name, asker=asker.agent_id)):
        with pytest.raises(CnsError, match="another agent's"):
            attempt(job.id)
    assert other.jobs(ended=True) == []
    with pytest.raises(CnsError, match="there is no job"):
        asker.job("nothing")


def test_an_id_that_was_used_for_other_words_is_an_error(crew):
    (worker, _), asker = crew.counting(), crew.agent("asker")
    assert [asker.start(worker, "a", packet_id="one").result(PATIENCE).text for _ in range(2)] == ["A", "A"]
    with pytest.raises(CnsError, match="used before"):
        asker.start(worker, "b", packet_id="one").result(PATIENCE)


def test_a_job_for_nobody_has_failed_and_one_with_no_reply_is_done(crew):
    asker = crew.agent("asker")
    with pytest.raises(BounceError, match="no agent named"):
        asker.start("nobody-at-all").result(PATIENCE)
    assert asker.start(crew.worker(lambda packet: None)).result(PATIENCE).text == ""
    assert asker.jobs() == []


def test_a_follower_outlasts_the_transport(own_crew):
    bus, go_on = own_crew.bus.start("transport"), threading.Event()

    def handler(packet):
        yield "a"
        go_on.wait(PATIENCE)
        yield "b"

    job, seen = own_crew.agent("asker").start(own_crew.worker(handler)), []
    follower = threading.Thread(target=lambda: seen.extend(one.text for one in job.updates(PATIENCE)))
    follower.start()
    until(lambda: seen)
    bus.kill("transport")
    go_on.set()
    bus.start("transport")
    follower.join(PATIENCE)
    assert seen == ["a", "b"]


def test_a_reply_that_echoes_the_whole_data_ends_the_job(crew):
    job = crew.agent("asker").start(crew.worker(lambda packet: packet.body.data), data={"n": 1})
    assert job.result(PATIENCE).body.data == {"n": 1}


@pytest.mark.parametrize(
    "data",
    [{}, {"do": ["list"]}, {"do": "look", "id": 3}, {"do": "list", "limit": -1}, {"do": "record", "of": "x"}],
)
def test_a_bad_request_is_refused_with_the_cause(crew, data):
    answer = crew.agent("asker").ask("transport", data=data, schema="cns/jobs/v1", timeout=PATIENCE)
    assert json.loads(answer.text)["error"]


def test_a_delayed_job_waits_and_is_then_answered(crew):
    (worker, _), asker = crew.counting(), crew.agent("asker")
    soon, late = asker.start(worker, "a", delay=0.3), asker.start(worker, "b", delay=600)
    assert (soon.result(PATIENCE).text, late.state, asker.receive()) == ("A", "waiting", None)
    assert [one["id"] for one in asker.jobs()] == [late.id]
    late.cancel()


def test_the_first_piece_is_not_gathered_behind_progress(crew, monkeypatch):
    monkeypatch.setattr("cns_bridge.client.jobs.updates.GATHER_FOR", 10 * PATIENCE)
    seen = threading.Event()

    def handler(packet):
        current_job().progress("one")
        current_job().progress("two")
        yield "first"
        seen.wait(2 * PATIENCE)

    updates = crew.agent("asker").start(crew.worker(handler)).updates(PATIENCE)
    assert [next(updates).text for _ in range(3)] == ["one", "two", "first"]
    seen.set()
