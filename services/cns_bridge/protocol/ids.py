"""Packet ids and timestamps. The uuid module is avoided: it is slow to import and to call."""

import os
from datetime import UTC, datetime
from hashlib import sha256


def new_id() -> str:
    """A random UUID (version 4)."""
    return _uuid(os.urandom(16).hex(), "4")


def derived_id(*parts: str | bytes) -> str:
    """A UUID (version 8) that is always the same for the same parts, so that a retry is routed once."""
    digest = sha256()
    for part in parts:
        raw = part.encode("utf-8", "surrogatepass") if isinstance(part, str) else part
        digest.update(b"%d:" % len(raw))
        digest.update(raw)
    return _uuid(digest.hexdigest(), "8")


def _uuid(digits: str, version: str) -> str:
    variant = "89ab"[int(digits[16], 16) & 3]
    return f"{digits[:8]}-{digits[8:12]}-{version}{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:32]}"


def now_iso() -> str:
    return datetime.now(UTC).isoformat()


def to_datetime(moment: datetime | str | float) -> datetime:
    """An aware datetime from one, from ISO 8601 text or from epoch seconds. No zone means UTC."""
    if isinstance(moment, int | float):
        return datetime.fromtimestamp(moment, UTC)
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
