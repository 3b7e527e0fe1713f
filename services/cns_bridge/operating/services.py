"""Whether a service runs."""

from cns_bridge.bus.fs.locks import is_locked
from cns_bridge.bus.home import Home
from cns_bridge.errors import CnsError


def is_running(home: Home, service: str = "transport") -> bool:
    """A host that joined cannot tell, and assumes so."""
    return is_locked(home.run / f"{service}.lock") or home.is_joined


def require_pincher(home: Home) -> None:
    if not is_running(home):
        raise CnsError("the bus is not running, and pincher needs it; start it with 'cns up --detach'")
    if not is_running(home, "pincher"):
        raise CnsError("pincher is not running; start it with 'cns up --detach'")
