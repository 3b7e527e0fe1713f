"""[models.NAME]. No message here repeats a value that might be a key pasted in the wrong place."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from cns_bridge.context.turns import DEFAULT_TURNS, MOST_TURNS
from cns_bridge.protocol.topics import check_pattern
from cns_bridge.runtime.settings.checks import check_http_url, check_variable
from cns_bridge.timing.spans import Seconds

_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_FRAMING = ("host", "content-length", "transfer-encoding")
_NOT_IN_THE_URL = (
    """name a key's variable in key_env, and give a query as extra_query = { api-version = "2024-10-21" }"""
)
_NOT_EXTRA = {
    **dict.fromkeys(("messages", "stream", "n"), "the bus decides that"),
    **{name: f"set {name} in the model's own table" for name in ("model", "temperature", "tools")},
    **dict.fromkeys(("max_tokens", "max_completion_tokens"), "set max_tokens in the model's own table"),
}


@dataclass(frozen=True)
class ModelSettings:
    """An agent that is a chat endpoint. `timeout` covers one question, with all its retries.

    `prompt_tokens` bounds the whole prompt. Left out, only the context is bounded.
    """

    url: str
    model: str
    key_env: str | None = None
    timeout: Seconds = field(default=60.0, metadata={"min": 0.01, "max": 86_400})
    retries: int = field(default=2, metadata={"min": 0, "max": 10})
    workers: int = field(default=1, metadata={"min": 1, "max": 256})
    system: str = "You answer questions for a fleet of software agents. Be brief and exact."
    max_tokens: int = field(default=512, metadata={"min": 1})
    temperature: float = field(default=0.2, metadata={"min": 0, "max": 2})
    tools: bool = True
    prompt_tokens: int | None = field(default=None, metadata={"min": 1})
    max_turns: int = field(default=DEFAULT_TURNS, metadata={"min": 0, "max": MOST_TURNS})
    keep_days: float = field(default=30.0, metadata={"min": 0.00001, "max": 36500})
    notes: bool = False
    topics: list[str] = field(default_factory=list)
    key_header: str = "Authorization"
    extra_body: dict[str, Any] = field(default_factory=dict)
    extra_headers: dict[str, str] = field(default_factory=dict, repr=False)
    extra_query: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_http_url(self.url, "http://127.0.0.1:11434/v1", _NOT_IN_THE_URL)
        if not self.model.strip():
            raise ValueError("model must name one of the server's models")
        check_variable("key_env", self.key_env, "key", "OPENAI_API_KEY")
        vars(self).update(topics=list(map(check_pattern, self.topics)))
        self._check_extras()

    def _check_extras(self) -> None:
        for name in self.extra_body.keys() & _NOT_EXTRA:
            raise ValueError(f"extra_body cannot have {name}: {_NOT_EXTRA[name]}")
        try:
            json.dumps(self.extra_body, allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError(
                "extra_body must hold only what JSON can; put a date or time in quotes"
            ) from None
        for name, value in (*self.extra_headers.items(), (self.key_header, "")):
            if not _HEADER.fullmatch(name) or name.lower() in _FRAMING:
                raise ValueError(
                    "key_header and extra_headers must name headers that can be set, such as api-key"
                )
            if not (value.isascii() and value.isprintable() and value == value.strip()):
                raise ValueError(f"extra_headers.{name} must be printable ASCII, with no space at its ends")
