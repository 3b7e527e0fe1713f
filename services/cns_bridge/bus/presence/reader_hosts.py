"""Where an invited agent's readers were last heard from, by the heartbeats that they send.

Races between hosts are unsafe on a shared filesystem, so two hosts must not read one inbox.
"""

from contextlib import suppress

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.bus.home import Home
from cns_bridge.protocol.text import one_line

_FORMAT = RecordFormat()
_KEPT = 8

# A reader's place (its host and its mount) -> the host's name, and when it was first and last heard.
Sightings = dict[str, tuple[str, float, float]]


def sightings(home: Home, agent: str) -> Sightings:
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = _FORMAT.read(home.presence / f"{agent}@hosts")
        return {place: (host, first, last) for place, (host, first, last) in stored["places"].items()}
    return {}


def note(home: Home, agent: str, data: dict[str, object], now: float, gap: float = 30.0) -> None:
    """A place that was silent for `gap` seconds counts as new."""
    places = {place: seen for place, seen in sightings(home, agent).items() if abs(now - seen[2]) <= gap}
    place, host = (one_line(str(data.get(key)), 64) for key in ("place", "host"))
    places[place] = host, places.pop(place, ("", now))[1], now
    content = {"places": dict(list(places.items())[-_KEPT:])}
    _FORMAT.write(home.presence / f"{agent}@hosts", content, flush=False)


def rival_hosts(places: Sightings, now: float, window: float) -> list[str]:
    """The hosts that read the inbox at the same time. One that took over from another is no rival."""
    recent = [seen for seen in places.values() if abs(now - seen[2]) <= window]
    return sorted(
        one[0]
        for one in recent
        if any(other is not one and one[1] < other[2] and other[1] < one[2] for other in recent)
    )


def rivalry_warning(agent: str, hosts: list[str]) -> str:
    return (
        f"the inbox of {agent} is read from more than one host or mount ({', '.join(hosts)}), so a packet may be "
        "handled twice; stop all but one, and invite an agent for each host"
    )
