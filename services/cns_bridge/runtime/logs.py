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
    _attach(RotatingFileHandler(home.logs / f"{name}.log", encoding="utf-8"), name)
    adjust_logging(settings)
    if echo:
        to_terminal(name)


def adjust_logging(settings: LogSettings) -> None:
    logging.getLogger("cns_bridge").setLevel(settings.level.upper())
    for handler in logging.getLogger().handlers:
        if isinstance(handler, RotatingFileHandler):
            handler.maxBytes, handler.backupCount = settings.max_bytes, settings.backups


def _attach(handler: logging.Handler, name: str) -> logging.Handler:
    handler.setFormatter(_Formatter(f"%(asctime)s %(levelname)-7s {name}: %(message)s"))
    logging.getLogger().addHandler(handler)
    return handler
