"""A pool whose members are MCP servers."""

import asyncio

import pytest

pytest.importorskip("mcp")

from cns_bridge.bus.pools import managing
from tests.bus.pools.crew import TASKS, work_with_one_killed
from tests.integrations.mcp.test_mcp import connected
from tests.support import PATIENCE, until


def test_thirty_tasks_are_answered_though_one_of_three_members_is_killed_in_mid_task(routing):
    answers = work_with_one_killed(routing)
    assert sorted(answer.text for answer in answers) == sorted(TASKS)
    assert {(answer.sender, answer.author) for answer in answers} <= {("crew", "bob"), ("crew", "cyd")}


def test_giving_back_replying_and_leaving(routing):
    from cns_bridge.integrations.mcp.tasks import MOST_ATTEMPTS

    boss = routing.connect("boss")

    def waiting(count):
        until(lambda: managing.get(routing.home, "crew").waiting == count)

    async def main():
        async with connected(routing, "ann", "--pool", "crew") as call:
            assert (await call("take_task"))["task"] is None
            assert "not in the pool 'other'" in await call("take_task", failing=True, pool="other")
            listed = (await call("list_agents"))["agents"]
            assert {"name": "crew", "online": True, "waiting": 0, "members": ["ann"]} in listed
            hard, easy = boss.send_many(["hard", "easy"], destination_id="crew")
            waiting(2)
            assert (await call("take_task"))["task"]["text"] == "hard"
            await call("give_back_task", id=hard.id[:8])
            waiting(2)
            assert (await call("take_task"))["task"]["text"] == "easy"
            for attempt in range(2, MOST_ATTEMPTS + 1):
                taken = await call("take_task")
                assert (taken["task"]["attempt"], taken["you_still_hold"][0]["text"]) == (attempt, "easy")
                await call("give_back_task", id=hard.id)
            assert "given back 10 times" in boss.receive(PATIENCE).text
            assert not (await call("reply", id=easy.id, message="done"))["more_tasks"]
            assert boss.receive(PATIENCE).sender == "crew"

            last = boss.tell("crew", "last")
            await call("take_task", wait=PATIENCE)
            managing.leave(routing.home, "crew", "ann")
            assert "gone back" in await call("finish_task", failing=True, id=last.id, result="late")
            waiting(1)
            managing.join(routing.home, "crew", "ann")
            assert (await call("take_task", wait=PATIENCE))["task"]["text"] == "last"

    asyncio.run(main())
    waiting(1)  # the server has ended, and let go of it
