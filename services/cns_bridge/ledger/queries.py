"""Searches, a day's summary and the export. A user's text reaches SQLite only as a bound value."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any

from cns_bridge.bus.fs.database import connect
from cns_bridge.errors import CnsError
from cns_bridge.ledger.dag import Dag
from cns_bridge.ledger.entries import Node, storable
from cns_bridge.ledger.index import TOKENIZER
from cns_bridge.ledger.inserter import COLUMNS, find
from cns_bridge.ledger.labels import label
from cns_bridge.ledger.tracing import describe, in_full
from cns_bridge.ledger.words import split, unspaced_characters

MAX_WORDS = 200
_CHAIN_SHOWN = 50
_DAY = "time >= :since AND time < :until"


@dataclass(frozen=True)
class Filter:
    """`agent` is the sender or a recipient. `intent` may also be a kind. Times are epoch seconds.

    `scan` is how many of the newest nodes to read when nothing can be looked up, as for symbols alone.
    """

    text: str = ""
    agent: str | None = None
    intent: str | None = None
    since: float | None = None
    until: float | None = None
    thread: str | None = None
    topic: str | None = None
    scan: int | None = None

    def needs_scan(self) -> bool:
        """Whether it has text, and nothing that the index can look up."""
        if self.agent or self.intent or self.thread or self.topic:
            return False
        tokens, substrings = _terms(storable(self.text))
        return bool(substrings and not tokens)

    def sql(self) -> tuple[str, list[Any]]:
        """The FROM and WHERE clauses, and their values. Order the rows by `place`."""
        tests: list[tuple[str, list[Any]]] = [("1", [])]
        tokens, substrings = _terms(storable(self.text))
        tests += [("(instr(message, ?) OR instr(spelt, ?))", [text, text]) for text in substrings]
        if self.agent:
            tokens.append(label("agent", name := storable(self.agent.lower())))
            tests.append(
                ("(agent = ? OR destination = ? OR instr(' ' || copies, ?))", [name, name, f" {name}/"])
            )
        if self.intent:
            tokens.append(label("kind", kind := storable(self.intent)))
            tests.append(
                ("((record = 'packet' AND intent = ?) OR kind = ? COLLATE NOCASE)", [kind.lower(), kind])
            )
        for column, value in (("thread", self.thread), ("topic", self.topic)):
            if value:
                tokens.append(label(column, storable(value)))
                tests.append((f"{column} = ?", [storable(value)]))
        source = "(SELECT seq AS place, * FROM nodes)"
        if tokens:  # they lead, so that the newest few of a common word need not wait for them all
            source = "(SELECT rowid AS place FROM words WHERE words MATCH ?) CROSS JOIN nodes ON seq = place"
            tests[0] = "1", [" ".join('"' + token.replace('"', '""') + '"' for token in tokens)]
        elif substrings and self.scan:
            tests.append(("place > (SELECT max(seq) FROM nodes) - ?", [self.scan]))
        if self.since is not None:
            tests.append(("time >= ?", [self.since]))
        if self.until is not None:
            tests.append(("time < ?", [self.until]))
        where = " AND ".join(test for test, _ in tests)
        return f"FROM {source} WHERE {where}", [value for _, values in tests for value in values]


def _terms(text: str) -> tuple[list[str], list[str]]:
    """The tokens that the index would make of the text, and what must be in a node letter for letter."""
    if not (words := text.split()):
        return [], []
    spaced, unspaced = split(text)
    if (count := max(len(words), len(unspaced))) > MAX_WORDS:
        raise CnsError(f"a search may have at most {MAX_WORDS} words, and this has {count:,}")
    with closing(connect(None)) as db:
        db.execute(f"CREATE VIRTUAL TABLE asked USING fts5 (text, tokenize = '{TOKENIZER}')")
        db.execute("CREATE VIRTUAL TABLE terms USING fts5vocab (asked, row)")
        db.execute("INSERT INTO asked VALUES (?)", (spaced,))
        tokens = [term for (term,) in db.execute("SELECT term FROM terms")]
    tokens += [label("character", one) for one in unspaced_characters("".join(unspaced)[:MAX_WORDS])]
    return tokens, unspaced if tokens else words


def search(db: sqlite3.Connection, wanted: Filter, limit: int, before: str = "") -> list[Node]:
    """The newest `limit` nodes that have every word, newest first. They are older than the node `before`."""
    rows, values = wanted.sql()
    if before:
        rows, values = f"{rows} AND place < (SELECT seq FROM nodes WHERE id = ?)", [*values, storable(before)]
    query = f"SELECT {COLUMNS} {rows} ORDER BY place DESC LIMIT ?"
    return [Node(*row) for row in db.execute(query, [*values, limit])]


def export(db: sqlite3.Connection, wanted: Filter) -> Iterator[dict[str, Any]]:
    """Every node in the journal's order, each with the edges that lead to it."""
    rows, values = wanted.sql()
    for row in db.execute(f"SELECT {COLUMNS} {rows} ORDER BY place", values):
        node = Node(*row)
        edges = db.execute("SELECT source, target, type, weight FROM edges WHERE target = ?", (node.id,))
        causes = [dict(zip(("source", "target", "type", "weight"), edge, strict=True)) for edge in edges]
        yield {"version": 1, **in_full(node), "edges": causes}


def summary(db: sqlite3.Connection, day: date) -> dict[str, Any]:
    """One day in UTC, under the keys of `PersonalLog.daily_summary` and a few more."""
    since = datetime.combine(day, time(), UTC).timestamp()
    span = {"since": since, "until": since + 86400}

    def counts(column: str) -> dict[str, int]:
        return dict(
            db.execute(
                f"SELECT {column}, count(*) FROM nodes WHERE {_DAY} GROUP BY 1 ORDER BY 2 DESC, 1", span
            )
        )

    records = counts("record")
    ((confidence,),) = db.execute(
        f"""SELECT avg(confidence) FROM (
            SELECT coalesce(json_extract(data, '$.confidence'), record = 'decision' OR NULL) AS confidence
            FROM nodes WHERE {_DAY} AND record != 'refusal' AND (record = 'decision' OR instr(data, '"confidence":'))
        ) WHERE confidence BETWEEN 0 AND 1""",
        span,
    )
    links = Dag()
    linked: set[str] = set()
    escalated: set[str] = set()
    edges = (
        f"SELECT source, target, type FROM nodes JOIN edges ON target = id WHERE {_DAY} ORDER BY time, seq"
    )
    for source, target, edge_type in db.execute(edges, span):
        links.link(source, target)
        linked.update((source, target))
        if edge_type == "escalated_to":
            escalated.add(target)
    escalated.update(
        one for (one,) in db.execute(f"SELECT id FROM nodes WHERE {_DAY} AND kind LIKE '%escalat%'", span)
    )
    chain = links.longest_chain(linked)
    steps = [describe(node) for node_id in chain[-_CHAIN_SHOWN:] if (node := find(db, node_id))]
    return {
        "date": day.isoformat(),
        "total_decisions": sum(records.values()),
        "packets": records.get("packet", 0),
        "decisions": records.get("decision", 0),
        "refusals": records.get("refusal", 0),
        "by_agent": counts("agent"),
        "by_type": counts("kind"),
        "avg_confidence": round(confidence or 0.0, 6),
        "escalations": len(escalated),
        "top_chain": [
            {"id": step["id"], "agent": step["agent"], "type": step["kind"], "output": step["summary"]}
            for step in steps
        ],
        "top_chain_length": len(chain),
    }
