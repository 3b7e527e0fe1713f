"""The examples' vectors, and the exact search for the reflex that fits a query best.

A reflex scores a blend of two cosines: with the centroid of its examples, and with the nearest of them.
A cosine is at most 1, so the centroids alone rule out most reflexes, whose examples are then never read.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cns_bridge._native import search

CENTROID_SHARE = 0.75
# So many reflexes are scored first, to find the score that any other would have to beat.
_FIRST_LOOK = 4


class Evidence(NamedTuple):
    """What the search saw. `rival` is the score of `runner_up`, and at least 0."""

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
        """The reflex with the highest score, or None if there is none. Those in `without` do not compete."""
        self._refresh()
        count = len(self._numbered)
        if not (competing := count - len(without)):
            return None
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
        bar = np.sort(ceiling)[-min(_FIRST_LOOK, competing)]
        while (wanted := ceiling >= bar).any():
            search.best_of_groups(rows, scales, query, groups, wanted, nearest)
            np.copyto(score, CENTROID_SHARE * centroid + (1 - CENTROID_SHARE) * scale * nearest, where=wanted)
            ceiling[wanted] = -np.inf
            bar = np.sort(score)[-min(2, competing)]
        top = int(score.argmax())
        reflex, highest = self._numbered[top], float(score[top])
        score[top] = -np.inf
        second = int(score.argmax())
        return Evidence(
            reflex=reflex.name,
            score=highest,
            nearest=float(nearest[top]) * scale,
            rival=max(float(score[second]), 0.0),
            examples=len(reflex.rows),
            reflexes=competing,
            runner_up=self._numbered[second].name if competing > 1 else None,
        )

    def nearest_texts(self, name: str, vector: bytes, count: int) -> list[str]:
        """Up to `count` examples of one reflex, the nearest first."""
        rows = self._rows_of(name)
        scores = self._examples.scores(np.frombuffer(vector, np.int8), rows)
        return [self._texts[row] for row in rows[np.argsort(-scores)[:count]].tolist()]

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
