"""Where the marks of each picture go. Pure, and only numbers: the templates write the SVG."""

from collections import Counter
from collections.abc import Sequence
from math import cos, hypot, log10, pi, sin
from typing import Any

ROW, _LANE, _MOST_LANES = 76, 16, 6
_MOST_TALKERS = 14
_FASTEST, _SLOWEST = 0.0003, 1.0  # seconds


def line(points: Sequence[tuple[float, float]], *, floor: float | None = None) -> str:
    """The points of a polyline in a box of 100 by 100. It spans the values, or from `floor` to the highest."""
    if len(points) == 1:
        points = [points[0], (points[0][0] + 1, points[0][1])]
    times, values = [time for time, _ in points] or [0], [value for _, value in points] or [0]
    first, low = min(times), min(values) if floor is None else floor
    width, height = max(times) - first or 1, max(values) - low
    level = 50 if floor is None else 96
    return " ".join(
        f"{100 * (time - first) / width:.1f},{96 - (value - low) / height * 92 if height else level:.1f}"
        for time, value in points
    )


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
    """A row for each step, in order of time, and a lane further right than its causes'."""
    rows = {node["id"]: number for number, node in enumerate(trace["nodes"])}
    causes: dict[str, list[dict[str, Any]]] = {node_id: [] for node_id in rows}
    for edge in sorted(trace["edges"], key=lambda edge: -rows[edge["source"]]):
        causes[edge["target"]].append(edge)
    lanes: dict[str, int] = {}
    for node_id, edges in causes.items():
        lanes[node_id] = min(_MOST_LANES, max((lanes.get(one["source"], 0) + 1 for one in edges), default=0))
    at = {node_id: (10 + _LANE * lanes[node_id], 20 + ROW * row) for node_id, row in rows.items()}
    paths = []
    for edge in trace["edges"]:
        (x1, y1), (x2, y2) = at[edge["source"]], at[edge["target"]]
        paths.append(f"M{x1},{y1}V{y2 - _LANE}Q{x1},{y2} {x2},{y2}")
    steps = [{**node, "at": at[node["id"]], "causes": causes[node["id"]]} for node in trace["nodes"]]
    return {
        "steps": steps,
        "paths": paths,
        "width": 24 + _LANE * max(lanes.values()),
        "height": ROW * len(rows),
    }
