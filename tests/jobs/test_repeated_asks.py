"""An ask that is repeated under its id gets the stored reply."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from cns_bridge import AskTimeout, Attachment, BounceError, CnsError
from tests.support import PATIENCE, until


def test_a_repeat_gets_the_same_reply_and_the_worker_is_asked_once(crew):
    worker, asked = crew.counting()
    asker = crew.agent("asker")
    first, again = (asker.ask(worker, "a", packet_id="one", timeout=PATIENCE) for _ in range(2))
    assert (again.text, again.id, again.data, again.sender) == ("A", first.id, {}, worker)
    assert again.verify(asker.secret)
    assert asked == ["a"]
    assert asker.receive() is None


def test_the_worker_sees_a_plain_packet(crew):
    worker = crew.worker(lambda packet: {"saw": packet.body.data})
    reply = crew.agent("asker").ask(worker, data={"n": 1}, packet_id="one", timeout=PATIENCE)
    assert reply.data == {"saw": {"n": 1}}


def test_attachments_and_failures_are_kept_too(crew):
    asker = crew.agent("asker")
    drawer, failing = (
        crew.worker(lambda packet: Attachment("a.bin", b"\0\1")),
        crew.worker(lambda packet: 1 / 0),
    )
    for _ in range(2):
        assert asker.ask(drawer, packet_id="one", timeout=PATIENCE).attachments[0].content == b"\0\1"
        with pytest.raises(BounceError, match="ZeroDivisionError"):
            asker.ask(failing, packet_id="two", timeout=PATIENCE)


def test_another_agent_with_that_id_gets_a_reply_of_its_own(crew):
    worker, asked = crew.counting()
    assert crew.agent("asker").ask(worker, "mine", packet_id="same", timeout=PATIENCE).text == "MINE"
    assert crew.agent("other").ask(worker, "mine", packet_id="same", timeout=PATIENCE).text == "MINE"
    assert len(asked) == 2


def test_other_words_under_that_id_are_refused(crew):
    (worker, _), asker = crew.counting(), crew.agent("asker")
    asker.ask(worker, "a", packet_id="one", timeout=PATIENCE)
    with pytest.raises(BounceError, match="id"):
        asker.ask(worker, "b", packet_id="one", timeout=PATIENCE)
    assert asker.ask(worker, "a", packet_id="one", timeout=PATIENCE).text == "A"


def test_a_packet_that_was_first_sent_by_tell_is_found_in_the_journal(crew):
    (worker, asked), asker = crew.counting(), crew.agent("asker")
    sent = asker.tell(worker, "a")
    assert asker.receive(PATIENCE).text == "A"
    assert asker.ask(worker, "a", packet_id=sent.id, timeout=PATIENCE).text == "A"
    assert asked == ["a"]


def test_calls_that_wait_at_once_all_get_it(crew):
    worker, asker = crew.agent("worker"), crew.agent("asker")
    with pytest.raises(AskTimeout):
        asker.ask(worker.agent_id, "a", packet_id="one", timeout=0)
    before = crew.bus.metric("transport", "cns_packets_repeated_total")
    with ThreadPoolExecutor() as pool:
        calls = [
            pool.submit(asker.ask, worker.agent_id, "a", packet_id="one", timeout=PATIENCE) for _ in range(3)
        ]
        until(lambda: crew.bus.metric("transport", "cns_packets_repeated_total") >= before + 3)
        worker.reply(worker.receive(PATIENCE), "done")
        assert [call.result().text for call in calls] == ["done"] * 3


@pytest.mark.parametrize("is_index_lost", [False, True])
def test_it_outlasts_a_kill_and_pruning_is_named(own_crew, is_index_lost):
    bus = own_crew.bus.start("transport")
    (worker, asked), asker = own_crew.counting(), own_crew.agent("asker")
    asker.ask(worker, "a", packet_id="one", timeout=PATIENCE)
    bus.kill("transport")
    if is_index_lost:
        for path in (bus.home.state / "transport").glob("jobs.sqlite*"):
            path.unlink()
    bus.start("transport")
    assert asker.ask(worker, "a", packet_id="one", timeout=PATIENCE).text == "A"
    bus.cns("ledger", "prune", "--before", "0s")
    with pytest.raises(BounceError, match="pruned"):
        asker.ask(worker, "a", packet_id="one", timeout=PATIENCE)
    assert asked == ["a"]


def test_a_reply_that_is_refused_ends_the_ask_with_the_cause(own_crew):
    own_crew.bus.configure("[limits]\nmax_reply_depth = 1")
    own_crew.bus.start("transport")
    (worker, _), asker = own_crew.counting(), own_crew.agent("asker")
    first = asker.tell(worker, "a")
    with pytest.raises(BounceError, match=f"the reply of {worker} .*max_reply_depth"):
        asker.ask(worker, "b", correlation_id=first.id, timeout=PATIENCE)
    with pytest.raises(BounceError, match="max_reply_depth"):
        asker.start(worker, "c", correlation_id=first.id).result(PATIENCE)


def test_an_erased_reply_is_not_given(own_crew):
    own_crew.bus.start("transport")
    (worker, _), asker = own_crew.counting(), own_crew.agent("asker")
    reply = asker.ask(worker, "a secret", packet_id="one", timeout=PATIENCE)
    own_crew.bus.cns("ledger", "erase", reply.id)
    with pytest.raises(BounceError, match="erased"):
        asker.ask(worker, "a secret", packet_id="one", timeout=PATIENCE)


def test_a_reply_to_a_full_inbox_ends_the_job_with_the_cause(own_crew):
    own_crew.bus.configure("[limits]\nmax_inbox_packets = 1")
    own_crew.bus.start("transport")
    worker, asker = own_crew.agent("worker"), own_crew.agent("asker")
    with pytest.raises(AskTimeout):
        asker.ask(worker.agent_id, packet_id="one", timeout=0)
    query = worker.receive(PATIENCE)
    worker.reply(query, "a remark", intent="escalation")
    worker.reply(query, "the answer")
    until(worker.reader.waiting)
    with pytest.raises(BounceError, match=r"the reply of .* is full"):
        asker.ask(worker.agent_id, packet_id="one", timeout=PATIENCE)


def test_a_start_under_a_used_id_does_not_get_another_workers_reply(crew):
    (first, _), (second, asked), asker = crew.counting(), crew.counting(), crew.agent("asker")
    for name in (first, first.upper()):
        assert asker.start(name, "a", packet_id="one").result(PATIENCE).text == "A"
    with pytest.raises(CnsError, match="used before"):
        asker.start(second, "a", packet_id="one").result(PATIENCE)
    assert asked == []
    assert [len(asker.jobs(ended=True, limit=limit)) for limit in (0, 1)] == [0, 1]
    assert crew.bus.cns("jobs", "--all", "--thread", "unused").stderr == "No job was found.\n"


def test_a_start_to_hermes_can_be_repeated(crew):
    asker = crew.agent("asker")
    first, again = (asker.start("hermes", "why?", packet_id="one") for _ in range(2))
    assert first.state.is_open and again.cancel()
