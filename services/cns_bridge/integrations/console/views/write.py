"""Write: a packet to any agent, and the conversation with it. That is read from history, so mail stays in the inbox."""

import sqlite3
from typing import Any

from cns_bridge.bus.home import Home
from cns_bridge.contracts.schemas import QUESTION_SCHEMA
from cns_bridge.errors import CnsError
from cns_bridge.integrations.console.views.common import Done, Fields, address, done, history
from cns_bridge.integrations.console.views.packet import attachments_of
from cns_bridge.integrations.console.watching.watch import Watch
from cns_bridge.ledger import queries, tracing
from cns_bridge.ledger.entries import Node, storable
from cns_bridge.ledger.inserter import find
from cns_bridge.operating.backlogs import unsent_packets
from cns_bridge.protocol.names import EVERYONE, HERMES, HUMAN, SERVICES

_SHOWN, _REPLIES, _OFFERED = 20, 20, 50
_UNSENT_READ = 100
_ANSWERS = "SELECT target FROM edges WHERE source = ? LIMIT ?"
_INTENTS = {"query": "a question", "command": "a command", "sense": "a stimulus"}


def read(watch: Watch, query: Fields) -> dict[str, Any]:
    to = query["to"].strip().lower()
    wanted = queries.Filter(agent=HUMAN, partner=watch.home.resolve(to))
    outgoing = unsent_packets(watch.home, HUMAN, _UNSENT_READ) if to and not query["before"] else []
    with history(watch) as db:
        nodes = queries.search(db, wanted, _SHOWN + 1, query["before"]) if to else []
        exchanges = _exchanges(db, watch.home, nodes[:_SHOWN], wanted.partner)
        is_on_its_way = bool(query["sent"]) and not find(db, storable(query["sent"]))
        unsent = [
            one
            for one in outgoing
            if watch.home.resolve(one.header.destination_id) == wanted.partner
            and not find(db, storable(one.id))
        ]
    names = [one.name for one in watch.fleet.value.agents[:_OFFERED] if one.name not in (HUMAN, *SERVICES)]
    return {
        "to": to,
        "usual_thread": _usual_thread(to) if to else "",
        "intents": _INTENTS,
        "exchanges": exchanges,
        "unsent": unsent,
        "is_on_its_way": is_on_its_way and not unsent,
        "older": nodes[_SHOWN - 1].id if len(nodes) > _SHOWN else None,
        "names": sorted({HERMES, *names}),
    }


def send(watch: Watch, form: Fields) -> Done:
    to, intent = form["to"].strip().lower(), form.choice("intent", *_INTENTS)
    _check_recipient(watch.home, to, intent)
    if not form["text"].strip():
        raise CnsError("the message is empty")
    named = form["thread"].strip()
    thread = None if form["alone"] else named or _usual_thread(to)
    packet = watch.human.tell(to, form["text"], intent=intent, thread=thread)
    return done(watch, f"Sent to {to}.", address("/write", to=to, thread=named, sent=packet.id))


def _usual_thread(to: str) -> str:
    return "chat-with-all" if to == EVERYONE else f"chat-with-{to}"


def _check_recipient(home: Home, to: str, intent: str) -> None:
    """What could only become a dead letter is refused here."""
    if to == EVERYONE:
        return
    home.registry.mailbox_of(home.resolve(to))
    if to == "pincher" and intent != "sense":
        raise CnsError("pincher takes only a stimulus; choose that under As")
    if to in SERVICES and to not in ("pincher", "escalator"):
        raise CnsError(
            f"{to} is a service, and reads no messages; to ask whoever can answer, write to hermes"
        )


def _exchanges(db: sqlite3.Connection, home: Home, nodes: list[Node], to: str) -> list[dict[str, Any]]:
    """Each packet that answers none of the others, with its replies. Both `nodes` and these are newest first."""
    exchanges, placed = [], set[str]()
    for node in reversed(nodes):
        if node.id not in placed:
            replies = [one for one in _replies(db, node, to) if one.id not in placed]
            placed.update(one.id for one in (node, *replies))
            exchanges.append({**_shown(home, node), "replies": [_shown(home, one) for one in replies]})
    return exchanges[::-1]


def _replies(db: sqlite3.Connection, node: Node, to: str) -> list[Node]:
    """Those to you may come from anyone: a pool's member, nmi, or the transport with a bounce."""
    effects = (find(db, one) for (one,) in db.execute(_ANSWERS, (node.id, 5 * _REPLIES)).fetchall())
    replies = [one for one in effects if one and (one.destination == HUMAN or _is_to(one, to))]
    return sorted(replies, key=lambda one: one.time)[:_REPLIES]


def _is_to(node: Node, to: str) -> bool:
    return node.agent == HUMAN and node.destination == to


def _shown(home: Home, node: Node) -> dict[str, Any]:
    return {
        **tracing.in_full(node),
        "moment": node.time,
        "files": attachments_of(home, node),
        "came_back": node.agent == "escalator" and node.schema == QUESTION_SCHEMA,
        "awaits_reply": node.agent == HUMAN and node.intent == "query",
    }
