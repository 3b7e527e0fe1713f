"""A person's search of the history: by ids, by the starts of words, and among refused packets too.

The journal has only the reason for a refusal, so a refused packet's words are read from its dead letter, into an
index in memory that is asked as the ledger's is.
"""

import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from math import inf, nextafter
from typing import NamedTuple

from cns_bridge.bus.dead.letters import DeadLetter, DeadLetters
from cns_bridge.bus.dead.replay import Found
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import positions
from cns_bridge.bus.journal.budget import Account
from cns_bridge.bus.journal.checkpoint import Pruned
from cns_bridge.bus.topics.rules import Rules
from cns_bridge.errors import PacketError
from cns_bridge.ledger import queries
from cns_bridge.ledger.entries import Node, names_of_attachments, storable
from cns_bridge.ledger.index import in_memory
from cns_bridge.ledger.inserter import find
from cns_bridge.ledger.queries import Filter
from cns_bridge.ledger.words import respelt
from cns_bridge.operating.wording import counted, without_notes
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Packet

_SHORTEST_START = 4  # of an id
_LIKE_A_WORD = re.compile(r"[^\W\d]{1,7}|\d{1,7}")  # "face" and "1013" start ids only by chance
_SCANNED_LETTERS, _LONGEST_READ = 1000, 100_000
_REFUSED = Node("", 0, 0.0, "refusal", "", "", "", "refused", "", "", "{}", "", "", "")


class Results(NamedTuple):
    """Newest first. `unread` is how many refused packets a bounded search left out."""

    nodes: list[Node]
    unread: int = 0


def search(
    db: sqlite3.Connection,
    dead: Sequence[Found],
    wanted: Filter,
    limit: int,
    before: str = "",
    upto: str = "",
) -> Results:
    """The newest `limit` matches that are older than the node `before`, and no newer than the node `upto`.

    `dead` are the home's dead letters, oldest first.
    """
    if not (text := wanted.text.strip()):
        return Results(queries.search(db, wanted, limit, before, upto))
    refused = [one for one in dead if one.letter.stage == "outbox"]
    read = refused[-_SCANNED_LETTERS:] if wanted.scan else refused
    with closing(in_memory(_as_nodes(read))) as letters:
        indexes = db, letters
        found = _in_each(indexes, replace(wanted, starts=True), limit, before, upto)
        if not (found and _LIKE_A_WORD.fullmatch(text)):
            for spelling in {text, text.lower()}:
                by_id = replace(wanted, text="", id=spelling, starts=len(text) >= _SHORTEST_START)
                found += _in_each(indexes, by_id, limit, before, upto)
    # Within one batch all times are equal, and the sort keeps the index's order.
    nodes = sorted(dict.fromkeys(found), key=lambda node: -node.time)
    return Results(nodes[:limit], len(refused) - len(read))


def not_searched(home: Home, wanted: Filter) -> list[str]:
    """Where something that was not found might yet be."""
    filters = wanted.agent, wanted.intent, wanted.thread, wanted.topic, wanted.since, wanted.until
    places = ["what the filters leave out"] if any(filters) else []
    if wanted.text.strip():
        places += [
            "the middle or the end of a word",
            "the names of senders, recipients, topics and threads, which have filters of their own",
            "the content of attachments and of memories",
            "refused packets whose dead letters were deleted",
        ]
    places.append("mail that has yet to leave its outbox")
    head, indexed = positions.reached(home)
    if head.number > indexed.number:
        places.append("the newest packets, which the ledger has yet to read")
    if Pruned(home).end().number:
        places.append("old history, which was pruned")
    if Account.read(home).dropped_to:
        places.append("old readings, which were dropped to keep within max_readings_bytes")
    if patterns := Rules.of(home).unindexed():
        places.append(f"{counted(len(patterns), 'topic')} kept out of the ledger: {', '.join(patterns[:10])}")
    return places


def _in_each(
    indexes: Sequence[sqlite3.Connection], wanted: Filter, limit: int, before: str, upto: str
) -> list[Node]:
    """A node marks a place in its own index, and a time in the other."""
    found = []
    for db in indexes:
        until, places = wanted.until or inf, []
        for mark, is_included in ((before, False), (upto, True)):
            is_own = bool(find(db, storable(mark)))
            places.append(mark if is_own else "")
            if mark and not is_own:
                time = max((node.time for one in indexes if (node := find(one, storable(mark)))), default=0)
                until = min(until, nextafter(time, inf) if is_included else time)
        found += queries.search(db, replace(wanted, until=None if until == inf else until), limit, *places)
    return found


def _as_nodes(refused: Iterable[Found]) -> list[Node]:
    """Oldest first, and of a packet that was refused twice only the later."""
    by_store: dict[DeadLetters, list[DeadLetter]] = defaultdict(list)
    for found in refused:
        by_store[found.store].append(found.letter)
    nodes = (_as_node(*one) for store, letters in by_store.items() for one in store.contents(letters))
    latest = {node.id: node for node in sorted(nodes, key=lambda node: node.time)}
    return sorted(latest.values(), key=lambda node: node.time)


def _as_node(letter: DeadLetter, content: bytes) -> Node:
    node = _REFUSED._replace(
        id=storable(letter.id), time=letter.time, agent=letter.agent, note=storable(letter.reason)
    )
    try:
        node = _with_content(node, without_notes(Packet.from_bytes(content, limits=CEILINGS)))
    except PacketError:
        node = node._replace(message=storable(content[:_LONGEST_READ].decode(errors="replace")))
    return node._replace(spelt=f"{node.spelt}\n{respelt(f'{node.message} {node.spelt}')}")


def _with_content(node: Node, packet: Packet) -> Node:
    data = json.dumps(packet.data, ensure_ascii=False)
    return node._replace(
        destination=storable(packet.header.destination_id),
        message=storable(packet.text),
        data=json.dumps(packet.data),
        spelt=storable(f"{data}\n{names_of_attachments(packet.body.data)}"),
        thread=storable(packet.thread or ""),
    )
