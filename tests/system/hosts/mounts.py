"""Two mounts of one shared filesystem, between which no inotify event passes. Each has a deadline."""

import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from tests.support import until

LIFETIME = "280"  # seconds, after which `timeout` ends a daemon even if the test process was killed
QUIET = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def _start(*command):
    return subprocess.Popen(["timeout", "-k", "5", LIFETIME, *map(str, command)], **QUIET)


def _end(process):
    process.terminate()
    process.wait(30)


class Mount:
    def __init__(self, path, command):
        self.path, self._command, self._daemon = path, command, None
        path.mkdir()

    def mount(self):
        self._daemon = _start(*self._command)
        until(lambda: os.path.ismount(self.path) or self._daemon.poll() is not None)
        assert self._daemon.poll() is None, f"{self._command[0]} could not mount"

    def unmount(self):
        """Abruptly: whatever is open on it fails from here on."""
        if self._daemon:
            subprocess.run(["fusermount3", "-u", "-z", self.path], timeout=30, **QUIET)
            _end(self._daemon)
            self._daemon = None


@contextmanager
def _mounted(mounts):
    with ExitStack() as stack:
        for mount in mounts:
            stack.callback(mount.unmount)
            mount.mount()
        yield mounts


def bindfs(folder):
    (folder / "disk").mkdir()
    options = "attr_timeout=0,entry_timeout=0,negative_timeout=0"
    command = ["bindfs", "-f", "--no-allow-other", "-o", options, folder / "disk"]
    return _mounted([Mount(folder / side, [*command, folder / side]) for side in ("near", "far")])


def _free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def seaweedfs(folder):
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    (folder / "disk").mkdir()
    server = _start(
        *("weed", "server", f"-dir={folder / 'disk'}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-filer"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.minFreeSpace=0"),
        *(f"-{name}={port}" for name, port in ports.items()),
    )
    try:
        until(lambda: _is_listening(ports["filer.port.grpc"]), 120, 0.2)
        command = ["weed", "mount", f"-filer=127.0.0.1:{ports['filer.port']}.{ports['filer.port.grpc']}"]
        mounts = [
            Mount(folder / side, [*command, f"-dir={folder / side}", f"-cacheDir={folder / f'cache-{side}'}"])
            for side in ("near", "far")
        ]
        with _mounted(mounts):
            yield mounts
    finally:
        _end(server)
