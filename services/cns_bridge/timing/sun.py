"""Where the sun stands, at a place and a time."""

from dataclasses import dataclass, field
from datetime import UTC, datetime


@dataclass(frozen=True)
class Place:
    """[place], in degrees. North and east are positive."""

    latitude: float = field(metadata={"min": -90, "max": 90})
    longitude: float = field(metadata={"min": -180, "max": 180})


def elevation(place: Place, moment: float) -> float:
    """Degrees above the horizon of the sun's centre, at `moment` in epoch seconds."""
    import astral.sun  # only a bus that follows the sun pays for it

    observer = astral.Observer(place.latitude, place.longitude)
    return astral.sun.elevation(observer, datetime.fromtimestamp(moment, UTC), with_refraction=False)
