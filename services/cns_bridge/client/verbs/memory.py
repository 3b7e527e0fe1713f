"""What an agent asks of the guardian. Texts are masked here, before they can reach the journal.

The extractor is imported on first use: every `cns send` loads this module.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from cns_bridge.client.verbs.base import Verbs
from cns_bridge.contracts.schemas import (
    CAPTURE_SCHEMA,
    CONTEXT_SCHEMA,
    FORGET_SCHEMA,
    RECALL_SCHEMA,
    REMEMBER_SCHEMA,
)
from cns_bridge.errors import CnsError, LimitError
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.packet import Packet

if TYPE_CHECKING:
    from cns_bridge.context.notes import Note

GUARDIAN = "guardian"
DEFAULT_BUDGET = 2000


class Recall(str):
    """The recalled text, ready for a prompt. `items` are its entries; `left_out` counts the rest by kind."""

    items: list[dict[str, Any]]
    left_out: dict[str, int]
    tokens: int

    @property
    def text(self) -> str:
        return str(self)

    def to_dict(self) -> dict[str, Any]:
        return {"text": self.text, **vars(self)}


class MemoryVerbs(Verbs):
    """A verb that waits raises TimeoutError when the time is up, and CnsError if the guardian refuses."""

    def report_context(
        self,
        used: int | Iterable[Any] | None = None,
        limit: int = 128_000,
        messages: Iterable[Any] | None = None,
    ) -> Packet:
        """Tells the guardian how full the context is, without waiting. Crossing its threshold brings an alert.

        `messages`, which may also stand in the place of `used`, are what a capture is made from, and give
        `used` if that is left out. They may be of any length: only their notes are sent.
        """
        from cns_bridge.context.extractor import extract
        from cns_bridge.context.health import context_pressure
        from cns_bridge.context.messages import each_message
        from cns_bridge.context.tokens import estimate_messages

        if isinstance(used, Iterable):
            used, messages = None, used
        if used is None and messages is None:
            raise ValueError("report_context needs the tokens used, or the messages")
        context_pressure(used or 0, limit)
        data = {"used": int(used or 0), "limit": int(limit)}

        def counted(messages: Iterable[Any]) -> Iterator[Any]:
            for message in each_message(messages):
                data["used"] += estimate_messages([message])
                yield message

        notes = [] if messages is None else extract(counted(messages) if used is None else messages)
        return _with_notes(notes, lambda fitting: self._tell_guardian(CONTEXT_SCHEMA, {**data, **fitting}))

    def capture_context(
        self,
        messages: Iterable[Any] = (),
        *,
        notes: Iterable["Note"] = (),
        wait: bool = True,
        timeout: float | None = 30.0,
    ) -> dict[str, Any]:
        """Captures now, whatever the pressure, from `messages` and from `notes` that `extract` gave.

        Returns `path` (the log, on the guardian's host) and the counts `notes` and `requests`. With `wait`
        off it returns nothing, at once, and the capture is made whenever the guardian next runs.
        """
        from cns_bridge.context.extractor import extract

        found = [*notes, *extract(messages)]
        if wait:
            return _with_notes(
                found, lambda data: self._ask_guardian(CAPTURE_SCHEMA, data, timeout)
            ).body.data
        _with_notes(found, lambda data: self._tell_guardian(CAPTURE_SCHEMA, data))
        return {}

    def remember(
        self, text: str, *, pin: bool = False, kind: str | None = None, timeout: float | None = 30.0
    ) -> str:
        """Stores a note and returns its id. The kind is guessed if left out. Pinned notes are recalled first."""
        from cns_bridge.context.notes import Note

        masked = Note.checked(kind or "fact", text).text
        reply = self._ask_guardian(REMEMBER_SCHEMA, {"pin": bool(pin), "kind": kind}, timeout, masked)
        return str(reply.body.data["id"])

    def recall(
        self, max_tokens: int = DEFAULT_BUDGET, *, agent: str | None = None, timeout: float | None = 30.0
    ) -> Recall:
        """Pinned notes, open requests, then the most useful, within the budget. Only human may name an agent."""
        body = self._ask_guardian(RECALL_SCHEMA, {"max_tokens": max_tokens, "agent": agent}, timeout).body
        recalled = Recall(body.message)
        vars(recalled).update(body.data)
        return recalled

    def forget(
        self, note_id: str, *, agent: str | None = None, timeout: float | None = 30.0
    ) -> dict[str, Any]:
        """Removes the note with this id, or unique start of one, and returns its `id`."""
        return self._ask_guardian(FORGET_SCHEMA, {"id": note_id, "agent": agent}, timeout).body.data

    def _tell_guardian(self, schema: str, data: dict[str, Any]) -> Packet:
        return self.send(Intent.SENSE, data, destination_id=GUARDIAN, schema=schema)

    def _ask_guardian(
        self, schema: str, data: dict[str, Any], timeout: float | None, text: str = ""
    ) -> Packet:
        reply = self.ask(GUARDIAN, text, data=data, schema=schema, timeout=timeout)
        if "error" in reply.body.data:
            raise CnsError(reply.body.data["error"])
        return reply


def _with_notes(notes: list["Note"], send: Callable[[dict[str, Any]], Packet]) -> Packet:
    """Under a packet limit too small for all the notes, the lightest give way."""
    while True:
        try:
            return send({"notes": [note.to_dict() for note in notes]} if notes else {})
        except LimitError:
            if not notes:
                raise
            weightiest = set(sorted(notes, key=lambda note: note.weight)[len(notes) // 4 + 1 :])
            notes = [note for note in dict.fromkeys(notes) if note in weightiest]
