"""Packet ids and timestamps. The uuid module is avoided: it is slow to import and to call."""

from hashlib import sha256

from cns_bridge._native.stamps import new_id, now_iso

__all__ = ["derived_id", "new_id", "now_iso"]


def derived_id(*parts: str | bytes) -> str:
    """A UUID (version 8) that is always the same for the same parts, so that a retry is routed once."""
    digest = sha256()
    for part in parts:
        raw = part.encode("utf-8", "surrogatepass") if isinstance(part, str) else part
        digest.update(b"%d:" % len(raw))
        digest.update(raw)
    digits = digest.hexdigest()
    variant = "89ab"[int(digits[16], 16) & 3]
    return f"{digits[:8]}-{digits[8:12]}-8{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:32]}"
