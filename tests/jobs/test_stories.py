"""The requests by which a bridge shows jobs in another protocol's terms."""

from cns_bridge import Packet
from cns_bridge.client.jobs.talk import request
from tests.support import PATIENCE


def told(agent, **asked):
    return agent.carry_out(request(agent, asked))


def test_a_story_has_the_questions_put_to_the_asker_and_no_other_step(crew):
    asker, worker, (helper, _) = crew.agent("asker"), crew.agent("worker"), crew.counting()

    def handler(packet):
        worker.ask(helper, "private", step="help")
        return worker.ask(packet.sender, "Where?", step="place").text

    job = asker.start(crew.serve(worker, handler), "a trip")
    question = asker.receive(PATIENCE)
    before = told(asker, do="watch", id=job.id, at_once=True, with_story=True)["story"]
    assert (before["state"], before["question"]) == ("needs_input", question.id)
    asker.reply(question, "Oslo")
    after = told(asker, do="watch", id=job.id, with_story=True)["story"]
    assert [Packet.from_json(text).text for text in after["said"]] == ["a trip", "Where?", "Oslo"]
    assert (after["state"], after["question"]) == ("done", None) and after["changed"] > before["changed"]


def test_states_are_given_only_to_the_asker_and_the_worker(crew):
    asker, worker, stranger = map(crew.agent, ("asker", "worker", "stranger"))
    waiting, cancelled = (asker.start(worker.agent_id, thread=thread) for thread in "ab")
    cancelled.cancel()

    def ids(agent, **asked):
        return [job["id"] for job in told(agent, do="states", **asked)["jobs"]]

    assert ids(asker) == ids(worker, as_worker=True) == [cancelled.id, waiting.id]
    assert ids(asker, only="open") == ids(asker, thread="a") == [waiting.id]
    assert ids(worker, as_worker=True, only="cancelled") == [cancelled.id]
    assert ids(stranger, to=worker.agent_id) == ids(stranger, as_worker=True) == ids(asker, to="human") == []
