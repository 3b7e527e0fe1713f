"""OpenCode. It keeps no file, so the plugin hands over its messages. What was not typed is `synthetic`."""

from collections.abc import Iterator
from typing import Any

from cns_bridge.context.messages import Said
from cns_bridge.integrations.coding.transcript.passages import injected, output, texts, typed


def read_entry(entry: Any) -> Iterator[Said]:
    match entry:
        case {"info": {"role": "assistant", "summary": True}}:
            pass
        case {"info": {"role": role}, "parts": list(parts)}:
            for part in parts:
                yield from _part(role, part)


def _part(role: object, part: Any) -> Iterator[Said]:
    match part:
        case {"type": "text", "text": str(text)} if part.get("synthetic") or part.get("ignored"):
            yield from injected(text)
        case {"type": "text", "text": str(text)} if role == "user":
            yield from typed(text)
        case {"type": "text", "text": str(text)}:
            yield Said("model", text)
        case {"type": "tool", "state": dict(state)}:
            yield from output("\n".join(texts([state.get("output"), state.get("error")])))
