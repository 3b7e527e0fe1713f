"""Claude Code. It marks who wrote each `user` line; older versions marked only some of their own."""

import re
from collections.abc import Iterator
from typing import Any

from cns_bridge.context.messages import Said
from cns_bridge.integrations.coding.transcript.passages import injected, output, texts, typed

_NOT_TYPED = ("isMeta", "isCompactSummary", "isVisibleInTranscriptOnly", "toolUseResult")
_UNMARKED = re.compile(
    r"\s*+(?:<(?:task-notification|teammate-message|bash-|local-command-|user-prompt-submit-hook|ide_)"
    r"|\w++ hook (?:feedback|blocking error)|\[Request interrupted|This session is being continued from"
    r"|Caveat: The messages below)"
)
_REMINDER = re.compile(r"<system-reminder>.*?(?:</system-reminder>|\Z)", re.DOTALL)
_COMMAND = ("<command-message>", "<command-name>")


def read_entry(entry: Any) -> Iterator[Said]:
    match entry:
        case {"isSidechain": True} | {"isApiErrorMessage": True} | {"isCompactSummary": True}:
            pass
        case {"type": "assistant", "message": {"content": content}}:
            yield from (Said("model", text) for text in texts(content))
        case {"type": "user", "message": {"content": content}}:
            yield from _words(content, _is_a_persons(entry))
            for block in content if isinstance(content, list) else ():
                if isinstance(block, dict) and block.get("type") == "tool_result":
                    yield from output("\n".join(texts(block.get("content"))))
        case {"attachment": {"type": "queued_command", "prompt": prompt} as queued}:  # typed in mid-turn
            yield from _words(
                prompt, queued.get("commandMode", "prompt") == "prompt" and _is_a_persons(queued)
            )
        case {"attachment": {"type": "hook_additional_context", "content": content}}:
            yield from _words(content, is_typed=False)


def _is_a_persons(entry: dict[str, Any]) -> bool:
    if any(map(entry.get, _NOT_TYPED)):
        return False
    match entry:
        case {"origin": {"kind": kind}}:
            return bool(kind == "human")
        case {"promptSource": source}:
            return source in ("sdk", "typed", "queued")
    return not (entry.get("origin") or entry.get("rowSource"))


def _words(content: Any, is_typed: bool) -> Iterator[Said]:
    for text in texts(content):
        if not is_typed or _UNMARKED.match(text):
            yield from injected(text)
        elif text.lstrip().startswith(_COMMAND):
            yield Said("person", text.partition("<command-args>")[2].partition("</command-args>")[0])
        else:
            yield from typed(_REMINDER.sub("", text))
