"""Fits an agent's memory into a token budget: pinned notes, open requests, then the newest and most useful."""

from collections import Counter
from typing import Any

from cns_bridge.client.context.notes import KINDS, bullet, heading_of
from cns_bridge.client.context.tokens import estimate_tokens
from cns_bridge.protocol.text import one_line

Item = dict[str, Any]

_SHOWN_ID = 8
_KINDS_NAMED = 4
_NEWEST_BONUS = 8
# Requests arrive unbidden, so until every note has had its turn they get only this much of the budget.
_REQUEST_SHARE = 1 / 3
_PINNED, _REQUESTS = "Pinned", "Open requests"


def recall(notes: list[Item], requests: list[Item], max_tokens: int) -> tuple[str, dict[str, Any]]:
    """The text, whose estimate is at most `max_tokens`, and its `items`, `left_out` and `tokens`.

    `notes` come oldest first, and `requests` newest first. An entry is given whole or not at all.
    """
    ranked = _ranked(notes, requests, max_tokens)
    costs = [estimate_tokens(_line(item)) for item in ranked]
    # The estimate of a whole is not the sum of its lines', so the room is found by bisection.
    low, high = 0, 2 * max_tokens
    best = _fill(ranked, costs, 0)
    if sum(costs) <= high and (whole := _fill(ranked, costs, high))[1]["tokens"] <= max_tokens:
        return whole
    while low < high:
        room = (low + high + 1) // 2
        attempt = _fill(ranked, costs, room)
        if attempt[1]["tokens"] <= max_tokens:
            low, best = room, attempt
        else:
            high = room - 1
    return best if best[1]["tokens"] <= max_tokens else ("", {**best[1], "tokens": 0})


def _ranked(notes: list[Item], requests: list[Item], max_tokens: int) -> list[Item]:
    def usefulness(place: int) -> float:
        return float(notes[place]["weight"]) + _NEWEST_BONUS * place / len(notes)

    useful = [notes[place] for place in sorted(range(len(notes)), key=usefulness, reverse=True)]
    early, spent = 0, 0
    for request in requests:
        spent += estimate_tokens(_line(request))
        if early and spent > max_tokens * _REQUEST_SHARE:
            break
        early += 1
    pinned, rest = ([note for note in useful if note["pinned"] is pin] for pin in (True, False))
    return [*pinned, *requests[:early], *rest, *requests[early:]]


def _fill(ranked: list[Item], costs: list[int], room: int) -> tuple[str, dict[str, Any]]:
    sections: dict[str, list[Item]] = {name: [] for name in (_PINNED, _REQUESTS, *map(heading_of, KINDS))}
    left_out: Counter[str] = Counter()
    for item, cost in zip(ranked, costs, strict=True):
        if cost <= room:
            room -= cost
            sections.setdefault(_section(item), []).append(item)
        else:
            left_out["pinned" if item.get("pinned") else item["kind"]] += 1
    parts = [f"## {name}\n" + "\n".join(map(_line, items)) for name, items in sections.items() if items]
    if left_out:
        kinds = ", ".join(f"{kind} {count}" for kind, count in list(left_out.items())[:_KINDS_NAMED])
        more = ", ..." if len(left_out) > _KINDS_NAMED else ""
        parts.append(f"({left_out.total()} left out: {kinds}{more})")
    text = "\n\n".join(parts)
    items = [item for section in sections.values() for item in section]
    return text, {"items": items, "left_out": dict(left_out), "tokens": estimate_tokens(text)}


def _section(item: Item) -> str:
    if "owed" in item:
        return _REQUESTS
    return _PINNED if item["pinned"] else heading_of(item["kind"])


def _line(item: Item) -> str:
    return bullet(f"{item['text']} #{one_line(item['id'][:_SHOWN_ID])}")
