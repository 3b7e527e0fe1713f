"""Says which environments are running while tox runs them side by side, when it holds back their output.

It writes plain lines, so a log shows the same as a terminal. tox loads this file by its name.
"""

import sys
import threading
import time

from tox.plugin import impl
from tox.tox_env.api import ToxEnv
from tox.tox_env.runner import RunToxEnv

_EVERY_SECONDS = 15

_began: dict[str, float] = {}
_lock = threading.Lock()


@impl
def tox_on_install(tox_env: ToxEnv) -> None:
    _begin(tox_env)


@impl
def tox_before_run_commands(tox_env: ToxEnv) -> None:
    _begin(tox_env)


@impl
def tox_env_teardown(tox_env: ToxEnv) -> None:
    with _lock:
        _began.pop(tox_env.name, None)


def _begin(tox_env: ToxEnv) -> None:
    if not (isinstance(tox_env, RunToxEnv) and tox_env.options.command in ("run-parallel", "p")):
        return
    with _lock:
        if tox_env.name in _began:
            return
        _began[tox_env.name] = time.monotonic()
        if _reporter.ident is None:
            _reporter.start()
    _say(f"{tox_env.name}: started")


def _report() -> None:
    while True:
        time.sleep(_EVERY_SECONDS)
        with _lock:
            running = [f"{name} ({time.monotonic() - began:.0f} s)" for name, began in _began.items()]
        if running:
            _say(f"running: {', '.join(running)}")


def _say(line: str) -> None:
    """Past tox, which replaces sys.stdout to collect each environment's output."""
    print(f"{line}\n", end="", file=sys.__stdout__, flush=True)


_reporter = threading.Thread(target=_report, daemon=True)
