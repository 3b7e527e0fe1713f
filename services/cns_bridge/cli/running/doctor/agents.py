"""Each agent's hosts, key, waiting mail and open jobs."""

import shlex
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress

from cns_bridge.bus.dead.replay import count_dead_letters
from cns_bridge.bus.fs.database import DamagedError
from cns_bridge.bus.pools.membership import pools_of
from cns_bridge.bus.presence import reader_hosts
from cns_bridge.bus.presence.online import mailbox_state
from cns_bridge.bus.topics.store import TopicStore
from cns_bridge.cli.running.doctor.finding import Finding
from cns_bridge.cli.session import Session
from cns_bridge.client.jobs.talk import request
from cns_bridge.errors import AskTimeout, CnsError
from cns_bridge.operating import wording
from cns_bridge.operating.backlogs import why_stuck
from cns_bridge.protocol.names import HUMAN
from cns_bridge.protocol.text import printable
from cns_bridge.runtime.settings import Settings
from cns_bridge.timing.spans import rough_span

_ANSWER_WITHIN = 5.0
_FORGOTTEN_AFTER_DAYS, _DAY = 7, 86400


def check_hosts(session: Session, settings: Settings) -> Iterator[Finding]:
    for name in (record.name for record in session.home.registry.all() if record.remote):
        places = reader_hosts.sightings(session.home, name)
        if hosts := reader_hosts.rival_hosts(places, time.time(), settings.poller.presence_seconds):
            yield Finding("fault", reader_hosts.rivalry_warning(name, hosts))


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
                "fault", f"{error}" + (f" ('cns agent rotate {name}' makes a new key)" if name else "")
            )
            continue
        if key.path.stat().st_mode & 0o077:
            yield Finding("fault", f"others can read or change {key.path}; run chmod 600 on it")
        elif key.old.path.exists():
            yield Finding("warning", f"the rotation of {name} has not finished; see 'cns logs transport'")
        else:
            sound += 1
    yield Finding("ok", f"{wording.counted(sound, 'key')} readable and private")


def check_pools(session: Session, settings: Settings) -> Iterator[Finding]:
    for name in session.home.registry.names():
        try:
            pools_of(session.home.path, name)
        except CnsError as error:
            yield Finding("fault", str(error))


def check_backlogs(session: Session, settings: Settings) -> Iterator[Finding]:
    records, findings = session.home.registry.all(), []
    for record in records:
        state = mailbox_state(session.home, record, time.time(), settings.poller.presence_seconds)
        if stuck := why_stuck(session.home, state, settings.limits):
            detail = f"{record.name} has {stuck.why}; {stuck.advice}"
            findings.append(Finding("fault" if stuck.is_fault else "warning", detail))
        elif record.name == HUMAN and state.waiting and not state.online:
            detail = f"{HUMAN} has {wording.counted(state.waiting, 'packet')} waiting; see 'cns inbox --as {HUMAN}'"
            findings.append(Finding("warning", detail))
        if state.unsent:
            findings.append(
                Finding(
                    "warning",
                    f"{wording.counted(state.unsent, 'file')} not yet routed in {record.outbox}",
                )
            )
    if dead := count_dead_letters(records):
        findings.append(Finding("warning", f"{wording.counted(dead, 'dead letter')}; see 'cns dead list'"))
    yield from findings or [Finding("ok", "no mail is stuck")]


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
            yield Finding("warning", detail)


def check_jobs(session: Session, settings: Settings) -> Iterator[Finding]:
    """A forgotten job keeps the history from being pruned."""
    if session.home.is_joined or not session.is_running():
        return
    try:
        answer = session.agent.carry_out(request(session.agent, {"do": "oldest"}, _ANSWER_WITHIN))
    except AskTimeout:  # which the round trip reports
        return
    days = min(settings.ledger.retention_days or _FORGOTTEN_AFTER_DAYS, _FORGOTTEN_AFTER_DAYS)
    for job in answer["jobs"]:
        age = max(time.time() - job["since"], 0)
        cancel = shlex.join(["cns", "cancel", job["id"], "--from", job["from"]])
        detail = (
            f"a job from {job['from']} to {job['to']} has been open for {rough_span(age)} ({job['state']}), "
            f"and no later mail can be pruned until it ends; if it never will, run: {cancel}"
        )
        yield Finding("warning" if age > days * _DAY else "ok", printable(detail))
