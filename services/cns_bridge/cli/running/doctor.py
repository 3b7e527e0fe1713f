"""cns doctor: checks that yield findings. Only a fault makes it fail."""

import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from cns_bridge._native.stamps import temporary_name
from cns_bridge.bus.dead.replay import count_dead_letters
from cns_bridge.bus.fs import filesystems
from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.presence import reader_hosts
from cns_bridge.bus.presence.online import mailbox_state
from cns_bridge.cli import render
from cns_bridge.cli.greeting import greet
from cns_bridge.cli.session import Session, command
from cns_bridge.errors import CnsError
from cns_bridge.pincher.choice import recorded
from cns_bridge.pincher.embedders import model_files
from cns_bridge.protocol.limits import DEFAULT_LIMITS
from cns_bridge.protocol.names import HERMES
from cns_bridge.runtime import roster
from cns_bridge.runtime.settings import Settings, settings_of

_ROUND_TRIP_WITHIN = 5.0
_ON_A_JOINED_HOST = "check that the folder is mounted, and that the bus runs and still has this agent"
_LOW_SPACE, _NO_SPACE = 1 << 30, 32 << 20


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "warning", "fault"]
    detail: str


def _services(session: Session, settings: Settings) -> Iterator[Finding]:
    for state in () if session.home.is_joined else roster.states(session.home):
        if state.state == "running":
            yield Finding("services", "ok", f"{state.name} is running (pid {state.pid})")
        else:
            step = (
                "start it with 'cns up --detach'"
                if state.state == "stopped"
                else f"see 'cns logs {state.name}'"
            )
            cause = f" ({state.error})" if state.error else ""
            yield Finding("services", "fault", f"{state.name} is {state.state}{cause}; {step}")


def _round_trip(session: Session, settings: Settings) -> Iterator[Finding]:
    if not session.is_running():
        yield Finding("round trip", "fault", "not tried, because the transport is not running")
        return
    began = time.perf_counter()
    if not greet(session.agent, "doctor", _ROUND_TRIP_WITHIN):
        step = _ON_A_JOINED_HOST if session.home.is_joined else "see 'cns logs transport'"
        yield Finding("round trip", "fault", f"no reply came within {_ROUND_TRIP_WITHIN:g} s; {step}")
        return
    took = (time.perf_counter() - began) * 1000
    yield Finding("round trip", "ok", f"a signed packet went to the transport and back in {took:.0f} ms")


def _filesystem(session: Session, settings: Settings) -> Iterator[Finding]:
    home = str(session.home.path)
    kind, free = filesystems.kind_of(home), shutil.disk_usage(home).free
    if filesystems.is_local(home):
        yield Finding("filesystem", "ok", f"the home is on {kind}, which reports new files at once")
    else:
        yield Finding(
            "filesystem", "warning", f"the home is on {kind}, so it is polled; keep it on a local disk"
        )
    if kind in ("tmpfs", "ramfs") and settings.flushes:
        yield Finding(
            "filesystem", "warning", f"{kind} keeps nothing through power loss, whatever durability says"
        )
    yield Finding(
        "filesystem",
        "fault" if free < _NO_SPACE else "warning" if free < _LOW_SPACE else "ok",
        f"{free / 1e9:.1f} GB free",
    )
    for record in session.home.registry.all():
        for folder in (record.inbox, record.outbox):
            if os.path.realpath(folder) != str(folder):
                yield Finding(
                    "filesystem", "fault", f"{folder} leads through a link, and the bus follows none"
                )
            elif not (folder.is_dir() and os.access(folder, os.R_OK | os.W_OK | os.X_OK)):
                step = "mount or make it" if record.adopted else "'cns init' makes it again"
                yield Finding("filesystem", "fault", f"{folder} of {record.name} is out of reach; {step}")
            elif record.adopted and not filesystems.is_local(str(folder)):
                kind = filesystems.kind_of(str(folder))
                yield Finding(
                    "filesystem", "ok", f"{folder} is on {kind}, which raises no events, so it is polled"
                )
        if record.adopted and record.outbox.is_dir():
            yield _probe(record.outbox)


def _probe(folder: Path) -> Finding:
    """Tries what publishing a packet needs: a flushed write, a rename, and reading it back."""
    name, began = temporary_name(), time.perf_counter()
    with Place(folder).open() as opened:
        try:
            opened.replace(name, name.encode())
            intact = opened.read(name, DEFAULT_LIMITS)[0] == name.encode()
        finally:
            opened.discard(name)
    if not intact:
        return Finding("filesystem", "fault", f"a file written to {folder} did not read back the same")
    took = (time.perf_counter() - began) * 1000
    return Finding("filesystem", "ok", f"{folder} can write, flush and rename a file, in {took:.0f} ms")


