"""The one service loop: it owns the lock, the signals, the logs, the metrics, reloads and the back-off."""

import gc
import logging
import os
import resource
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pkgutil import resolve_name

from cns_bridge.bus.fs import losses
from cns_bridge.bus.fs.database import DamagedError
from cns_bridge.bus.fs.named_errors import is_corruption
from cns_bridge.bus.home import Home
from cns_bridge.errors import CnsError
from cns_bridge.runtime import pauses, roster
from cns_bridge.runtime.logs import adjust_logging, start_logging
from cns_bridge.runtime.reloads.requests import LOOK_EVERY, LiveSettings
from cns_bridge.runtime.service import DISK_ERRORS, Context, Service
from cns_bridge.runtime.settings import Settings

log = logging.getLogger(__name__)

_REPORT_EVERY = 4.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_ORPHAN_GRACE = 4.0
_IN_THE_BACKGROUND = ("ledger", "guardian")  # they follow the journal, and must not slow what they follow


class Runner:
    """Runs one service in this process until SIGTERM or SIGINT, or until its home is gone.

    `spare` are the settings to run on if cns.toml has a fault.
    """

    def __init__(self, home: Home, name: str, spare: Settings | None = None) -> None:
        self._live = LiveSettings(home, spare)
        home.settings = self._live.settings  # nothing in this process reads the file for itself
        self._context = Context(name, home, self._live.settings)
        self._service: Service | None = None
        metrics = self._context.metrics
        self._progress = time.time()
        self._is_published = self._echo = False
        self._metrics_url = ""
        self._faults = metrics.counter(
            "service_faults_total", "Disk errors after which the service started afresh."
        )
        metrics.gauge("last_progress_timestamp_seconds", "When the service's loop last turned.").set_function(
            lambda: self._progress
        )

    def run(self, *, echo: bool, parent_gone: Callable[[], object] | None = None) -> None:
        """`parent_gone` blocks for as long as the supervisor lives; the service ends when it returns."""
        context, self._echo = self._context, echo
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.stop())
        if parent_gone:
            threading.Thread(target=self._follow_parent, args=(parent_gone,), daemon=True).start()
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):  # macOS reports no hard limit, yet may refuse more than OPEN_MAX
            most = max(soft, 10_240) if hard == resource.RLIM_INFINITY else hard
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
        if context.name in _IN_THE_BACKGROUND:
            context.priority.lower()
        with roster.sole_copy(context.home, context.name) as self._hold, self._noting_failure():
            start_logging(context.home, context.name, context.settings.logs, echo=echo)
            if self._live.spoilt:
                log.warning("running on the settings that were last applied, since %s", self._live.spoilt)
            ended = threading.Event()
            watch = threading.Thread(target=self._watch, args=(ended,), daemon=True)
            watch.start()
            try:
                self._metrics_url = context.metrics.serve(context.settings.metrics.ports.get(context.name, 0))
                self._loop()
            except Exception as error:
                log.error("stopping: %s", error, exc_info=not isinstance(error, (ValueError, CnsError)))
                raise
            finally:
                ended.set()
                watch.join()
            log.info("stopped")

    def stop(self) -> None:
        # On a thread: a signal handler must not take a lock that the interrupted code may hold.
        threading.Thread(target=self._stop, daemon=True).start()

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            is_explained = isinstance(error, (CnsError, OSError))
            why = str(error) if is_explained else f"{type(error).__name__}: {error}"
            if not self._hold.why_lost():
                roster.note_failure(self._context.home, self._context.name, why)
            raise

    def _stop(self) -> None:
        self._context.stopping.set()
        self._wake()

    def _wake(self) -> None:
        if service := self._service:
            with suppress(OSError):  # it may be closing
                service.wake()

    def _follow_parent(self, parent_gone: Callable[[], object]) -> None:
        parent_gone()
        log.warning("the supervisor is gone")
        self._stop()
        time.sleep(_ORPHAN_GRACE)
        os._exit(1)

    def _watch(self, ended: threading.Event) -> None:
        while not ended.wait(LOOK_EVERY):
            self._end_if_homeless()
            if self._live.is_asked() or pauses.is_wanted(self._context.home, self._context.name):
                self._wake()

    def _end_if_homeless(self) -> None:
        """Ends as if killed, which loses nothing: an orderly close would write to whatever now has the path."""
        if why := self._hold.why_lost():
            log.error("stopping: %s", why)
            if not self._echo:
                with suppress(OSError):
                    print(f"{self._context.name}: {why}", file=sys.stderr, flush=True)
            os._exit(1)

    def _loop(self) -> None:
        stopping, pause = self._context.stopping, _FIRST_PAUSE
        while not stopping.is_set() and self._is_wanted():
            began = time.monotonic()
            self._publish()
            try:
                with pauses.at_work(self._context.home, self._context.name, stopping) as has_files:
                    if has_files:
                        self._serve()
            except DISK_ERRORS as error:
                pause = _FIRST_PAUSE if time.monotonic() - began > 10 else min(2 * pause, _LONGEST_PAUSE)
                log.error("starting afresh in %.1f s, after: %s", pause, error)
                self._faults.inc()
                with suppress(OSError):
                    self._report(str(error))
                stopping.wait(pause)

    def _serve(self) -> None:
        try:
            if not self._live.follow(self._apply):
                self._build()
            self._turn()
        except Exception as error:
            time.sleep(_FIRST_PAUSE)  # the whole home may be going, and closing would get in the way
            if is_corruption(error):
                raise DamagedError(str(error)) from None
            raise
        finally:
            self._close()

    def _build(self) -> None:
        self._end_if_homeless()
        self._service = resolve_name(roster.class_of(self._context.name))(self._context)
        self._context.inherited.clear()
        gc.freeze()  # what start-up built stays, so the collector need not walk it again
        log.info("ready, as pid %d, with metrics at %s", os.getpid(), self._metrics_url)

    def _close(self) -> None:
        self._end_if_homeless()
        service, self._service = self._service, None
        gc.unfreeze()
        if service:
            service.close()

    def _apply(self, settings: Settings) -> None:
        context = self._context = replace(self._context, settings=settings)
        context.home.settings = settings
        adjust_logging(settings.logs)
        if not self._is_wanted():
            context.stopping.set()
        elif not (self._service and self._service.reload(context)):
            if self._service:
                context.inherited.update(self._service.hand_over())
            self._close()
            self._build()

    def _is_wanted(self) -> bool:
        context = self._context
        is_optional = context.name in roster.OPTIONAL
        if is_optional and context.name not in roster.wanted(context.home, context.settings):
            log.info("it is not configured, so it has nothing to do")
            roster.withdraw(context.home, context.name)
            return False
        return True

    def _publish(self) -> None:
        """On a full disk the service runs unpublished, and this is tried again."""
        if not self._is_published:
            with suppress(OSError):
                roster.publish(self._context.home, self._context.name, self._metrics_url)
                self._is_published = True

    def _report(self, error: str | None = None) -> None:
        context = self._context
        roster.report(context.home, context.name, self._metrics_url, error, asdict(self._live.answer))

    def _turn(self) -> None:
        context = self._context
        reported = looked = 0.0
        while self._service and not context.stopping.is_set():
            self._progress = time.time()
            if abs(self._progress - reported) >= _REPORT_EVERY:
                self._publish()
                with suppress(OSError):  # a full disk must not stop the work that could free it
                    if reported:
                        roster.touch(context.home, context.name)
                        roster.forget_failures(context.home, [context.name])
                    else:
                        self._report()
                    reported = self._progress
            if abs(self._progress - looked) >= LOOK_EVERY / 2:
                looked = self._progress
                losses.check()
                if self._live.follow(self._apply):
                    reported = 0.0
                    continue
                if pauses.is_wanted(context.home, context.name) and self._service.may_pause():
                    log.info("pausing, while another process works on its files")
                    context.inherited.update(self._service.hand_over())
                    return
            self._service.step()
