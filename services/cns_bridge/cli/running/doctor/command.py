"""Runs every check. A new one is a function in this folder and a line in CHECKS, which names its findings."""

from collections.abc import Callable, Iterator

from cns_bridge.bus.journal.reserve import is_full
from cns_bridge.cli.running.doctor import agents, coding, configured, filesystem, services, stores, system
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
    "links": services.check_links,
    "mqtt": services.check_mqtt,
    "a2a": services.check_a2a,
    "keys": agents.check_keys,
    "pools": agents.check_pools,
    "backlogs": agents.check_backlogs,
    "jobs": agents.check_jobs,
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
    home, findings = session.home, list[tuple[str, Finding]]()
    try:
        settings = settings_of(home)
        verdict = Finding("ok", f"{home.settings_file} is valid")
    except CnsError as error:
        settings, verdict = Settings(), Finding("fault", str(error))
    for name, check in CHECKS.items():
        try:
            for finding in check(session, settings):
                findings.append((name, finding))
        except (CnsError, OSError) as error:
            is_full_disk = isinstance(error, OSError) and is_full(error)
            findings.append((name, Finding("fault", "the disk is full" if is_full_disk else str(error))))
    findings.append(("settings", verdict))
    faults = [one for _, one in findings if one.status == "fault"]
    lines = [f"{one.status:9}{name:12}{one.detail}" for name, one in findings]
    checks = [{"name": name, "status": one.status, "detail": one.detail} for name, one in findings]
    figures = {name: one.figures for name, one in findings if one.figures}
    session.report({"ok": not faults, "checks": checks, **figures}, "\n".join(lines))
    if faults:
        raise CnsError(f"{wording.counted(len(faults), 'fault')} found; the first: {faults[0].detail}")