def _hosts(session: Session, settings: Settings) -> Iterator[Finding]:
    for name in (record.name for record in session.home.registry.all() if record.remote):
        places = reader_hosts.sightings(session.home, name)
        if hosts := reader_hosts.rival_hosts(places, time.time(), settings.poller.presence_seconds):
            yield Finding("hosts", "fault", reader_hosts.rivalry_warning(name, hosts))


def _keys(session: Session, settings: Settings) -> Iterator[Finding]:
    registry, sound = session.home.registry, 0
    for name in registry.names() if session.home.is_joined else (*registry.names(), None):
        key = registry.key(name) if name else session.home.journal_key
        try:
            if name:
                registry.get(name)
            key.secret()
        except CnsError as error:
            yield Finding(
                "keys",
                "fault",
                f"{error}" + (f" ('cns agent rotate {name}' makes a new key)" if name else ""),
            )
            continue
        if key.path.stat().st_mode & 0o077:
            yield Finding("keys", "fault", f"others can read or change {key.path}; run chmod 600 on it")
        elif key.old.path.exists():
            yield Finding(
                "keys", "warning", f"the rotation of {name} has not finished; see 'cns logs transport'"
            )
        else:
            sound += 1
    yield Finding("keys", "ok", f"{render.counted(sound, 'key')} readable and private")


def _backlogs(session: Session, settings: Settings) -> Iterator[Finding]:
    records, findings = session.home.registry.all(), []
    for record in records:
        state = mailbox_state(session.home, record, time.time(), settings.poller.presence_seconds)
        waiting = f"{record.name} has {render.counted(state.waiting, 'packet')} waiting"
        if state.waiting >= settings.limits.max_inbox_packets:
            findings.append(
                Finding("backlogs", "fault", f"{waiting}: its inbox is full, and new mail bounces")
            )
        elif state.waiting and not state.online:
            findings.append(
                Finding("backlogs", "warning", f"{waiting} and no reader; see 'cns inbox --as {record.name}'")
            )
        if state.unsent:
            findings.append(
                Finding(
                    "backlogs",
                    "warning",
                    f"{render.counted(state.unsent, 'file')} not yet routed in {record.outbox}",
                )
            )
        if state.claimed and not state.online:
            findings.append(
                Finding(
                    "backlogs", "warning", f"{record.name} has claimed packets but no reader on this host"
                )
            )
    if dead := count_dead_letters(records):
        findings.append(
            Finding("backlogs", "warning", f"{render.counted(dead, 'dead letter')}; see 'cns dead list'")
        )
    yield from findings or [Finding("backlogs", "ok", "no mail is stuck")]


def _commands(session: Session, settings: Settings) -> Iterator[Finding]:
    for name, agent in settings.agents.items():
        if not agent.directory and not shutil.which(agent.run[0]):
            yield Finding(
                "settings", "fault", f"agents.{name} runs {agent.run[0]!r}, which is not on the PATH"
            )
    known = any(map(session.home.registry.has, (HERMES, settings.hermes.lower())))
    if not (known or session.home.is_joined):
        yield Finding("settings", "fault", f"hermes = {settings.hermes!r}, but there is no such agent")


def _embedder(session: Session, settings: Settings) -> Iterator[Finding]:
    if choice := recorded(session.home):
        if choice.kind == "minilm":
            model_files.require_runtime()
            model_files.locate(choice.folder or "")
        yield Finding("embedder", "ok", f"{choice.kind} ({choice.why})")


CHECKS = {
    "services": _services,
    "round trip": _round_trip,
    "filesystem": _filesystem,
    "hosts": _hosts,
    "keys": _keys,
    "backlogs": _backlogs,
    "embedder": _embedder,
    "settings": _commands,
}


@command()
def doctor(session: Session) -> None:
    """Make a real round trip, and check the home for faults.

    \b
    Example:
      cns doctor
    """
    home, findings = session.home, []
    try:
        settings = settings_of(home)
        verdict = Finding("settings", "ok", f"{home.settings_file} is valid")
    except CnsError as error:
        settings, verdict = Settings(), Finding("settings", "fault", str(error))
    for name, check in CHECKS.items():
        try:
            for finding in check(session, settings):
                findings.append(finding)
        except (CnsError, OSError) as error:
            findings.append(Finding(name, "fault", str(error)))
    findings.append(verdict)
    faults = [finding for finding in findings if finding.status == "fault"]
    lines = [f"{finding.status:9}{finding.name:12}{finding.detail}" for finding in findings]
    session.report({"ok": not faults, "checks": [asdict(finding) for finding in findings]}, "\n".join(lines))
    if faults:
        raise CnsError(f"{render.counted(len(faults), 'fault')} found; the first: {faults[0].detail}")
