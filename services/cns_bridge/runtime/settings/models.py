"""[models.NAME]. No message here repeats a value that might be a key pasted in the wrong place."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from cns_bridge.protocol.spans import Seconds


@dataclass(frozen=True)
class ModelSettings:
    """An agent that is a chat endpoint. `timeout` covers one question, with all its retries."""

    url: str
    model: str
    key_env: str | None = None
    timeout: Seconds = field(default=60.0, metadata={"min": 0.01, "max": 86_400})
    retries: int = field(default=2, metadata={"min": 0, "max": 10})
    workers: int = field(default=1, metadata={"min": 1, "max": 256})
    system: str = "You answer questions for a fleet of software agents. Be brief and exact."
    max_tokens: int = field(default=512, metadata={"min": 1})

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or " " in self.url or not self.url.isprintable():
            raise ValueError('url must be an http or https address, such as "http://127.0.0.1:11434/v1"')
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("url must hold no password, query or fragment; name a key's variable in key_env")
        if not self.model.strip():
            raise ValueError("model must name one of the server's models")
        if self.key_env is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,127}", self.key_env):
            raise ValueError(
                'key_env must be the name of an environment variable in capitals, such as "OPENAI_API_KEY", '
                "not the key itself"
            )
