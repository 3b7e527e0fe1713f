"""Reads chat messages in the shapes that the common model APIs and coding agents use."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

Speaker = Literal["user", "agent", "tool", "unspoken"]

_SPEAKERS: dict[str, Speaker] = {
    **dict.fromkeys(("user", "human", "system", "developer"), "user"),
    **dict.fromkeys(("tool", "function", "tool_result", "function_call_output"), "tool"),
}
_DEEPEST = 8


@dataclass(frozen=True)
class Said:
    """Words whose source is certain, as in a coding agent's transcript. Only a `person`'s become rules.

    `name` is the peer's.
    """

    by: Literal["person", "model", "peer", "tool"]
    text: str
    name: str = ""


def each_message(messages: Iterable[Any]) -> Iterator[Any]:
    """A lone string or mapping is one message, not a run of characters or keys."""
    return iter([messages] if isinstance(messages, str | Mapping) else messages)


def passages(message: Any) -> Iterator[tuple[Speaker, str]]:
    """The texts in a message, with who wrote each. Thinking and tool calls are "unspoken"; images have none.

    A message is a string (the agent's), a (role, content) pair, or a mapping or object with `role` and
    `content`, perhaps wrapped in `message`. Content is a string or a list of blocks.
    """
    if isinstance(message, tuple | list) and len(message) == 2 and isinstance(message[0], str):
        message = {"role": message[0], "content": message[1]}
    return _within(message, "agent", _DEEPEST)


def _within(node: Any, speaker: Speaker, depth: int) -> Iterator[tuple[Speaker, str]]:
    if isinstance(node, str):
        yield speaker, node
    elif node is None or not depth:
        return
    elif isinstance(node, list | tuple):
        for block in node:
            yield from _within(block, speaker, depth - 1)
    else:
        get = partial(_field, node)
        # Whatever a tool returned stays the tool's, even if it claims a role.
        if speaker != "tool":
            speaker = _SPEAKERS.get(str(get("role") or get("type")).lower(), speaker)
        for name in ("message", "content", "parts", "text", "output"):
            if inner := get(name):
                yield from _within(inner, speaker, depth - 1)
                break
        for name in ("thinking", "input", "tool_calls", "arguments"):
            if inner := get(name):
                yield "unspoken", inner if isinstance(inner, str) else json.dumps(inner, default=str)


def _field(node: Any, name: str) -> Any:
    return node.get(name) if isinstance(node, Mapping) else getattr(node, name, None)
