"""Whether what the settings name is there."""

import shutil
from collections.abc import Iterator

from cns_bridge import _extras
from cns_bridge.cli.running.doctor.finding import Finding
from cns_bridge.cli.session import Session
from cns_bridge.pincher.choice import recorded
from cns_bridge.pincher.embedders import model_files
from cns_bridge.protocol.names import EVERYONE, HERMES
from cns_bridge.runtime.settings import Settings

_ANSWER_WITHIN = 10.0


def check_commands(session: Session, settings: Settings) -> Iterator[Finding]:
    for name, agent in settings.agents.items():
        if not agent.directory and not shutil.which(agent.run[0]):
            yield Finding("fault", f"agents.{name} runs {agent.run[0]!r}, which is not on the PATH")
    known = any(map(session.home.registry.reaches, (HERMES, settings.hermes.lower())))
    if not (known or session.home.is_joined):
        yield Finding("fault", f"hermes = {settings.hermes!r}, but there is no such agent")


def check_schedules(session: Session, settings: Settings) -> Iterator[Finding]:
    home = session.home
    for name, schedule in settings.schedules.items():
        for key, agent in (("sender", schedule.sender), ("to", schedule.to)):
            if agent and agent != EVERYONE and not home.registry.reaches(home.resolve(agent)):
                yield Finding("fault", f"schedules.{name}: {key} = {agent!r}, but there is no such agent")


def check_embedder(session: Session, settings: Settings) -> Iterator[Finding]:
    if choice := recorded(session.home):
        if choice.kind == "minilm":
            model_files.require_runtime()
            model_files.locate(choice.folder or "")
        yield Finding("ok", f"{choice.kind} ({choice.why})")


def check_triggers(session: Session, settings: Settings) -> Iterator[Finding]:
    for name, trigger in settings.triggers.items():
        if not settings.actions[trigger.action].allow:
            detail = f"{name} heeds no sensor; add the publisher to allow under [actions.{trigger.action}]"
            yield Finding("warning", detail)
    if settings.triggers and session.is_running() and session.is_running("pincher"):
        for found in session.agent.triggers(timeout=_ANSWER_WITHIN):
            if found["fault"]:
                yield Finding("fault", f"{found['name']} can use none of its readings: {found['fault']}")


def check_models(session: Session, settings: Settings) -> Iterator[Finding]:
    """Each endpoint is asked for its list of models, which costs nothing."""
    if settings.models:
        _extras.require("model", f"[models.{next(iter(settings.models))}]")
        from cns_bridge.integrations.model.probe import probe_all

        for name, (status, detail) in probe_all(settings.models).items():
            yield Finding(status, f"{name}: {detail}")
