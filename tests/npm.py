"""Packages from npm, installed once for all runs of the tests."""

import hashlib
import os
import subprocess
from pathlib import Path

from cns_bridge.bus.fs.locks import lock_file

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cns-test-clients"


def folder_for(pins):
    """`pins` is a package.json."""
    return _CACHE / hashlib.sha256(pins.read_bytes()).hexdigest()[:12]


def install(pins):
    folder = folder_for(pins)
    folder.mkdir(parents=True, exist_ok=True)
    with lock_file(folder / "lock", 900):
        if not (folder / "installed").exists():
            (folder / "package.json").write_bytes(pins.read_bytes())
            subprocess.run(["npm", "install", "--no-audit", "--no-fund"], cwd=folder, check=True)
            (folder / "installed").touch()
    return folder
