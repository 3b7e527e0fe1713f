"""Searches, a day's summary and the export. A user's text reaches SQLite only as a bound value."""

import heapq
import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from itertools import islice
from math import inf
from operator import itemgetter
from typing import Any

from cns_bridge.bus.fs.database import connect
from cns_bridge.errors import CnsError
from cns_bridge.ledger.bundles import Bundles
from cns_bridge.ledger.dag import Dag
from cns_bridge.ledger.entries import COLUMNS, Node, storable
from cns_bridge.ledger.index import TOKENIZER
from cns_bridge.ledger.inserter import find
from cns_bridge.ledger.labels import is_label, label
from cns_bridge.ledger.tracing import describe, in_full
from cns_bridge.ledger.words import split, unspaced_characters
from cns_bridge.protocol.names import SERVICES

MAX_WORDS = 200
_CHAIN_SHOWN = 50
_LAST_SEQ = (1 << 63) - 1
_AS_A_ROW = ", ".join(f"? AS {name}" for name in Node._fields)
_DAY = "time >= :since AND time < :until"
_MOST_BUNDLED_IDS = 1000  # that start alike
_MOST_NAMED, _LONGEST_NAMED = 32, 100  # words that start alike, and the characters of one
_NEXT_WORD = f"SELECT substr(term, 1, {_LONGEST_NAMED}) FROM vocabulary WHERE term >= ? ORDER BY term LIMIT 1"
# A refusal has an id of its own, and an edge from that of its packet.
_WITH_ID = f"""
    SELECT seq, {COLUMNS} FROM nodes WHERE seq IN (
        SELECT seq FROM nodes WHERE id BETWEEN ?1 AND ?2
        UNION SELECT seq FROM edges JOIN nodes ON id = target WHERE source BETWEEN ?1 AND ?2 AND type = 'refused'
    ) AND seq <= ?3 ORDER BY seq
"""


@dataclass(frozen=True)
class Filter:
    """`agent` is the sender or a recipient. `intent` may also be a kind. Times are epoch seconds.

    `scan` is how many of the newest nodes to read when nothing can be looked up, as for symbols alone. With
    `starts`, the words and the `id` need only start what they match. With a `partner`, it is what passed between
    that agent and `agent`.
    """

    text: str = ""
    agent: str | None = None
    intent: str | None = None
    since: float | None = None
    until: float | None = None
    thread: str | None = None
    topic: str | None = None
    scan: int | None = None
    starts: bool = False
    id: str = ""
    partner: str = ""

    def needs_scan(self) -> bool:
        """Whether it has text, and nothing that the index can look up."""
        if self.agent or self.intent or self.thread or self.topic:
            return False
        tokens, substrings = _terms(storable(self.text))
        return bool(substrings and not tokens)

    def sql(self, db: sqlite3.Connection) -> tuple[str, str, list[Any]]:
        """What to look up in the full-text index, if anything; a condition on a node; and its values."""
        tests: list[tuple[str, list[Any]]] = [("1", [])]
        tokens, substrings = _terms(storable(self.text))
        starts = {one for one in tokens if self.starts and len(one) > 1 and not is_label(one)}
        tests += [("(instr(message, ?) OR instr(spelt, ?))", [text, text]) for text in substrings]
        if self.agent:
            tokens.append(label("agent", name := storable(self.agent.lower())))
            tests.append(
                ("(agent = ? OR destination = ? OR instr(' ' || copies, ?))", [name, name, f" {name}/"])
            )
            if self.partner:
                tokens.append(label("agent", partner := storable(self.partner)))
                pair = [name, partner, partner, name]
                tests.append(("(agent, destination) IN (VALUES (?, ?), (?, ?))", pair))
                if partner in SERVICES:  # its own requests and answers are no part of a conversation
                    tests.append(("schema NOT LIKE 'cns/%'", []))
        if self.intent:
            tokens.append(label("kind", kind := storable(self.intent)))
            tests.append(
                ("((record = 'packet' AND intent = ?) OR kind = ? COLLATE NOCASE)", [kind.lower(), kind])
            )
        for column, value in (("thread", self.thread), ("topic", self.topic)):
            if value:
                tokens.append(label(column, storable(value)))
                tests.append((f"{column} = ?", [storable(value)]))
        if self.since is not None:
            tests.append(("time >= ?", [self.since]))
        if self.until is not None:
            tests.append(("time < ?", [self.until]))
        where = " AND ".join(test for test, _ in tests)
        words = " AND ".join(_starting(db, one) if one in starts else _quoted(one) for one in tokens)
        return words, where, [value for _, values in tests for value in values]


