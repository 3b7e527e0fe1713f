"""The text of a packet file: which bytes are signed, and how the signature follows them.

A signature covers either the canonical text of the header and body, or the file as written up to its
last `,"signature":`. In the files that we write these are the same bytes, so the cheap check comes first.
"""

from functools import lru_cache
from typing import Any

from cns_bridge._native import canonical, parser
from cns_bridge._native.signing import Key
from cns_bridge.errors import MalformedError, PacketError, SignatureError
from cns_bridge.protocol.limits import BYTES_CEILING, NESTING_CEILING, Limits
from cns_bridge.protocol.text import decode_text

ALGORITHM = "HMAC-SHA256"
_MARK = b',"signature":'

key_for = lru_cache(maxsize=4096)(Key)


def split(data: bytes, limits: Limits) -> tuple[dict[str, Any], bytes | None]:
    """The JSON object in a packet file, and its as-written text if the signature comes last."""
    limits.check_size(len(data))
    if not data.startswith(b'{"'):
        data = decode_text(data).encode()
    signed, mark, rest = data.rpartition(_MARK)
    rest = rest.rstrip(b" \t\r\n")
    if mark and rest.endswith(b"}"):
        signed += b"}"
        try:
            document = parser.loads(signed, limits.max_nesting)
            document["signature"] = parser.loads(rest[:-1], limits.max_nesting)
        except MalformedError:
            pass  # the mark was inside the data, or more members follow it
        else:
            if len(document) > 1:
                return document, signed
    document = parser.loads(data, limits.max_nesting)
    if not isinstance(document, dict):
        raise PacketError("a packet must be a JSON object with a header and a body")
    return document, None


def canonical_text(document: dict[str, Any]) -> bytes:
    """The canonical text of the header and body as the file has them, unknown fields included."""
    parts = {name: document[name] for name in ("header", "body") if name in document}
    return canonical.dumps(parts, NESTING_CEILING, BYTES_CEILING)


def check(document: dict[str, Any], as_written: bytes | None, value: str, algorithm: str, key: Key) -> None:
    """Raises SignatureError unless `value` signs either text."""
    if not value:
        raise SignatureError("the packet is not signed")
    if algorithm != ALGORITHM:
        raise SignatureError(f"the signature's algorithm is {algorithm!r:.40}, not {ALGORITHM}")
    if not (as_written and key.verify(as_written, value)) and not key.verify(canonical_text(document), value):
        raise SignatureError("the signature does not match: wrong key, or the packet changed after signing")


def join(payload: bytes, value: str, key_id: str, algorithm: str = ALGORITHM) -> bytes:
    """The file for a canonical payload and its signature."""
    return canonical.join(payload, value, key_id, algorithm)
