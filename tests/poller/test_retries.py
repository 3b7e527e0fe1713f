"""A command that fails is tried again, and one that has succeeded is not."""

import errno
import json
from contextlib import closing, contextmanager, suppress

import pytest

from cns_bridge.bus.dead.replay import dead_letters
from cns_bridge.errors import BounceError
from cns_bridge.runtime.service import Context, MailService
from cns_bridge.runtime.settings import settings_of
from cns_bridge.runtime.settings.agents import AgentSettings
from cns_bridge.runtime.workers.command_agent import CommandAgent
from cns_bridge.runtime.workers.hosted_agent import HostedAgent
from tests.support import CNS, PATIENCE, until

FAILS_ON_BAD = 'read word; echo "$word $CNS_ATTEMPT" >> "$0"; [ "$word" != bad ] && echo ok'


@contextmanager
def running(workers):
    workers.start()
    try:
        yield
    finally:
        workers.stop()


def test_attempts_outlive_a_kill_and_hold_up_no_other_mail(routing, tmp_path):
    runs, scout = tmp_path / "runs", routing.connect("scout")
    run, inbox = ["sh", "-c", FAILS_ON_BAD, str(runs)], routing.record("worker").inbox
    scout.send_many(["bad", "good"], destination_id="worker")
    until(lambda: len(list(inbox.glob("*.json"))) == 2)
    serve = routing.spawn(CNS, "serve", "worker", "--retries", 2, "--", *run)
    assert scout.receive(PATIENCE).text == "ok"
    until(lambda: list(inbox.glob(".*-a2.later")))
    serve.kill()
    routing.configure(f"[agents.worker]\nrun = {json.dumps(run)}\nretries = 2")
    routing.start("poller")
    assert "after 3 attempts: sh exited with status 1" in scout.receive(PATIENCE).text
    assert sorted(runs.read_text().splitlines()) == ["bad 1", "bad 2", "bad 3", "good 1"]


def test_work_that_always_raises_oserror_ends_as_a_dead_letter(routing):
    class Broken(HostedAgent):
        def handle(self, claim):
            raise OSError("no route to the engine room")

    with running(Broken(routing.connect("worker"), 1)), pytest.raises(BounceError, match="OSError: no route"):
        routing.connect("scout").ask("worker", "go", timeout=PATIENCE)


def test_a_reply_that_the_disk_refuses_is_kept_and_the_command_is_not_run_again(routing, tmp_path):
    worker, refusals = routing.connect("worker"), [OSError(errno.ENOSPC, "No space left on device")] * 2
    put = worker.transport.outbox.put

    def put_when_there_is_room(packet):
        if refusals:
            raise refusals.pop()
        return put(packet)

    worker.transport.outbox.put = put_when_there_is_room
    settings = AgentSettings(["tee", "-a", str(tmp_path / "runs")], retries=3)
    with running(CommandAgent(worker, settings)):
        assert routing.connect("scout").ask("worker", "once", timeout=PATIENCE).text == "once"
    assert ((tmp_path / "runs").read_text(), refusals) == ("once", [])


def test_a_reload_does_not_give_up_on_a_reply_that_waits_for_the_disk(routing):
    worker, tries = routing.connect("worker"), []
    put, hosted = worker.transport.outbox.put, CommandAgent(worker, AgentSettings(["cat"]))

    def put_at_the_third_try(packet):
        hosted.stop_taking()
        tries.append(packet.id)
        if len(tries) < 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        return put(packet)

    worker.transport.outbox.put = put_at_the_third_try
    with running(hosted):
        assert routing.connect("scout").ask("worker", "kept", timeout=PATIENCE).text == "kept"
    assert len(set(tries)) == 1


def test_output_that_is_too_large_is_not_retried(routing):
    outcomes, settings = [], AgentSettings(["yes"], retries=3)
    hosted = CommandAgent(routing.connect("worker"), settings, lambda outcome, _: outcomes.append(outcome))
    with running(hosted), pytest.raises(BounceError, match="its reply cannot be sent: yes wrote too much"):
        routing.connect("scout").ask("worker", timeout=PATIENCE)
    assert outcomes == ["failed"]


@pytest.mark.parametrize(("number", "letters"), [(errno.ENOENT, 1), (errno.ENOSPC, 0)])
def test_a_service_gives_up_on_a_packet_but_not_for_a_full_disk(routing, number, letters):
    class Broken(MailService):
        def handle(self, claim):
            raise OSError(number, "no luck")

    routing.record("worker")
    routing.connect("scout").tell("worker", "go")
    until(lambda: list(routing.record("worker").inbox.glob("*.json")))
    with closing(Broken(Context("worker", routing.home, settings_of(routing.home)))) as service:
        for _ in range(10):
            with suppress(OSError):
                service.step()
    assert len(dead_letters(routing.home)) == letters
