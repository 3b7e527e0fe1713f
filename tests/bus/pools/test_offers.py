"""Which member is told of a task, and the hooks that tell it."""

import json

import pytest

from cns_bridge.bus.pools import managing
from cns_bridge.bus.pools.membership import pools_of
from cns_bridge.client.connection import PoolAgent
from cns_bridge.integrations.coding import clients, names, offers, projects
from cns_bridge.integrations.coding.clients.base import Caller
from tests.support import until


def add_tasks(bus, count):
    before = managing.get(bus.home, "crew").waiting
    bus.connect("boss").send_many(["task"] * count, destination_id="crew")
    until(lambda: managing.get(bus.home, "crew").waiting == before + count)


@pytest.fixture
def crew(routing, monkeypatch):
    for name in ("ann", "bob", "cyd"):
        managing.join(routing.home, "crew", name)
    routing.time = 1000.0
    monkeypatch.setattr(type(routing.home.clock), "now", lambda clock: routing.time)
    return routing


def told(bus, members=("ann", "bob", "cyd")):
    def is_told(member):
        with offers.due(bus.home, member) as offer:
            offer.given()
            return bool(offer)

    return list(filter(is_told, members))


def test_one_member_is_told_of_a_task_and_another_if_it_is_not_taken(crew):
    assert told(crew) == []
    add_tasks(crew, 1)
    assert (told(crew), told(crew)) == (["ann"], [])
    crew.time += offers.HEAD_START
    assert told(crew) == ["bob"]
    add_tasks(crew, 2)
    assert (told(crew), told(crew, ["ann", "bob"])) == (["ann", "bob"], [])
    crew.time += offers.AGAIN_AFTER
    assert told(crew) == ["ann", "bob", "cyd"]


def test_a_task_is_kept_for_the_member_that_was_woken_for_it(crew):
    add_tasks(crew, 1)
    with offers.due(crew.home, "cyd") as offer:
        offer.promised()
    assert told(crew) == ["cyd"]


def test_a_holder_is_reminded_once_and_what_it_gives_back_goes_to_another(crew):
    add_tasks(crew, 1)
    told(crew)
    with PoolAgent(crew.home, "crew", "ann") as pool:
        claim = pool.reader.claim()
        offers.note_held(crew.home, "ann", {str(pool.transport.inbox_path / claim.name): {"text": "task"}})
        with offers.due(crew.home, "ann") as offer:
            assert "taken and not finished" in offer.text
        assert (told(crew), told(crew)) == (["ann"], [])
        offers.forget(crew.home, "ann")
        assert told(crew) == ["ann"]
        offers.declined(crew.home, "crew", "ann", claim.stem)
        claim.retry(0)
        until(pool.reader.peek)
    assert told(crew) == ["bob"]


def test_setup_joins_every_instance_and_hooks_announce_within_the_limit_on_wakes(bus, tmp_path):
    bus.configure("[coding]\nwakes_per_hour = 1")
    bus.start("transport")
    setup = "setup", "gemini", "--as", "coder", "--project", tmp_path, "--pool"
    assert "clashes with the agent 'human'" in bus.cns(*setup, "human", code=1).stderr
    assert not (tmp_path / ".gemini").exists()
    assert bus.json(*setup, "crew")["pools"] == ["crew"]

    def end_of_turn():
        return bus.cns(
            "hook", "AfterAgent", "--as", "coder", "--client", "gemini", input='{"session_id": "a"}'
        ).stdout

    assert end_of_turn() == ""
    add_tasks(bus, 1)
    assert "waits in the pool crew" in json.loads(end_of_turn())["reason"]
    add_tasks(bus, 1)
    assert end_of_turn() == ""
    assert "being held back" in bus.connect("human").receive(60).text

    gemini = clients.named("gemini")
    assert names.take(bus.home, "coder", gemini, Caller("another", "b")) == "coder-2"
    assert pools_of(bus.path, "coder-2") == ["crew"]
    projects.remove(bus.home, gemini, tmp_path)
    assert managing.get(bus.home, "crew") == managing.Pool("crew", [], 2, 0)
