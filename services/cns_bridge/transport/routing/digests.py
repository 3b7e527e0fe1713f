"""What a retry has in common with the first try. Its timestamp, ages and deadlines may be new."""

from dataclasses import replace

from cns_bridge._native import canonical
from cns_bridge.protocol import envelope
from cns_bridge.protocol.limits import BYTES_CEILING, NESTING_CEILING
from cns_bridge.protocol.packet import Packet
from cns_bridge.transport.routing.routed import digest_of

_HEADER_MARK = b',"header":{"correlation_id":'
_OF_TIME = frozenset(("ttl", "delay", "at", "age", "untimed", "retained"))
_SINCE_1_0 = 1 << 56  # release 1.0's digests have 56 bits, and leave out the intent and the priority


def digest(packet: Packet, addressed: str, payload: bytes) -> int:
    """`addressed` is the destination as the sender gave it, and `payload` the packet's canonical text."""
    header, data = packet.header, packet.body.data
    kind = f"{addressed} {header.intent}"
    if header.correlation_id:  # a second answer is a retry even if its words differ, as a model's would
        kind += f" {envelope.of(data).get('publish', '')}"
    else:
        kind += f" {header.priority}"
        if envelope.KEY in data:
            lasting = {name: value for name, value in envelope.of(data).items() if name not in _OF_TIME}
            body = replace(packet.body, data=envelope.wrap(envelope.without(data), **lasting))
            payload = canonical.payload(header, body, NESTING_CEILING, BYTES_CEILING)
    return _SINCE_1_0 | _digest(packet, kind, payload)


def is_retry(earlier: int, packet: Packet, addressed: str, payload: bytes) -> bool:
    """Judged by the rule that made the `earlier` digest."""
    return earlier == (digest if earlier & _SINCE_1_0 else _digest)(packet, addressed, payload)


def _digest(packet: Packet, kind: str, payload: bytes) -> int:
    if packet.header.correlation_id:
        content = packet.header.correlation_id.encode("utf-8", "surrogatepass")
    else:  # a loose packet's id is already derived from its content
        content = b"" if packet.is_loose else payload.rpartition(_HEADER_MARK)[0]
    return digest_of(kind.encode("utf-8", "surrogatepass"), content)
