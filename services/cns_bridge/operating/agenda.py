"""Everything that is due later in a home, as data: delayed packets, retries and schedules."""

import heapq
import time
from collections.abc import Iterator
from typing import Any

from cns_bridge.bus.home import Home
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.bus.timing import later
from cns_bridge.errors import SettingsError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.settings import Settings, settings_of
from cns_bridge.runtime.settings.later import ScheduleSettings


def schedules_of(home: Home) -> dict[str, ScheduleSettings]:
    return _settings_of(home).schedules


def _settings_of(home: Home) -> Settings:
    """The defaults, with no schedule, while the file has a fault."""
    try:
        return settings_of(home)
    except SettingsError:
        return Settings()


def agenda(home: Home) -> Iterator[dict[str, Any]]:
    """Soonest first. `due` is in epoch seconds. A packet's file is read only when its item is reached."""
    turns, schedules = later.turns(home), []
    settings = _settings_of(home)
    for name, schedule in settings.schedules.items():
        due = turns.get(schedule.label(name, settings.place)) or schedule.turn_after(
            time.time(), None, settings.place
        )
        item = _item("schedule", due, schedule.packet(name, name))
        if schedule.action:
            item["message"] = f"runs {schedule.action}"
        schedules.append({**item, "name": name, "times": schedule.times, "action": schedule.action})
    return heapq.merge(sorted(schedules, key=_due), _packets(home), key=_due)


def _packets(home: Home) -> Iterator[dict[str, Any]]:
    listed = set()  # a crash can leave a packet held twice, though it is delivered once
    for one in later.waiting(home):
        if (packet := one.packet()) and (key := (one.folder, packet.sender, packet.id)) not in listed:
            listed.add(key)
            attempt = {"attempt": Stem(one.timed.label).failures + 1} if one.kind == "retry" else {}
            yield {**_item(one.kind, one.due, packet), **attempt}


def _item(kind: str, due: float, packet: Packet) -> dict[str, Any]:
    asked = envelope.of(packet.body.data)
    return {
        "id": packet.id,
        "kind": kind,
        "due": due,
        "sender": packet.sender.lower(),
        "to": None if "publish" in asked else packet.header.destination_id.lower(),
        "topic": asked.get("publish") or asked.get("topic"),
        "message": packet.text,
    }


def _due(item: dict[str, Any]) -> float:
    return float(item["due"])
