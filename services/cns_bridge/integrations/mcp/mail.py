"""The tools for mail."""

import mimetypes
from contextlib import closing
from typing import Any

from mcp.server.mcpserver import Image

from cns_bridge.bus.mailbox.reader import Claim, Reader
from cns_bridge.client.aio.waiter import InboxWaiter
from cns_bridge.contracts import confirm
from cns_bridge.errors import CnsError, MalformedError
from cns_bridge.integrations.mcp import absence, files
from cns_bridge.integrations.mcp.base import (
    DEFAULT_WAIT,
    PAGE_CHARACTERS,
    Texts,
    bounded,
    next_page,
    tool,
    with_prefix,
)
from cns_bridge.integrations.mcp.tasks import TaskTools
from cns_bridge.integrations.presenting import CAUTION, as_json, text_of
from cns_bridge.protocol.names import EVERYONE, HUMAN
from cns_bridge.protocol.text import decode_text

MOST_PACKETS = 10
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class MailTools(TaskTools):
    @tool("Send mail")
    async def send(
        self,
        to: str,
        message: str,
        intent: str = "query",
        priority: str = "normal",
        data: dict[str, Any] | None = None,
        thread: str | None = None,
        attach: Texts = None,
    ) -> str:
        """Send mail without waiting. `to` is an agent, a pool, or "*" for all. `priority`: low, normal, high
        or critical. `thread` names a conversation, which replies keep. To attach a file and not a text, run
        `cns send --attach FILE` in your shell."""
        self._check(to)
        packet = await self._agent.send(
            intent, data, message, priority, to, thread=thread or None, attachments=files.of_texts(attach)
        )
        return as_json({"id": packet.id, **absence.of(self._home, to)})

    @tool("Ask and wait")
    async def ask(
        self,
        to: str,
        message: str,
        timeout: float = DEFAULT_WAIT,
        thread: str | None = None,
        attach: Texts = None,
    ) -> str:
        """Ask one agent or pool and wait for its reply. A later reply comes as mail, so do not ask again.
        "hermes" tries rules, models and then a person."""
        if to == EVERYONE:
            raise CnsError('ask takes one agent; send to "*", and the replies come as mail')
        self._check(to)
        self._need()
        try:
            reply = await self._agent.ask(
                to,
                message,
                timeout=bounded(timeout),
                thread=thread or None,
                attachments=files.of_texts(attach),
            )
        except TimeoutError as error:
            if absent := absence.of(self._home, to):
                raise CnsError(f"no reply came: {absent['note']}") from error
            raise
        return as_json(self._handed(reply))

    @tool("Read mail")
    async def read_inbox(self, limit: int = 5, wait: float = 0, thread: str | None = None) -> str:
        """Take waiting mail, most urgent first, at most 10 at a time. `wait` is seconds to wait for the first.
        With `thread`, other mail is left."""
        reader, room = self._agent.agent.reader_of(thread), PAGE_CHARACTERS
        claim = await (_take(reader, bounded(wait)) if thread else self._agent.take(bounded(wait)))
        claims: list[Claim] = []
        try:
            while claim:
                claims.append(claim)
                room -= len(text_of(claim.packet))
                ahead = reader.peek()
                fits = ahead and len(text_of(ahead)) <= room and len(claims) < min(limit, MOST_PACKETS)
                claim = reader.claim() if fits else None
            mail = [self._handed(one.packet, one) for one in claims]
        except BaseException:
            for one in claims:
                one.release()
            raise
        whole = [one for one, shown in zip(claims, mail, strict=True) if "next_offset" not in shown]
        receipt = self._handover.receipt_for(whole)
        return as_json({"note": CAUTION, "mail": mail, "more": reader.may_have_mail(), "receipt": receipt})

    @tool("Read on", repeatable=True)
    async def read_more(self, id: str, offset: int) -> str:
        """Read on in a long message, given its whole id and the `next_offset` that its last page gave."""
        if id not in self._long:
            raise CnsError(f"no long message that was read lately has the id {id!r:.80}")
        text, claim = self._long[id]
        shown = _page_of(text, offset)
        receipt = self._handover.receipt_for([claim] if claim and "next_offset" not in shown else [])
        return as_json({"id": id, **shown, "receipt": receipt})

    @tool("Read an attachment", reads=True)
    async def read_attachment(self, id: str, name: str, offset: int = 0) -> Any:
        """Read a text or an image that came with mail or a task, given the mail's id and the attachment's name.
        To have it as a file, run `cns attachments ID --save DIR` in your shell."""
        packet = files.kept(self._home, self._agent.agent_id, id)
        found = next((one for one in packet.attachments if one.name == name), None)
        if found is None:
            raise CnsError(f"that mail has no attachment named {name!r:.300}")
        for media_type in (found.media_type, mimetypes.guess_type(name)[0]):
            if media_type in _IMAGES:
                return Image(data=found.content, format=media_type.removeprefix("image/"))
        try:
            return as_json({"note": CAUTION, **_page_of(decode_text(found.content), offset)})
        except MalformedError:
            raise CnsError("that is neither an image nor text; save it with 'cns attachments'") from None

    @tool("Reply")
    async def reply(self, id: str, message: str, attach: Texts = None) -> str:
        """Answer a piece of mail by its id, in its thread."""
        if self._is_held(id):
            return await self.finish_task(id, message, attach)
        reader = self._agent.agent.reader
        known = [*((None, packet) for packet in self._taken.packets()), *reader.waiting()]
        found = {packet.id: (file, packet) for file, packet in known}
        if (whole := with_prefix(id, list(found))) is None:
            raise CnsError(f"no mail that waits or was read lately has an id that starts {id!r:.80}")
        file, packet = found[whole]
        if confirm.is_request(packet) and self._agent.agent_id == HUMAN:
            raise CnsError("only a person can answer that request to confirm an action, with 'cns reply'")
        answer = await self._agent.reply(packet, message, attachments=files.of_texts(attach))
        if answer is None:
            raise CnsError("that is a notice, and notices are never answered")
        if claim := reader.claim_file(file) if file else self._long.get(whole, ("", None))[1]:
            claim.finish()
        return as_json({"id": answer.id, **absence.of(self._home, packet.sender)})

    def _check(self, name: str) -> None:
        if name != EVERYONE and not self._home.is_joined:
            self._home.registry.mailbox_of(self._home.resolve(name))


async def _take(reader: Reader, wait: float) -> Claim | None:
    with closing(InboxWaiter(reader)) as waiter:
        return await waiter.wait_for(reader.claim, reader.may_have_mail, wait)


def _page_of(text: str, offset: int) -> dict[str, Any]:
    return {"text": text[max(0, offset) :][:PAGE_CHARACTERS], **next_page(len(text), offset, PAGE_CHARACTERS)}
