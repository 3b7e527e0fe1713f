"""A copy of the package whose Cython modules are built with AddressSanitizer and UBSan."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import cns_bridge
from tests.support import ROOT

FLAGS = "-O0 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all"


def runtime():
    """The path of gcc's AddressSanitizer library, or None."""
    if not shutil.which("gcc"):
        return None
    path = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    return path if os.path.isabs(path) else None


def build(folder):
    """Builds in `folder`, and returns the environment in which Python loads that copy."""
    library = folder / "lib"
    unbuilt = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(Path(cns_bridge.__file__).parent, library / "cns_bridge", ignore=unbuilt)
    shutil.copytree(ROOT / "cext", folder / "cext")
    shutil.copy(ROOT / "setup.py", folder)
    subprocess.run(
        [sys.executable, "setup.py", "-q", "build_ext", "--parallel", "2", "--build-lib", library],
        cwd=folder,
        env={**os.environ, "CC": "gcc", "CFLAGS": FLAGS, "LDFLAGS": FLAGS},
        check=True,
        timeout=850,
    )
    return {
        "PYTHONPATH": str(library),
        "PYTHONMALLOC": "malloc",  # Python's own allocator would hide an overrun inside its arenas
        "LD_PRELOAD": runtime(),
        "ASAN_OPTIONS": "detect_leaks=0:quarantine_size_mb=32",  # Python does not free everything at exit
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }
