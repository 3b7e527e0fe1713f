"""Needs you: confirmations, questions, reviews, dead letters and mail."""

from typing import Any

from cns_bridge.bus.dead.replay import purge
from cns_bridge.client.taken import Taken
from cns_bridge.contracts.schemas import VERDICT_SCHEMA
from cns_bridge.errors import CnsError
from cns_bridge.integrations.console.views.common import PAGE, Done, Fields, chosen, done
from cns_bridge.integrations.console.watching.watch import Watch
from cns_bridge.operating import mail
from cns_bridge.operating.reflexes import ask_pincher
from cns_bridge.operating.services import is_running
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import HUMAN


def read(watch: Watch, query: Fields) -> dict[str, Any]:
    questions = watch.own_questions()
    return {
        "confirmations": watch.confirmations(),
        "questions": questions,
        "climbing": len(watch.questions.value) - len(questions),
        "queries": watch.inbox.value.queries,
        "reviews": watch.reviews.value,
        "dead": watch.dead.value,
        "others": watch.inbox.value.others,
        "most": PAGE + query.number("more"),
    }


def settle_confirmation(watch: Watch, form: Fields) -> Done:
    word = form.choice("verb", "yes", "no")
    request = chosen(form, watch.confirmations(), lambda one: one.id)
    watch.inbox.refresh()
    if waiting := [(file, packet) for file, packet in watch.inbox.value.requests if packet.id == request.id]:
        mail.answer(watch.human, waiting[0][1], waiting[0][0], word)
    else:
        watch.human.tell("nmi", word, intent=Intent.RESPONSE, correlation_id=request.id)
    watch.answered.append(request.id)
    watch.inbox.refresh()
    late = "" if is_running(watch.home, "nmi") else " nmi is not running, and will check the deadline."
    return done(watch, f"You said {word} to {request.action}.{late}")


def settle_question(watch: Watch, form: Fields) -> Done:
    verb = form.choice("verb", "answer", "accept", "dismiss")
    watch.questions.refresh()
    question = chosen(form, watch.questions.value, lambda one: one["id"])
    text = question["best_answer"] or "" if verb == "accept" else form["text"]
    if verb != "dismiss" and not text.strip():
        raise CnsError("the answer is empty, so the question stays open")
    at_once = mail.settle_question(watch.human, question["id"], text, dismiss=verb == "dismiss")
    watch.questions.refresh()
    said = f"{'Dismissed' if verb == 'dismiss' else 'Answered'} the question from {question['asker']}."
    return Done(said if at_once else f"{said} That takes effect when the bus and its escalator run.")


def settle_mail(watch: Watch, form: Fields) -> Done:
    verb, inbox = form.choice("verb", "reply", "take"), watch.inbox.value
    file, packet = chosen(form, [*inbox.queries, *inbox.others], lambda one: one[0])
    if verb == "reply":
        if packet.is_notice or not form["text"].strip():
            raise CnsError("a notice is never answered" if packet.is_notice else "the reply is empty")
        mail.answer(watch.human, packet, file, form["text"])
    elif claim := watch.human.reader.claim_file(file):
        try:
            Taken(watch.home, HUMAN).add(packet)
            claim.finish()
        finally:
            claim.release()
    watch.inbox.refresh()
    return done(watch, f"Replied to {packet.sender}.") if verb == "reply" else Done("Taken from your inbox.")


def settle_review(watch: Watch, form: Fields) -> Done:
    verdict = form.choice("verb", "confirm", "reject")
    review = chosen(form, watch.reviews.value, lambda one: one.id)
    reply = ask_pincher(watch.human, VERDICT_SCHEMA, {"id": review.id, "verdict": verdict})
    watch.reviews.refresh()
    return Done(reply.text)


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
