"""A chat completion that comes as server-sent events. No I/O."""

import json
from typing import Any

_TEXTS = ("reasoning_content", "reasoning", "refusal")


class Draft:
    """Gathers one response's events into the body that a plain request would have got.

    One thread writes it, and another may read `text` meanwhile.
    """

    def __init__(self) -> None:
        self.begin()

    def begin(self) -> None:
        """Forgets an earlier attempt."""
        self._content: list[str] = []
        self._others = dict.fromkeys(_TEXTS, "")
        self._calls: dict[object, dict[str, str]] = {}
        self._tokens: list[object] = []
        self._usage = self._ending = None
        self._is_done = False
        self._unended = bytearray()

    @property
    def text(self) -> str:
        return "".join(self._content)

    def add(self, chunk: bytes) -> None:
        """Raises ValueError, with the event, for one that is an error or no part of a completion."""
        self._unended += chunk
        if b"\n" not in chunk:
            return
        *lines, self._unended = self._unended.split(b"\n")
        for line in lines:
            field, _, event = bytes(line).strip().partition(b":")
            if event.strip() == b"[DONE]":
                self._is_done = True
            elif field in (b"data", b"error") and event.strip():
                try:
                    self._add_event(json.loads(event))
                except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                    raise ValueError(event.decode(errors="replace")) from None

    def body(self) -> bytes:
        """Raises ValueError if the stream has stopped short."""
        self.add(b"\n")
        if not (self._is_done or self._ending):
            raise ValueError("its stream ended before its answer did")
        calls = [{"function": function} for function in self._calls.values()]
        choice = {
            "message": {"content": self.text, "tool_calls": calls, **self._others},
            "logprobs": {"content": self._tokens},
            "finish_reason": self._ending,
        }
        return json.dumps({"choices": [choice], "usage": self._usage}).encode()

    def _add_event(self, event: dict[str, Any]) -> None:
        if event.get("error") or not event.keys() & {"choices", "usage"}:
            raise ValueError
        self._usage = event.get("usage") or self._usage
        for choice in (event.get("choices") or [])[:1]:
            self._ending = choice.get("finish_reason") or self._ending
            self._tokens += (choice.get("logprobs") or {}).get("content") or []
            self._add_delta(choice.get("delta") or {})

    def _add_delta(self, delta: dict[str, Any]) -> None:
        content = delta.get("content") or ""
        parts = [content] if isinstance(content, str) else [part.get("text", "") for part in content]
        self._content.append("".join(parts))
        for name in _TEXTS:
            self._others[name] += str(delta.get(name) or "")
        for call in delta.get("tool_calls") or ():
            # Gemini numbers no call, and sends each whole.
            number = call.get("index", call.get("id") or len(self._calls))
            whole = self._calls.setdefault(number, {"name": "", "arguments": ""})
            function = call.get("function") or {}
            arguments = function.get("arguments") or ""
            whole["name"] = function.get("name") or whole["name"]
            whole["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)
