"""cns ledger."""

import json
import sys
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import Any

import click

from cns_bridge.bus.dead.replay import dead_letters
from cns_bridge.bus.journal.audit import audit
from cns_bridge.cli.observing.history import MOMENT, catch_up, freshen, opened, read_index, why_behind
from cns_bridge.cli.progress import track
from cns_bridge.cli.session import (
    Session,
    agent_names,
    command,
    shared_options,
    timeout_option,
    together,
)
from cns_bridge.errors import CnsError
from cns_bridge.ledger import drawing, queries, tracing
from cns_bridge.ledger.bundles import Bundles
from cns_bridge.operating import searching, wording
from cns_bridge.protocol.text import one_line

_COUNTS_SHOWN = 12


@click.group(params=shared_options())
def ledger() -> None:
    """Search, summarise, export, verify, prune or erase the history.

    A time is a date or an ISO 8601 time, in UTC unless it has a zone; or now, today or yesterday; or an
    age such as 90s, 15m, 2h, 30d or 4w.

    \b
    Example:
      cns ledger search rudder --since 2h
    """


_filters = together(
    click.option(
        "--agent",
        shell_complete=agent_names,
        metavar="NAME",
        help="Only what this agent sent, received or decided.",
    ),
    click.option("--intent", metavar="KIND", help="An intent, a decision's type, bounce, replay or refused."),
    click.option("--since", type=MOMENT, help="Only from this time on."),
    click.option("--until", type=MOMENT, help="Only before this time."),
    click.option("--thread", metavar="NAME", help="Only this conversation."),
    click.option("--topic", metavar="TOPIC", help="Only what was published on this topic."),
)


def _filter(session: Session, text: str, agent: str | None, **others: Any) -> queries.Filter:
    return queries.Filter(text, agent and session.main_home.resolve(agent), **others)


@command(group=ledger)
@click.argument("words", metavar="[TEXT]...", nargs=-1)
@_filters
@click.option(
    "--limit",
    "-n",
    type=click.IntRange(1, 1_000_000),
    default=50,
    show_default=True,
    help="The most results to show.",
)
@click.option("--whole-words", is_flag=True, help="Match only whole words, and no id or refused packet.")
def search(session: Session, words: tuple[str, ...], limit: int, whole_words: bool, **filters: Any) -> None:
    """Find packets and decisions that have every word, newest first.

    The start of a word or of an id is enough. Attachments' names and refused packets are searched too.
    Letter case, accents and punctuation are ignored. No word or sign has a special meaning.

    \b
    Example:
      cns ledger search "rocks ahead" --agent pilot --since today
    """
    wanted = _filter(session, " ".join(words), **filters)
    if whole_words:
        found = read_index(session, lambda db: queries.search(db, wanted, limit + 1))
    else:
        dead = dead_letters(session.main_home) if words else []
        found = read_index(session, lambda db: searching.search(db, dead, wanted, limit + 1).nodes)
    for node in map(tracing.in_full, found[:limit]):
        when = node["time"][:19].replace("T", " ") + " UTC"
        session.report(node, f"{when}  {drawing.heading(node)}  {one_line(node['summary'], 80)}")
    if len(found) > limit:
        session.note(f"These are the newest {limit:,}; raise --limit to see more.")
    elif not found and not session.json:
        places = searching.not_searched(session.main_home, wanted)
        session.note("\n  ".join(["Nothing on record matches. Not searched:", *places]))


@command(group=ledger)
@click.argument("day", metavar="[DATE]", type=MOMENT, required=False)
def summary(session: Session, day: float | None) -> None:
    """Sum up one day in UTC, by default today.

    \b
    Example:
      cns ledger summary yesterday
    """
    moment = time.time() if day is None else day
    facts = read_index(session, lambda db: queries.summary(db, datetime.fromtimestamp(moment, UTC).date()))
    totals = (
        wording.counted(facts[f"{noun}s"], noun) for noun in ("packet", "decision", "refusal", "escalation")
    )
    lines = [f"{facts['date']} (UTC): {', '.join(totals)}"]
    for title, counts in (("By agent", facts["by_agent"]), ("By kind", facts["by_type"])):
        if shown := [f"{one_line(name, 40)} {count:,}" for name, count in counts.items()][:_COUNTS_SHOWN]:
            lines.append(f"{title}: {', '.join(shown)}{', …' * (len(counts) > _COUNTS_SHOWN)}")
    if facts["top_chain"]:
        lines.append(f"Longest chain, of {wording.counted(facts['top_chain_length'], 'step')}:")
    for step in facts["top_chain"]:
        words = (
            drawing.short_id(step["id"]),
            step["agent"],
            one_line(step["type"], 40),
            one_line(step["output"], 80),
        )
        lines.append("  " + "  ".join(words))
    session.report(facts, "\n".join(lines))


