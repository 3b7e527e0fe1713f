"""A2A: tasks through kills in both directions, what a call costs, and the memory of open streams."""

import asyncio
import time
from contextlib import aclosing, suppress
from statistics import median

import httpx
from a2a.utils.errors import A2AError

from cns_bridge import AsyncAgent
from tests.bench.harness import QUIET, resident_megabytes, scratch_bus
from tests.integrations.a2a.rig import (
    Elsewhere,
    calling,
    export,
    open_gate,
    request,
    runs,
    send,
    start_worker,
    state_of,
    text_of,
)
from tests.support import PATIENCE

TASKS, KILL_EVERY, STREAMS = 200, 2.0, 500
ROUNDS, CALLS = 10, 50


def run(report, options):
    with scratch_bus("disk") as bus:
        kills, wrong = asyncio.run(through_kills(bus, TASKS, KILL_EVERY, lasting=20))
    report.figure(f"kills of a2a, during {TASKS} tasks each way", kills)
    for direction, count in wrong.items():
        report.target(f"tasks {direction} that did not finish exactly once", count, at_most=0, unit="")
    for durability in ("process", "disk"):
        with scratch_bus(durability) as bus:
            inward, outward, minimal, local = asyncio.run(call_times(bus, ROUNDS, CALLS))
        report.figure(f"{durability}: a call to the SDK's minimal server", minimal * 1000, "ms")
        report.figure(f"{durability}: a local ask", local * 1000, "ms")
        for direction, taken in (("inward", inward), ("outward", outward)):
            report.target(
                f"{durability}: a call {direction}, to those two together",
                taken / (minimal + local),
                at_most=1.5,
            )
    with scratch_bus() as bus:
        memory = asyncio.run(memory_with_streams(bus, STREAMS))
    report.target(f"a2a's memory with {STREAMS} open streams", memory, at_most=200, unit="MB")


def both_ways(bus):
    far = Elsewhere(bus)
    start_worker(bus, **QUIET)
    export(bus, "planner", more=f'[a2a.agents.travel]\nurl = "{far.url}"', **QUIET)
    return far


async def through_kills(bus, tasks, kill_every, lasting):
    """The kills, and for each direction how many tasks ran other than once or gave a wrong reply.

    Tasks begin evenly over `lasting` seconds. A caller that loses its connection sends its message again.
    """
    far, kills = both_ways(bus), 0
    texts = [f"nap {kill_every * (number % 4) / 2} {number}" for number in range(tasks)]

    async def inward(client, number, text):
        await asyncio.sleep(lasting * number / tasks)
        while True:
            with suppress(A2AError, httpx.HTTPError):
                task = await send(client, text, message_id=text)
                return text_of(task.artifacts[0]) if state_of(task) == "COMPLETED" else None
            await asyncio.sleep(0.2)

    async def outward(me, number, text):
        await asyncio.sleep(lasting * number / tasks)
        return (await me.ask("travel", text, timeout=None)).text

    async with calling(f"{bus.url}/planner") as client, AsyncAgent("me", home=bus.path) as me:
        calls = [inward(client, *one) for one in enumerate(texts)] + [
            outward(me, *one) for one in enumerate(texts)
        ]
        work = asyncio.gather(*calls, return_exceptions=True)
        async with asyncio.timeout(lasting + 5 * PATIENCE):
            while not (await asyncio.wait([work], timeout=kill_every))[0]:
                bus.kill("a2a")
                kills += 1
                await asyncio.to_thread(bus.start, "a2a", **QUIET)
    replies, heard = work.result(), far.get("heard")
    return kills, {
        "inward": sum(
            (reply, runs(bus, text)) != (text, 1) for text, reply in zip(texts, replies[:tasks], strict=True)
        ),
        "outward": sum(
            (reply, heard.count(text)) != (text, 1)
            for text, reply in zip(texts, replies[tasks:], strict=True)
        ),
    }


async def call_times(bus, rounds, count):
    """The median seconds of a call inward, a call outward, one to the SDK's server, and a local ask."""
    far = both_ways(bus)
    async with (
        calling(f"{bus.url}/planner") as ours,
        calling(far.url) as theirs,
        AsyncAgent("me", home=bus.path) as me,
    ):
        calls = [
            lambda: send(ours, "hello"),
            lambda: me.ask("travel", "hello"),
            lambda: send(theirs, "hello"),
            lambda: me.ask("planner", "hello"),
        ]
        taken = [[] for _ in calls]
        for _ in range(rounds):
            for samples, call in zip(taken, calls, strict=True):
                for _ in range(count):
                    began = time.perf_counter()
                    await call()
                    samples.append(time.perf_counter() - began)
    return list(map(median, taken))


async def memory_with_streams(bus, count):
    """Once each has had progress and a piece from its own task. They must all end well."""
    start_worker(bus, env={"WORKERS": str(count)}, **QUIET)
    export(bus, "planner", **QUIET)
    all_open = asyncio.Barrier(count + 1)

    async def follow(client):
        async with aclosing(client.send_message(request("wait all"))) as events:
            while not (await anext(events)).HasField("artifact_update"):
                pass
            await all_open.wait()
            return [event async for event in events][-1].status_update

    async with calling(f"{bus.url}/planner", streaming=True) as client, asyncio.TaskGroup() as group:
        streams = [group.create_task(follow(client)) for _ in range(count)]
        await all_open.wait()
        memory = resident_megabytes(bus.running["a2a"].pid)
        open_gate(bus, "all")
    assert {state_of(stream.result()) for stream in streams} == {"COMPLETED"}
    return memory
