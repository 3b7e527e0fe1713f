"""Gemini CLI. Where it sent the model more than was typed, such as a file's text, `displayContent` has that."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise, takewhile
from typing import Any

from cns_bridge.context.messages import Said
from cns_bridge.integrations.coding.clients.gemini import AFTER_A_SUMMARY
from cns_bridge.integrations.coding.transcript.passages import injected, output, texts, typed

_ITS_OWN = (
    "<hook_context>",
    "<session_context>",
    "<state_snapshot>",
    "System: ",
    "[System",
    "I ran the following shell command:",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
)
_FILES_FOLLOW = "--- Content from referenced files ---"


def read(entries: Iterable[Any]) -> Iterator[Said]:
    """A summary has no mark but the answer that follows it. What is kept of the history then comes again."""
    untyped: set[int] = set()
    turns = (one for one in entries if isinstance(one, dict) and one.get("type") in ("user", "gemini"))
    for entry, following in pairwise(chain(turns, [{}])):
        if entry["type"] == "gemini":
            yield from (
                Said("model", text) for text in texts(entry.get("content")) if text != AFTER_A_SUMMARY
            )
        elif texts(following.get("content")) == [AFTER_A_SUMMARY]:
            untyped.update(map(hash, texts(entry.get("content"))))
        else:
            yield from _from_user(entry.get("content"), entry.get("displayContent"), untyped)


def _from_user(content: Any, shown: Any, untyped: set[int]) -> Iterator[Said]:
    sent = list(takewhile(lambda text: _FILES_FOLLOW not in text, texts(content)))
    by_hand = texts(shown) if shown else sent
    for text in sent:
        if text not in by_hand:
            untyped.add(hash(text))
            yield from injected(text)
    for text in by_hand:
        is_its_own = hash(text) in untyped or text.lstrip().startswith(_ITS_OWN)
        yield from injected(text) if is_its_own else typed(text)
    for part in content if isinstance(content, list) else ():
        match part:
            case {"functionResponse": {"response": dict(response)}}:
                yield from output("\n".join(texts([*response.values()])))
