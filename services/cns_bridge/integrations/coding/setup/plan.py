"""One client in one project: the commands and folders from which its file makes what is to be written."""

import shlex
import subprocess
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cns_bridge.bus.home import Home
from cns_bridge.client.taken import own_folder
from cns_bridge.integrations.coding.program import program
from cns_bridge.integrations.coding.setup.parts import Part


@dataclass(frozen=True)
class Plan:
    """With `by_folder`, the commands name no agent, and act only in a project that is set up."""

    client: str
    project: Path
    home: Home
    name: str
    tools: bool = True
    memory: bool = True
    by_folder: bool = False

    call_seconds = 310  # a little over the longest wait of a tool
    waiter_seconds = 7 * 86_400

    @property
    def server(self) -> list[str]:
        return [*program(), "mcp", *self._options()]

    @property
    def is_adopted(self) -> bool:
        return self.home.registry.has(self.name) and self.home.registry.get(self.name).adopted

    def placed(
        self, part_for: Callable[["Plan", Path], Part], own: Path, personal: str, *, is_read: bool = True
    ) -> list[Part]:
        """Our part goes in the project's `own` file, which is kept out of commits.

        If Git tracks that already, or the client would not read it, it goes in the `personal` file for all projects.
        """
        local = replace(part_for(self, own), keep_from_git=True)
        shared = replace(part_for(replace(self, by_folder=True), Path(personal)), private=True)
        if own.resolve() == Path(personal).resolve():
            return [shared]
        if self.is_tracked(own) or not is_read:
            return [local.emptied(), shared]
        held = Path(personal).read_bytes() if Path(personal).is_file() else b""
        is_left_over = b"--by-folder" in held and bytes(self.home.path) in held
        return [local, shared.emptied()] if is_left_over else [local]

    def is_tracked(self, file: Path) -> bool:
        """Or is a link to a file that is."""
        return any(
            self.git("--literal-pathspecs", "ls-files", "--", str(one)) for one in {file, file.resolve()}
        )

    def is_linked(self) -> bool:
        """Whether the project is in a worktree other than the main checkout."""
        return self.git_path("--git-dir") != self.git_folder()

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
        who = ["--by-folder"] if self.by_folder else ["--as", self.name]
        return [*who, "--home", str(self.home.path), "--client", self.client]
