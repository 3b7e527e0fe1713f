"""The timeout of a delayed `ask` starts when the query is due."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest

import cns_bridge
from cns_bridge.errors import AskTimeout


@pytest.mark.parametrize("keyword", ["delay", "at"])
def test_it_does_not_time_out_before_it_is_due(bus, keyword):
    ann, began = bus.connect("ann"), time.monotonic()
    when = {"delay": 0.5, "at": datetime.now(UTC) + timedelta(seconds=0.5)}[keyword]
    with pytest.raises(AskTimeout):
        ann.ask("human", timeout=0.01, **{keyword: when})
    assert time.monotonic() - began >= 0.5


def test_a_broadcast_gathers_until_after_it_is_due(bus):
    ann, began = bus.connect("ann"), time.monotonic()
    assert ann.broadcast(timeout=0.01, expect=1, delay=0.5) == []
    assert time.monotonic() - began >= 0.5


def test_an_async_ask_does_not_time_out_before_it_is_due(bus):
    async def ask():
        async with cns_bridge.AsyncAgent("ann") as ann:
            await ann.ask("human", timeout=0.01, delay=0.5)

    began = time.monotonic()
    with pytest.raises(AskTimeout):
        asyncio.run(ask())
    assert time.monotonic() - began >= 0.5
