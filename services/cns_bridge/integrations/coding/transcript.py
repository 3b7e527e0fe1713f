"""Reads a transcript: JSON Lines of no promised shape, so a line that is not understood is skipped."""

import json
from collections.abc import Iterable, Iterator
from typing import Any


def messages(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """What the user and the agent said, each as `role` and `content`."""
    for line in lines:
        try:
            entry = json.loads(line)
            role, content = entry["type"], entry["message"]["content"]
        except (ValueError, LookupError, TypeError, RecursionError):
            continue
        if role in ("user", "assistant") and isinstance(content, str | list):
            yield {"role": role, "content": content}
