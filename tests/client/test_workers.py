"""`serve` and `deliveries`, with the same cases for both agents."""

import asyncio
import errno
import os
import threading

import pytest

import cns_bridge
from cns_bridge import AskTimeout, AsyncAgent, Attachment, BounceError, CnsError, FileSystemTransport
from cns_bridge.bus.mailbox import timetable
from cns_bridge.client import serving
from cns_bridge.client.aio import serving as async_serving
from tests.client.mailbox import mail, messages
from tests.support import PATIENCE, until


def serve_with_threads(agent, handler, **options):
    agent.serve(handler, **options)


def serve_with_tasks(agent, handler, **options):
    asyncio.run(AsyncAgent(agent).serve(handler, **options))


def loop(agent, body, timeout=0):
    for delivery in agent.deliveries(timeout):
        if body(delivery) == "break":
            break


def async_loop(agent, body, timeout=0):
    async def main():
        async for delivery in AsyncAgent(agent).deliveries(timeout):
            if body(delivery) == "break":
                break

    asyncio.run(main())


either_serve = pytest.mark.parametrize("serve", [serve_with_threads, serve_with_tasks])
either_loop = pytest.mark.parametrize("run", [loop, async_loop])


def sent(box):
    return list(FileSystemTransport(box.outbox, box.inbox).poll())


def fail(_):
    raise OSError("no fuel")


@either_serve
def test_what_the_handler_returns_is_the_reply(box, serve):
    file = Attachment("a.txt", b"a")
    results = {"text": "aye", "dict": {"n": 1}, "list": [1, "é"], "none": None, "file": file, "odd": object()}
    box.put(*map(mail, results), mail("text", intent="response"), mail("unheard", intent="heartbeat"))
    serve(box.agent(), lambda packet: results[packet.text], timeout=0)
    assert [(reply.text, reply.data, reply.attachments) for reply in sent(box)] == [
        ("aye", {}, []),
        ("", {"n": 1}, []),
        ('[1, "é"]', {}, []),
        ("", {}, [file]),
    ]
    assert (box.files(), box.dead_messages()) == ([], ["odd"])


@either_serve
def test_workers_run_at_once(box, serve):
    box.put(*map(mail, "abcd"))
    together = threading.Barrier(4, timeout=PATIENCE)
    serve(box.agent(), lambda packet: str(together.wait()), workers=4, timeout=0)
    assert sorted(messages(sent(box))) == list("0123")


@either_serve
def test_a_handler_that_always_raises_ends_as_a_dead_letter(box, serve, monkeypatch):
    monkeypatch.setattr(timetable, "FIRST_PAUSE", 0.01)
    box.put(mail("poison"))
    agent, calls = box.agent(), []

    def handler(packet):
        calls.append(packet.text)
        if len(calls) == 3:
            agent.close()
        fail(packet)

    serve(agent, handler, retries=2, timeout=PATIENCE)
    assert (calls, box.files(), box.dead_messages()) == (["poison"] * 3, [], ["poison"])
    assert "OSError on attempt 3: no fuel" in box.reasons()


@either_serve
def test_a_reply_that_cannot_be_sent_yet_does_not_run_the_handler_again(box, serve, monkeypatch):
    for module in (serving, async_serving):
        monkeypatch.setattr(module, "RESEND_EVERY", 0)
    box.put(mail("job"))
    agent, calls, refusals = box.agent(), [], [OSError(errno.ENOSPC, "full")] * 3

    def when_there_is_room(write):
        def attempt(packets):
            if refusals:
                raise refusals.pop()
            return write(packets)

        return attempt

    for verb in ("send", "send_many"):
        monkeypatch.setattr(agent.transport, verb, when_there_is_room(getattr(agent.transport, verb)))
    serve(agent, lambda packet: calls.append(packet.text) or "done", timeout=0)
    assert (calls, refusals, messages(sent(box)), box.files()) == (["job"], [], ["done"], [])


@either_serve
def test_a_result_that_raises_oserror_is_not_taken_for_a_full_disk(box, serve):
    class Unreadable(dict):
        def items(self):
            raise OSError("the sensor is gone")

    box.put(mail("job"))
    serve(box.agent(), lambda packet: Unreadable(), timeout=0)
    assert "its reply cannot be sent: the sensor is gone" in box.reasons()


