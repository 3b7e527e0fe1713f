"""Tells a handler's failure from an error that means that the whole program is stopping."""

import traceback
from itertools import pairwise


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
