"""The views by address, and the actions by name. Each module has one view, and what can be done in it."""

from typing import NoReturn

from cns_bridge.errors import CnsError
from cns_bridge.integrations.console.views import (
    fleet,
    jobs,
    needs,
    packet,
    reflexes,
    teaching,
    topics,
    traffic,
    triggers,
    waiting,
    write,
)
from cns_bridge.integrations.console.views.common import Action, Fields, View
from cns_bridge.integrations.console.watching.watch import Watch

VIEWS = {
    "/": View("Needs you", "needs.html", needs.read),
    "/fleet": View("Fleet", "fleet.html", fleet.read),
    "/waiting": View("Waiting", "waiting.html", waiting.read, under="/fleet"),
    "/jobs": View("Jobs", "jobs.html", jobs.read),
    "/job": View("Job", "job.html", jobs.read_one, under="/jobs"),
    "/traffic": View("Traffic", "traffic.html", traffic.read),
    "/packet": View("Packet", "packet.html", packet.read, under="/traffic"),
    "/topics": View("Topics", "topics.html", topics.read),
    "/triggers": View("Triggers", "triggers.html", triggers.read),
    "/reflexes": View("Reflexes", "reflexes.html", reflexes.read),
    "/write": View("Write", "write.html", write.read),
}
ACTIONS: dict[str, Action] = {
    "confirmation": needs.settle_confirmation,
    "question": needs.settle_question,
    "mail": needs.settle_mail,
    "clear": needs.clear_all,
    "review": needs.settle_review,
    "dead": needs.settle_dead_letter,
    "cancel": jobs.cancel,
    "teach": teaching.teach,
    "wrong": teaching.wrong,
    "forget": teaching.forget,
    "list": teaching.extend_list,
    "unlist": teaching.unlist,
    "undo": teaching.undo,
    "write": write.send,
}


def view_at(path: str) -> View:
    return VIEWS.get(path) or View("No such page", "problem.html", _refuse)


def _refuse(watch: Watch, query: Fields) -> NoReturn:
    raise CnsError("The console has no page at this address. Choose one from the menu.")
