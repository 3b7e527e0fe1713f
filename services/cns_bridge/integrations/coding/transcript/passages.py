"""What the readers share: the texts in an entry, and the mail that is quoted in them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from cns_bridge.context.messages import Said
from cns_bridge.integrations.coding.clients.base import NOTICE_HEADING, TASK_HEADING, WAKE_PROMPT
from cns_bridge.protocol.text import one_line

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
# As `presenting` shows mail to a model, and as `cns recv` prints it.
_SHOWN = re.compile(rf'\{{"id": {_STRING}, "from": {_STRING}, "trust": ')
_PRINTED = re.compile(
    r"^\S{1,200}+  from ([\w.-]{1,64}+(?: \([^\n]{1,90}?\))?)  \w[^\n]*+((?:\n  [^\n]*+|\n(?=\n))*+)", re.M
)
_MOST_IN_A_TEXT = 100
_DECODER = json.JSONDecoder()


def texts(content: Any) -> list[str]:
    """Of a string, or a list of strings and blocks."""
    blocks = content if isinstance(content, list) else [content]
    found = (block.get("text") if isinstance(block, dict) else block for block in blocks)
    return [text for text in found if isinstance(text, str)]


def typed(text: str) -> Iterator[Said]:
    """Text that the client marks as its user's, as some do a wake or a notice of ours."""
    if text.startswith((WAKE_PROMPT, NOTICE_HEADING, TASK_HEADING)):
        return injected(text)
    return iter([Said("person", text)])


def injected(text: str) -> Iterator[Said]:
    """Text that a hook or the client added. Only the mail in it is worth keeping."""
    return (said for said in output(text) if said.by == "peer")


def output(text: str) -> Iterator[Said]:
    """A tool's result: the mail in it is its senders', and the rest the tool's."""
    done = 0
    for _ in range(_MOST_IN_A_TEXT):
        if not (found := _SHOWN.search(text, done)):
            break
        yield from _printed(text[done : found.start()])
        done = found.end()
        with suppress(ValueError, RecursionError):  # a client may have cut it short
            mail, done = _DECODER.raw_decode(text, found.start())
            name = one_line(str(mail.get("author") or mail["from"]), 64)
            yield Said(
                "peer", str(mail.get("text", "")), name + " (unverified)" * (mail["trust"] != "verified")
            )
    yield from _printed(text[done:])


def _printed(text: str) -> Iterator[Said]:
    done = 0
    for found in _PRINTED.finditer(text) if "  from " in text else ():
        yield Said("tool", text[done : found.start()])
        yield Said("peer", found[2], one_line(found[1], 120))
        done = found.end()
    yield Said("tool", text[done:])
