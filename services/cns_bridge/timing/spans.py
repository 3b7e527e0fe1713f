"""A span of time as people write it, in a flag or a setting: `90`, `5m`, `2h`, `1h30m`."""

import re
from typing import Annotated

# The type of a setting that takes a number of seconds, or a span in quotes.
Seconds = Annotated[float, "span"]

WANTED = "a number of seconds, or a span such as 90s, 5m, 2h or 1d"
_UNITS = {"w": 604800.0, "d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_PART = r"([0-9]{1,12}(?:\.[0-9]{1,12})?|\.[0-9]{1,12}) ?(ms|[wdhms]) ?"


def parse_span(text: str) -> float:
    """Seconds, from 0 up. Raises ValueError. A capital M is refused, since it may mean months."""
    try:
        seconds = float(text)
    except ValueError:
        whole = re.fullmatch(f"(?:{_PART}){{1,6}}", text.strip())
        seconds = sum(float(n) * _UNITS[unit] for n, unit in re.findall(_PART, text)) if whole else -1.0
    if not seconds >= 0:
        raise ValueError(f"{text!r:.60} is not a span of time from 0 up; give {WANTED}")
    return seconds


def format_span(seconds: float) -> str:
    """To two units, in a form that `parse_span` reads."""
    if seconds < 59.5:
        return f"{seconds:.2g}s" if 0.01 <= seconds < 10 else f"{seconds:.0f}s"
    minutes, secs = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [(hours // 24, "d"), (hours % 24, "h"), (minutes, "m"), (secs, "s")]
    first = next(index for index, (count, _) in enumerate(parts) if count)
    return "".join(f"{count}{unit}" for count, unit in parts[first : first + 2] if count)


def rough_span(seconds: float) -> str:
    """To one unit, for a glance: `45 s`, `90 min`, `3 d`."""
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
