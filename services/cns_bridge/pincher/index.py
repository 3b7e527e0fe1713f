"""The examples' vectors, and the exact search for the reflex that fits a query best.

A reflex scores a blend of two cosines: with the centroid of its examples, and with the nearest of them.
A cosine is at most 1, so the centroids alone rule out most reflexes, whose examples are then never read.
The few with the highest scores are then put in order by `ranking`.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cns_bridge._native import search
from cns_bridge.pincher import ranking

CENTROID_SHARE = 0.75
SHORTLIST = 4
# Ranking hardly ever overturns such a lead, so it is spared.
_CLEAR_LEAD = 0.25


class Candidate(NamedTuple):
    """`nearest` is the cosine with its nearest example. A `merit` compares only with others of its shortlist."""

    reflex: str
    score: float
    nearest: float
    merit: float


class Evidence(NamedTuple):
    """What the search saw. `rival` is the score less the lead in merit over `runner_up`, and at least 0."""

    reflex: str
    score: float
    nearest: float
    rival: float
    examples: int
    reflexes: int
    runner_up: str | None = None


def quantise(vector: NDArray[np.float32]) -> bytes:
    """The direction of a vector, in int8."""
    return bytes(np.rint(vector * (127 / (np.abs(vector).max() or 1))).astype(np.int8))


def cosine(one: bytes, other: bytes) -> float:
    dot = np.frombuffer(one, np.int8).astype(np.float32) @ np.frombuffer(other, np.int8)
    return float(dot) * search.inverse_norm(one) * search.inverse_norm(other)


def _grown(array: NDArray[Any], used: int) -> NDArray[Any]:
    # The spare half costs no memory until it is written.
    larger = np.zeros((2 * used, *array.shape[1:]), array.dtype)
    larger[:used] = array
    return larger


class _Table:
    """Vectors with no gaps between them, each with its scale and the number of its reflex."""

    def __init__(self, width: int) -> None:
        self.count = 0
        self.rows: NDArray[np.int8] = np.zeros((16, width), np.int8)
        self.scales: NDArray[np.float32] = np.zeros(16, np.float32)
        self.groups: NDArray[np.int32] = np.zeros(16, np.int32)

    def append(self, group: int) -> int:
        if self.count == len(self.rows):
            self.rows, self.scales, self.groups = (
                _grown(array, self.count) for array in (self.rows, self.scales, self.groups)
            )
        self.groups[self.count] = group
        self.count += 1
        return self.count - 1

    def put(self, row: int, vector: bytes) -> None:
        self.rows[row] = np.frombuffer(vector, np.int8)
        self.scales[row] = search.inverse_norm(vector)

    def delete(self, row: int) -> None:
        """The last row takes its place."""
        self.count -= 1
        for array in (self.rows, self.scales, self.groups):
            array[row] = array[self.count]

    def scores(self, query: NDArray[np.int8], rows: slice | NDArray[np.intp]) -> NDArray[np.float32]:
        scales = self.scales[rows]
        out = np.empty_like(scales)
        search.scores(self.rows[rows], scales, query, out)
        return out

    def cosines(self, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        """Of each of those rows with each. Unlike `@`, this wakes no BLAS threads."""
        vectors, scales = self.rows[rows], self.scales[rows]
        out = np.empty((len(rows), len(rows)), np.float32)
        for vector, line in zip(vectors, out, strict=True):
            search.scores(vectors, scales, vector, line)
        return out * scales[:, None]


@dataclass
class _Reflex:
    name: str
    number: int
    rows: dict[str, int] = field(default_factory=dict)


class Index:
    """Not for use from two threads at once."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._examples, self._centroids = _Table(width), _Table(width)
        self._texts: list[str] = []
        self._numbered: list[_Reflex] = []
        self._named: dict[str, _Reflex] = {}
        # A centroid is worked out at the next search, so that loading many examples does it once.
        self._stale: set[str] = set()

    def __len__(self) -> int:
        return self._examples.count

    def texts(self, name: str) -> list[str]:
        return list(self._named[name].rows) if name in self._named else []

    def vector_of(self, name: str, text: str) -> bytes:
        return bytes(self._examples.rows[self._named[name].rows[text]])

    def add(self, name: str, text: str, vector: bytes) -> None:
        if len(vector) != self._width:
            raise ValueError(f"the vector has {len(vector)} bytes, and this embedder's have {self._width}")
        if (reflex := self._named.get(name)) is None:
            reflex = self._named[name] = _Reflex(name, self._centroids.append(len(self._numbered)))
            self._numbered.append(reflex)
        if text not in reflex.rows:
            reflex.rows[text] = self._examples.append(reflex.number)
            self._texts.append(text)
        self._examples.put(reflex.rows[text], vector)
        self._stale.add(name)

    def discard(self, name: str, text: str) -> None:
        reflex = self._named.get(name)
        if reflex is None or (row := reflex.rows.pop(text, None)) is None:
            return
        self._examples.delete(row)
        moved = self._texts.pop()
        if row < len(self._texts):
            self._texts[row] = moved
            self._numbered[self._examples.groups[row]].rows[moved] = row
        self._stale.add(name)
        if not reflex.rows:
            self._forget(reflex)

    def best(self, vector: bytes, without: Collection[str] = ()) -> Evidence | None:
        """The reflex with the highest merit, or None if there is none. Those in `without` do not compete."""
        if not (ranked := self.ranked(vector, without, clear_lead=_CLEAR_LEAD)):
            return None
        top, second = ranked[0], ranked[1] if len(ranked) > 1 else None
        return Evidence(
            reflex=top.reflex,
            score=top.score,
            nearest=top.nearest,
            rival=max(top.score - (top.merit - second.merit), 0.0) if second else 0.0,
            examples=len(self._named[top.reflex].rows),
            reflexes=len(self._numbered) - len(without),
            runner_up=second.reflex if second else None,
        )

    def ranked(
        self, vector: bytes, without: Collection[str] = (), clear_lead: float = inf
    ) -> list[Candidate]:
        """The shortlist, by merit. If the best score has a `clear_lead`, the scores stand for the merits."""
        found = self.shortlist(vector, without)
        if len(found) < 2 or found[0].score - found[1].score >= clear_lead:
            return found
        query, table = np.frombuffer(vector, np.int8), self._examples
        groups = [self._nearest_rows(one.reflex, query, ranking.MOST_EXAMPLES) for one in found]
        rows = np.concatenate(groups)
        merits = ranking.merits(
            [one.score for one in found],
            [len(group) for group in groups],
            table.cosines(rows),
            table.scores(query, rows) * search.inverse_norm(vector),
        )
        rated = (one._replace(merit=merit) for one, merit in zip(found, merits, strict=True))
        return sorted(rated, key=lambda one: -one.merit)

    def shortlist(self, vector: bytes, without: Collection[str] = ()) -> list[Candidate]:
        """The SHORTLIST reflexes with the highest scores, the highest first."""
        self._refresh()
        count = len(self._numbered)
        if not (length := min(SHORTLIST, count - len(without))):
            return []
        query, scale = np.frombuffer(vector, np.int8), search.inverse_norm(vector)
        centroid = self._centroids.scores(query, slice(count)) * scale
        # The most that each unread reflex could score.
        ceiling = CENTROID_SHARE * centroid + (1 - CENTROID_SHARE)
        for name in without:
            ceiling[self._named[name].number] = -np.inf
        nearest = np.zeros(count, np.float32)
        score = np.full(count, -np.inf, np.float32)
        table, used = self._examples, slice(len(self))
        rows, scales, groups = table.rows[used], table.scales[used], table.groups[used]
        bar = np.sort(ceiling)[-length]
        while (wanted := ceiling >= bar).any():
            search.best_of_groups(rows, scales, query, groups, wanted, nearest)
            np.copyto(score, CENTROID_SHARE * centroid + (1 - CENTROID_SHARE) * scale * nearest, where=wanted)
            ceiling[wanted] = -np.inf
            bar = np.sort(score)[-length]
        return [
            Candidate(self._numbered[at].name, float(score[at]), float(nearest[at]) * scale, float(score[at]))
            for at in np.argsort(-score, kind="stable")[:length].tolist()
        ]

    def nearest_texts(self, name: str, vector: bytes, count: int) -> list[str]:
        """Up to `count` examples of one reflex, the nearest first."""
        rows = self._nearest_rows(name, np.frombuffer(vector, np.int8), count)
        return [self._texts[row] for row in rows.tolist()]

    def typical_texts(self, name: str, vector: bytes, count: int) -> list[str]:
        """Likewise, but by their nearness both to the vector and to the reflex's other examples."""
        self._refresh()
        rows, number = self._rows_of(name), self._named[name].number
        near = self._examples.scores(np.frombuffer(vector, np.int8), rows) * search.inverse_norm(vector)
        central = self._examples.scores(self._centroids.rows[number], rows) * self._centroids.scales[number]
        return [self._texts[row] for row in rows[np.argsort(-near - central)[:count]].tolist()]

    def _nearest_rows(self, name: str, query: NDArray[np.int8], count: int) -> NDArray[np.intp]:
        rows = self._rows_of(name)
        return rows[np.argsort(-self._examples.scores(query, rows))[:count]]

    def _rows_of(self, name: str) -> NDArray[np.intp]:
        rows = self._named[name].rows
        return np.fromiter(rows.values(), np.intp, len(rows))

    def _forget(self, reflex: _Reflex) -> None:
        del self._named[reflex.name]
        self._stale.discard(reflex.name)
        self._centroids.delete(reflex.number)
        moved = self._numbered.pop()
        if moved is not reflex:
            moved.number = reflex.number
            self._numbered[moved.number] = moved
            self._examples.groups[self._rows_of(moved.name)] = moved.number

    def _refresh(self) -> None:
        while self._stale:
            name = self._stale.pop()
            rows = self._rows_of(name)
            # einsum converts a piece at a time, and wakes none of the BLAS threads that `@` would.
            total = np.einsum("r,rw->w", self._examples.scales[rows], self._examples.rows[rows])
            self._centroids.put(self._named[name].number, quantise(total))
