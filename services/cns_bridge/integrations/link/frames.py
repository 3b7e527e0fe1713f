"""What passes through the broker: an HMAC under the pair's key, then a frame in MessagePack.

The HMAC also covers the subject, which names the pair and the direction, so a frame is good nowhere else.
"""

import hmac
from collections.abc import Iterable
from typing import NamedTuple

import msgpack

_MAC_BYTES = 32
_CONTEXT = b"cns/link/v1\0"


class Open(NamedTuple):
    """Asks for a ticket. `clock` is the sender's."""

    session: bytes
    clock: float


class Grant(NamedTuple):
    """From now on the receiver takes only frames with this ticket. `clock` is its own."""

    session: bytes
    asked: float
    ticket: bytes
    clock: float


class Piece(NamedTuple):
    """Part of a parcel of packets."""

    ticket: bytes
    number: int
    is_last: bool
    content: bytes


class News(NamedTuple):
    """Says which of the exported agents are online, and keeps a quiet session in use."""

    ticket: bytes
    number: int
    agents: dict[str, bool]


class Ack(NamedTuple):
    """`received` frames came in order, and the first `settled` parcels are in the journal, but for `refused`.

    That lists the parcel, the packet's place in it, and the reason, for as far back as a window reaches.
    """

    ticket: bytes
    received: int
    settled: int
    refused: list[tuple[int, int, str]]
    clock: float


Frame = Open | Grant | Piece | News | Ack
_KINDS: tuple[type[Frame], ...] = (Open, Grant, Piece, News, Ack)


def seal(frame: Frame, subject: str, secret: str) -> bytes:
    content = pack([_KINDS.index(type(frame)), *frame])
    return _mac(secret, subject, content) + content


def signer(data: bytes, subject: str, secrets: Iterable[str]) -> str | None:
    """The secret that sealed it, if any did."""
    mac, content = data[:_MAC_BYTES], data[_MAC_BYTES:]
    return next((one for one in secrets if hmac.compare_digest(mac, _mac(one, subject, content))), None)


def read(data: bytes) -> Frame:
    """For a frame that has a `signer`. Raises ValueError. Fields that a later release adds are passed over."""
    try:
        kind, *fields = msgpack.unpackb(data[_MAC_BYTES:], unicode_errors="surrogatepass")
        shape = _KINDS[int(kind)]
        return shape(*fields[: len(shape._fields)])
    except (TypeError, IndexError) as error:
        raise ValueError(f"it is no frame: {error}") from None


def pack(value: object) -> bytes:
    return msgpack.packb(value, unicode_errors="surrogatepass")


def _mac(secret: str, subject: str, content: bytes) -> bytes:
    return hmac.digest(secret.encode(), b"%b%b\0%b" % (_CONTEXT, subject.encode(), content), "sha256")
