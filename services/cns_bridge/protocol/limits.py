"""The bounds on packets and mailboxes: the [limits] table of cns.toml."""

from dataclasses import dataclass, field

from cns_bridge.errors import LimitError

# The most that a home may allow. They also bound a packet that is signed or printed away from any home.
NESTING_CEILING = 256
BYTES_CEILING = 256 << 20

SIGNATURE_ROOM = 256  # the signature object, with the longest name as its key id and as the destination


@dataclass(frozen=True)
class Limits:
    max_packet_bytes: int = field(default=8 << 20, metadata={"min": 1024, "max": BYTES_CEILING})
    max_nesting: int = field(default=64, metadata={"min": 8, "max": NESTING_CEILING})
    max_inbox_packets: int = field(default=100_000, metadata={"min": 1})
    max_reply_depth: int = field(default=200, metadata={"min": 1})

    def check_size(self, size: int) -> None:
        if size > self.max_packet_bytes:
            raise LimitError("max_packet_bytes", self.max_packet_bytes, f"{size} bytes is too large")


DEFAULT_LIMITS = Limits()
CEILINGS = Limits(BYTES_CEILING, NESTING_CEILING)
