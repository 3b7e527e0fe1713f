"""Made-up words by which the full-text index finds a node's agents, kind, thread, topic and unspaced text.

One lookup then serves any mix of filters and words. Two values may share a label, so a query still tests
each row that it is led to. A node is taken out of the index by making its labels again, so a change here
is a new format of the index.
"""

from functools import lru_cache
from zlib import crc32

from cns_bridge.ledger.words import unspaced_characters

LABELS = "labels_of(agent, destination, intent, kind, copies, thread, topic, message, spelt)"  # in SQL


def label(field: str, value: str) -> str:
    """It starts with a character for private use, which SQLite takes for a letter and no real word has."""
    return f"\ue000{crc32(f'{field} {value}'.encode().lower()):x}"


def is_label(token: str) -> bool:
    return token.startswith("\ue000")


_often = lru_cache(maxsize=8192)(label)


def labels_of(
    agent: str, to: str, intent: str, kind: str, copies: str, thread: str, topic: str, *texts: str
) -> str:
    """This runs for every packet, so it does little for a direct one in ASCII."""
    found = [_of_route(agent, to, intent, kind)]
    if " " in copies or not copies.startswith(f"{to}/"):
        found += [_often("agent", copy.partition("/")[0]) for copy in copies.split()]
    if thread:
        found.append(label("thread", thread))
    if topic:
        found.append(label("topic", topic))
    for text in texts:
        if not text.isascii():
            found += [_often("character", one) for one in unspaced_characters(text)]
    return " ".join(found)


@lru_cache(maxsize=4096)
def _of_route(agent: str, to: str, intent: str, kind: str) -> str:
    return " ".join({label("agent", agent), label("agent", to), label("kind", intent), label("kind", kind)})
