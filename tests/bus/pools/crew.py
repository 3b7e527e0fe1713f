"""Three MCP servers in a pool. One takes a task, holds it while the others do the rest, and is killed."""

import asyncio

import psutil

from cns_bridge.bus.pools import managing
from tests.integrations.mcp.test_mcp import connected
from tests.support import PATIENCE

TASKS = [str(number) for number in range(30)]


def work_with_one_killed(bus):
    """Returns the answers."""
    boss = bus.connect("boss")
    names = ["doomed", "bob", "cyd"]
    bus.cns("pool", "add", "crew", *names)
    boss.send_many(TASKS, destination_id="crew")
    done, has_taken = [], asyncio.Event()

    async def doomed():
        async with connected(bus, names[0]) as call:
            assert (await call("take_task", wait=PATIENCE))["task"]["pool"] == "crew"
            has_taken.set()
            while len(done) < len(TASKS) - 1:
                await asyncio.sleep(0.05)
            assert managing.get(bus.home, "crew").taken == 1
            # An earlier test's child may have ended, and then has no command line.
            children = psutil.Process().children()
            (server,) = (one for one in children if names[0] in (one.as_dict(["cmdline"])["cmdline"] or ()))
            server.kill()

    async def work(name):
        async with connected(bus, name) as call:
            await has_taken.wait()
            while len(done) < len(TASKS):
                if task := (await call("take_task", wait=0.2))["task"]:
                    await call("finish_task", id=task["id"], result=task["text"])
                    done.append(task["text"])

    async def main():
        await asyncio.wait_for(asyncio.gather(doomed(), work("bob"), work("cyd")), 3 * PATIENCE)

    asyncio.run(main())
    return [*(boss.receive(PATIENCE) for _ in TASKS), *boss.poll()]
