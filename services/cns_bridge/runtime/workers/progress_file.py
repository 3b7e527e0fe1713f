"""The file to which a command writes its progress. It is a named pipe, so `>` and `>>` both add a line."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from cns_bridge.client.jobs.updates import MAX_PROGRESS
from cns_bridge.protocol.ids import new_id
from cns_bridge.runtime.workers.process import Reader

log = logging.getLogger(__name__)


class _Lines:
    """Gathers bytes into lines. A carriage return ends one too, as it does in a progress bar."""

    def __init__(self, report: Callable[[str], object]) -> None:
        self._report, self._unended = report, b""

    def add(self, chunk: bytes) -> None:
        *lines, rest = (self._unended + chunk).replace(b"\r", b"\n").split(b"\n")
        self._unended = rest[: 4 * MAX_PROGRESS]
        for line in lines:
            if text := line.decode("utf-8-sig", "replace").strip():
                self._report(text[:MAX_PROGRESS])


@contextmanager
def progress_file(report: Callable[[str], object]) -> Iterator[tuple[str, dict[int, Reader]]]:
    """Its path, and the `pipes` for `run_command`. The command still runs if the file cannot be made."""
    lines = _Lines(report)
    pipes: dict[int, Reader] = {}
    with ExitStack() as stack:
        try:
            path = os.path.join(tempfile.gettempdir(), f"cns-progress-{new_id()}")
            os.mkfifo(path, 0o600)
            stack.callback(_remove, path)
            # For writing too, so that it does not end each time that the command closes it.
            descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        except OSError as error:
            log.warning("a command's progress will not be reported: %s", error)
            path = os.devnull
        else:
            stack.callback(os.close, descriptor)
            pipes[descriptor] = lines.add
        yield path, pipes
        lines.add(b"\n")


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
