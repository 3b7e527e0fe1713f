"""Where the clients are installed, and the namespaces that they run in."""

import os
import socket
from pathlib import Path

from tests import npm

_PINS = Path(__file__).with_name("package.json")
PROGRAMS = npm.folder_for(_PINS) / "node_modules" / ".bin"


def install():
    npm.install(_PINS)


def offline(*command):
    """`command` with a network of loopback alone, and with process ids of its own, so that nothing outlives it."""
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    spaces = ["--net", "--pid", "--mount-proc", "--kill-child"]
    # The shell stays, as process 1, to reap orphans.
    return ["unshare", *user, *spaces, "sh", "-c", 'ip link set lo up && "$@"; exit $?', "sh", *command]


def is_offline():
    return [name for _, name in socket.if_nameindex()] == ["lo"]
