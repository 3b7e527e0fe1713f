"""The requests that change reflexes. Each is a series of short steps that ends with its reply's content."""

from dataclasses import asdict, replace
from typing import Any

from cns_bridge.contracts.schemas import (
    REFLEX_FORGET_SCHEMA,
    REFLEX_UNDO_SCHEMA,
    TEACH_SCHEMA,
    VERDICT_SCHEMA,
)
from cns_bridge.pincher.changes import Request
from cns_bridge.pincher.edits import Unconfirmed, digest, in_brief
from cns_bridge.pincher.records import MOST_LESSONS, PINCHER, Lesson, ReflexError, checked, from_row
from cns_bridge.pincher.reflexes import Reflexes
from cns_bridge.pincher.repertoire import Steps
from cns_bridge.protocol.ids import derived_id
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.settings import Settings

SCHEMAS = (TEACH_SCHEMA, REFLEX_FORGET_SCHEMA, REFLEX_UNDO_SCHEMA, VERDICT_SCHEMA)

Reply = tuple[str, dict[str, Any]]


class NotATeacher(ReflexError):
    """The request may be sound, so it is worth a replay once its sender is allowed."""


def change(packet: Packet, reflexes: Reflexes, settings: Settings) -> Steps[Reply]:
    """Raises ReflexError, having changed nothing, if the request is refused."""
    sender, data = packet.header.origin_id, packet.body.data
    if not settings.pincher.may_teach(sender):
        raise NotATeacher(f"{sender} is not allowed to teach; add it to teachers under [pincher] in cns.toml")
    yes, identity = data.get("yes"), derived_id(sender, packet.id)
    request = Request(sender, identity, yes if isinstance(yes, str) else yes is True, _id(data, "continues"))
    is_repeatable = packet.body.schema in (TEACH_SCHEMA, VERDICT_SCHEMA)
    if not is_repeatable and (made := reflexes.store.change_for(identity)):  # a crash kept the reply back
        return "That was done.", {"change": made, "lost": []}
    try:
        with reflexes.store.serving(request):
            said, facts = yield from _carry_out(packet, reflexes, settings)
    except Unconfirmed as refusal:
        if not isinstance(yes, str):
            raise
        asked = {"would_lose": in_brief(refusal.losses), "yes": digest(refusal.losses)}
        return "Nothing is changed yet.", asked
    return said, {**facts, "change": request.change, "lost": in_brief(request.lost)}


def accepted(lesson: Lesson, reflexes: Reflexes) -> Steps[Reply]:
    """Teaches a wording that got a yes. Raises ReflexError if its reflex has been forgotten meanwhile."""
    with reflexes.store.serving(Request(PINCHER, yes=False)):
        taught = yield from reflexes.learning([replace(lesson, reflex=reflexes[lesson.reflex].name)])
    return "", asdict(taught)


def _carry_out(packet: Packet, reflexes: Reflexes, settings: Settings) -> Steps[Reply]:
    schema, data = packet.body.schema, packet.body.data
    if schema == REFLEX_FORGET_SCHEMA:
        return _forget(data, reflexes)
    if schema == VERDICT_SCHEMA:
        return _verdict(data, reflexes, settings)
    if schema == REFLEX_UNDO_SCHEMA:
        undone = reflexes.undo(_id(data, "change"), sender=packet.header.origin_id)
        return f"Undid change {undone.id} ({undone.summary}).", {"undone": undone.id}
    lessons = [from_row(fields) for fields in _listed(data, "lessons")]
    for lesson in lessons:
        if isinstance(lesson, Lesson):
            lesson.check_action(settings.actions)
    taught = yield from reflexes.learning(lessons)
    said = "; ".join([f"taught: {taught.added + taught.moved} new, {taught.known} known", *taught.warnings])
    return said, {"added": taught.added, "known": taught.known, "moved": taught.moved}


def _forget(data: dict[str, Any], reflexes: Reflexes) -> Reply:
    if data.get("set_aside") is True:
        gone = reflexes.forget_set_aside()
        return f"Forgot all that was set aside: {gone:,}.", {"forgotten": gone}
    if "list" in data:
        name = checked("list", data["list"])
        gone = reflexes.unlist(name, *_listed(data, "values"))
        return f"Removed {gone:,} from the list {name}.", {"list": name, "removed": gone}
    name, counter = reflexes.spelling(checked("reflex", data.get("reflex"))), data.get("counter")
    texts, had = _listed(data, "examples"), _examples_of(name, reflexes)
    if not isinstance(counter, bool | None) or (counter is not None and not texts):
        raise ReflexError("data.counter must be true or false, and goes with examples")
    gone = reflexes.forget(name, *texts, counter=counter)
    if not (left := _examples_of(name, reflexes)):
        said = f"Forgot {name}."
    elif left == had:
        said = f"Forgot {gone:,} of the counter-examples of {name}, which keeps every example."
    else:
        said = f"Forgot {gone:,} of the examples of {name}, which keeps {left:,}."
    return said, {"reflex": name, "forgotten": gone, "examples": left}


def _examples_of(name: str, reflexes: Reflexes) -> int:
    return next((reflex.examples for reflex in reflexes if reflex.name == name), 0)


def _verdict(data: dict[str, Any], reflexes: Reflexes, settings: Settings) -> Reply:
    given, verdict = checked("text", data.get("id")), data.get("verdict")
    if verdict == "wrong":
        lesson, forgotten = reflexes.correct(given)
        said = f"Neither {lesson.text!r} nor what is nearer to it will fire {lesson.reflex} again."
        said += "".join(f" Forgot the learnt wording {text!r}." for text in forgotten)
        return said, {"id": given, "verdict": verdict, "text": lesson.text, "reflex": lesson.reflex}
    review = reflexes.store.review(given)
    name = review.reflex
    if verdict == "confirm":
        if review.kind == "proposal":
            Lesson(name, review.text, review.action).check_action(settings.actions)
        chosen = data.get("reflex")
        name = reflexes.confirm(review.id, None if chosen is None else checked("reflex", chosen)).reflex
        said = f"{review.text!r} is now an example of {name}."
    elif verdict == "reject":
        reflexes.reject(review.id)
        fate = (
            "will not be proposed with that answer" if review.kind == "proposal" else f"will not fire {name}"
        )
        said = f"{review.text!r} {fate} again."
    else:
        raise ReflexError(f"the verdict must be 'confirm', 'reject' or 'wrong', not {verdict!r:.40}")
    return said, {"id": review.id, "verdict": verdict, "text": review.text, "reflex": name}


def _listed(data: dict[str, Any], key: str) -> list[Any]:
    items = data.get(key, [])
    if not isinstance(items, list) or len(items) > MOST_LESSONS:
        raise ReflexError(f"data.{key} must be a list of at most {MOST_LESSONS:,}")
    return items


def _id(data: dict[str, Any], key: str) -> int | None:
    given = data.get(key)
    if given is not None and not (type(given) is int and 0 < given < 1 << 62):
        raise ReflexError(f"data.{key} must be the number of a change, not {given!r:.40}")
    return given