def _quoted(token: str) -> str:
    return '"' + token.replace('"', '""') + '"'


def _starting(db: sqlite3.Connection, start: str) -> str:
    """A query for the words that start so. It names them if they are few.

    For a `*`, SQLite gathers every match before it gives the first: 0.2 s for a word that is in a million
    packets. Whole words are read only as far as they are needed.
    """
    db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS temp.vocabulary USING fts5vocab (main, words, instance)")
    words, least = [start], f"{start}\x01"
    while len(words) <= _MOST_NAMED:
        rows = db.execute(_NEXT_WORD, (least,)).fetchall()
        if not (rows and (word := rows[0][0]).startswith(start)):
            return f"({' OR '.join(map(_quoted, words))})"
        if len(word) == _LONGEST_NAMED:
            break
        words.append(word)
        least = f"{word}\x01"
    return f"{_quoted(start)}*"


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


class _Matching:
    """The nodes up to the seq `last` that pass a filter, from their rows and from bundles, in order."""

    def __init__(self, db: sqlite3.Connection, wanted: Filter, last: float, *, newest_first: bool) -> None:
        self._db, self._bundles, self._newest_first = db, Bundles(db), newest_first
        self._words, self._where, self._values = wanted.sql(db)
        self._id, self._starts = storable(wanted.id), wanted.starts
        self._order = "DESC" if newest_first else "ASC"
        self._first, self._last = 0, min(last, _LAST_SEQ)
        if wanted.scan and wanted.needs_scan():
            ((self._first,),) = db.execute(
                "SELECT coalesce(max(seq), 0) - ? + 1 FROM sqlite_sequence", (wanted.scan,)
            )
        since, until = wanted.since or -inf, inf if wanted.until is None else wanted.until
        self._has_times = wanted.since is not None or wanted.until is not None
        self._spans = [
            span
            for span in self._bundles.during(since, until)
            if span[0] <= self._last and span[1] >= self._first
        ]

    def __iter__(self) -> Iterator[Node]:
        test = f"SELECT 1 FROM (SELECT {_AS_A_ROW}) WHERE {self._where}"
        candidates = self._with_id if self._id else self._looked_up if self._words else self._scanned
        for _, node, is_tested in candidates():
            if is_tested or self._db.execute(test, [*node, *self._values]).fetchall():
                yield node

    def _with_id(self) -> Iterator[tuple[int, Node, bool]]:
        last_id = f"{self._id}\U0010ffff" if self._starts else self._id
        rows = self._db.execute(f"{_WITH_ID} {self._order}", (self._id, last_id, self._last))
        ids = self._bundles.ids_starting(self._id, _MOST_BUNDLED_IDS) if self._starts else [self._id]
        bundled = sorted(filter(None, map(self._bundles.find, ids)), reverse=self._newest_first)
        return heapq.merge(
            ((seq, Node(*fields), False) for seq, *fields in rows),
            ((seq, node, False) for seq, node in bundled if seq <= self._last),
            key=itemgetter(0),
            reverse=self._newest_first,
        )

    def _looked_up(self) -> Iterator[tuple[int, Node, bool]]:
        """The words lead, so that the newest few of a common one need not wait for them all."""
        bundled = (self._spans[0][0], self._spans[-1][1]) if self._spans else (0, 0)
        query = f"""
            SELECT place, {COLUMNS} FROM (SELECT rowid AS place FROM words WHERE words MATCH ? AND rowid <= ?)
            LEFT JOIN nodes ON seq = place
            WHERE CASE WHEN seq IS NULL THEN place BETWEEN ? AND ? ELSE {self._where} END ORDER BY place {self._order}
        """
        for seq, *fields in self._db.execute(query, [self._words, self._last, *bundled, *self._values]):
            if fields[0] is not None:
                yield seq, Node(*fields), True
            elif node := self._bundles.at(seq):
                yield seq, node, False

    def _scanned(self) -> Iterator[tuple[int, Node, bool]]:
        seq = "+seq" if self._has_times else "seq"  # the sign leaves the index of times to lead
        query = f"""
            SELECT seq, {COLUMNS} FROM nodes WHERE {seq} BETWEEN ? AND ? AND {self._where}
            ORDER BY seq {self._order}
        """
        rows = self._db.execute(query, [self._first, self._last, *self._values])
        tested = ((seq, Node(*fields), True) for seq, *fields in rows)
        return heapq.merge(tested, self._all_bundled(), key=itemgetter(0), reverse=self._newest_first)

    def _all_bundled(self) -> Iterator[tuple[int, Node, bool]]:
        for first, _ in sorted(self._spans, reverse=self._newest_first):
            for seq, node in sorted(self._bundles.read(first).items(), reverse=self._newest_first):
                if self._first <= seq <= self._last:
                    yield seq, node, False


