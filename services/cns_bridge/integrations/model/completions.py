"""The body of a chat completion, as servers really send it. No I/O."""

import json
import math
import re
from collections.abc import Callable
from typing import Any

from cns_bridge.context.tokens import estimate_tokens
from cns_bridge.integrations.model.answers import Completion, ToolCall
from cns_bridge.protocol.text import one_line

# Any other finish_reason is taken as a proper end, since servers coin their own for that.
_SPOILT = {
    "the server's content filter stopped it": re.compile(
        "filter|safety|prohibited|blocklist|blocked|recitation|spii|sensitive|guardrail|moderation|refusal"
    ),
    "the server ended it with an error": re.compile("error|malformed|unexpected_tool|^other$|^language$"),
    "the server broke it off": re.compile("abort|cancel|timeout|insufficient_system_resource"),
}
_CUT_SHORT = re.compile("length|max_(output_|completion_)?tokens|token_limit|context_window")


def read_completion(body: bytes, asked: list[str], hide: Callable[[str], str]) -> Completion:
    """`asked` are the prompt's texts, and `hide` takes secrets out of a text.

    Raises ValueError if the body is no chat completion.
    """
    try:
        value = json.loads(body)
        choice = value["choices"][0]
        ending = str(choice.get("finish_reason")).lower()
        spoilt = next((why for why, words in _SPOILT.items() if words.search(ending)), "")
        message = (choice.get("message") or {}) if spoilt else choice["message"]
        text = message.get("content") or ""
        if isinstance(text, list):
            text = "".join(part.get("text", "") for part in text)
        text = hide(text.encode(errors="replace").decode())
        calls = [_call(call["function"], hide) for call in message.get("tool_calls") or ()]
        fault = ""
        if spoilt:
            fault = f"{spoilt} (finish_reason {one_line(hide(ending), 80)})"
        elif said := choice.get("error") or value.get("error") or message.get("refusal"):
            fault = f"the server said: {one_line(hide(str(said)), 200)}"
        used = _usage(value.get("usage"))
        thought = str(message.get("reasoning_content") or message.get("reasoning") or "")
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(error) from None
    texts = (*asked, text, thought, *(call.arguments for call in calls))
    tokens = used or sum(map(estimate_tokens, texts))
    is_cut_short = bool(_CUT_SHORT.search(ending))
    return Completion(text, _tokens(choice), tokens, not used, is_cut_short, calls, bool(thought), fault)


def _call(function: dict[str, Any], hide: Callable[[str], str]) -> ToolCall:
    """The arguments should be JSON in a string, but some servers send the object."""
    arguments = function.get("arguments") or "{}"
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return ToolCall(hide(str(function["name"])), hide(text))


def _usage(usage: object) -> int:
    if not isinstance(usage, dict):
        return 0
    counts = {name: count for name, count in usage.items() if type(count) is int and 0 < count < 1 << 40}
    return counts.get("total_tokens") or counts.get("prompt_tokens", 0) + counts.get("completion_tokens", 0)


def _tokens(choice: dict[str, Any]) -> list[tuple[str, float]]:
    try:
        tokens = [
            (str(item.get("token", "")), float(item["logprob"])) for item in choice["logprobs"]["content"]
        ]
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        return []
    return [] if any(math.isnan(logprob) or logprob == math.inf for _, logprob in tokens) else tokens
