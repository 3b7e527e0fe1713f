"""The file to which a command writes its progress. It is a named pipe, so `>` and `>>` both add a line."""

import logging
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from cns_bridge.client.jobs.updates import MAX_PROGRESS
from cns_bridge.runtime.workers.process import Reader, process_group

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
def progress_file(report: Callable[[str], object]) -> Iterator[tuple[str, dict[int, Reader], int | None]]:
    """Its path, and the `pipes` and `group` for `run_command`. The command still runs if it cannot be made.

    It is not in the home, whose disk may not take a pipe. It has a folder of its own, so that a process which
    outlives the command cannot make the name anew.
    """
    lines = _Lines(report)
    pipes: dict[int, Reader] = {}
    with ExitStack() as stack:
        group = None
        try:
            folder = os.path.join(tempfile.gettempdir(), f"cns-progress-{secrets.token_hex(16)}")
            group = stack.enter_context(process_group(folder))
            os.mkdir(folder, 0o700)
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            os.mkfifo(path := os.path.join(folder, "progress"), 0o600)
            # For writing too, so that it does not end each time that the command closes it.
            descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        except OSError as error:
            log.warning("a command's progress will not be reported: %s", error)
            path = os.devnull
        else:
            stack.callback(os.close, descriptor)
            pipes[descriptor] = lines.add
        yield path, pipes, group
        lines.add(b"\n")
