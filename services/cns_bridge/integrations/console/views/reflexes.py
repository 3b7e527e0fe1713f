"""Reflexes: try a phrase without firing it; teach, mark as wrong, forget."""

import re
import threading
from functools import lru_cache
from typing import Any

from cns_bridge.bus.home import Home
from cns_bridge.contracts.schemas import REFLEX_FORGET_SCHEMA, TEACH_SCHEMA, VERDICT_SCHEMA
from cns_bridge.errors import CnsError
from cns_bridge.integrations.console.views.common import Done, Fields, address, chosen, paged
from cns_bridge.integrations.console.watching.watch import Watch
from cns_bridge.operating.reflexes import ask_pincher, dry_run, open_store
from cns_bridge.pincher.choice import recorded
from cns_bridge.pincher.homes import open_reflexes
from cns_bridge.pincher.names import Names
from cns_bridge.pincher.records import MOST_LESSONS, Lesson
from cns_bridge.pincher.reflexes import Reflexes
from cns_bridge.pincher.store import Store
from cns_bridge.runtime.settings import settings_of

_FIRES, _EXAMPLES = 10, 200
_TAUGHT, _QUOTED = re.compile(r'the taught ".*?"(?=$|[ ,])'), re.compile(r'"([^"]+)"')
_matching = threading.Lock()  # a matcher is for one thread at a time


def read(watch: Watch, query: Fields) -> dict[str, Any]:
    phrase = query["phrase"].strip()
    with open_store(watch.home) as store:
        known, fires = store.reflexes(), store.fires(_FIRES)[::-1]
        name = Names(one.name for one in known).spelling(query["reflex"])
        lessons = _lessons_of(store, name) if name else []
        version = hash((*store.everything(),)) if phrase and known else None
    return {
        "verdict": None if version is None else _verdict(watch, phrase, version),
        "reflexes": paged(known, query),
        "opened": next((one for one in known if one.name == name), None),
        "lessons": lessons[:_EXAMPLES],
        "unshown": len(lessons[_EXAMPLES:]),
        "fires": fires,
        "actions": list(watch.settings.value.actions),
    }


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


def teach(watch: Watch, form: Fields) -> Done:
    texts = [line for line in form["examples"].splitlines() if line.strip()]
    if not 0 < len(texts) <= MOST_LESSONS:
        raise CnsError(f"give from 1 to {MOST_LESSONS:,} examples, one a line")
    action, reply = form["action"] or None, form["reply"].strip() or None
    lessons = [Lesson(form["reflex"], text, action, reply) for text in texts]
    lessons[0].check_action(settings_of(watch.home).actions)
    return _teach(watch, lessons)


def wrong(watch: Watch, form: Fields) -> Done:
    """Of a stimulus that fired, or of a phrase that would."""
    if not form["key"]:
        return _teach(watch, [Lesson(form["reflex"], form["phrase"], counter=True)])
    with open_store(watch.home) as store:
        fire = chosen(form, store.fires(), lambda one: one.id)
    return _ask(watch, VERDICT_SCHEMA, {"id": fire.id, "verdict": "wrong"})


def forget(watch: Watch, form: Fields) -> Done:
    name, whole = form["reflex"], form.choice("verb", "reflex", "example") == "reflex"
    with open_store(watch.home) as store:
        examples = [] if whole else [chosen(form, _lessons_of(store, name), lambda one: one.text).text]
    said = _ask(watch, REFLEX_FORGET_SCHEMA, {"reflex": name, "examples": examples}).said
    return Done(said, address("/reflexes") if whole else None)


def _teach(watch: Watch, lessons: list[Lesson]) -> Done:
    return _ask(watch, TEACH_SCHEMA, {"lessons": [one.to_dict() for one in lessons]})


def _ask(watch: Watch, schema: str, data: dict[str, Any]) -> Done:
    reply = ask_pincher(watch.human, schema, data)
    watch.reviews.refresh()
    return Done(reply.text)


def _lessons_of(store: Store, name: str) -> list[Lesson]:
    return [one for one in store.everything() if isinstance(one, Lesson) and one.reflex == name]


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
    return {
        "match": found,
        "pieces": [phrase] if reflex else marked(phrase, found.reason),
        "reflex": reflex,
        "reply": reply,
        "action": settings.actions.get(reflex.action or "") if reflex else None,
    }
