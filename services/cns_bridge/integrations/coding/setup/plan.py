"""One client in one project: the commands and folders from which its file makes what is to be written."""

import shlex
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cns_bridge.bus.home import Home
from cns_bridge.client.taken import own_folder
from cns_bridge.integrations.coding.events import program


@dataclass(frozen=True)
class Plan:
    """`client` is None for `cns hooks install`."""

    client: str | None
    project: Path
    home: Home
    name: str

    call_seconds = 310  # a little over the longest wait of a tool
    waiter_seconds = 7 * 86_400

    @property
    def server(self) -> list[str]:
        return [*program(), "mcp", *self._options()]

    @property
    def is_adopted(self) -> bool:
        return self.home.registry.has(self.name) and self.home.registry.get(self.name).adopted

    def hook_command(self, *words: str) -> list[str]:
        return [*program(), "hook", *words, *self._options()]

    def hooks(
        self,
        events: Iterable[str],
        waiters: Mapping[str, Mapping[str, Any]] | None = None,
        matchers: Mapping[str, str] | None = None,
    ) -> dict[tuple[str, ...], list[Any]]:
        """In the form that Claude Code began. `waiters` has the keys of the waiter, for events that start one."""
        groups: dict[tuple[str, ...], list[Any]] = {}
        for event in events:
            words = self.hook_command(event)
            hooks: list[dict[str, Any]] = [{"type": "command", "command": shlex.join(words)}]
            if waiters and event in waiters:
                command = shlex.join([*words, "--wait", str(self.waiter_seconds - 60)])
                hooks.append(
                    {"type": "command", "command": command, **waiters[event], "timeout": self.waiter_seconds}
                )
            groups["hooks", event] = [{"matcher": (matchers or {}).get(event, ""), "hooks": hooks}]
        return groups

    def own_folders(self) -> list[Path]:
        """All that `send`, `recv` and `reply` write to. None of it is a way to have a command run."""
        taken = own_folder(self.home, self.name)
        if self.is_adopted:
            record = self.home.registry.get(self.name)
            return [record.inbox, record.outbox, taken]
        return [self.home.path / "bus" / "agents" / self.name, taken]

    def git_folder(self) -> Path | None:
        return self.git_path("--git-common-dir")

    def git_path(self, option: str) -> Path | None:
        found = self.git("rev-parse", option)
        return (self.project / found.removesuffix("\n")).resolve() if found else None

    def git(self, *arguments: str) -> str:
        """Its output; nothing outside a repository, or without git."""
        try:
            return subprocess.run(
                ["git", *arguments], cwd=self.project, capture_output=True, errors="surrogateescape"
            ).stdout
        except OSError:
            return ""

    def _options(self) -> list[str]:
        return [
            "--as",
            self.name,
            "--home",
            str(self.home.path),
            *(["--client", self.client] if self.client else []),
        ]
