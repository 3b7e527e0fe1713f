"""Sends the guardian the notes of a conversation that is about to be compacted."""

import os
from collections.abc import Iterable, Iterator

from cns_bridge.client.connection import BusAgent
from cns_bridge.context.extractor import extract
from cns_bridge.context.messages import Said
from cns_bridge.integrations.coding import transcript
from cns_bridge.integrations.coding.clients.base import Hook
from cns_bridge.integrations.coding.log import warn


def capture(hook: Hook, agent: BusAgent) -> None:
    speakers: set[str] = set()

    def noting(passages: Iterable[Said]) -> Iterator[Said]:
        for said in passages:
            speakers.add(said.by)
            yield said

    if isinstance(given := hook.payload.get("messages"), list):
        notes = extract(noting(transcript.said_in(given, hook.client.name)))
    else:
        with open(os.path.expanduser(hook.caller.transcript), "rb") as lines:
            notes = extract(noting(transcript.messages(lines, hook.client.name)))
    is_real = hook.client.compacts(hook)
    if is_real and not speakers & {"person", "model"}:
        warn(hook.home, f"{hook.client.title}'s transcript shows nobody's words; has its format changed?")
    if notes or is_real:
        agent.capture_context(notes=notes, conversation=hook.conversation, wait=False)
        hook.client.has_captured(hook)
