"""Whose fault an error in a worker is: the handler's, its reply's, or nobody's, as the program is stopping."""

import traceback
from itertools import pairwise

from cns_bridge.errors import PacketError
from cns_bridge.protocol.packet import Packet


def is_unsendable_reply(error: BaseException, packet: Packet) -> bool:
    """Whether it came from `reply`, which refused an answer to that packet."""
    return isinstance(error, PacketError) and error.reply_to == packet.id


def unsendable(error: BaseException) -> str:
    """The reason that the asker is given."""
    cause = "it is nested too deeply, or contains itself" if isinstance(error, RecursionError) else error
    return f"its reply cannot be sent: {cause}"


def stops_the_program(error: BaseException) -> bool:
    """Ctrl-C does, and so does an exit from a signal handler. A handler's own `sys.exit` is a failure."""
    if isinstance(error, BaseExceptionGroup):
        return any(map(stops_the_program, error.exceptions))
    return isinstance(error, KeyboardInterrupt) or (
        not isinstance(error, Exception) and _came_from_a_signal(error)
    )


def _came_from_a_signal(error: BaseException) -> bool:
    """A signal handler runs on top of the frame that it interrupted, and is given that frame as an argument."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    for interrupted, frame in pairwise(frames):
        for value in frame.f_locals.values():
            if value is interrupted or (type(value) is tuple and any(one is interrupted for one in value)):
                return True
    return False
