"""Whether a forgotten job keeps the history from being pruned."""

import shlex
import time
from collections.abc import Iterator

from cns_bridge.cli.running.doctor.finding import Finding
from cns_bridge.cli.session import Session
from cns_bridge.client.jobs.talk import request
from cns_bridge.errors import AskTimeout
from cns_bridge.protocol.text import printable
from cns_bridge.runtime.settings import Settings
from cns_bridge.timing.spans import rough_span

_ANSWER_WITHIN = 5.0
_FORGOTTEN_AFTER_DAYS, _DAY = 7, 86400


def check_jobs(session: Session, settings: Settings) -> Iterator[Finding]:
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
        yield Finding("jobs", "warning" if age > days * _DAY else "ok", printable(detail))
