"""AsyncAgent, on a real transport."""

import asyncio
import random
import threading
from contextlib import suppress

import pytest

from cns_bridge import AsyncAgent, BounceError, FileSystemTransport, PacketError
from tests.support import PATIENCE, Bus, until


def waiting(bus, name):
    return [packet.body.message for _, packet in bus.connect(name).reader.waiting()]


def deliver(bus, name, *messages):
    bus.record(name)
    bus.connect("sender").send_many(messages, destination_id=name)
    until(lambda: len(waiting(bus, name)) == len(messages))


async def echo(agent):
    async for packet in agent:
        await agent.reply(packet, packet.body.message.upper())


@pytest.mark.parametrize("durability", ["process", "disk"])
def test_concurrent_asks_each_get_their_own_reply_without_a_thread_each(tmp_path, durability):
    async def main(home):
        async with AsyncAgent("asker", home=home) as asker, AsyncAgent("echo", home=home) as server:
            threads = threading.active_count()
            serving = asyncio.create_task(echo(server))
            replies = await asyncio.gather(
                *(asker.ask("echo", f"q{n}", timeout=PATIENCE) for n in range(300))
            )
            assert threading.active_count() <= threads + 30  # some flush, and some remove what was flushed
        await serving  # closing the agent ends its loop
        return [reply.body.message for reply in replies]

    with Bus(tmp_path / "other", durability) as bus:
        assert asyncio.run(main(bus.start("transport").path)) == [f"Q{n}" for n in range(300)]


def test_ask_raises_on_a_bounce_and_on_a_timeout(routing):
    async def main():
        async with AsyncAgent("asker") as asker:
            with pytest.raises(BounceError, match="no agent named 'nobody'"):
                await asker.ask("nobody")
            with pytest.raises(TimeoutError):
                await asker.ask("human", timeout=0.05)
            assert await asker.receive(0.05) is None

    asyncio.run(main())


def test_the_reply_to_a_cancelled_ask_is_ordinary_mail(routing):
    async def main():
        async with AsyncAgent("asker") as asker, AsyncAgent("slow") as slow:
            asking = asyncio.create_task(asker.ask("slow", "well?"))
            query = await slow.receive(PATIENCE)
            asking.cancel()
            await slow.reply(query, "late")
            return await asker.receive(PATIENCE)

    assert asyncio.run(main()).body.message == "late"


def test_receives_cancelled_at_random_lose_nothing(routing):
    async def main():
        dice, got = random.Random(1), []
        async with AsyncAgent("reader") as reader, AsyncAgent("sender") as sender:
            for number in range(200):
                await sender.send(message=str(number), destination_id="reader")
                receiving = asyncio.create_task(reader.receive(None))
                await asyncio.sleep(dice.random() / 1000)
                receiving.cancel()
                with suppress(asyncio.CancelledError):
                    got.append(await receiving)
            while len(got) < 200:
                got.append(await reader.receive(PATIENCE))
        return [packet.body.message for packet in got]

    assert asyncio.run(main()) == [str(number) for number in range(200)]


@pytest.mark.parametrize("style", ["for", "claim"])
def test_a_packet_in_hand_goes_back_on_cancellation(routing, style):
    async def main():
        async with AsyncAgent("reader") as reader:
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(None) as limit:
                    if style == "for":
                        async for _ in reader:
                            limit.reschedule(0)
                            await asyncio.sleep(PATIENCE)
                    async with reader.claim(PATIENCE):
                        limit.reschedule(0)
                        await asyncio.sleep(PATIENCE)

    deliver(routing, "reader", "one")
    asyncio.run(main())
    assert waiting(routing, "reader") == ["one"]


@pytest.mark.parametrize("closes", [True, False])
def test_break_keeps_what_the_loop_has_not_got_past(routing, closes):
    async def main():
        reader = AsyncAgent("reader")
        async for packet in reader:
            if packet.body.message == "two":
                break
        if closes:
            await reader.close()

    deliver(routing, "reader", "one", "two", "three")
    asyncio.run(main())
    assert [path.name[0] for path in routing.record("reader").inbox.iterdir() if path.suffix != ".sign"] == [
        "2",
        "2",
    ]
    assert waiting(routing, "reader") == ["two", "three"]


def test_an_error_in_the_loop_puts_the_packet_back(routing):
    async def main():
        async with AsyncAgent("reader") as reader:
            async for _ in reader:
                raise RuntimeError("no good")

    deliver(routing, "reader", "one")
    with pytest.raises(RuntimeError):
        asyncio.run(main())
    assert (waiting(routing, "reader"), routing.lines("dead", "list")) == (["one"], [])


def test_broadcast_gathers_replies(routing):
    async def main():
        async with AsyncAgent("caller") as caller, AsyncAgent("a") as a, AsyncAgent("b") as b:
            serving = asyncio.gather(echo(a), echo(b))
            replies = await caller.broadcast("here?", timeout=PATIENCE)
        await serving
        return sorted((reply.header.origin_id, reply.body.message) for reply in replies)

    assert asyncio.run(main()) == [("a", "HERE?"), ("b", "HERE?")]


def test_an_invalid_packet_fails_only_its_own_call_with_no_home(tmp_path):
    async def main():
        agent = AsyncAgent("a", FileSystemTransport(tmp_path / "box", tmp_path / "box"), secret="s")
        sends = [agent.send(data={"n": n}, destination_id="a") for n in (1, float("nan"), 3)]
        outcomes = await asyncio.gather(*sends, return_exceptions=True)
        assert isinstance(outcomes[1], PacketError)
        return [packet.body.data["n"] for packet in await agent.poll()]

    assert asyncio.run(main()) == [1, 3]


def test_the_verbs_of_the_services(routing):
    async def main():
        async with AsyncAgent() as human:
            await human.teach("depth", "how deep is it", reply="12 m")
            assert (await human.sense("how deep is it")).body.message == "12 m"
            note = await human.remember("The dock is berth 7.", pin=True)
            await human.capture_context([{"role": "user", "content": "Never touch the production database."}])
            recalled = await human.recall()
            assert "berth 7" in recalled and "Never touch" in recalled
            assert (await human.forget(note))["id"] == note
            first = await human.record("plan", "go north")
            second = await human.record("act", "went north", parent_id=first, wait=PATIENCE)
            assert {node["id"] for node in (await human.trace(second))["nodes"]} == {first, second}

    routing.start("pincher", "guardian", "ledger")
    asyncio.run(main())
