"""The paths that modules had in earlier releases. Each still imports, and gives the module in its new place."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_ROOT = "cns_bridge."

# Old path -> present path. A package takes its modules along.
MOVED = {
    # 0.2
    "agent": "_aliases.agent",
    "bus_space": "_aliases.bus_space",
    "compaction_guardian": "_aliases.compaction_guardian",
    "escalation": "_aliases.escalation",
    "heartbeat": "_aliases.heartbeat",
    "log_graph": "_aliases.log_graph",
    "packet": "_aliases.packet",
    "personal_log": "_aliases.personal_log",
    "token_estimator": "_aliases.token_estimator",
    # 1.0
    "protocol.pulse": "contracts.pulse",
    "protocol.chain": "contracts.chain",
    "protocol.telemetry": "contracts.telemetry",
    "protocol.reflex": "contracts.reflex",
    "protocol.bounce": "contracts.bounce",
    "client.context": "context",
    "bus.folder": "bus.fs.folder",
    "bus.locks": "bus.fs.locks",
    "bus.watcher": "bus.fs.watcher",
    "bus.filesystems": "bus.fs.filesystems",
    "bus.home": "bus.home.home",
    "bus.config": "bus.home.config",
    "bus.tables": "bus.home.tables",
    "bus.keys": "bus.home.keys",
    "bus.registry": "bus.home.registry",
    "bus.directory": "bus.home.directory",
    "bus.invitation": "bus.home.invitation",
    "bus.outbox": "bus.mailbox.outbox",
    "bus.inbox": "bus.mailbox.inbox",
    "bus.backlog": "bus.mailbox.backlog",
    "bus.filenames": "bus.mailbox.filenames",
    "bus.reader": "bus.mailbox.reader",
    "bus.claims": "bus.mailbox.claims",
    "bus.held": "bus.mailbox.held",
    "bus.expectation": "bus.mailbox.expectation",
    "bus.policy": "bus.mailbox.policy",
    "bus.resign": "bus.mailbox.resign",
    "bus.handled": "bus.mailbox.handled",
    "bus.dead": "bus.dead.letters",
    "bus.replay": "bus.dead.replay",
    "bus.presence": "bus.presence.online",
    "bus.sightings": "bus.presence.reader_hosts",
    "client.async_agent": "client.aio.agent",
    "client.async_verbs": "client.aio.verbs",
    "client.courier": "client.aio.sender",
    "client.doorbell": "client.aio.waiter",
    "client.stream": "client.aio.stream",
    "client.verbs": "client.verbs.base",
    "client.ledger_verbs": "client.verbs.ledger",
    "client.memory_verbs": "client.verbs.memory",
    "client.reflex_verbs": "client.verbs.reflex",
    "client.beacon": "client.remote_presence",
    "runtime.workers": "runtime.workers.threads",
    "runtime.command_agent": "runtime.workers.command_agent",
    "runtime.process": "runtime.workers.process",
    "transport.addresser": "transport.routing.addresser",
    "transport.admission": "transport.routing.admission",
    "transport.batch": "transport.routing.batch",
    "transport.gathering": "transport.routing.gathering",
    "transport.inboxes": "transport.routing.inboxes",
    "transport.notices": "transport.routing.notices",
    "transport.outboxes": "transport.routing.outboxes",
    "transport.routed": "transport.routing.routed",
    "transport.sieve": "transport.routing.id_filter",
    "transport.sorter": "transport.routing.sorter",
    "transport.turns": "transport.routing.turns",
    "transport.pruning": "transport.upkeep.pruning",
    "transport.rotation": "transport.upkeep.rotation",
    "escalator.ladder": "escalator.tiers.ladder",
    "escalator.engine": "escalator.tiers.engine",
    "escalator.budget": "escalator.tiers.budget",
    "escalator.rules": "escalator.tiers.rules",
    "escalator.unanswered": "escalator.reminders.unanswered",
    "escalator.watch": "escalator.reminders.watch",
    "escalator.notify": "escalator.reminders.notify",
    "escalator.desk": "escalator.driver",
    "escalator.book": "escalator.open_questions",
    "guardian.mood.bell": "guardian.mood.quorum",
    "ledger.whereabouts": "ledger.locator",
    "integrations.hooks": "integrations.coding",
    "integrations.model": "integrations.model.agent",
    "integrations.answers": "integrations.model.answers",
    "integrations.endpoint": "integrations.model.endpoint",
    "cli.services": "cli.running.services",
    "cli.status": "cli.running.status",
    "cli.doctor": "cli.running.doctor.command",
    "cli.demo": "cli.running.demo",
    "cli.completion": "cli.running.completion",
    "cli.logs": "cli.running.logs",
    "cli.mail": "cli.mail.receiving",
    "cli.agents": "cli.mail.agents",
    "cli.hosts": "cli.mail.hosts",
    "cli.serve": "cli.mail.serve",
    "cli.send": "cli.mail.send",
    "cli.importing": "cli.mail.importing",
    "cli.mcp": "cli.coding.mcp",
    "cli.hooks": "cli.coding.hooks",
    "cli.reflex": "cli.reflexes",
    "cli.memory": "cli.memory.notes",
    "cli.trace": "cli.observing.trace",
    "cli.ledger": "cli.observing.ledger",
    "cli.mood": "cli.observing.mood",
    "cli.top": "cli.observing.top",
    "cli.tail": "cli.observing.tail",
    "cli.dead": "cli.observing.dead",
    "cli.history": "cli.observing.history",
    "cli.pruning": "cli.observing.pruning",
    "cli.sense": "cli.reflexes.sense",
    "cli.pulse": "cli.reflexes.pulse",
}
# Old module -> old name -> present name
RENAMED = {
    "transport.sieve": {"Sieve": "IdFilter"},
    "client.doorbell": {"Doorbell": "InboxWaiter"},
    "client.courier": {"Courier": "AsyncSender"},
    "escalator.desk": {"Desk": "Driver"},
    "escalator.book": {"Book": "OpenQuestions"},
    "ledger.whereabouts": {"Whereabouts": "Locator"},
    "client.beacon": {"start_beacon": "start_heartbeats"},
}


def keep_old_names(path: str, successor: str | None = None) -> None:
    """For a path that is still in use, as when a module became a package: it also gives its successor's names."""
    source = _ROOT + (successor or MOVED[path.removeprefix(_ROOT)])

    def look_up(name: str) -> object:
        from importlib.util import find_spec

        is_package = "__path__" in vars(sys.modules[path])
        if not (name.startswith("__") or (is_package and find_spec(f"{path}.{name}"))):
            return getattr(import_module(source), name)
        raise AttributeError(f"module {path!r} has no attribute {name!r}")

    vars(sys.modules[path])["__getattr__"] = look_up


def _present(old: str) -> str | None:
    package, rest = old, ""
    while package:
        if new := MOVED.get(package):
            return None if new.startswith(f"{package}.") else new + rest
        package, _, last = package.rpartition(".")
        rest = f".{last}{rest}"
    return None


class OldPaths:
    """A finder and loader. It must come first, or a moved package's modules would be loaded a second time."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        new = name.startswith(_ROOT) and _present(name.removeprefix(_ROOT))
        return ModuleSpec(name, self, loader_state=new) if new else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        assert placeholder.__spec__
        module = sys.modules[placeholder.__name__] = import_module(_ROOT + placeholder.__spec__.loader_state)
        for old, new in RENAMED.get(placeholder.__name__.removeprefix(_ROOT), {}).items():
            setattr(module, old, getattr(module, new))
