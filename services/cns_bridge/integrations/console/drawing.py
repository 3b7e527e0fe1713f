"""Where the marks of each picture go. Pure, and only numbers: the templates write the SVG."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from math import cos, hypot, log10, pi, sin
from typing import Any

from cns_bridge.integrations.console.watching.recent import Series
from cns_bridge.ledger.drawing import branches, causes_in

ROW, _LANE, _FREE_LANES = 76, 16, 3
_MOST_TALKERS = 14
_FASTEST, _SLOWEST = 0.0003, 1.0  # seconds


def line(points: Sequence[tuple[float, float]]) -> str:
    """The points of a polyline in a box of 100 by 100, from zero to the highest value."""
    first, width = points[0][0], points[-1][0] - points[0][0] or 1
    high = max(value for _, value in points) or 1
    return " ".join(
        f"{100 * (time - first) / width:.1f},{96 - 92 * value / high:.1f}" for time, value in points
    )


def broken_line(points: Series, silent_after: float, silence: float = 0.0) -> dict[str, Any]:
    """The `lines`, lone `dots` and `gaps` of a series, in a box of 100 by 100. Each gap is its left edge and its width.

    A line ends at a reading without the number, and at a gap: a pause of over `silent_after`, or the
    `silence` since the last reading. No gap is wider than all the rest, which would squeeze that out of sight.
    """
    pauses = [max(0.0, later - earlier) for (earlier, _), (later, _) in pairwise(points)]
    widest = sum(pause for pause in pauses if pause <= silent_after) or 1.0
    runs: list[list[tuple[float, float]]] = [[]]
    gaps, x = [], 0.0
    for pause, (_, value) in zip([0.0, *pauses], points, strict=True):
        if pause > silent_after:
            gaps.append((x, min(pause, widest)))
            runs.append([])
        x += min(pause, widest)
        if value is None:
            runs.append([])
        else:
            runs[-1].append((x, value))
    if silence:
        gaps.append((x, min(silence, widest)))
        x += min(silence, widest)
    values = [value for run in runs for _, value in run]
    low, height, scale = min(values), max(values) - min(values), 100 / (x or 1)

    def y_of(value: float) -> float:
        return 96 - 92 * (value - low) / height if height else 50

    def drawn(run: list[tuple[float, float]]) -> str:
        return " ".join(f"{at * scale:.1f},{y_of(value):.1f}" for at, value in run)

    return {
        "lines": [drawn(run) for run in runs if len(run) > 1],
        "dots": [drawn(run) for run in runs if len(run) == 1],
        "gaps": [(round(left * scale, 1), round(width * scale, 1)) for left, width in gaps],
    }


def latency_height(seconds: float) -> float:
    """From the top of a box of 100, on a logarithmic scale."""
    share = log10(min(max(seconds, _FASTEST), _SLOWEST) / _FASTEST) / log10(_SLOWEST / _FASTEST)
    return round(96 - 92 * share, 1)


def talk(pairs: Sequence[tuple[tuple[str, str], int]]) -> dict[str, Any]:
    """The busiest agents on a ring, in a box of 480 by 320, with a bowed arrow for each pair of them."""
    busy: Counter[str] = Counter()
    for (sender, recipient), count in pairs:
        busy.update({sender: count, recipient: count})
    names = sorted(name for name, _ in busy.most_common(_MOST_TALKERS))
    angles = {name: 2 * pi * number / len(names) - pi / 2 for number, name in enumerate(names)}
    at = {name: (240 + 130 * cos(angle), 160 + 125 * sin(angle)) for name, angle in angles.items()}
    arrows = []
    for (sender, recipient), count in sorted(pairs):
        if sender != recipient and sender in at and recipient in at:
            (x1, y1), (x2, y2) = at[sender], at[recipient]
            bow_x, bow_y = (x1 + x2) / 2 + (y1 - y2) / 8, (y1 + y2) / 2 + (x2 - x1) / 8
            short = 11 / hypot(x2 - bow_x, y2 - bow_y)
            end = f"{x2 + (bow_x - x2) * short:.0f},{y2 + (bow_y - y2) * short:.0f}"
            path, width = f"M{x1:.0f},{y1:.0f}Q{bow_x:.0f},{bow_y:.0f} {end}", min(4, 1 + log10(count))
            arrows.append(
                {"from": sender, "to": recipient, "count": count, "path": path, "width": round(width, 1)}
            )
    nodes = [
        {
            "name": name,
            "x": round(at[name][0]),
            "y": round(at[name][1]),
            "label_x": round(240 + 144 * cos(angle)),
            "label_y": round(165 + 143 * sin(angle)),
            "anchor": "middle" if abs(cos(angle)) < 0.1 else "start" if cos(angle) > 0 else "end",
        }
        for name, angle in angles.items()
    ]
    return {"nodes": nodes, "arrows": arrows}


def story(trace: dict[str, Any]) -> dict[str, Any]:
    """A row for each step, with each branch kept together under the step that it comes from."""
    nodes, causes = {node["id"]: node for node in trace["nodes"]}, causes_in(trace)
    lanes = _lanes(branches(causes))
    at = {node_id: (10 + _LANE * lane, 20 + ROW * row) for row, (node_id, lane) in enumerate(lanes.items())}
    paths, stubs = [], []
    for node_id, (x, y) in at.items():
        for edge in causes[node_id][:1]:
            from_x, from_y = at[edge["source"]]
            paths.append(f"M{from_x},{from_y}V{y - _LANE}Q{from_x},{y} {x},{y}")
        if nodes[node_id]["more_before"] and not causes[node_id]:
            stubs.append(f"M{x},{y}v-20")
        if nodes[node_id]["more_after"]:
            stubs.append(f"M{x},{y}v36")
    return {
        "steps": [{**nodes[node_id], "at": at[node_id], "causes": causes[node_id]} for node_id in lanes],
        "paths": paths,
        "stubs": stubs,
        "width": 24 + _LANE * max(lanes.values()),
        "height": ROW * len(lanes),
    }


def _lanes(below: dict[str | None, list[str]]) -> dict[str, int]:
    """Each step's lane, in the order of the rows. A branch lies one lane to the right of its cause.

    From `_FREE_LANES` on, the largest branch comes last and stays in its cause's lane. A story of any depth
    then fits a phone, and no line passes through a step that it does not belong to.
    """
    lanes: dict[str, int] = {}

    @cache
    def size(step: str) -> int:
        return 1 + sum(map(size, below[step]))

    def place(step: str, lane: int) -> None:
        lanes[step] = lane
        is_deep = lane >= _FREE_LANES
        trunk = max(reversed(below[step]), key=size, default=None) if is_deep else None
        for branch in below[step]:
            if branch != trunk:
                place(branch, lane + 1)
        if trunk is not None:
            place(trunk, lane)

    for root in below[None]:
        place(root, 0)
    return lanes