@pytest.mark.parametrize("workers", [1, 3])
def test_an_interrupt_ends_serve_and_puts_the_packet_back(box, workers):
    def interrupted(packet):
        raise KeyboardInterrupt

    box.put(mail("job"))
    with pytest.raises(KeyboardInterrupt):
        box.agent().serve(interrupted, workers=workers)
    assert messages(box.agent().poll()) == ["job"]


def test_cancelling_serve_puts_the_packet_back(box):
    async def main():
        began = asyncio.Event()

        async def handler(packet):
            began.set()
            await asyncio.sleep(PATIENCE)

        task = asyncio.create_task(AsyncAgent(box.agent()).serve(handler, workers=2))
        await began.wait()
        task.cancel()
        await asyncio.wait([task])
        assert messages(box.agent().poll()) == ["job"]

    box.put(mail("job"))
    asyncio.run(main())


def test_what_cannot_be_served_is_refused_before_any_mail_is_taken(box):
    for handler, options in (
        (asyncio.sleep, {}),
        ("print", {}),
        (print, {"workers": 0}),
        (print, {"retries": -1}),
    ):
        with pytest.raises((TypeError, ValueError), match=r"handler|workers"):
            box.agent().serve(handler, **options)


@either_loop
def test_each_way_to_settle(box, run):
    box.put(*map(mail, ("ack", "retry", "later", "reject", "ignore")))
    seen = []

    def body(delivery):
        text = delivery.packet.text
        seen.append((text, delivery.attempt))
        if text == "reject":
            delivery.reject("not my job")
        elif text == "later" or (text == "retry" and delivery.attempt < 3):
            delivery.retry(after=3600 * (text == "later"))
        if text != "ignore":
            delivery.ack()  # which does nothing to one that is settled

    run(box.agent(), body)
    expected = [(text, 1) for text in ("ack", "ignore", "later", "reject", "retry")] + [
        ("retry", 2),
        ("retry", 3),
    ]
    assert sorted(seen) == expected
    assert messages(box.agent().poll()) == ["ignore"]
    assert len(box.files()) == 1
    assert box.dead_messages() == ["reject"] and "not my job" in box.reasons()


@either_loop
def test_a_delivery_returns_after_an_error_or_a_break(box, run):
    box.put(mail("job"))
    agent = box.agent()
    with pytest.raises(OSError, match="no fuel"):
        run(agent, fail)
    run(agent, lambda delivery: "break")
    assert messages(box.agent().poll()) == ["job"]


def test_a_delivery_can_be_settled_after_its_loop_unless_it_was_taken_again(box):
    box.put(mail("first"), mail("second"))
    agent = box.agent()
    next(agent.deliveries(0)).ack()
    late = next(agent.deliveries(0))
    assert messages(box.agent().poll()) == ["second"]
    with pytest.raises(CnsError, match="taken again"):
        late.ack()


def test_closing_ends_the_loop_and_returns_what_it_holds(box):
    box.put(mail("first"), mail("second"))
    with box.agent() as agent:
        stream = agent.deliveries()
        next(stream)
    assert messages(box.agent().poll()) == ["first", "second"]
    assert list(stream) == []


def test_a_throw_away_bus_with_a_worker(tmp_path):
    async def ask_from_a_task():
        async with AsyncAgent("scout") as scout:
            await scout.tell("scout", "note", thread="log")
            delivery = await anext(scout.deliveries(PATIENCE))
            await delivery.ack()
            return delivery.packet.thread

    with cns_bridge.testing.bus(services=["transport"]) as bus:
        worker, pilot = cns_bridge.connect("half", home=bus), bus.connect("pilot")
        with pytest.raises(AskTimeout) as caught:
            pilot.ask("half", "2", timeout=0)
        assert isinstance(caught.value, CnsError) and isinstance(caught.value, TimeoutError)
        thread = threading.Thread(target=worker.serve, args=[lambda packet: int(packet.text) / 2])
        thread.start()
        reply = pilot.ask("half", "3", thread="sums", timeout=PATIENCE)
        assert (reply.text, reply.sender, reply.thread) == ("1.5", "half", "sums")
        with pytest.raises(BounceError, match="ValueError"):
            pilot.ask("half", "three", timeout=PATIENCE)
        worker.close()
        until(lambda: not thread.is_alive())
        assert asyncio.run(ask_from_a_task()) == "log"
    assert not bus.home.exists()
    assert os.environ["CNS_HOME"] == str(tmp_path / "home")
