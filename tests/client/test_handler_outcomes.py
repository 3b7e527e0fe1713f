"""Whatever a handler raises or returns, the mail behind it is answered, and no work is done twice."""

import asyncio
import json
import signal
import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from enum import Enum, StrEnum
from pathlib import Path
from uuid import UUID

import numpy as np
import pytest

from cns_bridge import AsyncAgent, BounceError, HeartbeatPoller
from tests.client.mailbox import mail, messages
from tests.client.test_workers import either_serve, sent, serve_with_tasks
from tests.support import CNS, PATIENCE, until

ODD_ERRORS = [
    asyncio.CancelledError,
    SystemExit,
    GeneratorExit,
    StopIteration,
    lambda: BaseExceptionGroup("several", [asyncio.CancelledError(), OSError()]),
]


def raising(make_error):
    def handler(packet):
        if packet.text == "bad":
            raise make_error()
        return packet.text

    return handler


def as_coroutine(handler):
    async def call(packet):
        return handler(packet)

    return call


def serve_a_coroutine(agent, handler, **options):
    serve_with_tasks(agent, as_coroutine(handler), **options)


def only_the_bad_one_failed(box):
    return (messages(sent(box)), box.dead_messages(), box.files()) == (["good"], ["bad"], [])


@either_serve
@pytest.mark.parametrize("make_error", ODD_ERRORS)
def test_any_error_of_a_plain_handler_is_its_failure(box, serve, make_error):
    box.put(mail("bad"), mail("good"))
    serve(box.agent(), raising(make_error), timeout=0)
    assert only_the_bad_one_failed(box)


@pytest.mark.parametrize("make_error", ODD_ERRORS)
def test_any_error_of_a_coroutine_is_its_failure(box, make_error):
    box.put(mail("bad"), mail("good"))
    serve_a_coroutine(box.agent(), raising(make_error), timeout=0)
    assert only_the_bad_one_failed(box)


@pytest.mark.parametrize("make_error", ODD_ERRORS)
def test_any_error_of_a_pollers_callback_is_its_failure(box, make_error):
    box.put(mail("bad"), mail("good"))
    with HeartbeatPoller(box.transport(), "pilot", raising(make_error)):
        until(lambda: not box.files())
    assert box.dead_messages() == ["bad"]


def test_a_callback_that_is_never_awaited_does_not_pass_for_done(box):
    box.put(mail("job"))
    with box.agent() as agent:
        agent.on_response(as_coroutine(print))
        agent.start_heartbeat()
        until(lambda: not box.files())
    assert box.dead_messages() == ["job"] and "AsyncAgent" in box.reasons()


@pytest.mark.parametrize("whose", ["a child", "itself"])
def test_a_handler_that_cancels_a_task_of_its_own_has_failed(box, whose):
    async def handler(packet):
        if packet.text == "bad":
            child = asyncio.create_task(asyncio.sleep(PATIENCE))
            (child if whose == "a child" else asyncio.current_task()).cancel()
            await child
        return packet.text

    box.put(mail("bad"), mail("good"))
    serve_with_tasks(box.agent(), handler, timeout=0)
    assert only_the_bad_one_failed(box) and "CancelledError" in box.reasons()


@pytest.mark.parametrize(("reaction", "left"), [("raises", ["job", "next"]), ("answers", ["next"])])
def test_cancelling_serve_ends_it_whatever_the_handler_makes_of_that(box, reaction, left):
    async def main():
        async def handler(packet):
            serving.cancel()
            try:
                await asyncio.sleep(PATIENCE)
            except asyncio.CancelledError:
                if reaction == "raises":
                    raise OSError("in the clean-up") from None
            return "done"

        serving = asyncio.create_task(AsyncAgent(box.agent()).serve(handler))
        await asyncio.wait([serving], timeout=PATIENCE)
        assert serving.cancelled()

    box.put(mail("job"), mail("next"))
    asyncio.run(main())
    assert (messages(box.agent().poll()), box.dead_messages()) == (left, [])


@pytest.mark.parametrize("on_signal", [lambda *_: sys.exit(7), lambda number, frame: sys.exit(7)])
@pytest.mark.parametrize("serve", [lambda agent, handler: agent.serve(handler, timeout=0), serve_a_coroutine])
def test_an_exit_from_a_signal_handler_stops_the_program(box, serve, on_signal):
    box.put(mail("job"))
    before = signal.signal(signal.SIGUSR1, on_signal)
    try:
        with pytest.raises(SystemExit, match="7"):
            serve(box.agent(), lambda packet: signal.raise_signal(signal.SIGUSR1))
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert (messages(box.agent().poll()), box.dead_messages()) == (["job"], [])


