"""Heartbeats for an agent on another host, where the services cannot see its reader's lock."""

import threading
import weakref
from collections.abc import Callable
from contextlib import suppress

from cns_bridge.bus.mailbox.reader import Reader
from cns_bridge.errors import CnsError

BEAT_EVERY = 4.0


def start_heartbeats(reader: Reader, beat: Callable[[], None]) -> None:
    """Calls `beat` now and every few seconds, for as long as the reader is online."""
    alive, spell = weakref.ref(reader), reader.spell

    def run() -> None:
        pause = threading.Event()
        while not pause.wait(BEAT_EVERY) and getattr(alive(), "spell", None) == spell:
            _try(beat)

    _try(beat)
    threading.Thread(target=run, name="cns-heartbeats", daemon=True).start()


def _try(beat: Callable[[], None]) -> None:
    with suppress(OSError, CnsError):  # the mount is away; the reader says so
        beat()