@command(group=ledger)
@_filters
def export(session: Session, **filters: Any) -> None:
    """Print the history as JSON Lines, oldest first.

    Each line is one packet, decision or refusal, with the edges that lead to it.

    \b
    Example:
      cns ledger export --since 30d > history.jsonl
    """
    with opened(session) as index:
        freshen(session, index)
        for node in track(queries.export(index.db, _filter(session, "", **filters)), "Exporting"):
            sys.stdout.write(json.dumps(node) + "\n")
        sys.stdout.flush()


@command(group=ledger)
def verify(session: Session) -> None:
    """Check that no batch of the journal is altered or missing.

    Exits with 1, naming the first such batch, if any is.

    \b
    Example:
      cns ledger verify
    """
    result = audit(session.main_home, lambda segments: track(segments, "Verifying segments", len(segments)))
    fault = result.fault
    for note in result.notes:
        session.note(f"Note: {note}.")
    counts = {"batches": result.batches, "records": result.records, "pruned": result.pruned}
    counts |= {"erased": result.erased, "dropped": result.dropped}
    pruned = f" Batches up to {result.pruned:,} were pruned." if result.pruned else ""
    erased = f" Records whose content was erased: {result.erased:,}." if result.erased else ""
    dropped = f" Readings dropped to keep within the budget: {result.dropped:,}." if result.dropped else ""
    totals = f"Batches: {result.batches:,}; records: {result.records:,}."
    session.report(
        {"ok": not fault, **counts, "batch": fault and fault.batch, "problem": fault and fault.problem},
        None if fault else f"The journal is intact. {totals}{pruned}{erased}{dropped}",
    )
    if fault:
        raise CnsError(f"{fault}; restore {session.main_home.journal} from a backup")


@command(group=ledger)
def rebuild(session: Session) -> None:
    """Make the index afresh from the journal, with the services up or down.

    \b
    Example:
      cns ledger rebuild
    """
    with opened(session) as index:
        catch_up(index, afresh=True)
        ((nodes, edges),) = index.db.execute(
            "SELECT (SELECT count(*) FROM nodes), (SELECT count(*) FROM edges)"
        )
        nodes += Bundles(index.db).count()
    session.report(
        {"nodes": nodes, "edges": edges},
        f"Rebuilt the index: {wording.counted(nodes, 'node')} and {wording.counted(edges, 'edge')}.",
    )


@command(group=ledger)
@click.option("--before", type=MOMENT, help="Delete what is older. [default: [ledger] retention_days ago]")
@timeout_option(600.0, "How long to wait for the transport.")
def prune(session: Session, before: float | None, timeout: float) -> None:
    """Delete old history from the journal and the index, for good.

    Waiting mail is not touched, and pruned mail is still never routed again. What a service still needs is kept.

    \b
    Example:
      cns ledger prune --before 90d
    """
    from cns_bridge.bus.journal.reserve import is_short_of_room
    from cns_bridge.cli.observing.pruning import prune_journal
    from cns_bridge.runtime.settings import settings_of

    if before is None:
        if (days := settings_of(session.main_home).ledger.retention_days) is None:
            raise click.UsageError("give --before, or set retention_days under [ledger] in cns.toml")
        before = time.time() - days * 86400
    session.tell_of_a_backup()
    with opened(session) as index:
        with ExitStack() as stack:
            if is_cramped := is_short_of_room(session.main_home) or bool(why_behind(index)):
                stack.enter_context(index.writing(timeout))  # so that the ledger takes none of the room
            outcome = prune_journal(session, min(before, time.time()), timeout)
        # Dropping rows would take the room that was just made. An index made afresh holds only what is left.
        if why := why_behind(index, afresh=is_cramped and outcome.batches > 0):
            session.note(f"The ledger's index will catch up when there is room: {why}")
    session.report(
        {"batches": outcome.batches, "packets": outcome.packets, "held_by": outcome.held_by},
        f"Pruned {wording.counted(outcome.packets, 'packet')}.",
    )
    if outcome.held_by:
        session.note(f"Some older history is kept for {outcome.held_by}; prune again once that has moved on.")
    if outcome.error:
        raise CnsError(f"pruning stopped early: {outcome.error}")


@command(group=ledger)
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@timeout_option(600.0, "How long to wait for the ledger.")
def erase(session: Session, ids: tuple[str, ...], timeout: float) -> None:
    """Remove the content of packets from the whole home, for good.

    Replies, escalations and bounces that quote them are erased too, and a copy that is still waiting is not
    delivered. Who sent what to whom stays on record. Only human may erase what another agent sent.

    \b
    Example:
      cns ledger erase 3f2a9c1e
    """
    session.tell_of_a_backup()
    outcome = session.agent.erase(*ids, timeout=timeout)
    quoting = f", and {len(outcome['quoting']):,} with a quote" if outcome["quoting"] else ""
    session.report(outcome, f"Erased {wording.counted(len(outcome['erased']), 'packet')}{quoting}.")
    if outcome["spared"]:
        session.note(
            f"Unrelated packets have some of the same words, and stay: {' '.join(outcome['spared'])}"
        )
    if outcome["left_in"]:
        raise CnsError(
            f"some of the text is still in {', '.join(outcome['left_in'])}: a reflex was taught with it, "
            "or the file is damaged or in use"
        )