class Tide(Enum):
    EBB = 1


class Side(StrEnum):
    PORT = "port"


@dataclass
class Fix:
    at: object


NOON = datetime(2030, 1, 31, 12, tzinfo=UTC)
AS_JSON = [
    (Fix([Fix(1.5)]), {"at": [{"at": 1.5}]}),
    (NOON, "2030-01-31T12:00:00+00:00"),
    (timedelta(minutes=1), 60),
    (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
    (Decimal("0.10"), "0.10"),
    ((Tide.EBB, Side.PORT, Path("a/b")), [1, "port", "a/b"]),
    ({3, 1, 2}, [1, 2, 3]),
    ([{1: "a", Side.PORT: "b", NOON.date(): "c"}], [{"1": "a", "port": "b", "2030-01-31": "c"}]),
    (np.arange(4).reshape(2, 2), [[0, 1], [2, 3]]),
    ([np.float32(0.5), np.float64(2), np.bool_(True), np.str_("é")], [0.5, 2, True, "é"]),
    (np.datetime64("2030-01-31T12:00", "ns"), "2030-01-31T12:00:00.000000000"),
]


def replies_to(box, serve, *results):
    box.put(*(mail(str(number)) for number in range(len(results))))
    serve(box.agent(), lambda packet: results[int(packet.text)], timeout=0)
    return sent(box)


@either_serve
def test_values_are_sent_as_json_alone_or_in_a_dict(box, serve):
    values, expected = zip(*AS_JSON, strict=True)
    *alone, together, text = replies_to(box, serve, *values, {"all": values}, Side.PORT)
    assert [json.loads(reply.text) for reply in alone] == together.data["all"] == list(expected)
    assert text.text == "port"


@either_serve
def test_pydantic_models_are_sent_as_json(box, serve):
    pydantic = pytest.importorskip("pydantic")

    class Log(pydantic.BaseModel, arbitrary_types_allowed=True):
        when: datetime
        fix: Fix
        depths: np.ndarray | None = None

    simple, odd = Log(when=NOON, fix=Fix(1)), Log(when=NOON, fix=Fix(1), depths=np.arange(2))
    alone, nested = replies_to(box, serve, simple, {"log": Fix(odd)})
    assert Log.model_validate_json(alone.text) == simple
    assert nested.data["log"]["at"] == {"when": NOON.isoformat(), "fix": {"at": 1}, "depths": [0, 1]}


def nested(depth):
    value = {}
    for _ in range(depth):
        value = {"in": value}
    return value


@either_serve
@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (lambda *_: "x" * (8 << 20), "max_packet_bytes"),
        (lambda agent, packet: agent.reply(packet, "x" * (8 << 20)), "max_packet_bytes"),
        (lambda *_: nested(100), "max_nesting"),
        (lambda *_: nested(5000), "nested too deeply"),
        (lambda *_: Fix(b"raw"), "type bytes"),
        (lambda *_: [float("nan")], "JSON"),
        (lambda *_: {1: "a", "1": "b"}, "two keys"),
        (lambda *_: {"cns/v1": {"odd": 1}}, "no field"),
    ],
)
def test_a_reply_that_cannot_be_sent_is_not_retried(box, serve, result, cause):
    box.put(mail("job"))
    agent = box.agent()
    serve(agent, lambda packet: result(agent, packet), retries=3, timeout=0)
    assert (box.files(), box.dead_messages(), sent(box)) == ([], ["job"], [])
    assert "its reply cannot be sent" in box.reasons() and cause in box.reasons()


@pytest.mark.parametrize("pool", [[], ["--pool", "crew"]])
def test_a_command_runs_once_and_its_asker_hears_at_any_size_near_the_limit(bus, tmp_path, pool):
    bus.configure("[limits]\nmax_packet_bytes = 4096")
    bus.start("transport")
    runs, name = tmp_path / "runs", "crew" if pool else "loud"
    script = f"read n; echo $n >> {runs}; head -c $n /dev/zero | tr '\\0' x"
    bus.spawn(CNS, "serve", "loud", "--retries", 5, *pool, "--", "sh", "-c", script)
    until(lambda: bus.home.registry.has(name))
    asker, sizes, answered = bus.connect("asker"), [*range(3300, 3700, 20), 4096, 5000], []
    for size in sizes:
        try:
            answered.append(len(asker.ask(name, str(size), timeout=PATIENCE).text))
        except BounceError as error:
            assert "its reply cannot be sent" in str(error) and "max_packet_bytes" in str(error)
    assert answered and answered == sizes[: len(answered)] and answered[-1] < 3680
    assert runs.read_text().split() == list(map(str, sizes))
