"""Runs the notify command for mail that reaches a person: at once, and then at most once an interval.

A critical packet ends the interval, and does not wait for a run in progress either.
"""

import logging
import threading
from pathlib import Path

from cns_bridge.protocol.enums import Priority
from cns_bridge.protocol.names import NOTIFY_COMMAND
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.text import one_line
from cns_bridge.runtime.metrics import Metrics
from cns_bridge.runtime.settings.escalator import EscalatorSettings
from cns_bridge.runtime.workers.process import run_command

log = logging.getLogger(__name__)

_LISTED = 10
_TIMEOUT = 30.0
_MOST_RUNNING = 4

Backlog = tuple[int, list[str], float]


class Notifier:
    """`backlog` is what to hand to the next one after a restart: the count, the lines, and the last run.

    That time is 0 while a run is due at once.
    """

    def __init__(
        self, settings: EscalatorSettings, home: Path, metrics: Metrics, backlog: Backlog | None
    ) -> None:
        self.command, self._every, self._home = settings.notify, settings.notify_every, home
        self._count, self._lines, self._ran = backlog or (0, [], 0.0)
        self._threads: list[threading.Thread] = []
        self._closed = threading.Event()
        self._runs = metrics.counters(
            "notify_runs_total", "Runs of the notify command.", "outcome", ("done", "failed")
        )

    @property
    def backlog(self) -> Backlog:
        return self._count, list(self._lines), self._ran

    def add(self, packet: Packet) -> None:
        header, data = packet.header, packet.body.data
        sender = header.origin_id
        if packet.is_loose:
            sender += " (unverified)"
        elif sender == "escalator":
            sender = str(data.get("asker") or data.get("sender") or sender)
        self._count += 1
        line = f"{header.packet_id[:8]} {header.intent} from {sender}: {packet.body.message[:800]}"
        if header.priority == Priority.CRITICAL:
            self._lines.insert(0, one_line(line, 200))
            self._ran = 0.0
        else:
            self._lines.append(one_line(line, 200))
        del self._lines[_LISTED:]

    def withdraw(self, packet_id: str) -> None:
        """Leaves out a packet that was cancelled before the command could be run."""
        start = one_line(packet_id[:8]) + " "
        if line := next((line for line in self._lines if line.startswith(start)), None):
            self._lines.remove(line)
            self._count -= 1

    def tick(self, now: float) -> None:
        if not (self.command and self._count) or abs(now - self._ran) < self._every:
            return
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        if len(self._threads) >= (1 if self._ran else _MOST_RUNNING):
            return
        more = self._count - len(self._lines)
        text = "".join(f"{line}\n" for line in self._lines) + (f"and {more:,} more\n" if more else "")
        thread = threading.Thread(target=self._run, args=(self.command, text, self._count), daemon=True)
        self._count, self._lines, self._ran = 0, [], now
        self._threads.append(thread)
        thread.start()

    def let_finish(self) -> None:
        """`close` then leaves a command that is running alone."""
        self._threads = []

    def close(self) -> None:
        if self._threads:
            self._threads[-1].join(1.0)
            self._closed.set()
        for thread in self._threads:
            thread.join(1.0)

    def _run(self, command: list[str], text: str, count: int) -> None:
        try:
            outcome = run_command(
                command,
                text.encode(errors="replace"),
                timeout=_TIMEOUT,
                max_output=1 << 20,
                environment={
                    "CNS_HOME": str(self._home),
                    "CNS_AGENT": NOTIFY_COMMAND,
                    "CNS_COUNT": str(count),
                },
                cancel=self._closed.is_set,
            )
            problem = outcome.reason if outcome.problem else ""
        except OSError as error:
            problem = str(error)
        if problem:
            log.warning("the notify command failed: %s", problem)
        self._runs["failed" if problem else "done"].inc()
