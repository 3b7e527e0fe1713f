"""Whether the services run and answer, and those that connect to the outside are connected."""

import time
from collections.abc import Iterator

from cns_bridge.cli.greeting import greet
from cns_bridge.cli.running.doctor.finding import Finding
from cns_bridge.cli.session import Session
from cns_bridge.integrations.a2a.state import standings
from cns_bridge.integrations.link.state import link_states
from cns_bridge.integrations.mqtt import state as mqtt_state
from cns_bridge.operating import wording
from cns_bridge.runtime import roster
from cns_bridge.runtime.settings import Settings
from cns_bridge.timing.spans import rough_span

_ROUND_TRIP_WITHIN = 5.0
_ON_A_JOINED_HOST = "check that the folder is mounted, and that the bus runs and still has this agent"
_BEHIND = 300.0


def check_services(session: Session, settings: Settings) -> Iterator[Finding]:
    home = session.home
    for state in () if home.is_joined else roster.states(home, roster.wanted(home, settings)):
        if state.state == "running":
            yield Finding("ok", f"{state.name} is running (pid {state.pid})")
        else:
            step = (
                "start it with 'cns up --detach'"
                if state.state == "stopped" and not state.error
                else f"see 'cns logs {state.name}'"
            )
            cause = f" ({state.error})" if state.error else ""
            yield Finding("fault", f"{state.name} is {state.state}{cause}; {step}")


def check_round_trip(session: Session, settings: Settings) -> Iterator[Finding]:
    if not session.is_running():
        yield Finding("fault", "not tried, because the transport is not running")
        return
    began = time.perf_counter()
    if not greet(session.agent, "doctor", _ROUND_TRIP_WITHIN):
        step = _ON_A_JOINED_HOST if session.home.is_joined else "see 'cns logs transport'"
        yield Finding("fault", f"no reply came within {_ROUND_TRIP_WITHIN:g} s; {step}")
        return
    took = (time.perf_counter() - began) * 1000
    yield Finding("ok", f"a signed packet went to the transport and back in {took:.0f} ms")


def check_links(session: Session, settings: Settings) -> Iterator[Finding]:
    """A peer that is away is only a warning: that is what its backlog is for."""
    for link in link_states(session.home):
        backlog = wording.counted(link.backlog, "packet") + " waiting"
        backlog += f", the oldest for {rough_span(link.lag_seconds)}" * bool(link.backlog)
        detail = f"{link.name} is {link.state}{f': {link.error}' * bool(link.error)}; {backlog}"
        if link.state in ("stalled", "down", "stopped") or link.twin:
            yield Finding("fault", detail)
        else:
            yield Finding("warning" if link.error or link.lag_seconds > _BEHIND else "ok", detail)
        if link.rotating:
            yield Finding("warning", f"{link.name} has yet to join with the new key")


def check_mqtt(session: Session, settings: Settings) -> Iterator[Finding]:
    if settings.mqtt:
        trouble = mqtt_state.trouble(session.home)
        yield Finding("fault" if trouble else "ok", trouble or f"connected to {settings.mqtt.url}")


def check_a2a(session: Session, settings: Settings) -> Iterator[Finding]:
    for one in standings(session.home, settings.a2a) if settings.a2a else ():
        yield Finding("fault" if one.error else "ok", str(one))
