"""Fits an agent's memory into a token budget: pinned notes, open requests, then the newest and most useful."""

from bisect import bisect_left
from collections import Counter
from typing import Any

from cns_bridge.context.notes import KINDS, RULES, bullet, heading_of
from cns_bridge.context.tokens import estimate_tokens
from cns_bridge.guardian.context.reach import HEADINGS, heading_for, origin_of
from cns_bridge.protocol.text import one_line

Item = dict[str, Any]

_SHOWN_ID = 8
_KINDS_NAMED = 4
_DETAILED_FROM = 60
_SHORTEST_LINE = 2
_MOST_PASSED_OVER = 8
_NEWEST_BONUS = 8
# Requests arrive unbidden, so until every note has had its turn they get only this much of the budget.
_REQUEST_SHARE = 1 / 3
_PINNED, _REQUESTS = "Pinned", "Open requests"
_ORDER_OF_SECTIONS = _PINNED, _REQUESTS, *map(heading_of, RULES), *HEADINGS, *map(heading_of, KINDS)


def recall(notes: list[Item], requests: list[Item], max_tokens: int) -> tuple[str, dict[str, Any]]:
    """The text, whose estimate is at most `max_tokens`, and its `items`, `left_out` and `tokens`.

    `notes` come oldest first, and `requests` newest first. An entry is given whole or not at all.
    """
    ranked = _ranked(notes, requests, max_tokens)
    kinds = Counter(map(_kind, ranked))
    waiting = [item for item in ranked if estimate_tokens(_line(item)) <= max_tokens]
    chosen: list[Item] = []

    def overflows(count: int) -> bool:
        return estimate_tokens(_text([*chosen, *waiting[:count]], kinds, max_tokens)) > max_tokens

    # The estimate of a whole is not the sum of its lines', so each run that fits is found by bisection.
    for _ in range(_MOST_PASSED_OVER):
        most = min(len(waiting), max_tokens // _SHORTEST_LINE)
        count = bisect_left(range(1, most + 1), True, key=overflows) if overflows(most) else most
        chosen, waiting = [*chosen, *waiting[:count]], waiting[count + 1 :]
        if not waiting:
            break
    text = "" if overflows(0) else _text(chosen, kinds, max_tokens)
    items = [item for section in _sections(chosen).values() for item in section]
    left_out = kinds - Counter(map(_kind, chosen))
    return text, {"items": items, "left_out": dict(left_out), "tokens": estimate_tokens(text)}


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


def _text(chosen: list[Item], kinds: Counter[str], max_tokens: int) -> str:
    parts = [f"## {name}\n" + "\n".join(map(_line, items)) for name, items in _sections(chosen).items()]
    if left_out := kinds - Counter(map(_kind, chosen)):
        named = [f"{kind} {count}" for kind, count in left_out.items()]
        if len(named) > _KINDS_NAMED:
            named[_KINDS_NAMED:] = ["..."]
        detail = f": {', '.join(named)}" if max_tokens >= _DETAILED_FROM else ""
        parts.append(f"({left_out.total()} left out{detail})")
    return "\n\n".join(parts)


def _sections(chosen: list[Item]) -> dict[str, list[Item]]:
    sections: dict[str, list[Item]] = {name: [] for name in _ORDER_OF_SECTIONS}
    for item in chosen:
        sections.setdefault(_section(item), []).append(item)
    return {name: items for name, items in sections.items() if items}


def _kind(item: Item) -> str:
    return "pinned" if item.get("pinned") else str(item["kind"])


def _section(item: Item) -> str:
    if "owed" in item:
        return _REQUESTS
    return _PINNED if item["pinned"] else heading_for(item)


def _line(item: Item) -> str:
    return bullet(f"{item['text']}{origin_of(item)} #{one_line(item['id'][:_SHOWN_ID])}")
