"""cns reload."""

from dataclasses import asdict

from cns_bridge.cli.session import Session, command, timeout_option
from cns_bridge.runtime.reloads import asking


@command()
@timeout_option(60.0, "How long to wait for them.")
def reload(session: Session, timeout: float) -> None:
    """Apply cns.toml to the running services, losing no work.

    It returns once the change has taken effect. A file with a fault changes nothing.

    \b
    Example:
      cns reload
    """
    done = asking.reload(session.location.require_services(), timeout)
    session.report(asdict(done), "\n".join(_lines(done)))


def _lines(done: asking.Reloaded) -> list[str]:
    if not (done.services or done.stopped):
        return ["cns.toml is valid. The bus is not running, and will read it when it starts."]
    lines = [f"Applied: {', '.join(done.applied)}." if done.applied else "Nothing to apply."]
    if any(key.startswith("limits.") for key in done.applied):
        lines.append("A program that is already connected keeps its old limits until it is restarted.")
    for names, text in (
        (done.restart, "Needs a restart of the services: {}."),
        (done.started, "Started: {}."),
        (done.stopped, "Stopped: {}."),
        (done.not_running, "Not running: {}. Start each with 'cns run NAME', or its systemd unit."),
    ):
        if names:
            lines.append(text.format(", ".join(names)))
    return lines
