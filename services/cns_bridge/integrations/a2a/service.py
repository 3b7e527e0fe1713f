"""The optional process `a2a`. It listens if anything is exported, and serves each agent elsewhere."""

import logging
import time
from functools import partial

from cns_bridge import _extras
from cns_bridge.client.connection import connect
from cns_bridge.integrations.a2a.state import Report, state_file
from cns_bridge.integrations.a2a.tokens import token_in
from cns_bridge.integrations.bridging.connecting import race
from cns_bridge.integrations.bridging.service import BridgeService
from cns_bridge.runtime.service import Context
from cns_bridge.runtime.settings.a2a import NAME

_extras.require("a2a", "[a2a]")

from cns_bridge.integrations.a2a.inward import Export  # noqa: E402
from cns_bridge.integrations.a2a.jobs import Jobs  # noqa: E402
from cns_bridge.integrations.a2a.outward import Proxy  # noqa: E402
from cns_bridge.integrations.a2a.server import Site, listen, serve  # noqa: E402

log = logging.getLogger(__name__)

_TRIED_WITHIN = 1.0
_SPARE_CONNECTIONS = 1000


class A2a(BridgeService):
    def __init__(self, context: Context) -> None:
        table = context.settings.a2a
        assert table
        self._table = table
        self._token = token_in(table.token_env) if table.export else ""
        self._listener = listen(table) if table.export else None
        super().__init__(context)
        # The SDK logs each caller's mistake with a traceback, and may quote its words.
        logging.getLogger("a2a").setLevel(logging.CRITICAL)
        self._taken = self.metrics.counter(
            "a2a_messages_total", "Messages of callers that were sent on as jobs."
        )
        self._refused = self.metrics.counters(
            "a2a_refusals_total", "Requests that a guard refused.", "cause", ("host", "token", "size", "full")
        )
        outcomes = self.metrics.counters(
            "a2a_calls_total",
            "Packets for agents elsewhere, once they have ended.",
            "outcome",
            ("done", "failed"),
        )
        self._troubled = self.metrics.gauge(
            "a2a_agents_down", "Agents elsewhere whose address or token fails."
        )
        self._troubles: dict[str, str | None] = {}
        self._publish()
        self._agents = {name: connect(name, self.home) for name in (NAME, *table.agents)}
        self.start_task(NAME, self._serve)
        for name, remote in table.agents.items():
            self.start_task(name, Proxy(self._agents[name], remote, partial(self._note, name), outcomes).run)
        deadline = time.monotonic() + _TRIED_WITHIN
        while len(self._troubles) < len(table.agents) and time.monotonic() < deadline:  # for `status`
            self.step()

    def reload(self, context: Context) -> bool:
        """Streams go on, unless [a2a] or [limits] changes."""
        if (context.settings.a2a, context.settings.limits) != (self._table, self.settings.limits):
            return False
        self.context, self.settings = context, context.settings
        return True

    def close(self) -> None:
        super().close()
        if self._listener:
            self._listener.close()

    async def _serve(self) -> None:
        table, jobs = self._table, Jobs(self._agents[NAME])
        works = [jobs.read_mail(), jobs.tidy()]
        if self._listener:
            exports = {
                name: Export(name, jobs, table.max_open, self._taken, self._refused) for name in table.export
            }
            site = Site(self.home, table, self._token, exports, self._refused)
            works.append(serve(site, self._listener, table.max_open + _SPARE_CONNECTIONS))
        async with jobs.mail:
            await race(*works)

    def _note(self, name: str, trouble: str | None) -> None:
        log.log(logging.WARNING if trouble else logging.INFO, "%s: %s", name, trouble or "it answers")
        self._troubles[name] = trouble
        self._publish()

    def _publish(self) -> None:
        state_file(self.home).write(Report(self._troubles))
        self._troubled.set(sum(map(bool, self._troubles.values())))
