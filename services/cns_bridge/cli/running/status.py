"""cns status."""

import time
from dataclasses import asdict
from typing import Any

from cns_bridge.bus.dead.replay import count_dead_letters
from cns_bridge.bus.disk.outlook import Outlook
from cns_bridge.bus.presence import instances
from cns_bridge.bus.presence.online import MailboxState, mailbox_state
from cns_bridge.cli import render
from cns_bridge.cli.joining.link import links_table
from cns_bridge.cli.session import Session, command
from cns_bridge.errors import SettingsError
from cns_bridge.integrations.a2a.state import standings
from cns_bridge.integrations.link.state import link_states
from cns_bridge.integrations.mqtt import state as mqtt_state
from cns_bridge.operating import attention, wording
from cns_bridge.operating.backlogs import stuck_agents
from cns_bridge.operating.disk import disk_outlook
from cns_bridge.pincher.choice import Choice, recorded
from cns_bridge.protocol.names import SERVICES
from cns_bridge.runtime import roster
from cns_bridge.runtime.settings import Settings, settings_of
from cns_bridge.timing.spans import rough_span


def embedder_line(choice: Choice | None) -> str:
    if choice is None:
        return "Embedder: not chosen yet; 'cns init' or 'cns up' chooses one."
    return f"Embedder: {choice.kind} ({choice.why})"


def usable_settings(session: Session) -> Settings:
    """The defaults if cns.toml is broken, which is just when a report is most wanted."""
    try:
        return settings_of(session.home)
    except SettingsError as error:
        session.note(f"Warning: {error}")
        return Settings()


def mailboxes(session: Session, settings: Settings) -> list[MailboxState]:
    now, window = time.time(), settings.poller.presence_seconds
    return [mailbox_state(session.home, record, now, window) for record in session.home.registry.all()]


def agents_report(session: Session, states: list[MailboxState], settings: Settings) -> list[dict[str, Any]]:
    stuck = stuck_agents(session.home, states, settings.limits)
    return [
        {
            **asdict(state),
            **instances.profile(session.home.path, state.name),
            "stuck": stuck[state.name].why if state.name in stuck else None,
        }
        for state in states
    ]


def agents_table(states: list[MailboxState]) -> str:
    rows = [
        (
            state.name,
            "online" if state.online else "offline" if state.reachable else "out of reach",
            state.waiting,
            None if state.oldest_seconds is None else rough_span(state.oldest_seconds),
            state.claimed,
            state.unsent,
        )
        for state in states
    ]
    return render.table(("AGENT", "STATE", "WAITING", "OLDEST", "IN HAND", "UNSENT"), rows)


def profiles_table(agents: list[dict[str, Any]]) -> list[str]:
    """Nothing, unless some agent has said what it does or is a coding agent."""
    keys = "client", "activity", "folder", "does"
    rows = [(one["name"], *(one[key] for key in keys)) for one in agents if any(one[key] for key in keys)]
    blocked = [
        f"{one['name']} waits for you to allow {one['waits_for']}" for one in agents if one["waits_for"]
    ]
    return ["\n".join([render.table(("AGENT", *map(str.upper, keys)), rows), *blocked])] if rows else []


def disk_lines(outlook: Outlook) -> str:
    room = f"{'Warning: the disk is filling' if outlook.shortage else 'Disk'}: {outlook.room_in_words()}"
    return "\n".join(filter(None, [room, outlook.holdings_in_words(), outlook.growth_in_words()]))


@command()
def status(session: Session) -> None:
    """Show the services, the agents, what waits for them, and the disk.

    \b
    Example:
      cns status --json
    """
    home, settings = session.home, usable_settings(session)
    services, agents = roster.states(home, roster.wanted(home, settings)), mailboxes(session, settings)
    links = link_states(home)
    dead, choice = count_dead_letters(home.registry.all()), recorded(home)
    rows = [(state.name, state.state, state.pid, state.metrics_url) for state in services]
    faults = [f"{state.name}: {state.error}" for state in services if state.error]
    described = agents_report(session, agents, settings)
    stuck = [f"Stuck: {one['name']} has {one['stuck']}." for one in described if one["stuck"]]
    shown = [state for state in agents if state.name not in SERVICES or state.waiting or state.unsent]
    sections = [
        f"Home: {home.path} (durability: {settings.durability})\n{embedder_line(choice)}",
        "\n".join([render.table(("SERVICE", "STATE", "PID", "METRICS"), rows), *faults]),
        "\n".join([agents_table(shown), *stuck]),
        *profiles_table(described),
        wording.counted(dead, "dead letter") + ("; see 'cns dead list'." if dead else "."),
    ]
    if disk := disk_outlook(home, settings):
        sections.insert(-1, disk_lines(disk))
    needs = attention.needs_you(home)
    if any(needs.values()):
        sections.insert(-1, f"Needs you: {attention.in_words(needs)}; see 'cns inbox'.")
    trouble = settings.mqtt and mqtt_state.trouble(home)
    if settings.mqtt:
        sections.insert(-1, f"MQTT: {trouble or f'connected to {settings.mqtt.url}'}")
    a2a = standings(home, settings.a2a) if settings.a2a else []
    if a2a:
        sections.insert(-1, "\n".join(f"A2A: {one}" for one in a2a))
    if links:
        sections.insert(-1, links_table(links))
    if home.is_joined:
        services, sections[:2] = (
            [],
            [f"Home: {home.path}. It has joined a bus whose services run on another host."],
        )
    report = {
        "home": str(home.path),
        "durability": settings.durability,
        "embedder": asdict(choice) if choice else None,
        "supervisor_pid": roster.state_of(home, roster.SUPERVISOR).pid,
        "services": [asdict(state) for state in services],
        "mqtt": {"connected": not trouble, "error": trouble} if settings.mqtt else None,
        "a2a": [one._asdict() for one in a2a] if settings.a2a else None,
        "links": [asdict(state) for state in links],
        "agents": described,
        "needs_you": needs,
        "dead_letters": dead,
        "disk": disk.to_dict() if disk else None,
    }
    session.report(report, "\n\n".join(sections))
