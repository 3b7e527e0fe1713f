"""How the bridge stands, for `status` and `doctor`."""

from contextlib import suppress

from cns_bridge.bus.fs.folder import write_file
from cns_bridge.bus.fs.locks import is_locked
from cns_bridge.bus.home import Home
from cns_bridge.runtime.settings.mqtt import NAME


def report(home: Home, trouble: str | None) -> None:
    with suppress(OSError):  # a full disk
        write_file(home.state_of(NAME) / "trouble", (trouble or "").encode(errors="replace"), flush=False)


def trouble(home: Home) -> str | None:
    """None while it is connected."""
    if not is_locked(home.run / f"{NAME}.lock"):
        return "it is not running; run 'cns up' or 'cns reload'"
    try:
        return (home.state / NAME / "trouble").read_text("utf-8") or None
    except OSError:
        return "connecting"
