"""Reflexes: try a phrase without firing it, and see what was taught, what fired and what changed."""

import re
import threading
from functools import lru_cache
from itertools import groupby
from typing import Any

from cns_bridge.bus.home import Home
from cns_bridge.integrations.console.views.common import Fields, paged
from cns_bridge.integrations.console.watching.watch import Watch
from cns_bridge.operating.reflexes import dry_run, lessons_of, open_store, would_offer
from cns_bridge.pincher.asking.answers import question
from cns_bridge.pincher.choice import recorded
from cns_bridge.pincher.homes import open_reflexes
from cns_bridge.pincher.names import Names
from cns_bridge.pincher.records import Entry
from cns_bridge.pincher.reflexes import Reflexes
from cns_bridge.runtime.settings import settings_of

_FIRES, _CHANGES, _EXAMPLES, _SAMPLED = 10, 5, 200, 5
_TAUGHT, _QUOTED = re.compile(r'the taught ".*?"(?=$|[ ,])'), re.compile(r'"([^"]+)"')
_matching = threading.Lock()  # a matcher is for one thread at a time


def read(watch: Watch, query: Fields) -> dict[str, Any]:
    phrase = query["phrase"].strip()
    with open_store(watch.home) as store:
        known, fires = store.reflexes(), store.fires(_FIRES)[::-1]
        name = Names(one.name for one in known).spelling(query["reflex"])
        lessons = lessons_of(store, name) if name else []
        lists, changes = _lists(store.entries()), store.recent_changes()
        version = hash((*store.everything(),)) if phrase and known else None
    return {
        "verdict": None if version is None else _verdict(watch, phrase, version),
        "reflexes": paged(known, query),
        "opened": next((one for one in known if one.name == name), None),
        "lessons": lessons[:_EXAMPLES],
        "unshown": len(lessons[_EXAMPLES:]),
        "fires": fires,
        "changes": changes,
        "most_changes": _CHANGES + query.number("more"),
        "lists": lists,
        "opened_list": next((one for one in lists if one["name"] == query["list"]), None),
        "actions": list(watch.settings.value.actions),
    }


def _lists(entries: list[Entry]) -> list[dict[str, Any]]:
    grouped = ((name, list(group)) for name, group in groupby(entries, lambda one: one.list))
    return [
        {
            "name": name,
            "entries": group[:_EXAMPLES],
            "unshown": len(group[_EXAMPLES:]),
            "sample": ", ".join(one.spoken for one in group[:_SAMPLED]) + (", …" if group[_SAMPLED:] else ""),
        }
        for name, group in grouped
    ]


def marked(phrase: str, reason: str) -> list[str]:
    """The phrase in pieces. Every second one is a word that the reason blames."""
    quoted = _QUOTED.findall(_TAUGHT.sub("", reason))
    words = [
        word
        for whole in quoted
        for word in ([whole] if whole.lower() in phrase.lower() else whole.split()[-1:])
    ]
    blamed = "|".join(map(re.escape, words))
    return re.split(rf"(?<!\w)({blamed})(?!\w)", phrase, flags=re.IGNORECASE) if words else [phrase]


@lru_cache(maxsize=1)
def _loaded(home: Home, *depends_on: object) -> Reflexes:
    """Closed at once: matching needs only memory, and an open snapshot would keep pincher's log growing."""
    with open_reflexes(home, settings_of(home)) as reflexes:
        return reflexes


def _verdict(watch: Watch, phrase: str, version: int) -> dict[str, Any]:
    settings = watch.settings.value
    with _matching:
        embedder, harmless = recorded(watch.home), frozenset(settings.harmless_actions)
        reflexes = _loaded(watch.home, version, embedder, settings.pincher.language, harmless)
        found = dry_run(reflexes, settings, phrase)
        reflex, reply = reflexes[found.reflex] if found.reflex else None, reflexes.reply(found)
        offers = would_offer(reflexes, settings, phrase)
    return {
        "match": found,
        "pieces": [phrase] if reflex else marked(phrase, found.reason),
        "reflex": reflex,
        "reply": reply,
        "offers": offers,
        "question": question(offers) if offers else None,
        "action": settings.actions.get(reflex.action or "") if reflex else None,
    }
