"""Needs you: alerts, confirmations, questions, reviews, dead letters and mail."""

from functools import partial
from typing import Any

from cns_bridge.bus.dead.replay import purge
from cns_bridge.bus.mailbox.filenames import Stem
from cns_bridge.contracts.schemas import PASSED_SCHEMA, VERDICT_SCHEMA
from cns_bridge.errors import AgentNameError, CnsError
from cns_bridge.integrations.console.views.common import PAGE, Done, Fields, GoneError, chosen, done, in_turn
from cns_bridge.integrations.console.views.teaching import change
from cns_bridge.integrations.console.watching.watch import Watch
from cns_bridge.operating import answers, mail
from cns_bridge.operating.answers import TooLateError
from cns_bridge.operating.attention import Mail, awaits_answer
from cns_bridge.operating.backlogs import waiting_since
from cns_bridge.operating.dead import content_of
from cns_bridge.operating.wording import counted, sender
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import SERVICES
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.text import both_ends

_REASON_SHOWN, _TEXT_SHOWN = 500, 300  # characters
_LAST_LINES = 5  # of an error
_ALERTS_SHOWN = 5  # more would bury a request for a yes, which has a deadline


def read(watch: Watch, query: Fields) -> dict[str, Any]:
    questions, inbox = watch.own_questions(), watch.inbox.value
    return {
        "is_calm": not watch.count(),
        "alerts": sorted(
            inbox.alerts, key=lambda one: (one[1].header.priority, _stamp(one[0])), reverse=True
        ),
        "confirmations": watch.confirmations(),
        "blocked": watch.blocked.value,
        "disk": watch.short_disk(),
        "asked": inbox.asked,
        "questions": questions,
        "climbing": len(watch.questions.value) - len(questions),
        "reviews": watch.reviews.value,
        "dead": watch.dead.value,
        "others": inbox.others,
        "newest": {"alerts": _newest(inbox.alerts), "others": _newest(inbox.others)},
        "stuck": list(watch.fleet.value.stuck),
        "silent": [one["topic"] for one in watch.topics.value if one["silent"]],
        "most": PAGE + query.number("more"),
        "most_alerts": _ALERTS_SHOWN + query.number("more"),
        "waiting_since": partial(waiting_since, watch.home),
        "dead_card": partial(content_of, width=_TEXT_SHOWN),
        "abridged": _abridged,
        "takes_reply": _takes_reply,
    }


def _abridged(error: str) -> str | None:
    """The first line and the last few, where the cause is. None if it is short enough as it is."""
    lines = error.strip().splitlines()
    whole = "\n".join(lines)
    if len(lines) > _LAST_LINES + 2:
        lines[1:-_LAST_LINES] = ["…"]
    shown = both_ends("\n".join(lines), _REASON_SHOWN)
    return None if shown == whole else shown


def _takes_reply(packet: Packet) -> bool:
    """An agent may wait for an answer to its alert. A service never does, unless it passes one on."""
    is_an_agents = packet.sender == "escalator" or packet.sender not in SERVICES
    return awaits_answer(packet) or (
        packet.header.intent == Intent.ALERT and is_an_agents and not packet.topic
    )


def _stamp(file: str) -> int:
    stem = Stem.of_file(file)
    return stem.stamp if stem else 0


def _newest(pile: Mail) -> int:
    return max((_stamp(file) for file, _ in pile), default=0)


@in_turn
def settle_confirmation(watch: Watch, form: Fields) -> Done:
    word = form.choice("verb", "yes", "no")
    request = chosen(form, watch.presses.shown(), lambda one: one.id)
    if earlier := watch.presses.answers.get(request.id):
        raise TooLateError(f"Too late: you had already said {earlier} to {request.action}, and that stands.")
    try:
        _, is_taken = answers.settle_confirmation(watch.human, request.id, word)
        watch.presses.answers[request.id] = word
    finally:
        watch.inbox.refresh()
    said = f"You said {word} to {request.action}."
    if not is_taken:
        return Done(f"{said} That counts only once nmi takes it; if it is too late then, you are told.")
    return Done(f"{said} If it fails, you get an alert." if word == "yes" else f"{said} It will not run.")


