"""Whether traffic carries something (cargo), or only says that something arrived (receipts)."""

import re
from collections.abc import Sequence

from cns_bridge.protocol.enums import Intent

_RECEIPT = re.compile(
    r"(?<![a-z])(acks?|acked|acknowledge[a-z]*|acknowledgments?|heartbeats?|echo|receipt)(?![a-z])"
)
_KNOWN = frozenset(intent.value for intent in Intent)
# Chinese and Japanese have no spaces, and about two characters to a word.
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|\w[^\s\u3040-\u9fff]*")
_CLEAR_FROM = 0.25


def classify_handshake(intent: str | None, text: str | None = "") -> str:
    """Gives "receipt" or "cargo". The text decides only when the intent is unknown."""
    intent = str(intent or "").strip().lower()
    if _RECEIPT.search(intent):
        return "receipt"
    return "cargo" if intent in _KNOWN or len(_WORD.findall((text or "")[:1000])) >= 3 else "receipt"


def balance(is_cargo: Sequence[bool]) -> float:
    """(cargo - receipts) / all, or 0 for no traffic."""
    return (2 * sum(is_cargo) - len(is_cargo)) / len(is_cargo) if is_cargo else 0.0


def kind_of(is_cargo: Sequence[bool]) -> str:
    if not is_cargo:
        return "silent"
    value = balance(is_cargo)
    return "mixed" if abs(value) <= _CLEAR_FROM else "cargo" if value > 0 else "receipt"
