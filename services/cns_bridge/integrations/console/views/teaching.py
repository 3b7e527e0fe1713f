"""What the Reflexes page changes. Each asks before it loses anything, and can be undone."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from cns_bridge.contracts.schemas import (
    REFLEX_FORGET_SCHEMA,
    REFLEX_UNDO_SCHEMA,
    TEACH_SCHEMA,
    VERDICT_SCHEMA,
)
from cns_bridge.errors import CnsError
from cns_bridge.integrations.console.views.common import Done, Fields, address, chosen
from cns_bridge.integrations.console.watching.watch import Watch
from cns_bridge.operating.reflexes import change_reflexes, effect, lessons_of, open_store, taught_in_words
from cns_bridge.pincher.lessons import Syllabus
from cns_bridge.pincher.names import Names
from cns_bridge.pincher.records import MOST_LESSONS, Entry, Lesson, ReflexError, phrase_key
from cns_bridge.pincher.templates import syntax
from cns_bridge.protocol.names import did_you_mean
from cns_bridge.runtime.settings import settings_of

# A brace that starts with a word, as a slot does and JSON does not.
_LIKE_A_SLOT = re.compile(r"\{\s*[^\W\d][^{}]*\}?")


def teach(watch: Watch, form: Fields) -> Done:
    action, reply = form["action"] or None, form["reply"].strip() or None
    with open_store(watch.home) as store:
        reflexes = {one.name: one for one in store.reflexes()}
        entries, names = store.entries(), Names(reflexes)
        name = names.spelling(form["reflex"].strip())
        syllabus, known = Syllabus.of(entries, [name] if name in names else []), lessons_of(store, name)
        taken = {_likeness(one.text): one.text for one in store.lessons() if one.reflex != name}
    Lesson(name, "any words", action, reply).check_action(settings_of(watch.home).actions)
    lessons: list[Lesson | Entry] = []
    for number, line in _lines(form["examples"], "examples"):
        with _naming_line(number):
            lessons.append(Lesson(name, taken.get(_likeness(line), line), action, reply))
            settled = [one for one in syllabus.settle(lessons[-1]) if isinstance(one, Lesson)]
            _check_braces(line, syllabus.unlisted, {entry.list for entry in entries})
        known += settled
    _check_reply(reply or "", known)
    idle = "" if action or reply or name in names else ", which has no reply and no action"
    taught = _teach(watch, form, lessons, f"Taught {name}{idle}")
    before = reflexes.get(name)
    if before and (action or reply) and (action, reply) != (before.action, before.reply):
        after = replace(before, action=action, reply=reply)
        return taught._replace(said=f"{taught.said} It now has the {effect(after)}.")
    return taught


def _likeness(phrase: str) -> tuple[str, bool]:
    """Equal for two spellings of a phrase. Taught in another reflex's spelling, it is moved, and that asks first."""
    return phrase_key(phrase), phrase.rstrip().endswith("?")


def extend_list(watch: Watch, form: Fields) -> Done:
    with open_store(watch.home) as store:
        name = Names({one.list for one in store.entries()}).spelling(form["list"].strip().strip("{}"))
    Entry(name, "any words")  # so that a fault of the name is not blamed on a line
    entries: list[Lesson | Entry] = []
    for number, line in _lines(form["values"], "values"):
        with _naming_line(number):
            entries.append(Entry.parse(name, line))
    return _teach(watch, form, entries, f"Added to the list {name}")


def wrong(watch: Watch, form: Fields) -> Done:
    """Of a stimulus that fired, or of a phrase that would."""
    if not form["key"]:
        lesson = Lesson(form["reflex"], form["phrase"], counter=True)
        return _teach(watch, form, [lesson], f"Taught {lesson.reflex} a counter-example")
    with open_store(watch.home) as store:
        fire = chosen(form, store.fires(), lambda one: one.id)
    return change(watch, form, VERDICT_SCHEMA, {"id": fire.id, "verdict": "wrong"})


def forget(watch: Watch, form: Fields) -> Done:
    name, verb = form["reflex"], form.choice("verb", "reflex", "example", "counter")
    if verb == "reflex":
        return change(watch, form, REFLEX_FORGET_SCHEMA, {"reflex": name})._replace(go=address("/reflexes"))
    is_counter = verb == "counter"
    with open_store(watch.home) as store:
        texts = [one.text for one in lessons_of(store, name) if one.counter == is_counter]
    data = {"reflex": name, "examples": [chosen(form, texts, str)], "counter": is_counter}
    return change(watch, form, REFLEX_FORGET_SCHEMA, data)


def unlist(watch: Watch, form: Fields) -> Done:
    name, values = form["list"], []
    if form.choice("verb", "list", "value") == "value":
        with open_store(watch.home) as store:
            values = [chosen(form, store.entries(name), lambda one: one.spoken).spoken]
    return change(watch, form, REFLEX_FORGET_SCHEMA, {"list": name, "values": values})


def undo(watch: Watch, form: Fields) -> Done:
    """Of a change that was made a moment ago, it asks nothing."""
    data, yes = {"change": form.number("change")}, bool(form["at_once"]) or form["yes"]
    return Done(change_reflexes(watch.human, REFLEX_UNDO_SCHEMA, data, yes).said)


def change(watch: Watch, form: Fields, schema: str, data: dict[str, Any]) -> Done:
    """Raises WouldLose, unless the form has the yes to just those losses."""
    changed = change_reflexes(watch.human, schema, data, form["yes"])
    watch.reviews.refresh()
    return Done(changed.said, undo=changed.change)


def _teach(watch: Watch, form: Fields, lessons: list[Lesson | Entry], what: str) -> Done:
    data = {"lessons": [one.to_dict() for one in lessons]}
    taught = change_reflexes(watch.human, TEACH_SCHEMA, data, form["yes"])
    watch.reviews.refresh()
    return Done(f"{what}: {taught_in_words(taught.facts)}.", undo=taught.change)


def _lines(text: str, what: str) -> list[tuple[int, str]]:
    lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
    if not 0 < len(lines) <= MOST_LESSONS:
        raise CnsError(f"give from 1 to {MOST_LESSONS:,} {what}, one a line")
    return lines


@contextmanager
def _naming_line(number: int) -> Iterator[None]:
    try:
        yield
    except ReflexError as error:
        hint = str(error).replace("with 'cns reflex slot'", "under Lists")
        raise CnsError(f"Line {number}: {hint}") from None


def _check_braces(line: str, unlisted: list[str], lists: set[str]) -> None:
    """What was meant as a slot must not be stored as text."""
    for word in unlisted:
        name = word.strip("{ }")
        raise ReflexError(
            f"there is no list {name}{did_you_mean(name, lists)}. Make it under Lists, and teach again. "
            f"For a number, write {{{name}:number}}; for the braces themselves, {{{word}}}"
        )
    for written in _LIKE_A_SLOT.findall(line.replace("{{", "")):
        if not syntax.named_in(written):
            raise ReflexError(
                f"{written!r:.60} is no slot, which is one word in braces; write {{{{ for a brace"
            )


def _check_reply(reply: str, examples: list[Lesson]) -> None:
    missing = syntax.named_in(reply)
    for example in examples:
        if not example.counter:
            missing -= syntax.named_in(example.text) | example.slots.keys()
    for name in sorted(missing):
        raise CnsError(f"the reply has {{{name}}}, but no example has that slot; write {{{{ for a brace")
