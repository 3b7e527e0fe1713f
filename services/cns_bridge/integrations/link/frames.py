"""What passes through the broker: an HMAC under the pair's key, then a frame in MessagePack.

The HMAC also covers the subject, which names the pair and the direction, so a frame is good nowhere else.
"""

import hashlib
import hmac
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgpack

PROTOCOL = 2
_MAC_BYTES = 32
_CONTEXT = b"cns/link/v1\0"


class Open(NamedTuple):
    """Asks for a ticket. `clock` is the sender's, and `connection` changes whenever it reaches the broker anew.

    `instance` tells a home from its copies, and `is_copy` says that this one has been told that it is one.
    """

    session: bytes
    clock: float
    protocol: int = 1
    instance: str = ""
    connection: bytes = b""
    is_copy: bool = False


class Grant(NamedTuple):
    """From now on the receiver takes only frames with this ticket. `clock` is its own.

    `held` has the bytes that it holds of each large packet, by its digest.
    """

    session: bytes
    asked: float
    ticket: bytes
    clock: float
    protocol: int = 1
    instance: str = ""
    connection: bytes = b""
    max_payload: int = 0
    held: Sequence[tuple[bytes, int]] = ()


class Crossing(NamedTuple):
    """A packet as it travels. `age` is None after an outage, and `ttl_left` is what remains of its ttl.

    A large one has gone ahead in parts, and has their `digest` in place of a `payload`.
    """

    payload: bytes
    age: float | None
    ttl_left: float | None
    digest: bytes | None = None


class Parcel(NamedTuple):
    """Whole packets. `left` is what the receiver's clock showed, at the least, when their ages were read."""

    ticket: bytes
    number: int
    left: float
    packets: Sequence[Crossing]


class Part(NamedTuple):
    """Some bytes of a large packet."""

    ticket: bytes
    number: int
    left: float
    digest: bytes
    offset: int
    content: bytes


class News(NamedTuple):
    """Keeps a quiet session in use. `agents` says which exported agents are online, if that has changed.

    `is_idle` says that no mail waits, so the receiver need not keep any parts.
    """

    ticket: bytes
    number: int
    agents: dict[str, bool] | None
    is_idle: bool


class Ack(NamedTuple):
    """`received` frames came in order, the last at `arrived`, and the first `settled` parcels are journalled.

    `refused` lists the exceptions: the parcel, the packet's place in it, and the reason. Each is told once,
    and `refused_before` counts those of earlier Acks, so that a lost one is noticed.
    """

    ticket: bytes
    received: int
    arrived: float
    settled: int
    refused_before: int
    refused: list[tuple[int, int, str]]
    clock: float


class Twin(NamedTuple):
    """Two live buses have one name. Mail goes to the instance `kept`, and not to the one that opened `session`."""

    kept: str
    session: bytes


class Query(NamedTuple):
    """Asks for a CaughtUp once all that `senders` have sent this way until now is settled."""

    nonce: bytes
    senders: list[str]


class CaughtUp(NamedTuple):
    nonce: bytes


Numbered = Parcel | Part | News
Frame = Open | Grant | Numbered | Ack | Twin | Query | CaughtUp
# Open and Grant keep their places and their first fields in every protocol, so that releases can tell each other.
_KINDS: tuple[type[Frame], ...] = (Open, Grant, Parcel, News, Ack, Part, Twin, Query, CaughtUp)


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


def digest_of(payload: bytes) -> bytes:
    return hashlib.sha256(payload).digest()[:16]


def pack(value: object) -> bytes:
    return msgpack.packb(value, unicode_errors="surrogatepass")


def _mac(secret: str, subject: str, content: bytes) -> bytes:
    return hmac.digest(secret.encode(), b"%b%b\0%b" % (_CONTEXT, subject.encode(), content), "sha256")