def search(
    db: sqlite3.Connection, wanted: Filter, limit: int, before: str = "", upto: str = ""
) -> list[Node]:
    """The newest `limit` nodes that have every word, newest first.

    They are older than the node `before`, and no newer than the node `upto`.
    """
    last = min(_seq_of(db, before) - 1 if before else inf, _seq_of(db, upto) if upto else inf)
    return list(islice(_Matching(db, wanted, last, newest_first=True), limit))


def _seq_of(db: sqlite3.Connection, node_id: str) -> int:
    """0 for one that is not on record."""
    rows = db.execute("SELECT seq FROM nodes WHERE id = ?", (storable(node_id),)).fetchall()
    found = rows[0] if rows else Bundles(db).find(storable(node_id))
    return found[0] if found else 0


def export(db: sqlite3.Connection, wanted: Filter) -> Iterator[dict[str, Any]]:
    """Every node in the journal's order, each with the edges that lead to it."""
    for node in _Matching(db, wanted, inf, newest_first=False):
        edges = db.execute("SELECT source, target, type, weight FROM edges WHERE target = ?", (node.id,))
        causes = [dict(zip(("source", "target", "type", "weight"), edge, strict=True)) for edge in edges]
        yield {"version": 1, **in_full(node), "edges": causes}


def summary(db: sqlite3.Connection, day: date) -> dict[str, Any]:
    """One day in UTC, under the keys of `PersonalLog.daily_summary` and a few more."""
    since = datetime.combine(day, time(), UTC).timestamp()
    span = {"since": since, "until": since + 86400}

    counted: dict[str, Counter[str]] = {}
    for column in ("record", "agent", "kind"):
        query = f"SELECT {column}, count(*) FROM nodes WHERE {_DAY} GROUP BY 1"
        counted[column] = Counter(dict(db.execute(query, span).fetchall()))
    ((confidence, confident),) = db.execute(
        f"""SELECT total(confidence), count(*) FROM (
            SELECT coalesce(json_extract(data, '$.confidence'), record = 'decision' OR NULL) AS confidence
            FROM nodes WHERE {_DAY} AND record != 'refusal' AND (record = 'decision' OR instr(data, '"confidence":'))
        ) WHERE confidence BETWEEN 0 AND 1""",
        span,
    )
    escalated: set[str] = set()
    for node in Bundles(db).nodes_during(**span):
        for column, counts in counted.items():
            counts[getattr(node, column)] += 1
        if "escalat" in node.kind:
            escalated.add(node.id)
        stated = json.loads(node.data).get("confidence") if '"confidence":' in node.data else None
        if isinstance(stated, int | float) and 0 <= stated <= 1:
            confidence, confident = confidence + stated, confident + 1
    records = counted["record"]
    links = Dag()
    linked: set[str] = set()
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
    steps = [describe(step) for node_id in chain[-_CHAIN_SHOWN:] if (step := find(db, node_id))]
    return {
        "date": day.isoformat(),
        "total_decisions": sum(records.values()),
        "packets": records.get("packet", 0),
        "decisions": records.get("decision", 0),
        "refusals": records.get("refusal", 0),
        "by_agent": _most_first(counted["agent"]),
        "by_type": _most_first(counted["kind"]),
        "avg_confidence": round(confidence / confident, 6) if confident else 0.0,
        "escalations": len(escalated),
        "top_chain": [
            {"id": step["id"], "agent": step["agent"], "type": step["kind"], "output": step["summary"]}
            for step in steps
        ],
        "top_chain_length": len(chain),
    }


def _most_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
