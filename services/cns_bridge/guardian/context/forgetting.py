"""Takes a note's text out of everything that carried it: packets about memory, and the logs of captures."""

import json
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from cns_bridge.bus.erasing import mail, stores
from cns_bridge.bus.erasing.quotes import Quotes, texts_in
from cns_bridge.bus.erasing.records import Found, Records
from cns_bridge.bus.fs.folder import write_file
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import packet_of
from cns_bridge.bus.journal.rewriting import rewriting
from cns_bridge.context.cues import words_of
from cns_bridge.context.masking import MASK
from cns_bridge.context.notes import bullet, identity
from cns_bridge.contracts.schemas import MEMORY_SCHEMAS
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.pauses import paused

_PATIENCE = 20.0
_SCHEMAS = [json.dumps(schema).encode() for schema in MEMORY_SCHEMAS]


def erase_note(home: Home, owner: str, text: str, logs: Iterable[Path]) -> None:
    """Safe to repeat. Another agent's note of the same words is its own, and stays."""
    records, spellings, found = Records(home), {text}, list[Found]()

    def look_through_journal() -> None:
        for one in records.unread():
            if one.record["event"] == "routed" and _is_about_memory(one.record["packet"]):
                packet = packet_of(one.record)
                if _carries(packet, owner, text):
                    found.append(one)
                    spellings.update(_spellings_in(packet, text))

    with ExitStack() as stack:
        stack.enter_context(rewriting(home, _PATIENCE))
        look_through_journal()
        stack.enter_context(paused(home, "transport", _PATIENCE))
        look_through_journal()
        for file in mail.mail_files(home, _is_about_memory):
            if file.packet and _carries(file.packet, owner, text):
                spellings.update(_spellings_in(file.packet, text))
                mail.take_out(home, file, Quotes([*spellings, bullet(text)[2:]]))
        stores.remove_temporaries(home.journal)
        for path in logs:
            _drop_from_log(path, spellings)
        stores.strike_out(stores.leftovers(home), Quotes(spellings))
        records.erase(found)


def _is_about_memory(data: bytes) -> bool:
    return any(schema in data for schema in _SCHEMAS)


def _carries(packet: Packet, owner: str, text: str) -> bool:
    """By its words, since the packet may hold the note in other letter case, or before it was masked."""
    data = packet.body.data
    whose = str(data.get("agent") or packet.sender).lower()
    if packet.body.schema not in MEMORY_SCHEMAS or whose != owner:
        return False
    carried = " ".join(words_of(" ".join(texts_in([packet.text, data]))))
    return "messages" in data or all(" ".join(words_of(piece)) in carried for piece in text.split(MASK))


def _spellings_in(packet: Packet, text: str) -> list[str]:
    wanted = identity(text)
    return [one for one in texts_in([packet.text, packet.body.data]) if identity(one) == wanted]


def _drop_from_log(path: Path, spellings: set[str]) -> None:
    with suppress(FileNotFoundError):
        before = after = path.read_bytes()
        for text in spellings:
            after = after.replace(f"\n{bullet(text)}\n".encode(errors="backslashreplace"), b"\n")
        if after != before:
            write_file(path, after)
