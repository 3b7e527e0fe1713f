"""Makes an unpacked backup safe to start, even beside its original."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cns_bridge.bus.backup.mark import MAY_HAVE_RUN, Restoration
from cns_bridge.bus.dead.letters import DeadLetter, DeadLetters, Stage
from cns_bridge.bus.fs.folder import Folder, Place, write_file
from cns_bridge.bus.fs.records import AGENT_FORMAT
from cns_bridge.bus.home import Home
from cns_bridge.bus.home.config import BusSettings, load_settings
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.mailbox import claims, filenames
from cns_bridge.bus.mailbox.filenames import DEAD_LETTERS
from cns_bridge.bus.mailbox.timetable import timed_among
from cns_bridge.contracts.schemas import ACTION_SCHEMA, CONFIRM_SCHEMA, MQTT_PUBLISH_SCHEMA
from cns_bridge.errors import PacketError, SettingsError
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.ids import new_id
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.names import is_a_commands, name_of_action
from cns_bridge.protocol.packet import Packet

_NMI = "nmi"
_COMMANDS_OF_NMI = ACTION_SCHEMA, MQTT_PUBLISH_SCHEMA, CONFIRM_SCHEMA


@dataclass(frozen=True)
class _Actions(BusSettings):
    actions: dict[str, dict[str, Any]] = field(default_factory=dict)


def settle(home: Home, made: float, *, adopt: bool) -> list[str]:
    """`made` is the backup's time. Returns what its owner should know."""
    home.make_folders()
    moment = _mark(home, made)
    for turn in timed_among(os.listdir(home.schedules) if home.schedules.is_dir() else []):
        if turn.due <= (moment.wall if turn.on_wall else moment.clock):
            (home.schedules / turn.name).unlink()
    notes, held_back, acting = [], 0, {_NMI, *_senders_for_actions(home)}
    for record in home.registry.all():
        own = home.path / "bus" / "agents" / record.name
        held_back += _settle_mail(home, record.name, own, acting)
        if record.adopted and adopt and record.inbox.is_dir() and record.outbox.is_dir():
            _move_out(own, record)
        elif record.adopted:
            stored = AGENT_FORMAT.read(file := home.registry.file_of(record.name))
            AGENT_FORMAT.write(file, {**stored, "inbox": None, "outbox": None, "remote": False}, indent=2)
            why = "that is out of reach" if adopt else "the original may still use that; see --adopt"
            notes.append(
                f"the mailbox of {record.name} is inside the home, not at {record.inbox}, since {why}"
            )
    home.init()
    if held_back:
        notes.append(
            f"commands of actions that may have run are dead letters: {held_back}; see 'cns dead list'"
        )
    return notes


def _mark(home: Home, made: float) -> Restoration:
    """The bus's clock goes on from this moment, as after a reboot, even if this host's is behind."""
    kept, wall = home.clock.setting(), max(time.time(), made)
    moment = Restoration(max(wall + kept.ahead, kept.reached), wall, new_id())
    write_file(home.clock.path, kept._replace(origin="restored", reached=moment.clock).to_bytes())
    moment.write(home)
    return moment


def _senders_for_actions(home: Home) -> set[str]:
    """The names under which nmi sends for actions that run no program. What a program sends is ordinary mail."""
    try:
        actions = load_settings(_Actions, home.settings_file, whole=False).actions
    except SettingsError:  # so any of them may be one
        return {record.name for record in home.registry.all() if is_a_commands(record.name)}
    return {name_of_action(name) for name, action in actions.items() if "run" not in action}


def _settle_mail(home: Home, agent: str, own: Path, acting: set[str]) -> int:
    """`acting` are the senders of actions' commands. Returns how many commands were held back."""
    folders: list[tuple[Path, Stage]] = [(own / "inbox", "inbox"), (home.deferred / agent, "inbox")]
    if agent in acting:
        folders.append((own / "outbox", "outbox"))
    tags = set(map(filenames.tag, acting))
    dead, count = DeadLetters(Place(own / DEAD_LETTERS), flush=False), 0
    for path, stage in folders:
        with suppress(FileNotFoundError), Place(path).open() as folder:
            for claim in claims.claims_among(folder.names()):  # its reader has not died of it
                folder.rename(claim.name, claim.stem.file)
            for name in folder.names():
                stem = filenames.stem_within(name)
                if stem and stem.sender in tags and (command := _command_in(folder, name)):
                    dead.bury(DeadLetter.new(command.header, agent, MAY_HAVE_RUN, stage, name), folder, name)
                    count += 1
    return count


def _command_in(folder: Folder, name: str) -> Packet | None:
    """One that carries out an action, or asks whether to. An action's alert to a person does neither."""
    with suppress(PacketError):
        packet = Packet.from_bytes(folder.read(name, CEILINGS)[0], limits=CEILINGS)
        if packet.sender == _NMI:
            return packet if packet.body.schema in _COMMANDS_OF_NMI else None
        if is_a_commands(packet.sender) and packet.header.intent != Intent.ALERT:
            return packet
    return None


def _move_out(own: Path, record: AgentRecord) -> None:
    """To an adopted mailbox, whatever that does not hold already."""
    for kind, outside in (
        ("inbox", record.inbox),
        ("outbox", record.outbox),
        (DEAD_LETTERS, record.dead_letters),
    ):
        for inside in [path for path in (own / kind, *(own / kind).glob("*")) if path.is_dir()]:
            with Place(outside / inside.relative_to(own / kind)).open_or_make() as folder:
                there = set(map(_identity, folder.names()))
                for path in filter(Path.is_file, inside.iterdir()):
                    if _identity(path.name) not in there:
                        folder.replace(path.name, path.read_bytes())
                    path.unlink()


def _identity(name: str) -> str:
    stem = filenames.stem_within(name)
    return f"{stem.key} {name.endswith('.reason')}" if stem else name
