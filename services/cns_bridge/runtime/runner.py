"""The one service loop: it owns the lock, the signals, the logs, the metrics and the back-off."""

import gc
import logging
import os
import resource
import signal
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pkgutil import resolve_name

from cns_bridge.bus.home import Home
from cns_bridge.runtime import roster
from cns_bridge.runtime.logs import start_logging
from cns_bridge.runtime.service import DISK_ERRORS, Context, Service
from cns_bridge.runtime.settings import settings_of

log = logging.getLogger(__name__)

_REPORT_EVERY = 4.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_ORPHAN_GRACE = 4.0
_IN_THE_BACKGROUND = ("ledger", "guardian")  # they follow the journal, and must not slow what they follow


class Runner:
    """Runs one service in this process until SIGTERM or SIGINT."""

    def __init__(self, home: Home, name: str) -> None:
        self._context = Context(name, home, settings_of(home))
        self._service: Service | None = None
        metrics = self._context.metrics
        self._progress = time.time()
        self._is_published = False
        self._faults = metrics.counter(
            "service_faults_total", "Disk errors after which the service started afresh."
        )
        metrics.gauge("last_progress_timestamp_seconds", "When the service's loop last turned.").set_function(
            lambda: self._progress
        )

    def run(self, *, echo: bool, parent_gone: Callable[[], object] | None = None) -> None:
        """`parent_gone` blocks for as long as the supervisor lives; the service ends when it returns."""
        context = self._context
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.stop())
        if parent_gone:
            threading.Thread(target=self._follow_parent, args=(parent_gone,), daemon=True).start()
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):  # macOS reports no hard limit, yet may refuse more than OPEN_MAX
            most = max(soft, 10_240) if hard == resource.RLIM_INFINITY else hard
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
        if context.name in _IN_THE_BACKGROUND:
            os.nice(10)
        with roster.sole_copy(context.home, context.name):
            start_logging(context.home, context.name, context.settings.logs, echo=echo)
            try:
                self._loop(context.metrics.serve(context.settings.metrics.ports.get(context.name, 0)))
            except Exception as error:
                log.error("stopping: %s", error, exc_info=not isinstance(error, ValueError))
                raise
            log.info("stopped")

    def stop(self) -> None:
        # On a thread: a signal handler must not take a lock that the interrupted code may hold.
        threading.Thread(target=self._stop, daemon=True).start()

    def _stop(self) -> None:
        self._context.stopping.set()
        if service := self._service:
            service.wake()

    def _follow_parent(self, parent_gone: Callable[[], object]) -> None:
        parent_gone()
        log.warning("the supervisor is gone")
        self._stop()
        time.sleep(_ORPHAN_GRACE)
        os._exit(1)

    def _loop(self, metrics_url: str) -> None:
        context = self._context
        build = resolve_name(roster.SERVICE_CLASSES[context.name])
        pause = _FIRST_PAUSE
        while not context.stopping.is_set():
            began = time.monotonic()
            self._publish(metrics_url)
            try:
                with closing(build(context)) as self._service:
                    gc.freeze()  # what start-up built stays, so the collector need not walk it again
                    log.info("ready, as pid %d, with metrics at %s", os.getpid(), metrics_url)
                    self._turn(self._service, metrics_url)
            except DISK_ERRORS as error:
                gc.unfreeze()
                pause = _FIRST_PAUSE if time.monotonic() - began > 10 else min(2 * pause, _LONGEST_PAUSE)
                log.error("starting afresh in %.1f s, after: %s", pause, error)
                self._faults.inc()
                with suppress(OSError):
                    roster.report(context.home, context.name, metrics_url, str(error))
                context.stopping.wait(pause)

    def _publish(self, metrics_url: str) -> None:
        """On a full disk the service runs unpublished, and this is tried again."""
        if not self._is_published:
            with suppress(OSError):
                roster.publish(self._context.home, self._context.name, metrics_url)
                self._is_published = True

    def _turn(self, service: Service, metrics_url: str) -> None:
        context = self._context
        reported = 0.0
        while not context.stopping.is_set():
            self._progress = time.time()
            if abs(self._progress - reported) >= _REPORT_EVERY:
                self._publish(metrics_url)
                with suppress(OSError):  # a full disk must not stop the work that could free it
                    if reported:
                        roster.touch(context.home, context.name)
                    else:
                        roster.report(context.home, context.name, metrics_url)
                    reported = self._progress
            service.step()
