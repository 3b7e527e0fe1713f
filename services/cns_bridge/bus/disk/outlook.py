"""The disk as it is now, what has grown on it and when it will be full: as figures, and in words."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from math import inf
from typing import Any, NamedTuple, Self

from cns_bridge.bus.disk.forecast import DAY, Forecast, Room, Sample, forecast
from cns_bridge.bus.disk.usage import Holding
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal.budget import Budget, readings_budget
from cns_bridge.bus.journal.frames import segment_path, segments
from cns_bridge.timing.spans import rough_span

WARN_WITHIN = 8 * DAY  # so that a week is left, though the forecast is a little late
_LOW_SHARE, _LOW_BYTES, _LOW_INODES = (
    0.1,
    250_000_000,
    10_000,
)  # low is under the share, and under the number too
_NOT_WORTH_A_DATE = 365 * DAY
_LEAST_GROWTH = 100_000  # bytes; less is the coming and going of an idle bus
_MOST_NAMED = 3


class Shortage(IntEnum):
    NONE = 0
    WITHIN_A_WEEK = 1
    WITHIN_A_DAY = 2


class Disk(NamedTuple):
    """The journal's filesystem. `inodes` is 0 if it has no fixed number."""

    free_bytes: int
    size_bytes: int
    free_inodes: int
    inodes: int
    readings: Budget

    @classmethod
    def of(cls, home: Home, max_readings_bytes: int | None) -> Self:
        found = os.statvfs(home.journal)
        free, size = found.f_bavail * found.f_frsize, found.f_blocks * found.f_frsize
        return cls(free, size, found.f_favail, found.f_files, readings_budget(home, max_readings_bytes))

    @property
    def room(self) -> Room:
        limit, used = self.readings
        for_readings = max(0, limit - used) if limit else inf
        return Room(self.free_bytes, self.free_inodes if self.inodes else inf, for_readings)

    @property
    def is_low_on_space(self) -> bool:
        return self.free_bytes < min(_LOW_SHARE * self.size_bytes, _LOW_BYTES)

    @property
    def is_low_on_inodes(self) -> bool:
        return self.free_inodes < min(_LOW_SHARE * self.inodes, _LOW_INODES)


def sample_of(home: Home, time: float, disk: Disk, holdings: dict[str, Holding]) -> Sample:
    """The journal's open segment counts as free: it is compressed when it is full, and only then budgeted."""
    free = disk.free_bytes
    with suppress(FileNotFoundError):
        for newest in segments(home.journal)[-1:]:
            free += segment_path(home.journal, newest).stat().st_size
    parts = {part: holding.bytes for part, holding in holdings.items()}
    return Sample(time, free, disk.free_inodes, disk.readings.used, parts)


