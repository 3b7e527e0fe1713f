"""Where the clients are installed, and the namespaces that they run in."""

import hashlib
import os
import socket
import subprocess
from pathlib import Path

from cns_bridge.bus.fs.locks import lock_file

_PINS = Path(__file__).with_name("package.json").read_bytes()
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
FOLDER = _CACHE / "cns-test-clients" / hashlib.sha256(_PINS).hexdigest()[:12]
PROGRAMS = FOLDER / "node_modules" / ".bin"


def install():
    FOLDER.mkdir(parents=True, exist_ok=True)
    with lock_file(FOLDER / "lock", 900):
        if not (FOLDER / "installed").exists():
            (FOLDER / "package.json").write_bytes(_PINS)
            subprocess.run(["npm", "install", "--no-audit", "--no-fund"], cwd=FOLDER, check=True)
            (FOLDER / "installed").touch()


def offline(*command):
    """`command` with a network of loopback alone, and with process ids of its own, so that nothing outlives it."""
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    spaces = ["--net", "--pid", "--mount-proc", "--kill-child"]
    # The shell stays, as process 1, to reap orphans.
    return ["unshare", *user, *spaces, "sh", "-c", 'ip link set lo up && "$@"; exit $?', "sh", *command]


def is_offline():
    return [name for _, name in socket.if_nameindex()] == ["lo"]
