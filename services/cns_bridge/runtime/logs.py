"""Each process logs to its own rotating file, state/logs/NAME.log."""

import logging
import time
from logging.handlers import RotatingFileHandler

from cns_bridge.bus.home import Home
from cns_bridge.protocol.text import printable
from cns_bridge.runtime.settings.operations import LogSettings


class _Formatter(logging.Formatter):
    def formatTime(self, record: logging.LogRecord, datefmt: str | None = None) -> str:
        return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(record.created)) + f".{int(record.msecs):03d}Z"

    def format(self, record: logging.LogRecord) -> str:
        """Further lines are indented, so that quoted text cannot pass for an entry of its own."""
        return printable(super().format(record)).replace("\n", "\n    ")


def to_terminal(name: str) -> logging.Handler:
    return _attach(logging.StreamHandler(), name)


def start_logging(home: Home, name: str, settings: LogSettings, *, echo: bool) -> None:
    logging.getLogger().setLevel(logging.WARNING)
    logging.getLogger("cns_bridge").setLevel(settings.level.upper())
    path = home.logs / f"{name}.log"
    _attach(
        RotatingFileHandler(
            path, maxBytes=settings.max_bytes, backupCount=settings.backups, encoding="utf-8"
        ),
        name,
    )
    if echo:
        to_terminal(name)


def _attach(handler: logging.Handler, name: str) -> logging.Handler:
    handler.setFormatter(_Formatter(f"%(asctime)s %(levelname)-7s {name}: %(message)s"))
    logging.getLogger().addHandler(handler)
    return handler
