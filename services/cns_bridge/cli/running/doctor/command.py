"""Runs every check. A new one is a function in this folder and a line in CHECKS."""

from collections.abc import Callable, Iterator

from cns_bridge.bus.journal.reserve import is_full
from cns_bridge.cli.running.doctor import (
    agents,
    coding,
    configured,
    filesystem,
    jobs,
    links,
    services,
    stores,
    system,
)
from cns_bridge.cli.running.doctor.finding import Finding
from cns_bridge.cli.session import Session, command
from cns_bridge.errors import CnsError
from cns_bridge.operating import wording
from cns_bridge.runtime.settings import Settings, settings_of

CHECKS: dict[str, Callable[[Session, Settings], Iterator[Finding]]] = {
    "services": services.check_services,
    "inotify": system.check_inotify,  # before the round trip, which takes an instance itself
    "round trip": services.check_round_trip,
    "filesystem": filesystem.check_filesystem,
    "disk": filesystem.check_disk,
    "sqlite": system.check_sqlite,
    "losses": stores.check_losses,
    "databases": stores.check_databases,
    "hosts": agents.check_hosts,
    "links": links.check_links,
    "mqtt": links.check_mqtt,
    "a2a": links.check_a2a,
    "keys": agents.check_keys,
    "backlogs": agents.check_backlogs,
    "jobs": jobs.check_jobs,
    "topics": agents.check_subscribers,
    "setup": coding.check_setups,
    "embedder": configured.check_embedder,
    "reflexes": stores.check_reflexes,
    "triggers": configured.check_triggers,
    "schedules": configured.check_schedules,
    "models": configured.check_models,
    "settings": configured.check_commands,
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
            is_full_disk = isinstance(error, OSError) and is_full(error)
            findings.append(Finding(name, "fault", "the disk is full" if is_full_disk else str(error)))
    findings.append(verdict)
    faults = [finding for finding in findings if finding.status == "fault"]
    lines = [f"{finding.status:9}{finding.name:12}{finding.detail}" for finding in findings]
    checks = [{"name": one.name, "status": one.status, "detail": one.detail} for one in findings]
    figures = {finding.name: finding.figures for finding in findings if finding.figures}
    session.report({"ok": not faults, "checks": checks, **figures}, "\n".join(lines))
    if faults:
        raise CnsError(f"{wording.counted(len(faults), 'fault')} found; the first: {faults[0].detail}")
