"""Whether the services run and answer."""

import time
from collections.abc import Iterator

from cns_bridge.cli.greeting import greet
from cns_bridge.cli.running.doctor.finding import Finding
from cns_bridge.cli.session import Session
from cns_bridge.runtime import roster
from cns_bridge.runtime.settings import Settings

_ROUND_TRIP_WITHIN = 5.0
_ON_A_JOINED_HOST = "check that the folder is mounted, and that the bus runs and still has this agent"


def check_services(session: Session, settings: Settings) -> Iterator[Finding]:
    home = session.home
    for state in () if home.is_joined else roster.states(home, roster.wanted(home, settings)):
        if state.state == "running":
            yield Finding("services", "ok", f"{state.name} is running (pid {state.pid})")
        else:
            step = (
                "start it with 'cns up --detach'"
                if state.state == "stopped" and not state.error
                else f"see 'cns logs {state.name}'"
            )
            cause = f" ({state.error})" if state.error else ""
            yield Finding("services", "fault", f"{state.name} is {state.state}{cause}; {step}")


def check_round_trip(session: Session, settings: Settings) -> Iterator[Finding]:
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
