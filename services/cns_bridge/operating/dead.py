"""What a dead letter was, for a person who must decide whether to replay it."""

from contextlib import suppress
from typing import NamedTuple

from cns_bridge.bus.dead.replay import Found
from cns_bridge.errors import PacketError
from cns_bridge.operating import wording
from cns_bridge.protocol.text import decode_text, one_line


class Content(NamedTuple):
    """`to` is None for a file that is no packet."""

    sender: str
    to: str | None
    text: str


def content_of(found: Found, width: int) -> Content:
    """The text is one line of at most `width`, and empty if the file cannot be read or has just gone."""
    letter = found.letter
    in_outbox = letter.stage == "outbox"
    owner = letter.agent if in_outbox else "unknown"
    with suppress(OSError, PacketError):
        if (packet := found.packet()) is None:
            start = decode_text(found.store.read(letter)[: 16 * width], errors="replace")
            return Content(owner, None, one_line(start, width))
        if in_outbox and packet.sender.lower() != owner:  # nobody has checked that name
            sender = f"{one_line(packet.sender, 40)} (unverified, via {owner})"
        else:
            sender = owner if in_outbox else wording.sender(packet)
        to = one_line(str(packet.topic or packet.header.destination_id), 64)
        return Content(sender, to, wording.gist(packet, width))
    return Content(owner, None, "")
