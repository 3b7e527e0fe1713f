"""Samples the disk, shows the outlook as metrics, and tells `human` before the disk is full."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from math import inf

from cns_bridge.bus.disk.forecast import DAY, thinned
from cns_bridge.bus.disk.outlook import Disk, Outlook, Shortage, sample_of
from cns_bridge.bus.disk.trend import Trend, Warned
from cns_bridge.bus.disk.usage import PARTS, Holding, Survey
from cns_bridge.client.connection import BusAgent
from cns_bridge.contracts.schemas import DISK_SCHEMA
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.names import HUMAN
from cns_bridge.runtime.metrics import Metrics

log = logging.getLogger(__name__)

_SAMPLE_EVERY = 10.0
_SLICE = 0.02  # of measuring, for each call
_REST_PER_SECOND = 300  # of the processor's time, so that a large home is measured less often
_SAVE_EVERY, _SAVE_AFTER_CHANGE = 900.0, 0.005  # seconds; and a share of the free space
_SHORTAGE_ENDS_AFTER = 2 * DAY
_ADVICE = "On a full disk no mail moves and no reflex fires. See 'cns status'."


class DiskWatch:
    """A shortage is told once, and once more when under a day is left.

    It is over when the free space has doubled, or after two days with no sign of it.
    """

    def __init__(self, agent: BusAgent, metrics: Metrics, max_readings_bytes: int | None) -> None:
        self._agent, self._home, self.max_readings_bytes = agent, agent.home, max_readings_bytes
        self._trend = Trend.read(self._home)
        self._saved = self._trend.samples[-1] if self._trend.samples else None
        # Its time goes on from the last sample. What the disk gained meanwhile is one burst.
        self._origin = time.monotonic() - (self._saved.time + _SAMPLE_EVERY if self._saved else 0.0)
        self._due, self._cost = 0.0, 0.0
        self._survey = Survey(self._home)
        self._steps: Iterator[None] = self._survey.steps()
        self._meters = _Meters(metrics)

    def tend(self) -> None:
        """Does a slice of the work, if any is due."""
        if time.monotonic() < self._due or not self._measure_on():
            return
        holdings, rest = self._survey.holdings, max(_SAMPLE_EVERY, self._cost * _REST_PER_SECOND)
        self._survey = Survey(self._home)
        self._steps = self._survey.steps()
        self._due, self._cost = time.monotonic() + rest, 0.0
        try:
            self._take_sample(holdings)
        except OSError as error:  # the poller's other work goes on, and so do the samples in memory
            log.warning("cannot keep the disk's forecast: %s", error)

    def close(self) -> None:
        if self._trend.samples and self._trend.samples[-1] is not self._saved:
            with suppress(OSError):
                self._save()

    def _measure_on(self) -> bool:
        """Says whether the survey is whole."""
        began, stop, is_whole = time.thread_time(), time.monotonic() + _SLICE, True
        for _ in self._steps:
            if time.monotonic() >= stop:
                is_whole = False
                break
        self._cost += time.thread_time() - began
        return is_whole

    def _take_sample(self, holdings: dict[str, Holding]) -> None:
        trend, disk = self._trend, Disk.of(self._home, self.max_readings_bytes)
        now = round(time.monotonic() - self._origin, 3)
        trend.samples = thinned([*trend.samples, sample_of(self._home, now, disk, holdings)])
        outlook = Outlook.of(disk, holdings, trend.samples)
        self._meters.show(outlook)
        self._warn(outlook, now)
        if self._is_worth_saving():
            self._save()

    def _warn(self, outlook: Outlook, now: float) -> None:
        warned, shortage, free = self._trend.warned, outlook.shortage, outlook.disk.free_bytes
        if shortage:
            warned.last_short_at = now
        elif warned.level and (
            free > 2 * warned.free_bytes or now > warned.last_short_at + _SHORTAGE_ENDS_AFTER
        ):
            self._trend.warned = Warned()
            self._save()
        if shortage <= warned.level:
            return
        with suppress(OSError):  # the alert's id should be on record first, but the alert matters more
            self._save()
        self._tell(outlook, shortage)
        warned.level, warned.free_bytes = shortage, free
        self._save()

    def _tell(self, outlook: Outlook, shortage: Shortage) -> None:
        sentences = outlook.room_in_words(), outlook.growth_in_words(), outlook.holdings_in_words(), _ADVICE
        message = " ".join(["The bus's disk is filling:", *filter(None, sentences)])
        figures = {key: value for key, value in outlook.to_dict().items() if key != "parts"}
        alert_id = derived_id("poller", "disk", self._trend.warned.id, shortage.name)
        self._agent.send(
            Intent.ALERT,
            figures,
            message,
            destination_id=HUMAN,
            schema=DISK_SCHEMA,
            packet_id=alert_id,
        )
        log.warning("%s", message)

    def _is_worth_saving(self) -> bool:
        """Seldom, to spare flash. A kill costs only the samples since."""
        saved, first, last = self._saved, self._trend.samples[0], self._trend.samples[-1]
        if saved is None or last.time - saved.time >= min(_SAVE_EVERY, (last.time - first.time) / 8):
            return True
        return abs(last.free_bytes - saved.free_bytes) > _SAVE_AFTER_CHANGE * saved.free_bytes

    def _save(self) -> None:
        self._trend.write(self._home)
        self._saved = self._trend.samples[-1]


class _Meters:
    def __init__(self, metrics: Metrics) -> None:
        self._bytes = metrics.gauges("home_bytes", "Room that each part of the home takes.", "part", PARTS)
        self._files = metrics.gauges("home_files", "Files in each part of the home.", "part", PARTS)
        self._grown = metrics.gauges(
            "home_grown_bytes", "What each part has gained in the last day of running.", "part", PARTS
        )
        self._full_in = metrics.gauge(
            "disk_full_in_seconds", "Until the disk has no more space or inodes; +Inf if it is not filling."
        )
        self._full_in.set(inf)
        self._settled = metrics.gauge(
            "disk_forecast_settled", "1 if the growth has lasted long enough for the forecast to be believed."
        )
        self._settled.set(0)

    def show(self, outlook: Outlook) -> None:
        for part, holding in outlook.holdings.items():
            self._bytes[part].set(holding.bytes)
            self._files[part].set(holding.files)
            self._grown[part].set(outlook.grown[part])
        self._full_in.set(outlook.forecast.seconds)
        self._settled.set(outlook.forecast.is_settled)
