"""Jobs: those that are open, with their steps, and the last that ended. A job can be cancelled."""

import json
import sqlite3
import time
from contextlib import closing, suppress
from typing import Any

from cns_bridge.client.jobs.handle import Talks
from cns_bridge.contracts.jobs import State, cancellation
from cns_bridge.errors import AskTimeout, CnsError
from cns_bridge.integrations.console.views.common import Done, Fields, in_turn, paged
from cns_bridge.integrations.console.watching.paced import pause_after
from cns_bridge.integrations.console.watching.watch import Watch
from cns_bridge.ledger.entries import storable
from cns_bridge.ledger.index import read_only
from cns_bridge.ledger.inserter import find
from cns_bridge.operating.answers import TooLateError
from cns_bridge.operating.services import is_running
from cns_bridge.protocol.names import HUMAN, TRANSPORT
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.text import one_line

_PATIENCE = 10.0  # seconds
_ASK_EVERY, _WORTH_SAYING = 0.5, 10.0  # seconds between two listings, and of a listing's age
_GIST = 200  # characters
_DOWN = "The bus is down, so no job moves."
_ENDINGS = {
    State.DONE: "the job was already done",
    State.FAILED: "the job had already failed",
    State.CANCELLED: "the job was already cancelled",
}


def read(watch: Watch, query: Fields) -> dict[str, Any]:
    cost = watch.jobs.value["cost"] if watch.jobs.value else 0.0
    pause = pause_after(cost, _ASK_EVERY, is_heavy=watch.is_heavy())
    trouble = watch.jobs.freshen(pause) if is_running(watch.home) else _DOWN
    if not trouble and time.time() - watch.jobs.answered_at > _WORTH_SAYING:
        trouble = "The bus has much mail, so its jobs are listed less often."
    jobs = watch.jobs.value and {**watch.jobs.value, "ended": _with_texts(watch, watch.jobs.value["ended"])}
    return {"jobs": jobs, "trouble": trouble, "answered_at": watch.jobs.answered_at}


def read_one(watch: Watch, query: Fields) -> dict[str, Any]:
    if not is_running(watch.home):
        raise CnsError(_DOWN)
    job = _ask(watch, query["id"], query["asker"] or None, "detail")
    reply = _reply_to(watch, job) if job["state"] == State.DONE else None
    return {"job": _with_texts(watch, [job])[0], "steps": paged(job["steps"], query), "reply": reply}


def _with_texts(watch: Watch, jobs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The transport has the words of a plain ask only while it is open. The ledger keeps them."""
    texts = {}
    if wordless := [job for job in jobs if not job["text"]]:
        with suppress(CnsError, OSError, sqlite3.Error), closing(read_only(watch.home)) as db:
            nodes = filter(None, (find(db, storable(job["id"])) for job in wordless))
            texts = {(node.agent, node.id): one_line(node.message, _GIST) for node in nodes}
    return [{**job, "text": job["text"] or texts.get((job["from"], job["id"]), "")} for job in jobs]


def _reply_to(watch: Watch, job: dict[str, Any]) -> Packet | None:
    try:
        return watch.human.carry_out(Talks(watch.human, job["id"], job["from"]).result(_PATIENCE))
    except CnsError:  # it was pruned or erased
        return None


@in_turn
def cancel(watch: Watch, form: Fields) -> Done:
    job_id, asker = _named_in(form)
    if not is_running(watch.home):
        return _cancel_later(watch, job_id, asker, "the bus is down")
    try:
        # A job that was cancelled before gives the same answer to a cancellation, so its state is asked first.
        state = State(_ask(watch, job_id, asker, "state")["state"])
        if state.is_open:
            state = State(_ask(watch, job_id, asker, "cancel")["state"])
            if state == State.CANCELLED:
                watch.jobs.freshen(0)
                return Done("Cancelled the job, and its open steps.")
    except AskTimeout:
        return _cancel_later(watch, job_id, asker, "the transport does not answer")
    raise TooLateError(f"Too late: {_ENDINGS[state]}.")


def _cancel_later(watch: Watch, job_id: str, asker: str, why: str) -> Done:
    which = {"from": asker}
    watch.human.send_many([cancellation(HUMAN, TRANSPORT, job_id, **which)])
    return Done(f"Not cancelled yet: {why}. It will be once the bus runs, unless it has ended first.")


def _ask(watch: Watch, job_id: str, asker: str | None, action: str) -> dict[str, Any]:
    return watch.human.carry_out(Talks(watch.human, job_id, asker).ask(action, _PATIENCE))


def _named_in(form: Fields) -> tuple[str, str]:
    """The id comes as JSON, since HTML might not carry it unchanged."""
    try:
        job_id = json.loads(form["job"]) if form["job"].startswith('"') else ""
    except ValueError:
        job_id = ""
    if not (job_id and form["asker"]):
        raise CnsError("job and asker must be those that the page gave")
    return job_id, form["asker"]
