"""Erases packets from the whole home. The ledger does it, or the asker if the bus is down.

What answered a packet, or was caused by it, is erased too if it quotes it. Unrelated mail is erased only for
holding one of its credentials, and only when `human` asks: anyone can send a text and then erase it.
"""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from cns_bridge.bus.erasing import mail, stores
from cns_bridge.bus.erasing.quotes import Quotes, may_have_attachments, texts_in
from cns_bridge.bus.erasing.records import Found, Records
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import packet_of
from cns_bridge.bus.journal.rewriting import rewriting
from cns_bridge.client.connection import BusAgent
from cns_bridge.client.verbs.ledger import LEDGER
from cns_bridge.contracts.schemas import ERASE_SCHEMA, MEMORY_SCHEMAS
from cns_bridge.errors import BounceError
from cns_bridge.ledger.causes import causes_of
from cns_bridge.ledger.index import Index
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.names import HUMAN, SERVICES, TRANSPORT
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime import roster
from cns_bridge.runtime.pauses import paused
from cns_bridge.runtime.settings import settings_of

MOST_IDS = 100
_MOST_NAMED = 20
_PATIENCE = 60.0
# These follow the journal, or write it, and hold what they have read in memory.
_ALWAYS_PAUSED = ("guardian", "escalator", "transport")
_PAUSED_IF_QUOTING = ("nmi", "pincher")


def erase(home: Home, index: Index, asker: str, prefixes: Any) -> dict[str, Any]:
    """Raises ValueError, having changed nothing, if an id is unknown, ambiguous or not the asker's to erase."""
    if not (isinstance(prefixes, list) and 0 < len(prefixes) <= MOST_IDS):
        raise ValueError(f"give from 1 to {MOST_IDS} ids to erase")
    if not all(isinstance(prefix, str) and prefix for prefix in prefixes):
        raise ValueError("an id to erase must be text, and not empty")
    with index.writing(_PATIENCE), rewriting(home, _PATIENCE):
        erasure = _Erasure(home, asker, _chosen(home, asker, prefixes))
        while index.advance():
            pass
        outcome = erasure.run()
        if not index.erase(erasure.erased_records()):
            outcome["left_in"].append(str(index.path))
    return outcome


def erase_if_down(agent: BusAgent, request: dict[str, Any]) -> dict[str, Any] | None:
    """None if the ledger can be asked. Raises BounceError, as asking would."""
    home = agent.home
    if all(roster.state_of(home, name).state != "stopped" for name in (TRANSPORT, LEDGER)):
        return None
    with closing(Index(home)) as index:
        try:
            outcome = erase(home, index, agent.agent_id, request["ids"])
        except ValueError as error:
            raise BounceError(str(error)) from None
        except sqlite3.Error as error:
            raise OSError(f"erasing is not finished: {error}; run it again") from error
    # So that the journal says who erased what, as it does when the ledger is asked.
    agent.send(Intent.SENSE, {"ids": outcome["erased"]}, "erased", destination_id=LEDGER, schema=ERASE_SCHEMA)
    return outcome


def _chosen(home: Home, asker: str, prefixes: list[str]) -> list[Packet]:
    """Mail first: a packet may pass from an outbox into the journal meanwhile."""
    starts = tuple(prefixes)
    named = Quotes(prefixes)
    known = [file.packet for file in mail.mail_files(home, named.may_be_in) if file.packet]
    known += [
        packet_of(record)
        for _, record in Records(home).unread()
        if record["event"] == "routed" and record["id"].startswith(starts)
    ]
    chosen = []
    for prefix in prefixes:
        found = [one for one in known if one.id.startswith(prefix) and asker in (HUMAN, one.sender)]
        found = [one for one in found if one.id == prefix] or found
        if not found:
            whose = "" if asker == HUMAN else f" that {asker} sent; only {HUMAN} may erase another's"
            raise ValueError(f"no id starts with {prefix!r:.80} among the packets{whose or ' in this home'}")
        if len(ids := sorted({one.id for one in found})) > 1:
            raise ValueError(f"{prefix!r:.80} is ambiguous: {ids[0]:.80} and {ids[1]:.80} start with it")
        chosen += found
    return chosen


