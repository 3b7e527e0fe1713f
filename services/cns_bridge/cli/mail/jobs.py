"""cns jobs, cns cancel, and following a job."""

import json
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from cns_bridge.cli import render
from cns_bridge.cli.mail.attachments import hand_over
from cns_bridge.cli.session import Session, agent_names, command
from cns_bridge.client.jobs.handle import Job, find
from cns_bridge.contracts.jobs import cancellation
from cns_bridge.errors import CnsError
from cns_bridge.operating import wording
from cns_bridge.protocol.names import HUMAN, TRANSPORT
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.text import one_line, printable
from cns_bridge.timing.spans import rough_span

asker_option = click.option(
    "--from", "asker", metavar="NAME", shell_complete=agent_names, help="Its asker, if two used that id."
)


@command()
@click.argument("job_id", metavar="[ID]", required=False)
@click.option("--all", "ended", is_flag=True, help="List the jobs that have ended too.")
@click.option("--thread", metavar="NAME", help="Only those in this thread.")
@click.option("--follow", "is_followed", is_flag=True, help="Print the job's updates, and then its reply.")
@asker_option
def jobs(
    session: Session,
    job_id: str | None,
    ended: bool,
    thread: str | None,
    is_followed: bool,
    asker: str | None,
) -> None:
    """List open jobs, or show one with its steps.

    An agent sees the jobs that it asked, and human sees all. ID may be any unique prefix.

    \b
    Example:
      cns jobs
      cns jobs 3f2a --follow
    """
    if is_followed and job_id is None:
        raise click.UsageError("--follow needs the ID of a job")
    if not session.is_running():
        raise CnsError("the bus is not running; start it with 'cns up --detach'")
    if job_id is None:
        _list(session, session.agent.jobs(ended=ended, thread=thread), ended)
    elif is_followed:
        follow(session, _find(session, job_id, asker), None, None)
    else:
        status = _find(session, job_id, asker).status()
        session.report(status, _described(status))


@command()
@click.argument("job_id", metavar="ID")
@asker_option
def cancel(session: Session, job_id: str, asker: str | None) -> None:
    """Withdraw a waiting packet, or tell the worker that holds it.

    The job's open steps are cancelled too. Only its asker and human may. ID may be any unique prefix.

    \b
    Example:
      cns cancel 3f2a
    """
    if not session.is_running():
        which = {"from": asker, "is_prefix": True}
        session.agent.send_many([cancellation(session.identity, TRANSPORT, job_id, **which)])
        session.report({"id": job_id, "state": None}, None)
        session.note("The bus is not running, so this waits in the outbox. Start it with 'cns up --detach'.")
        return
    job = _find(session, job_id, asker)
    if not job.cancel():
        raise CnsError(f"the job {wording.short_id(job.id)} has ended already: its state is {job.state}")
    session.report({"id": job.id, "state": "cancelled"}, f"cancelled {wording.short_id(job.id)}")


@contextmanager
def offering_to_cancel(session: Session, job_id: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        who = ["--as", session.identity] if session.identity != HUMAN else []
        session.note(f"\nThe job goes on. To cancel it, run: {session.command_line('cancel', job_id, *who)}")
        raise


def follow(session: Session, job: Job, timeout: float | None, save: Path | None) -> None:
    """Pieces go to standard output and progress to standard error. The reply is not printed a second time."""
    shown: list[str] = []
    in_a_line = False
    with offering_to_cancel(session, job.id):
        try:
            for update in job.updates(timeout):
                if session.json:
                    session.report({"id": job.id, "kind": update.kind, "text": update.text}, None)
                elif update.kind == "piece":
                    print(printable(update.text), end="", flush=True)
                    shown.append(update.text)
                    in_a_line = not update.text.endswith("\n")
                else:
                    is_restart = update.kind == "restart"
                    if in_a_line and (is_restart or sys.stdout.isatty()):
                        print(flush=True)
                        in_a_line = False
                    if is_restart:
                        shown.clear()
                    session.note("(the worker began again)" if is_restart else update.text)
            reply = job.result(timeout)
        except TimeoutError as error:
            raise TimeoutError(f"{error}; go on with: cns jobs {shlex.quote(job.id)} --follow") from None
        finally:
            if in_a_line:
                print(flush=True)
    is_shown = shown and "".join(shown).rstrip("\r\n") == reply.text.rstrip("\r\n")
    if not is_shown or reply.attachments:
        hand_over(session, reply, "" if is_shown else reply_text(reply), save)


def reply_text(reply: Packet) -> str:
    return reply.text or (json.dumps(reply.data) if reply.data else "")


def _find(session: Session, prefix: str, asker: str | None) -> Job:
    agent = session.agent
    return Job(agent.carry_out(find(agent, prefix, asker and asker.lower(), is_prefix=True)))


def _list(session: Session, found: list[dict[str, Any]], with_ended: bool) -> None:
    headings = "ID", "FROM", "TO", "STATE", "FOR", "ASKED", "PROGRESS"
    rows = (
        [wording.short_id(one["id"]), one["from"], one["to"], one["state"], _age(one), *_gists(one)]
        for one in found
    )
    session.report_table(found, headings, rows, "No job was found." if with_ended else "No job is open.")


def _described(job: dict[str, Any]) -> str:
    lines = [f"{job['id']}: {job['from']} to {job['to']}, {job['state']}, {_age(job)}"]
    lines += [f"{name}: {job[key]}" for name, key in _DETAILS if job.get(key)]
    if job["steps"]:
        rows = [
            [one_line(one["step"], 40), one["to"] or "(local)", one["state"], _age(one), _gists(one)[1]]
            for one in job["steps"]
        ]
        lines += ["", render.table(["STEP", "TO", "STATE", "FOR", "PROGRESS"], rows)]
    return "\n".join(lines)


_DETAILS = (("asked", "text"), ("thread", "thread"), ("progress", "progress"), ("reason", "reason"))


def _gists(job: dict[str, Any]) -> tuple[str, str]:
    return one_line(job["text"], 40), one_line(job.get("reason") or job["progress"] or "", 60)


def _age(job: dict[str, Any]) -> str:
    return rough_span(max((job["ended"] or time.time()) - job["since"], 0))
