"""A job that waits for a person says so, and its question leaves the inbox once it is answered."""

import pytest

from tests.support import PATIENCE, until


@pytest.mark.parametrize("intent", ["query", "command"])
@pytest.mark.parametrize("is_a_step", [False, True])
def test_what_hermes_passed_to_a_person_needs_input(own_crew, intent, is_a_step):
    bus = own_crew.bus.start("transport", "escalator")
    asker, planner, human = own_crew.agent("asker"), own_crew.agent("planner"), bus.connect("human")
    own_crew.serve(planner, lambda packet: planner.ask("hermes", packet.text, intent=intent, step="s").text)
    job = asker.start(planner.agent_id if is_a_step else "hermes", "shall we sail?", intent=intent)
    until(lambda: job.state == "needs_input")
    bus.kill("transport")
    (bus.home.state / "transport/jobs.sqlite").unlink()
    bus.start("transport")
    assert [one["state"] for one in asker.jobs()] == ["needs_input"]
    question = human.job(job.id).question()
    assert [packet.id for _, packet in human.reader.waiting()] == [question.id]
    human.reply(question, "at dawn")
    assert (job.result(PATIENCE).text, job.state, job.question()) == ("at dawn", "done", None)
    until(lambda: not human.reader.waiting())


def test_an_ask_that_timed_out_is_listed_while_a_person_has_its_question(own_crew):
    bus = own_crew.bus.start("transport", "escalator")
    bus.cns(
        "ask", "hermes", "shall we sail?", "--timeout", "0.1", "--as", own_crew.agent("a").agent_id, code=3
    )
    until(lambda: [one["state"] for one in bus.connect("human").jobs()] == ["needs_input"])


def test_a_question_that_a_model_has_needs_no_input(own_crew):
    bus = own_crew.bus
    bus.configure('[tiers.small]\nagent = "sage"\ntimeout = 600')
    sage = bus.connect("sage")
    job = own_crew.agent("asker").start("hermes", "shall we sail?")
    bus.start("transport", "escalator")
    until(sage.reader.waiting)
    assert (job.state, job.question()) == ("working", None)


@pytest.mark.parametrize("is_for_human", [False, True])
def test_a_question_that_is_answered_through_its_job_leaves_the_inbox(crew, is_for_human):
    asker, planner = crew.agent("asker"), crew.agent("planner")
    asked = crew.bus.connect("human") if is_for_human else asker
    job = asker.start(crew.serve(planner, lambda packet: planner.ask(asked.agent_id, step="may").text))
    question = until(job.question)
    asked.reply(question, "yes")
    assert job.result(PATIENCE).text == "yes"
    assert question.id not in [packet.id for _, packet in asked.reader.waiting()]


def test_a_plain_ask_is_listed_with_its_words(crew):
    asker, planner = crew.agent("asker"), crew.agent("planner")
    asker.tell(crew.serve(planner, lambda packet: planner.ask(asker.agent_id, step="may").text), "a trip")
    until(asker.reader.waiting)
    assert [(one["text"], one["state"]) for one in asker.jobs()] == [("a trip", "needs_input")]