class _Erasure:
    def __init__(self, home: Home, asker: str, packets: list[Packet]) -> None:
        self._home, self._asker, self._records = home, asker, Records(home)
        self._chosen = {(packet.sender, packet.id) for packet in packets}
        self._quotes = Quotes.of(packets)
        self._credentials = Quotes.of_credentials(packets if asker == HUMAN else [])
        self._family = {packet.id for packet in packets}
        self._threads = {packet.thread for packet in packets if packet.thread}
        self._found: list[Found] = []
        self._erased_before: list[Found] = []
        self._quoting: set[str] = set()
        self._spared: dict[str, None] = {}
        self._left_in: list[str] = []

    def run(self) -> dict[str, Any]:
        """The chosen packets go last. Until they have, a second try finds the same quotes."""
        self._look_through_journal()
        with ExitStack() as stack:
            busy = [name for name in _PAUSED_IF_QUOTING if self._is_quoted_by(name)]
            for name in (*busy, *_ALWAYS_PAUSED):
                stack.enter_context(paused(self._home, name, _PATIENCE))
            self._look_through_journal()
            self._clean_mail()
            self._clean_state(busy)
            self._records.erase(self._found)
            for file in mail.mail_files(self._home, Quotes(self._family).may_be_in):
                if file.packet and self._is_chosen(file.packet):
                    mail.remove(file)
        return {
            "erased": sorted({packet_id for _, packet_id in self._chosen}),
            "quoting": sorted(self._quoting),
            "spared": list(self._spared)[-_MOST_NAMED:],
            "left_in": self._left_in,
        }

    def erased_records(self) -> Iterable[Found]:
        """With those of earlier erasures, one of which may have been cut short before it reached the index."""
        return [*self._erased_before, *self._found]

    def _is_chosen(self, packet: Packet) -> bool:
        return (packet.sender, packet.id) in self._chosen

    def _look_through_journal(self) -> None:
        for found in self._records.unread():
            record = found.record
            if record["event"] == "refused":
                is_related = record["dead_letter"] in self._family
                if (self._quotes if is_related else self._credentials).are_in(record["reason"]):
                    self._found.append(found)
            elif self._may_matter(record["packet"]) or record["id"] in self._family or "erased" in record:
                packet = packet_of(record)
                quotes = self._quotes_to_take_from(packet)
                if "erased" in record:
                    self._erased_before.append(found)
                elif quotes or self._is_chosen(packet):
                    self._found.append(found)

    def _may_matter(self, data: bytes) -> bool:
        if self._quotes.may_be_in(data) or may_have_attachments(data):
            return True
        return any(json.dumps(one).encode() in data or not one.isascii() for one in self._family)

    def _quotes_to_take_from(self, packet: Packet) -> Quotes | None:
        """Also notes what descends from the chosen packets, and what is spared."""
        header, body = packet.header, packet.body
        if self._is_chosen(packet) or body.schema == ERASE_SCHEMA:
            return None
        causes = causes_of(header.intent, header.correlation_id, body.schema, body.data)
        if self._family & causes.keys():
            self._family.add(packet.id)
        content = [body.message, body.data]
        if not self._quotes.are_in(content):
            return None
        is_related = packet.id in self._family or packet.thread in self._threads or self._is_a_report(packet)
        if is_related or self._credentials.are_in(content):
            self._quoting.add(packet.id)
            return self._quotes if is_related else self._credentials
        self._spared[packet.id] = None
        return None

    def _is_a_report(self, packet: Packet) -> bool:
        """What a service says of a packet, as in a trace or a recall, need not give it as a cause."""
        if packet.body.schema in MEMORY_SCHEMAS:
            return self._asker in (HUMAN, packet.sender) or packet.sender in SERVICES
        if packet.sender not in SERVICES or packet.header.intent != Intent.RESPONSE:
            return False
        return self._asker == HUMAN or not self._family.isdisjoint(texts_in(packet.body.data))

    def _clean_mail(self) -> None:
        for file in mail.mail_files(self._home, self._may_matter):
            if file.packet is None:
                is_reason = file.path.suffix == ".reason"
                mail.take_out(self._home, file, self._quotes if is_reason else self._credentials)
            elif quotes := self._quotes_to_take_from(file.packet):
                header = file.packet.header
                if header.intent == Intent.COMMAND and header.destination_id in SERVICES:
                    mail.remove(file)  # or an action would run with words missing
                else:
                    mail.take_out(self._home, file, quotes)
        self._left_in += mail.unreadable_bundles(self._home)

    def _is_quoted_by(self, service: str) -> bool:
        files = (self._home.state / service).glob("*.sqlite*")
        return any(self._quotes.may_be_in(_content(path)) for path in files)

    def _clean_state(self, paused_too: list[str]) -> None:
        home = self._home
        unwanted = stores.Unwanted(
            self._quotes,
            self._credentials,
            chosen=Quotes(packet_id for _, packet_id in self._chosen),
            family=Quotes(self._family),
            notes_of=None if self._asker == HUMAN else self._asker,
        )
        for owner in ("topics", "models", "guardian", "escalator", *paused_too):
            for path in sorted((home.state / owner).glob("*.sqlite")):
                try:
                    is_clean = stores.clean_database(path, unwanted)
                except sqlite3.OperationalError:
                    raise
                except sqlite3.DatabaseError:  # damage must not keep the text everywhere else
                    is_clean = False
                if not is_clean:
                    self._left_in.append(str(path))
        captures = home.path / Path(settings_of(home).guardian.folder).expanduser()
        stores.remove_temporaries(home.journal, home.state / "guardian")
        stores.strike_out(
            [*stores.leftovers(home), *filter(_is_capture, captures.glob("*.md"))], self._quotes
        )
        erased = self._quoting | {packet_id for _, packet_id in self._chosen}
        stores.drop_requests(home.state / "guardian" / "requests.json", erased)


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def _is_capture(path: Path) -> bool:
    return _content(path).endswith(b"<!-- cns-log-1 -->\n")