@in_turn
def settle_question(watch: Watch, form: Fields) -> Done:
    verb = form.choice("verb", "answer", "accept", "dismiss")
    watch.questions.refresh()
    question = chosen(form, watch.questions.value, lambda one: one["id"])
    text = {"answer": form["text"], "accept": question["best_answer"] or "", "dismiss": ""}[verb]
    if verb != "dismiss" and not text.strip():
        raise CnsError("the answer is empty, so the question stays open")
    if verb != "dismiss":
        _check_reachable(watch, question["asker"])
    at_once = answers.settle_question(watch.human, question["id"], text, dismiss=verb == "dismiss")
    watch.questions.refresh()
    said = f"{'Dismissed' if verb == 'dismiss' else 'Answered'} the question from {question['asker']}."
    later = "That takes effect when the bus and its escalator run, unless the question has expired by then."
    return Done(said if at_once else f"{said} {later}")


@in_turn
def settle_mail(watch: Watch, form: Fields) -> Done:
    verb = form.choice("verb", "reply", "clear")
    watch.inbox.refresh()
    inbox = watch.inbox.value
    file, packet = chosen(form, [*inbox.alerts, *inbox.asked, *inbox.others], lambda one: one[0])
    if verb == "reply":
        if packet.is_notice or not form["text"].strip():
            raise CnsError("a notice is never answered" if packet.is_notice else "the reply is empty")
        _check_reachable(watch, _asker_of(packet))
        mail.answer(watch.human, packet, file, form["text"])
    elif not mail.clear(watch.human, packet, file):
        raise GoneError
    watch.inbox.refresh()
    if verb == "reply":
        return done(watch, f"Replied to {sender(packet)}.")
    if awaits_answer(packet) and _is_reachable(watch, _asker_of(packet)):
        return done(watch, f"Cleared, and told {sender(packet)} that no answer will come.")
    return Done("Cleared from your inbox.")


def _asker_of(packet: Packet) -> str:
    """Who gets a reply in the end."""
    if packet.sender == "escalator" and (packet.is_loose or packet.body.schema == PASSED_SCHEMA):
        return str(packet.data.get("via" if packet.is_loose else "sender"))
    return packet.sender


def _check_reachable(watch: Watch, name: str) -> None:
    """An answer to an agent that has been removed could only become a dead letter."""
    if not _is_reachable(watch, name):
        raise CnsError(f"there is no longer an agent named {name!r:.80}, so nothing was sent")


def _is_reachable(watch: Watch, name: str) -> bool:
    try:
        watch.home.registry.mailbox_of(watch.home.resolve(name))
    except AgentNameError:
        return name in SERVICES
    return True


def clear_all(watch: Watch, form: Fields) -> Done:
    """Only as far as the page had shown: what has come since stays."""
    inbox = watch.inbox.value
    pile = inbox.alerts if form.choice("pile", "alerts", "others") == "alerts" else inbox.others
    if not (form["newest"].isdecimal() and len(form["newest"]) <= 20):
        raise CnsError("newest must be the number that the page gave")
    shown = [(file, packet) for file, packet in pile if _stamp(file) <= int(form["newest"])]
    cleared = sum(mail.clear(watch.human, packet, file) for file, packet in shown)
    watch.inbox.refresh()
    return Done(f"Cleared {counted(cleared, 'packet')} from your inbox.")


def settle_review(watch: Watch, form: Fields) -> Done:
    verdict = form.choice("verb", "confirm", "reject")
    review = chosen(form, watch.reviews.value, lambda one: one.id)
    return change(watch, form, VERDICT_SCHEMA, {"id": review.id, "verdict": verdict})


def settle_dead_letter(watch: Watch, form: Fields) -> Done:
    verb = form.choice("verb", "replay", "delete")
    found = chosen(form, (one for one in watch.dead.value if one.path.exists()), lambda one: one.key)
    letter = found.letter
    if verb == "replay":
        mail.replay(watch.human, found)
    else:
        purge(watch.home, found)
    watch.dead.refresh()
    return Done(f"Replayed into the {letter.stage} of {letter.agent}." if verb == "replay" else "Deleted.")
