"""How the reflex commands reach pincher, its store and the user's files."""

from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

from cns_bridge.cli.reflexes.sense import require_pincher
from cns_bridge.cli.session import Session
from cns_bridge.errors import CnsError
from cns_bridge.pincher.files import MOST_BYTES
from cns_bridge.pincher.records import PINCHER, ReflexError
from cns_bridge.protocol.enums import Intent, Priority
from cns_bridge.protocol.packet import Packet

if TYPE_CHECKING:
    from cns_bridge.pincher.store import Store

Parsed = TypeVar("Parsed")

_PATIENCE, _LOOK_EVERY = 120.0, 2.0


def request(session: Session, schema: str, data: dict[str, Any]) -> Packet:
    """Returns pincher's reply, which comes once the change has taken effect."""
    agent = session.agent
    require_pincher(session)
    packet = agent.compose(Intent.COMMAND, data, "", Priority.NORMAL, PINCHER, None, schema)
    with agent.reader.expect(packet.header.packet_id) as replies:
        agent.transport.send(packet)
        absences = 0
        for _ in range(int(_PATIENCE / _LOOK_EVERY)):
            if claim := replies.claim(lambda reply: agent.answers(reply, PINCHER), _LOOK_EVERY):
                claim.finish()
                if claim.packet.is_bounce:
                    raise CnsError(claim.packet.body.message)
                return claim.packet
            absences = 0 if session.is_running(PINCHER) else absences + 1
            if absences > 2:  # the supervisor would have restarted it by now
                raise CnsError("pincher has stopped; the request waits for it. See 'cns logs pincher'")
    raise TimeoutError(f"pincher did not answer within {_PATIENCE:g} s; see 'cns status'")


def stored(session: Session) -> "closing[Store]":
    from cns_bridge.pincher.store import Store, store_file

    return closing(Store(store_file(session.main_home), read_only=True))


def parsed(file: BinaryIO, read: Callable[[bytes], Parsed]) -> Parsed:
    """What `read` makes of the file. An error names the file."""
    try:
        return read(file.read(MOST_BYTES + 1))
    except ReflexError as error:
        raise CnsError(f"{file.name}: {error}") from None
