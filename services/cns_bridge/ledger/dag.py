"""Links between ids that never form a cycle. Every walk is iterative, and meets each link once."""

from collections.abc import Callable, Iterable, Iterator, Sequence

Neighbours = Callable[[str], Iterable[str]]


class CycleError(ValueError):
    def __init__(self, source: str, target: str) -> None:
        super().__init__(f"an edge from {source!r:.80} to {target!r:.80} would close a cycle")


def reach(start: str, neighbours: Neighbours) -> Iterator[str]:
    """`start` and all that can be reached from it, nearest first."""
    seen, queue = {start}, [start]
    yield start
    for node in queue:
        for other in neighbours(node):
            if other not in seen:
                seen.add(other)
                queue.append(other)
                yield other


def smaller_side(source: str, target: str, parents: Neighbours, children: Neighbours) -> list[str]:
    """All above `source` or all below `target`, itself first, whichever is less. Raises CycleError.

    Both ways are searched in step, so adding to either end of a long chain costs next to nothing.
    """
    above: list[str] = []
    below: list[str] = []
    searches = (reach(source, parents), above, target), (reach(target, children), below, source)
    while True:
        for walk, side, other_end in searches:
            node = next(walk, None)
            if node is None:
                return side
            if node == other_end:
                raise CycleError(source, target)
            side.append(node)


class Dag:
    """Keeps the ids ranked with every cause before its effects, so a link that agrees needs no search."""

    def __init__(self) -> None:
        self._parents: dict[str, list[str]] = {}
        self._children: dict[str, list[str]] = {}
        self._rank: dict[str, int] = {}
        self._ranks_given = 0

    def parents(self, node: str) -> Sequence[str]:
        """Earliest added first."""
        return self._parents.get(node, ())

    def children(self, node: str) -> Sequence[str]:
        return self._children.get(node, ())

    def place(self, node: str) -> None:
        if node not in self._rank:
            self._move([node], last=True)

    def check(self, source: str, target: str) -> None:
        """Raises CycleError, or else reorders the ranks so that the link agrees with them."""
        if source not in self._rank:
            self._move([source], last=False)
        self.place(target)
        if self._rank[source] >= self._rank[target]:
            side = smaller_side(source, target, self.parents, self.children)
            self._move(side, last=side[0] == target)

    def link(self, source: str, target: str) -> None:
        self.check(source, target)
        self._parents.setdefault(target, []).append(source)
        self._children.setdefault(source, []).append(target)

    def depths(self, among: Iterable[str]) -> dict[str, int]:
        """For each of these ids, the number of links in the longest path to it that stays among them."""
        depths: dict[str, int] = {}
        for node in sorted(among, key=self._rank.__getitem__):
            depths[node] = max((depths[one] + 1 for one in self.parents(node) if one in depths), default=0)
        return depths

    def longest_chain(self, among: Iterable[str]) -> list[str]:
        """From cause to outcome."""
        depths = self.depths(among)
        chain = [max(depths, key=depths.__getitem__)] if depths else []
        while chain and (depth := depths[chain[-1]]):
            chain.append(next(one for one in self.parents(chain[-1]) if depths.get(one) == depth - 1))
        return chain[::-1]

    def _move(self, nodes: list[str], *, last: bool) -> None:
        if len(nodes) > 1:
            nodes = sorted(nodes, key=self._rank.__getitem__, reverse=not last)
        for node in nodes:
            self._ranks_given += 1
            self._rank[node] = self._ranks_given if last else -self._ranks_given
