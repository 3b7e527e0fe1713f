"""The loop that the link shares with the bridges."""

import asyncio
from contextlib import suppress

import pytest

from cns_bridge.integrations.bridging.connecting import keep_trying
from cns_bridge.integrations.bridging.service import BridgeService
from cns_bridge.runtime.service import Context
from cns_bridge.runtime.settings import settings_of


def test_a_task_that_swallows_a_cancellation_is_stopped_all_the_same(bus):
    service, tidied = BridgeService(Context("link", bus.home, settings_of(bus.home))), []

    async def work():
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        try:
            await asyncio.Event().wait()
        finally:
            tidied.append(True)

    service.start_task("stubborn", work)
    service.step()
    service.close()
    assert tidied


def test_a_cancellation_that_an_attempt_swallows_still_ends_the_trying():
    attempts = []

    async def attempt():
        attempts.append(asyncio.current_task())
        assert len(attempts) == 1
        attempts[0].cancel()
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(keep_trying(attempt, first_pause=0, longest_pause=0))
