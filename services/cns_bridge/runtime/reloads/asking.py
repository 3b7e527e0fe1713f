"""The asker's side of a reload: checks cns.toml, and waits until every process runs on it."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, field

from cns_bridge.bus.fs.locks import lock_file
from cns_bridge.bus.home import Home
from cns_bridge.errors import SettingsError
from cns_bridge.runtime import control, roster
from cns_bridge.runtime.reloads.requests import Answer, request
from cns_bridge.runtime.settings import settings_of


@dataclass
class Reloaded:
    """`applied` and `restart` are keys of cns.toml. The other lists are of processes."""

    services: list[str] = field(default_factory=list)
    applied: list[str] = field(default_factory=list)
    restart: list[str] = field(default_factory=list)
    started: list[str] = field(default_factory=list)
    stopped: list[str] = field(default_factory=list)
    not_running: list[str] = field(default_factory=list)


def reload(home: Home, timeout: float) -> Reloaded:
    """Raises SettingsError, with nothing changed, if the file has a fault or a service cannot take it."""
    deadline = time.monotonic() + timeout
    with ExitStack() as stack:
        try:
            stack.enter_context(lock_file(home.require().run / "reload.lock", timeout))
        except BlockingIOError:
            raise TimeoutError("another 'cns reload' has not finished") from None
        content = home.settings_file.read_bytes()
        settings = settings_of(home, content)
        before = roster.living(home)
        broken = {state.name for state in roster.states(home, roster.every_name()) if state.error}
        control.add_declared_agents(home, settings)
        wanted = roster.wanted(home, settings)
        asked = request(home, content)
        answers = _answers(home, asked, deadline)
        if refusals := [f"{name}: {answer.error}" for name, answer in answers.items() if answer.error]:
            _answers(home, request(home, undo=asked), deadline)
            raise SettingsError(f"{home.settings_file} was not applied, because of {refusals[0]}")
        _await_processes(home, before, wanted, deadline, broken)
        after = [name for name in roster.living(home) if name != roster.SUPERVISOR]
        return Reloaded(
            after,
            sorted({key for answer in answers.values() for key in answer.applied}),
            sorted({key for answer in answers.values() for key in answer.restart}),
            [name for name in roster.OPTIONAL if name in after and name not in before],
            [name for name in roster.OPTIONAL if name in before and name not in after],
            [name for name in wanted if name not in after],
        )


def _answers(home: Home, asked: str, deadline: float) -> dict[str, Answer]:
    """A process that ends meanwhile owes no answer: it reads the file when it starts."""
    while True:
        answers = {name: (roster.report_of(home, name) or {}).get("reload") for name in roster.living(home)}
        late = [name for name, answer in answers.items() if not answer or answer["id"] != asked]
        if not late:
            return {name: Answer(**answer) for name, answer in answers.items() if answer}
        _pause(home, late[0], deadline, "has not taken the new settings yet, and will when it can")


def _await_processes(
    home: Home, before: list[str], wanted: list[str], deadline: float, broken: set[str]
) -> None:
    """For optional ones to start or stop, and for the supervisor to bring back any that was not `broken` before."""
    is_supervised = control.is_supervised(home)
    for name in (one for one in roster.every_name() if one in before or one in roster.OPTIONAL):
        while name not in wanted and roster.is_alive(home, name):
            _pause(home, name, deadline, "is no longer configured, but has not stopped")
        while name in wanted and is_supervised and name not in broken and not _is_up(home, name):
            _pause(home, name, deadline, "is configured, but has not started")


def _is_up(home: Home, name: str) -> bool:
    return roster.state_of(home, name).state not in ("stopped", "starting")


def _pause(home: Home, name: str, deadline: float, problem: str) -> None:
    if time.monotonic() >= deadline:
        state = roster.state_of(home, name)
        raise TimeoutError(f"{name} {problem} ({state.error or state.state}); see 'cns logs {name}'")
    time.sleep(0.02)
