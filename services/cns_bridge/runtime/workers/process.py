"""Runs a declared command: no shell, bounded in time and output, and never left behind."""

import os
import select
import selectors
import signal
import subprocess
import sysconfig
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass

from cns_bridge.protocol.text import decode_text

_STDERR_KEPT = 3000
_FIRST_PAUSE, _SHORTEST_SELECT, _CHECK_EVERY = 0.00005, 0.001, 0.1
# Leads the command's process group, and kills the group if its pipe closes unannounced: we were killed.
# It first removes the folder that is its argument, if it has one.
_WARDEN = (
    "/bin/sh",
    "-c",
    'read -r _ || { [ -z "$1" ] || command -p rm -rf -- "$1"; kill -s KILL 0; }',
    "sh",
)
# Where `cns` is installed. After `deploy/cns up`, or under systemd, that is on nobody's PATH.
_SCRIPTS = sysconfig.get_path("scripts")

Reader = Callable[[bytes], None]


@dataclass(frozen=True)
class Outcome:
    """`problem` is None on success. `cancelled` means that the caller stopped the command.

    `cut_short` means that it started but did not reach its own end, for that or any other reason.
    """

    stdout: bytes = b""
    stderr: str = ""
    problem: str | None = None
    cancelled: bool = False
    cut_short: bool = False

    @property
    def reason(self) -> str:
        return f"{self.problem}: {self.stderr}" if self.stderr else self.problem or ""


def run_command(
    command: Sequence[str],
    stdin: bytes,
    *,
    timeout: float,
    max_output: int,
    environment: Mapping[str, str] | None = None,
    directory: str | None = None,
    cancel: Callable[[], bool] = lambda: False,
    group: int | None = None,
    on_output: Reader | None = None,
    pipes: Mapping[int, Reader] | None = None,
) -> Outcome:
    """`environment` is added to this process's. `stderr` is the end of what the command wrote there.

    `group` is an unused `process_group`, for a caller that cannot spare the time to make and end one here.
    `on_output` is given standard output as it comes, and each of `pipes` what comes from its descriptor.
    """
    path = os.pathsep.join([*os.get_exec_path(), _SCRIPTS])
    stdout, stderr = bytearray(), bytearray()

    def take_output(chunk: bytes) -> None:
        stdout.extend(chunk)
        if on_output and len(stdout) <= max_output:
            on_output(chunk)

    def take_errors(chunk: bytes) -> None:
        stderr.extend(chunk)
        del stderr[:-_STDERR_KEPT]

    with nullcontext(group) if group else process_group() as group:
        try:
            process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**os.environ, "PATH": path, **(environment or {})},
                cwd=directory and os.path.expanduser(directory),
                process_group=group,
            )
        except OSError as error:
            return Outcome(problem=f"{error.filename or command[0]} could not be run ({error.strerror})")
        with process:
            deadline = time.monotonic() + timeout
            problem, cancelled, cut_short = "was interrupted", False, True
            try:
                for _ in _exchange(process, stdin, take_output, take_errors, pipes or {}, deadline):
                    if len(stdout) > max_output:
                        problem = f"wrote too much (limit max_packet_bytes = {max_output})"
                    elif time.monotonic() >= deadline:
                        problem = f"timed out after {timeout:g} s"
                    elif not (cancelled := cancel()):
                        continue
                    break
                else:
                    problem, cut_short = _describe(process.returncode), process.returncode < 0
            finally:
                if problem:  # even if it has ended, something that it started may not have
                    with suppress(ProcessLookupError, PermissionError):  # macOS, when only zombies are left
                        os.killpg(group, signal.SIGKILL)
                    process.kill()  # it may have left the group
    errors = decode_text(bytes(stderr), only_utf8=True, errors="replace").strip()
    return Outcome(
        bytes(stdout), errors, f"{command[0]} {problem}" if problem else None, cancelled, cut_short
    )


def _describe(code: int) -> str:
    if code < 0:
        return f"was killed by signal {-code}"
    return f"exited with status {code}" if code else ""


@contextmanager
def process_group(scratch: str = "") -> Iterator[int]:
    """If this process is killed, so is the group, and the folder `scratch` is removed."""
    with subprocess.Popen(
        (*_WARDEN, scratch),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        process_group=0,
    ) as warden:
        yield warden.pid
        assert warden.stdin
        with suppress(BrokenPipeError):
            warden.stdin.write(b"\n")


def _exchange(
    process: subprocess.Popen[bytes],
    stdin: bytes,
    stdout: Reader,
    stderr: Reader,
    pipes: Mapping[int, Reader],
    deadline: float,
) -> Iterator[None]:
    """Feeds and drains the process until it ends, yielding whenever the caller should check on it."""
    assert process.stdin and process.stdout and process.stderr
    unsent = memoryview(stdin)
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdin, selectors.EVENT_WRITE)
        selector.register(process.stdout, selectors.EVENT_READ, stdout)
        selector.register(process.stderr, selectors.EVENT_READ, stderr)
        for descriptor, reader in pipes.items():
            selector.register(descriptor, selectors.EVENT_READ, reader)
        pause = _FIRST_PAUSE
        while True:
            # Once it has ended, take only what is there: something that it started may hold the pipes.
            ended = process.poll() is not None
            wait = 0 if ended else min(_CHECK_EVERY, deadline - time.monotonic())
            if not ended and len(selector.get_map()) == len(pipes):
                # Its own pipes close a moment before it ends, and a selector sleeps for whole milliseconds.
                if pause < _SHORTEST_SELECT:
                    select.select([], [], [], pause)
                wait = 0 if pause < _SHORTEST_SELECT else pause
                pause = min(2 * pause, _CHECK_EVERY)
            ready = selector.select(wait)
            if ended and not ready:
                return
            for key, _ in ready:
                if key.data is None:
                    try:
                        unsent = unsent[os.write(key.fd, unsent[: 1 << 16]) :]
                    except BrokenPipeError:
                        unsent = unsent[:0]
                    if not unsent:
                        selector.unregister(process.stdin)
                        process.stdin.close()
                elif chunk := os.read(key.fd, 1 << 16):
                    key.data(chunk)
                else:
                    selector.unregister(key.fileobj)
            yield
