"""A pool's changes on disk: its members, and the tasks that they take, answer and hand back."""

import os
from contextlib import suppress
from unittest.mock import patch

from cns_bridge import CnsError, connect
from cns_bridge.bus.pools import managing
from cns_bridge.bus.pools.membership import pools_of
from cns_bridge.protocol.ids import derived_id
from tests.crash.bus_scenarios import Scenario, same, send


def as_member(world, name):
    return connect(name, world.home, pool="crew")


def serve(world, name, timeout=0, meanwhile=lambda: None):
    """The member answers each task in capitals. It closes rather than wait for room on the disk."""

    def answer(task):
        meanwhile()
        return task.text.upper()

    with as_member(world, name) as crew, patch("time.sleep", lambda seconds: crew.close()):
        crew.serve(answer, timeout=timeout)


def answers(world):
    """Each answer that ann has, with the member who wrote it."""
    replies = [packet for packet in world.mail("ann") if not packet.is_bounce]
    assert all(packet.sender == "crew" for packet in replies), replies
    return sorted((packet.text, packet.author) for packet in replies)


def members(world):
    return [name for name in world.home.registry.names() if pools_of(world.home.path, name) == ["crew"]]


class Join(Scenario):
    """The pool is made, for a member that is new too, and then an existing agent joins."""

    def prepare(self, world):
        world.settle()

    def act(self, world):
        for name in ("crew-1", "bob"):
            with suppress(OSError, CnsError):
                managing.join(world.home, "crew", name)
                world.note("joined", name)

    def check(self, world):
        same(members(world), sorted({*members(world), *world.noted("joined")}))
        if members(world):  # nobody is in a pool that is half made
            assert world.home.registry.has("crew") and managing.names(world.home) == ["crew"]
        self.act(world)
        same(managing.get(world.home, "crew").members, ["bob", "crew-1"])
        for word, name in (("a", "bob"), ("b", "crew-1")):
            send(world, word, to="crew")
            world.settle()
            serve(world, name)
        world.settle()
        same((answers(world), world.letters()), ([("A", "bob"), ("B", "crew-1")], []))


class Answer(Scenario):
    """bob answers two tasks, and the answers are routed. cat does whatever he left: each is answered once."""

    def prepare(self, world):
        for name in ("bob", "cat"):
            managing.join(world.home, "crew", name)
        send(world, "a", "b", to="crew")
        world.settle()

    def act(self, world):
        with suppress(OSError):
            serve(world, "bob")
        world.step("transport")

    def check(self, world):
        world.settle(also=lambda: serve(world, "cat", 2))
        same([text for text, _ in answers(world)], ["A", "B"])
        assert {author for _, author in answers(world)} <= {"bob", "cat"}, answers(world)
        same((world.mail("crew"), world.bounced("ann"), world.letters()), ([], [], []))


class HandBack(Answer):
    """bob gives one task back as its next attempt, and closes with a task in hand."""

    def act(self, world):
        with suppress(OSError), as_member(world, "bob") as crew:
            for delivery in crew.deliveries(0):
                if (delivery.packet.id, delivery.attempt) != ("a", 1):
                    break
                delivery.retry(0)

    def check(self, world):
        super().check(world)
        same(answers(world), [("A", "cat"), ("B", "cat")])


class MemberDies(Answer):
    """The fault strikes as bob takes over the task that cat died with."""

    def prepare(self, world):
        super().prepare(world)
        if not (child := os.fork()):
            try:
                as_member(world, "cat").reader.claim(0)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        assert list(world.home.registry.get("crew").inbox.glob(".*.claim"))


class Leave(Answer):
    """bob is taken out in mid-task, and cat does both. Only an answer that is already on its way is refused."""

    def leave(self, world):
        with suppress(OSError):
            managing.leave(world.home, "crew", "bob")
            world.note("left", "bob")

    def act(self, world):
        with suppress(OSError):
            serve(world, "bob", meanwhile=lambda: self.leave(world))
        world.step("transport")

    def check(self, world):
        assert "cat" in members(world)
        if not world.noted("left"):
            self.leave(world)
        same(members(world), ["cat"])
        world.settle(also=lambda: serve(world, "cat", 2))
        answered = [text for text, _ in answers(world)]
        refused = [letter for letter in world.letters() if letter.agent == "bob"]
        same((answered, world.letters(), world.mail("crew")), (sorted(set(answered)), refused, []))
        for word in "ab":
            is_refused = derived_id("reply", "crew", "ann", word) in [letter.id for letter in refused]
            assert word.upper() in answered or is_refused, f"the task {word} is lost"
        if not world.fault:
            same((answers(world), len(refused)), ([("A", "cat"), ("B", "cat")], 0))


class End(Scenario):
    """The pool is removed. Its members stay, as agents, and its name is free."""

    def prepare(self, world):
        for name in ("bob", "cat"):
            managing.join(world.home, "crew", name)
        world.settle()

    def act(self, world):
        with suppress(OSError):
            managing.remove(world.home, "crew")
            world.note("removed", "crew")

    def check(self, world):
        if managing.names(world.home):
            assert not world.noted("removed"), "it was removed, and is back"
            self.act(world)
        same((managing.names(world.home), members(world), world.home.registry.has("crew")), ([], [], False))
        world.agent("crew")
        send(world, "a", to="crew")
        send(world, "b")
        world.settle()
        same((world.messages("crew"), world.messages("bob"), world.letters()), (["a"], ["b"], []))


SCENARIOS = {
    "pool-join": Join,
    "pool-answer": Answer,
    "pool-hand-back": HandBack,
    "pool-member-dies": MemberDies,
    "pool-leave": Leave,
    "pool-end": End,
}
