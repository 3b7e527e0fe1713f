"""The loop that the link shares with the bridges."""

import asyncio
from contextlib import suppress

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
