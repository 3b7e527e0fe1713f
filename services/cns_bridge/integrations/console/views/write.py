"""Write: a packet to any agent, and its replies. They are read from the history, so they stay in the inbox."""

from typing import Any

from cns_bridge.contracts.schemas import QUESTION_SCHEMA
from cns_bridge.errors import CnsError
from cns_bridge.integrations.console.views.common import Done, Fields, address, done, history
from cns_bridge.integrations.console.watching.watch import Watch
from cns_bridge.ledger import tracing
from cns_bridge.ledger.entries import Node, storable
from cns_bridge.ledger.inserter import find
from cns_bridge.protocol.names import EVERYONE, HERMES, HUMAN

_KEPT, _REPLIES, _OFFERED = 10, 20, 50
_ANSWERS = "SELECT target FROM edges WHERE source = ? LIMIT ?"


def read(watch: Watch, query: Fields) -> dict[str, Any]:
    exchanges = []
    with history(watch) as db:
        for sent in map(storable, query["sent"].split()[:_KEPT]):
            effects = (find(db, one) for (one,) in db.execute(_ANSWERS, (sent, 5 * _REPLIES)).fetchall())
            replies = [one for one in effects if one and one.destination == HUMAN]
            node = find(db, sent)
            shown = [_shown(one) for one in sorted(replies, key=lambda one: one.time)[:_REPLIES]]
            exchanges.append({"id": sent, "sent": node and tracing.in_full(node), "replies": shown})
    names = [one.name for one in watch.fleet.value.agents[:_OFFERED] if one.name != HUMAN]
    return {"exchanges": exchanges, "names": sorted({HERMES, *names})}


def _shown(reply: Node) -> dict[str, Any]:
    came_back = reply.agent == "escalator" and reply.schema == QUESTION_SCHEMA
    return {**tracing.in_full(reply), "came_back": came_back}


def send(watch: Watch, form: Fields) -> Done:
    to, intent = form["to"].strip().lower(), form.choice("intent", "query", "command", "sense")
    if to != EVERYONE:
        watch.home.registry.mailbox_of(watch.home.resolve(to))
    if not form["text"].strip():
        raise CnsError("the message is empty")
    packet = watch.human.tell(to, form["text"], intent=intent, thread=form["thread"].strip() or None)
    sent = " ".join([packet.id, *form["sent"].split()][:_KEPT])
    return done(watch, f"Sent to {to}.", address("/write", to=to, thread=packet.thread, sent=sent))
