"""What a loop over packets has not got past is still in the inbox afterwards."""

import asyncio
import signal
import subprocess
from contextlib import suppress

import pytest

from cns_bridge import AsyncAgent
from cns_bridge.bus.mailbox import filenames
from cns_bridge.bus.mailbox.expectation import Expectation
from tests.client.mailbox import mail, messages
from tests.support import PATIENCE, until


async def over_poll(agent, body, kept):
    kept.append(agent.poll())
    for packet in kept[0]:
        if await body(packet):
            break


async def over_the_transport(agent, body, kept):
    kept.append(agent.transport.poll())
    for packet in kept[0]:
        if await body(packet):
            break


async def over_deliveries(agent, body, kept):
    kept.append(agent.deliveries(0))
    for delivery in kept[0]:
        if await body(delivery.packet):
            break
        delivery.ack()


async def over_async_poll(agent, body, kept):
    kept.append(await AsyncAgent(agent).poll())
    for packet in kept[0]:
        if await body(packet):
            break


async def over_the_async_agent(agent, body, kept):
    kept.append(aiter(AsyncAgent(agent)))
    async for packet in kept[0]:
        if await body(packet):
            break


async def over_async_deliveries(agent, body, kept):
    kept.append(AsyncAgent(agent).deliveries(0))
    async for delivery in kept[0]:
        if await body(delivery.packet):
            break
        delivery.ack()


@pytest.mark.parametrize("ending", ["break", "error", "cancel"])
@pytest.mark.parametrize(
    "loop",
    [
        over_poll,
        over_the_transport,
        over_deliveries,
        over_async_poll,
        over_the_async_agent,
        over_async_deliveries,
    ],
)
def test_it_is_back_at_once_though_a_variable_and_a_traceback_keep_the_iterator(box, loop, ending):
    async def body(packet):
        if packet.text == "b" and ending == "error":
            raise OSError("no fuel")
        if packet.text == "b" and ending == "cancel":
            asyncio.current_task().cancel()
            await asyncio.sleep(PATIENCE)
        return packet.text == "b"

    async def main():
        agent, kept = box.agent(), []
        try:
            await loop(agent, body, kept)
        except (OSError, asyncio.CancelledError) as error:
            kept.append(error)
        assert len(kept) == (1 if ending == "break" else 2)
        return messages(box.agent().poll())

    box.put(*map(mail, "abc"))
    assert asyncio.run(main()) == ["b", "c"]
    assert (box.files(), box.dead_messages()) == ([], [])


def test_a_packet_that_next_gave_is_held_until_the_next_or_until_the_agent_closes(box):
    box.put(*map(mail, "abc"))
    with box.agent() as agent:
        packets = agent.poll()
        assert messages([next(packets), next(packets)]) == ["a", "b"]
        assert messages(box.agent().poll()) == ["c"]
    assert messages(box.agent().poll()) == ["b"]


def test_closing_inside_the_loop_ends_it_after_that_packet(box):
    box.put(*map(mail, "ab"))
    agent = box.agent()
    for _ in agent.poll():
        agent.close()
    assert messages(box.agent().poll()) == ["b"]


def test_the_list_of_an_async_poll_removes_only_what_a_loop_passes(box):
    box.put(*map(mail, "abc"))
    packets = asyncio.run(AsyncAgent(box.agent()).poll())
    assert (len(packets), packets[-1].text, len(box.files())) == (3, "c", 3)
    assert box.agent().receive().text == "a"
    for _ in packets:
        break
    assert messages(list(packets)) == messages(packets) == ["b", "c"]
    assert asyncio.run(AsyncAgent(box.agent()).poll()) == box.files() == []


def test_an_async_poll_leaves_the_reply_that_another_reader_awaits(box):
    with box.agent().reader.expect("query"):
        box.put(mail("reply", correlation_id="query"), mail("other"))
        assert messages(asyncio.run(AsyncAgent(box.agent()).poll())) == ["other"]


@pytest.mark.parametrize("packets", ["agent.poll()", "asyncio.run(cns_bridge.AsyncAgent(agent).poll())"])
def test_a_kill_loses_none_and_counts_only_against_the_packet_in_hand(routing, packets):
    agent = routing.connect("pilot")
    routing.connect("scout").send_many("abc", destination_id="pilot")
    until(lambda: len(agent.reader.waiting()) == 3)
    code = f"""
import asyncio, os, cns_bridge
agent = cns_bridge.connect("pilot")
for packet in {packets}:
    if packet.text == "b":
        os.kill(os.getpid(), 9)
"""
    assert routing.python(code, stderr=subprocess.DEVNULL).wait(PATIENCE) == -signal.SIGKILL
    left = routing.connect("pilot").reader.waiting()
    deaths = [(packet.text, filenames.Stem.of_file(name).deaths) for name, packet in left]
    assert deaths == [("b", 1), ("c", 0)]


def test_an_interrupted_broadcast_puts_back_the_replies_so_far(box, monkeypatch):
    def claim_once(*arguments):
        monkeypatch.setattr(Expectation, "claim", lambda *_: signal.raise_signal(signal.SIGINT))
        return claim(*arguments)

    claim = Expectation.claim
    monkeypatch.setattr(Expectation, "claim", claim_once)
    box.put(mail("here", intent="response", correlation_id="call"))
    with suppress(KeyboardInterrupt):
        box.agent().broadcast(packet_id="call", timeout=PATIENCE)
    assert messages(box.agent().poll()) == ["here"]
