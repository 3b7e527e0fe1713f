"""A home: where its parts lie, and how a new one is made."""

import os
from functools import cached_property
from pathlib import Path

from cns_bridge.bus.fs.folder import make_folder, write_file
from cns_bridge.bus.home.config import BusSettings, Durability, load_settings
from cns_bridge.bus.home.keys import KeyFile, new_secret
from cns_bridge.bus.home.registry import AgentRecord, Registry
from cns_bridge.bus.presence import shells
from cns_bridge.bus.timing.clock import Clock
from cns_bridge.errors import AgentNameError, HomeError
from cns_bridge.protocol.names import HERMES, HUMAN, SERVICES, is_a_commands


class Home:
    """`path` defaults to $CNS_HOME, then ~/.cns."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = Path(os.path.realpath(os.path.expanduser(path or os.environ.get("CNS_HOME") or "~/.cns")))
        self.settings_file = self.path / "cns.toml"
        self.joined_file = self.path / "joined"
        self.restoring = self.path / ".restoring"  # where a backup is unpacked
        self.state = self.path / "state"
        self.run = self.state / "run"
        self.logs = self.state / "logs"
        self.presence = self.state / "presence"
        self.journal = self.path / "bus" / "journal"
        self.deferred = self.path / "bus" / "deferred"
        self.later = self.path / "bus" / "later"
        self.schedules = self.state / "schedules"
        self.clock = Clock(self.state / "clock")
        self.registry = Registry(self.path)
        self.journal_key = KeyFile(self.registry.keys / "journal.secret")

    @property
    def exists(self) -> bool:
        # The last agent that `init` adds: a cns.toml alone may be one that the user wrote beforehand.
        return self.settings_file.is_file() and (self.registry.has(HUMAN) or self.is_joined)

    @property
    def is_joined(self) -> bool:
        """Made by `cns join`: it holds invited agents alone, and the services run on another host."""
        return self.joined_file.exists()

    @property
    def default_agent(self) -> str:
        """In a coding agent's shell it is that agent, unless CNS_AGENT was set within the shell."""
        name = os.environ.get("CNS_AGENT")
        if (owner := shells.owner(self.path)) and (not name or name == owner.inherited):
            return owner.name
        return name or (self.joined_file.read_text(encoding="utf-8").strip() if self.is_joined else HUMAN)

    def own_agent(self, name: str) -> AgentRecord:
        """An agent that a program on this host may act as."""
        if self.is_joined and not self.registry.has(name.lower()):
            raise AgentNameError(
                f"this host has joined the bus as {', '.join(self.registry.names())}, so it cannot act as "
                f"{name!r:.80}; that needs an invitation of its own"
            )
        if is_a_commands(name) and name == os.environ.get("CNS_AGENT"):  # most commands never need one
            return self.registry.ensure(name)
        return self.registry.get(name)

    def require_services(self) -> "Home":
        if self.is_joined:
            raise HomeError(f"{self.path} has joined a bus on another host; run this command there")
        return self

    def require(self) -> "Home":
        if not self.exists:
            raise HomeError(f"there is no home at {self.path}; make one with 'cns init' or 'cns up'")
        return self

    @cached_property
    def settings(self) -> BusSettings:
        return load_settings(BusSettings, self.settings_file)

    def resolve(self, name: str) -> str:
        """The agent that mail for `name` reaches."""
        name = name.lower()
        return self.settings.hermes.lower() if name == HERMES and not self.registry.has(HERMES) else name

    def state_of(self, owner: str) -> Path:
        """A folder under state/ for one service's or one feature's files."""
        folder = self.state / owner
        if not folder.is_dir():
            self.path.stat()  # a home that has been deleted must not come back in part
            make_folder(folder)
        return folder

    def make_folders(self) -> None:
        if self.restoring.exists() and not self.exists:  # or a part of a backup would pass for all of it
            raise HomeError(
                f"a restore to {self.path} is under way, or was cut short; "
                "let it end, or move that folder aside and run 'cns restore' again"
            )
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.exists:
            self.path.chmod(0o700)
        self.registry.keys.mkdir(mode=0o700, exist_ok=True)
        for folder in (self.run, self.logs, self.registry.folder):
            folder.mkdir(parents=True, exist_ok=True)

    def init(self, durability: Durability = "disk") -> None:
        """Makes whatever is missing and changes nothing that is there. Safe to run from several processes."""
        self.require_services().make_folders()
        for folder in (self.presence, self.journal, self.deferred):
            folder.mkdir(parents=True, exist_ok=True)
        with self.registry.locked():
            if not self.settings_file.exists():
                template = Path(__file__).with_name("cns.toml").read_text(encoding="utf-8")
                chosen = template.replace('durability = "disk"', f'durability = "{durability}"')
                write_file(self.settings_file, chosen.encode())
            if not self.journal_key.path.exists():
                if any(self.journal.iterdir()):
                    raise HomeError(f"{self.journal_key.path} is missing; restore it from a backup")
                self.journal_key.write(new_secret())
        for name in (*(record.name for record in self.registry.all()), *SERVICES, HUMAN):
            self.registry.ensure(name)