@dataclass(frozen=True)
class Outlook:
    """`grown` has the bytes that each part has gained in the last `grown_in` seconds of running, up to about a day.

    `grown_outside` is what else has taken room on the disk meanwhile.
    """

    disk: Disk
    holdings: dict[str, Holding]
    forecast: Forecast
    grown: dict[str, int]
    grown_outside: int
    grown_in: float

    @classmethod
    def of(cls, disk: Disk, holdings: dict[str, Holding], samples: Sequence[Sample]) -> Self:
        grown, outside, span = dict.fromkeys(holdings, 0), 0, 0.0
        if samples:
            last = samples[-1]
            first = next(sample for sample in samples if sample.time >= last.time - DAY)
            grown = {part: holding.bytes - first.parts.get(part, 0) for part, holding in holdings.items()}
            at_home = sum(last.parts.values()) - sum(first.parts.values())
            outside, span = first.free_bytes - last.free_bytes - at_home, last.time - first.time
        return cls(disk, holdings, forecast(samples, disk.room), grown, outside, span)

    @property
    def shortage(self) -> Shortage:
        left = self.forecast.seconds if self.forecast.is_settled else inf
        if left <= DAY or self.disk.is_low_on_space or self.disk.is_low_on_inodes:
            return Shortage.WITHIN_A_DAY
        return Shortage.WITHIN_A_WEEK if left <= WARN_WITHIN else Shortage.NONE

    def to_dict(self) -> dict[str, Any]:
        disk, ahead = self.disk, self.forecast
        is_filling = ahead.seconds < inf
        parts = {
            part: {
                "bytes": one.bytes,
                "files": one.files,
                "grown_bytes": self.grown[part],
                "largest": one.largest,
            }
            for part, one in self.holdings.items()
        }
        return {
            "free_bytes": disk.free_bytes,
            "size_bytes": disk.size_bytes,
            "days_until_full": round(ahead.seconds / DAY, 4) if is_filling else None,
            "runs_out": ahead.runs_out if is_filling else None,
            "settled": ahead.is_settled,
            "basis_seconds": round(ahead.basis),
            "warning": bool(self.shortage),
            "home_bytes": sum(one.bytes for one in self.holdings.values()),
            "home_files": sum(one.files for one in self.holdings.values()),
            "parts": parts,
            "growing": self._growing(),
            "grown_in_seconds": round(self.grown_in),
            "readings_bytes": disk.readings.used,
            "max_readings_bytes": disk.readings.limit,
        }

    def room_in_words(self) -> str:
        disk = self.disk
        words = f"{rough_size(disk.free_bytes)} of {rough_size(disk.size_bytes)} is free"
        if disk.is_low_on_inodes:
            words += f", but only {disk.free_inodes:,} more files can be made"
        elif disk.is_low_on_space:
            words += ", so the disk is nearly full" if disk.free_bytes else ", so the disk is full"
        is_low = disk.is_low_on_inodes or disk.is_low_on_space
        if is_low and not (self.forecast.is_settled and 0 < self.forecast.seconds <= _NOT_WORTH_A_DATE):
            return f"{words}."  # a disk that has no room left to fill looks as if it had stopped filling
        return f"{words}. {self._forecast_in_words()}"

    def holdings_in_words(self) -> str:
        size, files = (
            sum(one.bytes for one in self.holdings.values()),
            sum(one.files for one in self.holdings.values()),
        )
        largest = sorted(self.holdings.items(), key=lambda item: -item[1].bytes)[:_MOST_NAMED]
        named = ", ".join(f"{part_name(part)} {rough_size(holding.bytes)}" for part, holding in largest)
        words = f"The home holds {rough_size(size)} in {files:,} files: {named}."
        limit, used = self.disk.readings
        if limit and used:
            words += f" Readings' history has {rough_size(used)}, "
            words += f"and stops at {rough_size(limit)} while the ledger runs."
        return words

    def growth_in_words(self) -> str:
        """Empty while nothing is known."""
        named = [self._growth_of(part) for part in self._growing()[:_MOST_NAMED]]
        if self.forecast.basis and self.grown_outside > max(_LEAST_GROWTH, sum(self.grown.values())):
            named.insert(0, f"files outside the home +{rough_size(self.grown_outside)}")
        if not self.grown_in:
            return ""
        if not named:
            return f"Nothing has grown in the last {rough_span(self.grown_in)}."
        return f"Growing, in the last {rough_span(self.grown_in)}: {'; '.join(named)}."

    def time_left_in_words(self) -> str:
        """For a disk that is filling."""
        seconds = self.forecast.seconds
        return f"{seconds / DAY:.0f} days" if seconds >= 2 * DAY else rough_span(seconds)

    def _forecast_in_words(self) -> str:
        ahead = self.forecast
        if not ahead.basis:
            return (
                "There is no forecast of the days until it is full before the bus has run for some minutes."
            )
        pace = f"At the pace of the last {rough_span(ahead.basis)}"
        if ahead.seconds > _NOT_WORTH_A_DATE:
            return f"{pace}, it will not be full within a year."
        when = self.time_left_in_words()
        end = "be full" if ahead.runs_out == "space" else "have room for no more files"
        if ahead.is_settled:
            return f"{pace}, it will {end} in {when}."
        return f"{pace}, it would {end} in {when}, but it is too early to tell."

    def _growing(self) -> list[str]:
        """The fastest first."""
        parts = (part for part, grown in self.grown.items() if grown >= _LEAST_GROWTH)
        return sorted(parts, key=lambda part: -self.grown[part])

    def _growth_of(self, part: str) -> str:
        words, largest = f"{part_name(part)} +{rough_size(self.grown[part])}", self.holdings[part].largest
        return f"{words} (most is in {largest})" if largest and part not in ("journal", "logs") else words


def rough_size(size: float) -> str:
    for unit, factor in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if size >= factor:
            return f"{size / factor:.1f} {unit}"
    return f"{size / 1e3:.0f} kB"


def part_name(part: str) -> str:
    return {"unsent": "unsent mail", "services": "services' files"}.get(part, part.replace("_", " "))
