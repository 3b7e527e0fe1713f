"""Codex. Its `user` messages hold its own text too, but only a prompt becomes a `UserMessage` item."""

from collections.abc import Iterator
from typing import Any

from cns_bridge.context.messages import Said
from cns_bridge.integrations.coding.transcript.passages import injected, output, texts, typed


def read_entry(entry: Any) -> Iterator[Said]:
    match entry.get("payload") if isinstance(entry, dict) else None:
        case {"type": "item_completed", "item": {"type": "UserMessage", "content": content}}:
            yield from (said for text in texts(content) for said in typed(text))
        case {"type": "item_completed", "item": {"type": "AgentMessage", "content": content}}:
            yield from (Said("model", text) for text in texts(content))
        case {"type": "item_completed", "item": {"type": "HookPrompt", "fragments": content}}:
            yield from injected("\n".join(texts(content)))
        case {"type": "message", "role": "developer", "content": content}:
            yield from injected("\n".join(texts(content)))
        case {"type": "function_call_output" | "custom_tool_call_output", "output": content}:
            yield from output("\n".join(texts(content)))
