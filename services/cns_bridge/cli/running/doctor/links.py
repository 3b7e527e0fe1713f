"""The links to other buses, and the bridges to MQTT and A2A."""

from collections.abc import Iterator

from cns_bridge.cli.running.doctor.finding import Finding
from cns_bridge.cli.session import Session
from cns_bridge.integrations.a2a.state import standings
from cns_bridge.integrations.link.state import link_states
from cns_bridge.integrations.mqtt import state as mqtt_state
from cns_bridge.operating import wording
from cns_bridge.runtime.settings import Settings
from cns_bridge.timing.spans import rough_span

_BEHIND = 300.0


def check_links(session: Session, settings: Settings) -> Iterator[Finding]:
    """A peer that is away is only a warning: that is what its backlog is for."""
    for link in link_states(session.home):
        backlog = wording.counted(link.backlog, "packet") + " waiting"
        backlog += f", the oldest for {rough_span(link.lag_seconds)}" * bool(link.backlog)
        detail = f"{link.name} is {link.state}{f': {link.error}' * bool(link.error)}; {backlog}"
        if link.state in ("stalled", "down", "stopped") or link.twin:
            yield Finding("links", "fault", detail)
        else:
            yield Finding("links", "warning" if link.error or link.lag_seconds > _BEHIND else "ok", detail)
        if link.rotating:
            yield Finding("links", "warning", f"{link.name} has yet to join with the new key")


def check_mqtt(session: Session, settings: Settings) -> Iterator[Finding]:
    if settings.mqtt:
        trouble = mqtt_state.trouble(session.home)
        yield Finding("mqtt", "fault" if trouble else "ok", trouble or f"connected to {settings.mqtt.url}")


def check_a2a(session: Session, settings: Settings) -> Iterator[Finding]:
    for one in standings(session.home, settings.a2a) if settings.a2a else ():
        yield Finding("a2a", "fault" if one.error else "ok", str(one))
