"""A job's changes on disk: steps, updates, a stored reply, cancelling, and the index."""

from contextlib import contextmanager, suppress
from unittest.mock import patch

from cns_bridge import CnsError, current_job
from cns_bridge.bus.fs.watcher import Watcher
from cns_bridge.bus.mailbox import timetable
from cns_bridge.contracts.jobs import cancellation
from cns_bridge.transport.jobs import index
from tests.crash.bus_scenarios import Scenario, same

MOST_WAITS = 200


def serve(world, name, handler, timeout=0):
    agent = world.agent(name)
    with (
        patch("time.sleep", lambda seconds: agent.close()),  # or it would wait for room on the disk
        patch.object(timetable, "pause_after", lambda attempt: 0),
    ):
        agent.serve(handler, retries=3, timeout=timeout)


@contextmanager
def meanwhile(world, also=lambda: None):
    """While an agent waits, the transport and `also` take a turn. A wait that they cannot end is given up."""
    sleep, waits, is_inside = Watcher.sleep, 0, False

    def take_a_turn(watcher, timeout):
        nonlocal waits, is_inside
        if timeout > 0 and not world.is_stepping:
            if (waits := waits + 1) > MOST_WAITS:
                raise KeyboardInterrupt
            world.step("transport")
            if not is_inside:  # `also` may itself wait for the transport
                is_inside = True
                try:
                    also()
                finally:
                    is_inside = False
        return sleep(watcher, min(timeout, 0.5))

    with patch.object(Watcher, "sleep", take_a_turn), suppress(KeyboardInterrupt):
        yield


def states(world, job_id):
    """Of the job, and of each try of each step."""
    with meanwhile(world):
        status = world.agent("ann").job(job_id).status()
    return [status["state"], *(step["state"] for step in status["steps"])]


class Steps(Scenario):
    """bob takes a local step, reports, and asks cat. No step runs once bob has had its result."""

    def prepare(self, world):
        world.agent("ann").start("bob", "plan", packet_id="job")
        world.settle()

    def act(self, world, timeout=0):
        def work(step):
            world.note(step, "ran")
            return step

        def plan(packet):
            local = current_job().step("local", work, "local")
            world.note("local", "recorded")
            current_job().progress("half way")
            asked = world.agent("bob").ask("cat", step="asked").text
            world.note("asked", "recorded")
            return f"{local} {asked}"

        with meanwhile(world, lambda: serve(world, "cat", lambda packet: work("asked"))):
            serve(world, "bob", plan, timeout)

    def check(self, world):
        world.settle(also=lambda: self.act(world, 2))
        with meanwhile(world):
            reply = world.agent("ann").job("job").result(30)
        same((reply.text, world.mail("ann"), world.letters()), ("local asked", [], []))
        # cat's removal of its packet is not flushed, and can fail: then it runs again, and its reply is dropped.
        for step in ("local", "asked") if world.fault in ("", "kill") else ("local",):
            notes = world.noted(step)
            same(set(notes[notes.index("recorded") :]), {"recorded"})


class StoredReply(Scenario):
    """An ask is repeated, and the index is saved after each batch."""

    def prepare(self, world):
        same(self.ask(world), "once")

    def ask(self, world):
        def answer(packet):
            world.note("asked", packet.id)
            return "once"

        with meanwhile(world, lambda: serve(world, "bob", answer)):
            return world.agent("ann").ask("bob", packet_id="job", timeout=5).text

    def act(self, world):
        with patch.object(index, "_SAVE_AFTER_BATCHES", 1), suppress(OSError, CnsError):
            world.note("got", self.ask(world))

    def check(self, world):
        world.settle(also=lambda: world.agent("ann").receive())
        same({self.ask(world), *world.noted("got")}, {"once"})
        world.settle(also=lambda: same(world.agent("ann").receive(), None))
        same((world.noted("asked"), world.mail("bob"), world.letters()), ([], [], []))


class Cancel(Scenario):
    """bob holds the job when it is cancelled, and its step waits for cat."""

    def prepare(self, world):
        world.agent("ann").start("bob", packet_id="job")
        world.settle()
        with meanwhile(world):
            serve(world, "bob", lambda packet: world.agent("bob").ask("cat", step="asked"))
        world.settle()
        same(states(world, "job"), ["waiting", "waiting"])

    def cancel(self, world):
        world.agent("ann").send_many([cancellation("ann", "transport", "job")])

    def act(self, world):
        with suppress(OSError):
            claim = world.agent("bob").reader.claim()
            self.cancel(world)
            world.note("accepted", "cancel")
            world.step("transport", "transport")
            if claim:
                claim.release()
        world.agent("bob").close()

    def check(self, world):
        def read():
            for name in ("bob", "cat"):
                serve(world, name, lambda packet: world.note("handled", packet.id), 2)

        if not world.noted("accepted"):
            self.cancel(world)
        for _ in range(10):
            world.step("transport")
        world.settle("poller", also=read)
        same((states(world, "job"), world.noted("handled")), (["cancelled"] * 2, []))
        read()
        left = [
            path.name for name in ("bob", "cat") for path in world.home.registry.get(name).inbox.iterdir()
        ]
        same((left, world.letters()), ([], []))


class Answer(Scenario):
    """bob is killed around its reply to a job. Once that is in the outbox, the handler does not run again."""

    faults = ("kill",)

    def prepare(self, world):
        world.agent("ann").start("bob", packet_id="job")
        world.settle()

    def act(self, world, timeout=0):
        def answer(packet):
            world.note("runs", "ran")
            return str(len(world.noted("runs")))

        with meanwhile(world):
            serve(world, "bob", answer, timeout)

    def check(self, world):
        world.settle(also=lambda: self.act(world, 2))
        with meanwhile(world):
            reply = world.agent("ann").job("job").result(30)
        same((reply.text, world.mail("bob"), world.letters()), (str(len(world.noted("runs"))), [], []))


SCENARIOS = {"answer-job": Answer, "job-steps": Steps, "stored-reply": StoredReply, "cancel-job": Cancel}
