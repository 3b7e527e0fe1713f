"""Each agent's hosts, key and waiting mail."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress

from cns_bridge.bus.dead.replay import count_dead_letters
from cns_bridge.bus.fs.database import DamagedError
from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.locks import reader_sign, signs_on
from cns_bridge.bus.home.registry import AgentRecord
from cns_bridge.bus.mailbox import claims
from cns_bridge.bus.presence import reader_hosts
from cns_bridge.bus.presence.online import mailbox_state
from cns_bridge.bus.topics.store import TopicStore
from cns_bridge.cli import render
from cns_bridge.cli.running.doctor.finding import Finding
from cns_bridge.cli.session import Session
from cns_bridge.errors import CnsError
from cns_bridge.runtime.settings import Settings


def check_hosts(session: Session, settings: Settings) -> Iterator[Finding]:
    for name in (record.name for record in session.home.registry.all() if record.remote):
        places = reader_hosts.sightings(session.home, name)
        if hosts := reader_hosts.rival_hosts(places, time.time(), settings.poller.presence_seconds):
            yield Finding("hosts", "fault", reader_hosts.rivalry_warning(name, hosts))


def check_keys(session: Session, settings: Settings) -> Iterator[Finding]:
    registry, sound = session.home.registry, 0
    for name in registry.names() if session.home.is_joined else (*registry.names(), None):
        key = registry.key(name) if name else session.home.journal_key
        try:
            if name:
                registry.get(name)
            key.secret()
        except CnsError as error:
            yield Finding(
                "keys",
                "fault",
                f"{error}" + (f" ('cns agent rotate {name}' makes a new key)" if name else ""),
            )
            continue
        if key.path.stat().st_mode & 0o077:
            yield Finding("keys", "fault", f"others can read or change {key.path}; run chmod 600 on it")
        elif key.old.path.exists():
            yield Finding(
                "keys", "warning", f"the rotation of {name} has not finished; see 'cns logs transport'"
            )
        else:
            sound += 1
    yield Finding("keys", "ok", f"{render.counted(sound, 'key')} readable and private")


def _unattended_claims(record: AgentRecord) -> Iterator[Finding]:
    with suppress(OSError), Place(record.inbox).open() as folder:
        signs = signs_on(folder)
        found = claims.claims_among(folder.names())
        if left := [claim for claim in found if not signs.is_shown(reader_sign(claim.reader))]:
            step = (
                "the poller or the next reader returns them"
                if all(claims.can_judge(folder, claim, record.adopted) for claim in left)
                else "a host of another name claimed them; if it is gone, read with CNS_HOST set to its name"
            )
            problem = f"{record.name} has claimed packets but no reader on this host holds them"
            yield Finding("backlogs", "warning", f"{problem}; {step}")


def check_backlogs(session: Session, settings: Settings) -> Iterator[Finding]:
    records, findings = session.home.registry.all(), []
    for record in records:
        state = mailbox_state(session.home, record, time.time(), settings.poller.presence_seconds)
        waiting = f"{record.name} has {render.counted(state.waiting, 'packet')} waiting"
        if state.waiting >= settings.limits.max_inbox_packets:
            findings.append(
                Finding("backlogs", "fault", f"{waiting}: its inbox is full, and new mail bounces")
            )
        elif state.waiting and not state.online:
            findings.append(
                Finding("backlogs", "warning", f"{waiting} and no reader; see 'cns inbox --as {record.name}'")
            )
        if state.unsent:
            findings.append(
                Finding(
                    "backlogs",
                    "warning",
                    f"{render.counted(state.unsent, 'file')} not yet routed in {record.outbox}",
                )
            )
        if state.claimed and not (record.remote and state.online):
            findings += _unattended_claims(record)
    if dead := count_dead_letters(records):
        findings.append(
            Finding("backlogs", "warning", f"{render.counted(dead, 'dead letter')}; see 'cns dead list'")
        )
    yield from findings or [Finding("backlogs", "ok", "no mail is stuck")]


def check_subscribers(session: Session, settings: Settings) -> Iterator[Finding]:
    """Names each subscriber that has had drops, and whose inbox is still full."""
    home, dropped = session.home, Counter[str]()
    with suppress(DamagedError), closing(TopicStore.snapshot(home)) as store:  # another check names damage
        for activity in store.activity().values():
            dropped.update(activity.dropped)
    for name in sorted(filter(home.registry.has, dropped)):
        if mailbox_state(home, home.registry.get(name), 0, 0).waiting >= settings.limits.max_inbox_packets:
            advice = "read it, subscribe with --latest, or unsubscribe"
            detail = (
                f"the inbox of {name} is full, and has missed {dropped[name]:,} of its publications; {advice}"
            )
            yield Finding("topics", "warning", detail)
