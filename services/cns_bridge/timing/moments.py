"""Reads a moment in time, however a packet, a file or a person gives it, and writes one for a person."""

import re
import time
from datetime import UTC, datetime

Moment = datetime | str | float

# Since 1970, in seconds, milliseconds, microseconds or nanoseconds. Eight digits are a date.
_EPOCH = re.compile(r"([0-9]{9,11}|[0-9]{13}|[0-9]{16}|[0-9]{19})(\.[0-9]*)?")
_UTC_IN_LETTERS = re.compile(r" ?(UTC|GMT|Z)$", re.IGNORECASE)


def to_datetime(moment: Moment) -> datetime:
    """An aware datetime from one, from seconds since 1970, or from text. No zone means UTC.

    The text is ISO 8601, a date as e-mail and HTTP write it, or a count since 1970. Other text raises ValueError.
    """
    if isinstance(moment, str):
        moment = _read(moment)
    if isinstance(moment, int | float):
        return datetime.fromtimestamp(moment, UTC)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def seconds_or(text: str, default: float) -> float:
    """The moment in seconds since 1970, or `default`. For a packet's timestamp, where a sender may put any text."""
    try:
        return to_datetime(text).timestamp()
    except (ValueError, OverflowError):
        return default


def local_time(seconds: float, *, date: bool = True) -> str:
    """By this machine's clock, with its zone."""
    form = "%Y-%m-%d %H:%M:%S %Z" if date else "%H:%M:%S %Z"
    return time.strftime(form, time.localtime(seconds))


def _read(text: str) -> datetime | float:
    if _EPOCH.fullmatch(text):
        seconds = float(text)
        while seconds > 1e11:
            seconds /= 1000
        return seconds
    if text[:4].isdigit():
        return datetime.fromisoformat(_UTC_IN_LETTERS.sub("+00:00", text))
    return _read_mail_date(text)


def _read_mail_date(text: str) -> datetime:
    from email.utils import parsedate_to_datetime  # slow to import

    try:
        moment = parsedate_to_datetime(text)
    except OverflowError:
        raise ValueError(f"{text!r:.60} is out of range") from None
    if moment.tzinfo is None and text[-1].isalpha():  # such as PM or CET, which the library passes over
        raise ValueError(f"{text!r:.60} ends in no known zone")
    return moment
