"""Runs real `cns` commands for the tour, shows them, and checks what they print."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from cns_bridge.bus.home import Home
from cns_bridge.errors import CnsError

_PATIENCE = 60.0


class Stage:
    def __init__(self, home: Home, say: Callable[[str], None]) -> None:
        self.home, self._say = home, say
        self.steps: list[dict[str, Any]] = []

    def explain(self, text: str) -> None:
        self._say(f"\n# {text}")

    def cns(
        self, *arguments: str, expect: str = "", code: int = 0, retry: bool = False, shown: bool = True
    ) -> str:
        """Returns what the command printed. With `retry`, repeats it until that holds `expect`."""
        line = shlex.join(["cns", *arguments])
        deadline = time.monotonic() + _PATIENCE
        while True:
            done = subprocess.run(
                [sys.executable, "-P", "-m", "cns_bridge", *arguments],
                env={**os.environ, "CNS_HOME": str(self.home.path), "CNS_AGENT": "human"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
            )
            output = done.stdout.rstrip()
            if done.returncode == code and expect in output:
                break
            if not retry or time.monotonic() >= deadline:
                raise CnsError(f"the tour failed at `{line}`, which exited with {done.returncode}:\n{output}")
            time.sleep(0.1)
        if shown:
            self._say(f"$ {line}\n{output}")
            self.steps.append({"command": line, "output": output})
        return output
