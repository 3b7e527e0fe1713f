"""A trace as a tree, or as Mermaid or DOT source. A sender's text is never part of their syntax."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from cns_bridge.ledger.causes import ERROR_KINDS
from cns_bridge.protocol.text import error_line, one_line

Story = dict[str, Any]

_MAX_INDENT = 60
CUT = "This trace is cut short; raise the limit, or trace one of its outermost steps."


def short_id(node_id: str) -> str:
    return node_id[:8] if len(node_id) == 36 and node_id[:8].isalnum() else one_line(node_id, 110)


def heading(node: dict[str, Any]) -> str:
    """Who, to whom, and what kind of thing."""
    who = node["agent"] + ("" if node["verified"] or node["record"] == "absent" else " (unverified)")
    route = f"{who} -> {node['to']}" if node["to"] else who
    return "  ".join(filter(None, (short_id(node["id"]), route, one_line(node["kind"], 40))))


def causes_in(story: Story) -> dict[str, list[dict[str, Any]]]:
    """The edges into each step. The first comes from the step under which it is drawn.

    That is its latest cause; but a reply always stays within the branch of the request that it answers.
    """
    order = {node["id"]: number for number, node in enumerate(story["nodes"])}
    causes: dict[str, list[dict[str, Any]]] = {node_id: [] for node_id in order}
    for edge in sorted(story["edges"], key=lambda edge: -order[edge["source"]]):
        causes[edge["target"]].append(edge)

    def lies_under(request: str, step: str) -> bool:
        while order[step] > order[request] and causes[step]:
            step = causes[step][0]["source"]
        return step == request

    for edges in causes.values():
        for request in [edge["source"] for edge in edges if edge["type"] == "answered"][:1]:
            first = next(edge for edge in edges if lies_under(request, edge["source"]))
            edges.remove(first)
            edges.insert(0, first)
    return causes


def branches(causes: dict[str, list[dict[str, Any]]]) -> dict[str | None, list[str]]:
    """The steps that are drawn under each, oldest first. Those under None have no cause."""
    below: dict[str | None, list[str]] = defaultdict(list)
    for node_id, edges in causes.items():
        below[edges[0]["source"] if edges else None].append(node_id)
    return below


def tree(story: Story) -> Iterator[str]:
    """A step with several causes is drawn under one, and names the others."""
    nodes, causes = {node["id"]: node for node in story["nodes"]}, causes_in(story)
    below = branches(causes)
    pending = [(root, "", "") for root in reversed(below[None])]
    while pending:
        node_id, branch, indent = pending.pop()
        node, edges = nodes[node_id], causes[node_id]
        parts = [
            step_label(edges[0]) if edges else _clock(node),
            heading(node),
            _state(node),
            _crossing(node),
            _summary(node),
            _cut(node),
        ]
        if others := [f"{one_line(edge['type'], 40)} {short_id(edge['source'])}" for edge in edges[1:6]]:
            parts.append(f"(also: {', '.join(others)}{', …' * (len(edges) > 6)})")
        if node["note"]:
            parts.append(f"({one_line(node['note'], 200)})")
        yield branch + "  ".join(filter(None, parts)) + "  ◀" * (node_id == story["id"])
        indent = indent[:_MAX_INDENT]
        for number, child in enumerate(reversed(below[node_id])):
            pending.append(
                (child, indent + ("├─ " if number else "└─ "), indent + ("│  " if number else "   "))
            )


def mermaid(story: Story) -> Iterator[str]:
    names = _names(story)
    yield "flowchart TD"
    for node in story["nodes"]:
        yield f'    {names[node["id"]]}["{"<br/>".join(map(_for_mermaid, _label(node)))}"]'
    for edge in story["edges"]:
        yield f'    {names[edge["source"]]} -->|"{_for_mermaid(step_label(edge))}"| {names[edge["target"]]}'
    yield f"    style {names[story['id']]} stroke-width:3px"
    if story["truncated"]:
        yield f'    cut["{_for_mermaid(CUT)}"]'


def dot(story: Story) -> Iterator[str]:
    names = _names(story)
    yield "digraph trace {"
    yield "    node [shape=box];"
    for node in story["nodes"]:
        label = "\\n".join(map(_for_dot, _label(node)))
        yield f'    {names[node["id"]]} [label="{label}"{", penwidth=3" * (node["id"] == story["id"])}];'
    for edge in story["edges"]:
        yield f'    {names[edge["source"]]} -> {names[edge["target"]]} [label="{_for_dot(step_label(edge))}"];'
    if story["truncated"]:
        yield f'    label="{CUT}";'
    yield "}"


FORMATS = {"tree": tree, "mermaid": mermaid, "dot": dot}


def _names(story: Story) -> dict[str, str]:
    return {node["id"]: f"n{number}" for number, node in enumerate(story["nodes"])}


def _label(node: dict[str, Any]) -> list[str]:
    return list(filter(None, (heading(node), _summary(node), _state(node), _crossing(node), _cut(node))))


def _summary(node: dict[str, Any]) -> str:
    return (error_line if node["kind"] in ERROR_KINDS else one_line)(node["summary"], 70)


def _cut(node: dict[str, Any]) -> str:
    sides = [side for side in ("before", "after") if node.get(f"more_{side}")]
    return f"(more {' and '.join(sides)} this)" if sides else ""


def _clock(node: dict[str, Any]) -> str:
    return f"{node['time'][:19].replace('T', ' ')} UTC" if node["time"] else ""


def _state(node: dict[str, Any]) -> str:
    if len(set(node["copies"].values())) > 1:
        return f"[{one_line(', '.join(f'{agent}: {state}' for agent, state in node['copies'].items()))}]"
    return f"[{node['state']}]" if node["state"] else ""


def _crossing(node: dict[str, Any]) -> str:
    """Where the same id takes up the story."""
    if peers := node.get("leaves_for"):
        return f"(goes on at {', '.join(peers)})"
    return f"(came from {node['came_from']})" if node.get("came_from") else ""


def step_label(edge: dict[str, Any]) -> str:
    name, seconds = one_line(edge["type"], 40), edge["seconds"]
    if seconds is None:
        return name
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        if abs(seconds) >= size:
            return f"{name} {seconds / size:+.1f} {unit}"
    return f"{name} {seconds * 1000:+.1f} ms"


def _for_mermaid(text: str) -> str:
    return "".join(one if one.isalnum() or one in " .,+-_?!'/" else f"#{ord(one)};" for one in text)


def _for_dot(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
