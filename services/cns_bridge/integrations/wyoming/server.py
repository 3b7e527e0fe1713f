"""One connection in the Wyoming protocol: it describes the bus, and answers transcripts."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import cast

from wyoming.asr import Transcript
from wyoming.event import Event, async_read_event, async_write_event
from wyoming.handle import Handled, NotHandled
from wyoming.info import Attribution, Describe, HandleModel, HandleProgram, Info

from cns_bridge import __version__
from cns_bridge.errors import PacketError
from cns_bridge.integrations.wyoming.conversations import Speech
from cns_bridge.protocol.envelope import MAX_NAME
from cns_bridge.protocol.ids import derived_id, new_id

log = logging.getLogger(__name__)

MOST_BYTES = 1 << 16  # of each part of an event
_IDLE_FOR = 60.0
_MAKER = Attribution("CNS Bridge", "")
# With no language named, Assist offers it for every one.
_MODEL = HandleModel("reflexes", _MAKER, True, "The bus's reflexes, and then its models", __version__, [])
_INFO = Info(handle=[HandleProgram("CNS Bridge", _MAKER, True, "CNS Bridge", __version__, [_MODEL])])

Hear = Callable[[str, str], Awaitable[Speech]]  # given the words and their thread


class _BoundedReader:
    """The library reads as many bytes as an event says that it has."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader, self.readline = reader, reader.readline

    async def readexactly(self, count: int) -> bytes:
        if count > MOST_BYTES:
            raise PacketError(f"an event may have {MOST_BYTES:,} bytes")
        return await self._reader.readexactly(count)


async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, hear: Hear) -> None:
    """Until the other side hangs up, falls silent, or sends what is not Wyoming."""
    own_thread = new_id()  # for a client that names no conversation
    while event := await _read(reader):
        if Describe.is_type(event.type):
            answer = _INFO.event()
        elif Transcript.is_type(event.type):
            answer = await _answer(event, own_thread, hear)
        else:
            continue
        await asyncio.wait_for(async_write_event(answer, writer), _IDLE_FOR)


async def _read(reader: asyncio.StreamReader) -> Event | None:
    try:
        return await asyncio.wait_for(
            async_read_event(cast(asyncio.StreamReader, _BoundedReader(reader))), _IDLE_FOR
        )
    except (TimeoutError, EOFError, LookupError, TypeError, AttributeError, RecursionError) as error:
        log.info("closing a connection: %r", error)
        return None


async def _answer(event: Event, own_thread: str, hear: Hear) -> Event:
    data = event.data if isinstance(event.data, dict) else {}
    text, context = data.get("text"), data.get("context")
    if not (isinstance(text, str) and text.strip()):
        return NotHandled("I heard nothing.").event()
    thread = str((isinstance(context, dict) and context.get("conversation_id")) or own_thread)
    speech = await hear(text, thread if len(thread) <= MAX_NAME else derived_id(thread))
    words = speech.text.encode(errors="replace").decode()
    if not speech.is_handled:
        return NotHandled(words).event()
    return Handled(words, continue_conversation=speech.is_question or None).event()
