"""Whether the calls that only Linux has may be used. `CNS_PORTABLE=1` says no, even on Linux.

Ask `LINUX` before inotify, /proc, syncfs and their like. Native code has its guards in cext/platform.h.
"""

import os
import sys
from functools import cache

from cns_bridge._native.files import boot_session

LINUX = sys.platform == "linux" and os.environ.get("CNS_PORTABLE") != "1"


@cache
def boot_id() -> str | None:
    """Names this run of the kernel, where the system says."""
    if not LINUX:
        return boot_session()
    try:
        with open("/proc/sys/kernel/random/boot_id") as stream:
            return stream.read()
    except OSError:
        return None
