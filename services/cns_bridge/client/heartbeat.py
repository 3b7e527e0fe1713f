"""A background thread that hands each arriving packet to a callback."""

import inspect
import logging
import threading
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Self

from cns_bridge.bus.mailbox.reader import Claim, Policy, Reader
from cns_bridge.client.failures import stops_the_program
from cns_bridge.client.filesystem import FileSystemTransport, StrPath
from cns_bridge.client.in_hand import holding
from cns_bridge.client.policies import addressed_to, dead_letters, default_dead_letter_path
from cns_bridge.protocol.packet import Packet

log = logging.getLogger("cns_bridge.heartbeat")

_REMEMBERED = 100_000


def call(callback: Callable[[Packet], object], packet: Packet) -> None:
    """Nothing here would run a coroutine, so its packet must not pass for handled."""
    with holding(packet):
        result = callback(packet)
    if inspect.iscoroutine(result):
        result.close()
        raise TypeError("the callback is a coroutine function; serve it with AsyncAgent")


class HeartbeatPoller:
    """Calls `callback` once for each packet id, and removes the packet when the callback returns.

    It takes mail addressed to `agent_id`, or with `filter_origin` mail that came from it. A packet whose
    callback raises goes to `dead_letter_path`, or is dropped if that is False. Arrivals wake the poller
    at once; `interval` is the longest that it goes without looking.
    """

    def __init__(
        self,
        transport: FileSystemTransport,
        agent_id: str,
        callback: Callable[[Packet], object],
        interval: float = 1.0,
        filter_origin: bool = False,
        dead_letter_path: StrPath | bool | None = None,
        *,
        reader: Reader | None = None,
    ) -> None:
        self.transport, self.agent_id, self.callback = transport, agent_id, callback
        self.interval, self.filter_origin = interval, filter_origin
        self.dead_letter_path: Path | None = None
        if dead_letter_path is None or dead_letter_path is True:
            self.dead_letter_path = default_dead_letter_path(transport)
        elif dead_letter_path is not False:
            self.dead_letter_path = Path(dead_letter_path).expanduser()
            self.dead_letter_path.parent.mkdir(parents=True, exist_ok=True)
        self._reader = reader or transport.reader(self._policy())
        self._seen: OrderedDict[tuple[str, str], None] = OrderedDict()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> Self:
        if not self.is_running() or self._stopping.is_set():
            self._stopping = threading.Event()
            self._thread = threading.Thread(
                target=self._run, args=(self._stopping,), name=f"cns-{self.agent_id}", daemon=True
            )
            self._thread.start()
        return self

    def stop(self, timeout: float | None = None) -> None:
        """Waits, for up to `timeout` seconds, until a callback in progress has returned."""
        self._stopping.set()
        self._reader.wake()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join(timeout)

    def is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def reset_seen(self) -> None:
        """Forgets which ids were delivered, so that they can be delivered again."""
        self._seen = OrderedDict()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *error: object) -> None:
        self.stop()

    def _policy(self) -> Policy:
        name, path = self.agent_id.lower(), self.dead_letter_path
        return Policy(
            (lambda header: header.origin_id.lower() == name) if self.filter_origin else addressed_to(name),
            agent=name,
            dead=dead_letters(self.transport, path) if path else None,
        )

    def _run(self, stopping: threading.Event) -> None:
        try:
            while not stopping.is_set():
                try:
                    if claim := self._reader.claim(0) or self._reader.claim(
                        max(self.interval, 0.01), stopping.is_set
                    ):
                        self._deliver(claim)
                except Exception:
                    log.exception("%s could not read its inbox", self.agent_id)
                    stopping.wait(max(self.interval, 0.5))
        finally:
            self._reader.close()

    def _deliver(self, claim: Claim) -> None:
        header, seen = claim.packet.header, self._seen
        key = header.origin_id, header.packet_id
        try:
            if key not in seen:
                call(self.callback, claim.packet)
                seen[key] = None
            claim.finish()
        except BaseException as error:
            if stops_the_program(error):
                claim.release()
                raise
            log.exception("%s failed on packet %r", self.agent_id, header.packet_id)
            claim.fail(f"the handler raised {type(error).__name__}: {error}")
        if len(seen) > _REMEMBERED:
            seen.popitem(last=False)
