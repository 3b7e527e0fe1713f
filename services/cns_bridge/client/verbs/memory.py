"""What an agent asks of the guardian. Texts are masked here, before they can reach the journal.

The extractor is imported on first use: every `cns send` loads this module.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from cns_bridge.client.sender import Sender
from cns_bridge.client.verbs.base import (
    Query,
    Request,
    Result,
    its_data,
    the_packet,
    unless_refused,
    verb,
)
from cns_bridge.contracts.schemas import (
    CAPTURE_SCHEMA,
    CONTEXT_SCHEMA,
    FORGET_SCHEMA,
    RECALL_SCHEMA,
    REMEMBER_SCHEMA,
)
from cns_bridge.errors import LimitError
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


class MemoryVerbs(Sender):
    """A verb that waits raises TimeoutError when the time is up, and CnsError if the guardian refuses."""

    @verb
    def report_context(
        self,
        used: int | Iterable[Any] | None = None,
        limit: int = 128_000,
        messages: Iterable[Any] | None = None,
    ) -> Request[Packet]:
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
        return self._with_notes(_tell_guardian(the_packet, CONTEXT_SCHEMA, data), notes)

    @verb
    def capture_context(
        self,
        messages: Iterable[Any] = (),
        *,
        notes: Iterable["Note"] = (),
        conversation: str | None = None,
        wait: bool = True,
        timeout: float | None = 30.0,
    ) -> Request[dict[str, Any]]:
        """Captures now, whatever the pressure, from `messages` and from `notes` that `extract` gave.

        Returns `path` (the log, on the guardian's host) and the counts `notes` and `requests`. With `wait`
        off it returns nothing, at once, and the capture is made whenever the guardian next runs.
        `conversation` names the one that the notes belong to.
        """
        from cns_bridge.context.extractor import extract

        found = [*notes, *extract(messages)]
        data = _given(conversation=conversation)
        if wait:
            return self._with_notes(_ask_guardian(its_data, CAPTURE_SCHEMA, data, timeout), found)
        return self._with_notes(_tell_guardian(lambda _: {}, CAPTURE_SCHEMA, data), found)

    @verb
    def remember(
        self,
        text: str,
        *,
        pin: bool = False,
        kind: str | None = None,
        agent: str | None = None,
        by_model: bool = False,
        timeout: float | None = 30.0,
    ) -> Query[str]:
        """Stores a note and returns its id. The kind is guessed if left out. Pinned notes are recalled first.

        A note is the user's only if human stores it, and not `by_model`. Only human may name an agent.
        """
        from cns_bridge.context.notes import Note

        masked = Note.checked(kind or "fact", text).text
        data = {"pin": bool(pin), "kind": kind, **_given(agent=agent, by="model" if by_model else None)}
        return _ask_guardian(lambda reply: str(reply.data["id"]), REMEMBER_SCHEMA, data, timeout, masked)

    @verb
    def recall(
        self,
        max_tokens: int = DEFAULT_BUDGET,
        *,
        agent: str | None = None,
        conversation: str | None = None,
        timeout: float | None = 30.0,
    ) -> Query[Recall]:
        """Pinned notes, open requests, then the most useful, within the budget. Only human may name an agent.

        With `conversation`, it gives what belongs to that one, and of the rest only lasting rules and pinned notes.
        """
        data = {"max_tokens": max_tokens, "agent": agent, **_given(conversation=conversation)}
        return _ask_guardian(_recalled, RECALL_SCHEMA, data, timeout)

    @verb
    def forget(
        self, note_id: str, *, agent: str | None = None, timeout: float | None = 30.0
    ) -> Query[dict[str, Any]]:
        """Removes the note with this id, or unique start of one, from the whole home, and returns its `id`."""
        return _ask_guardian(its_data, FORGET_SCHEMA, {"id": note_id, "agent": agent}, timeout)

    def _with_notes(self, request: Request[Result], notes: list["Note"]) -> Request[Result]:
        """Adds the notes to the request's data. If they do not all fit in a packet, the lightest give way."""
        data = request.keywords["data"]
        while notes:
            data["notes"] = [note.to_dict() for note in notes]
            try:
                self.compose(**request.keywords).to_bytes(self.transport.settings.limits)
                break
            except LimitError:
                del data["notes"]
                weightiest = set(sorted(notes, key=lambda note: note.weight)[len(notes) // 4 + 1 :])
                notes = [note for note in dict.fromkeys(notes) if note in weightiest]
        return request


def _given(**fields: str | None) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _tell_guardian(read: Callable[[Packet], Result], schema: str, data: dict[str, Any]) -> Request[Result]:
    return Request(read, GUARDIAN, intent=Intent.SENSE, data=data, schema=schema)


def _ask_guardian(
    read: Callable[[Packet], Result], schema: str, data: dict[str, Any], timeout: float | None, text: str = ""
) -> Query[Result]:
    return Query(unless_refused(read), GUARDIAN, text, data=data, schema=schema, timeout=timeout)


def _recalled(reply: Packet) -> Recall:
    recalled = Recall(reply.body.message)
    vars(recalled).update(reply.body.data)
    return recalled
