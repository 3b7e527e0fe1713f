"""How hooks, servers and agents run `cns`."""

import sys


def program() -> list[str]:
    """Runs `cns` from any directory, whatever the PATH."""
    return [sys.executable, "-P", "-m", "cns_bridge"]
