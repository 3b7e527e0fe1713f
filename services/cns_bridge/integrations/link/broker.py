"""One peer's connection to NATS. The stream is only a way through: what it loses is sent again."""

import asyncio
import re
import ssl
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from nats.aio.client import Client, RawCredentials
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.js.errors import APIError, ServiceUnavailableError

from cns_bridge.bus.peers import Peer, masked
from cns_bridge.integrations.bridging.connecting import race
from cns_bridge.integrations.link.stream import Stream
from cns_bridge.protocol.text import decode_text

_CONNECT_TIMEOUT = 8  # seconds for each step
_SLOW_CONNECTING, _HEAD_START = 0.5, 0.1  # the second lets the server set the listener up
_PROBE_AFTER, _LEAST_PATIENCE, _WATCH_EVERY = 3.0, 4.0, 0.5
_CREDENTIALS = re.compile(
    r"BEGIN NATS USER JWT-+\s+(\S+).*BEGIN USER NKEY SEED-+\s+(SUA[A-Z2-7]{55})\b", re.DOTALL
)


class BrokerError(Exception):
    """Its text is the one line that `status` and the log show."""


class _Client(Client):
    """Adds two things that nats-py keeps to itself."""

    @property
    def arrivals(self) -> tuple[int, int]:
        """Changes with every byte of a message, also of one that is not yet whole, but not with a ping."""
        return self.stats["in_msgs"], len(self._ps.buf)

    async def _process_info(self, info: dict[str, Any], initial_connection: bool = False) -> None:
        """An account's own limit comes in a later INFO than the server's."""
        self._max_payload = info.get("max_payload", self._max_payload)
        await super()._process_info(info, initial_connection)


class Broker:
    def __init__(self, peer: Peer, on_frame: Callable[[bytes], None]) -> None:
        self._peer, self._on_frame = peer, on_frame
        self._client = _Client()
        self._known = list(peer.urls)  # the cluster's other servers join these once one has answered
        self._urls = cycle(self._known)
        self._tls_first: set[str] = set()
        self._ended = asyncio.Event()
        self._complaint: Exception | None = None
        self._stream_limit: int | None = None
        self._has_stream = self._is_listening = False
        self.round_trip = 0.0  # to the peer and back, which says how slow the line is

    @property
    def max_payload(self) -> int:
        return min(self._client.max_payload, self._stream_limit or self._client.max_payload)

    async def serve(self, work: Callable[[], Coroutine[None, None, None]]) -> None:
        """Runs `work` on a connection to the next server. Whatever goes wrong with that is a BrokerError."""
        url = next(self._urls)
        try:
            seconds = await self._connect(url)
            await race(self._watch(seconds), self._use(work, is_slow=seconds > _SLOW_CONNECTING))
        except NatsError as error:
            raise BrokerError(f"{masked(url)}: {_cause(self._complaint or error, self._peer)}") from None
        finally:
            await self._close()

    async def publish(self, data: bytes) -> None:
        await self._client.publish(self._peer.subject_out, data)

    async def _use(self, work: Callable[[], Coroutine[None, None, None]], *, is_slow: bool) -> None:
        """After a cut, a slow line is spared the wait for the server's answers: each costs a round trip."""
        stream = Stream(self._client, self._peer)
        had_stream, self._has_stream, self._is_listening = self._has_stream, False, False

        async def listen_on() -> None:
            await self._listen(stream)
            await asyncio.Event().wait()

        async def work_soon() -> None:
            await asyncio.sleep(_HEAD_START)
            await work()

        if had_stream and is_slow:
            await race(listen_on(), work_soon())
        else:
            self._stream_limit = await stream.ensure()
            await self._listen(stream)
            await work()

    async def _listen(self, stream: Stream) -> None:
        async def hear(message: Msg) -> None:
            if message.data:
                self._on_frame(message.data)

        inbox = self._client.new_inbox()
        await self._client.subscribe(inbox, cb=hear)
        await stream.deliver_to(inbox)
        self._has_stream = self._is_listening = True

    async def _watch(self, connecting_took: float) -> None:
        """Runs until the way through the stream is broken, which it tells from a peer that is silent."""
        client, arrivals = self._client, None
        heard = probed = time.monotonic()
        while client.is_connected and not self._ended.is_set():
            now = time.monotonic()
            if client.arrivals != arrivals:
                arrivals, heard = client.arrivals, now
            elif probed <= heard:
                if now - heard > _PROBE_AFTER:
                    probed = now
                    if self._is_listening:  # until then, a request is waiting for its answer
                        await client.publish(self._peer.subject_in, b"")
            elif now - probed > max(_LEAST_PATIENCE, 3 * connecting_took, 2 * self.round_trip):
                raise NatsError("nothing comes through it")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._ended.wait(), _WATCH_EVERY)
        raise NatsError("the connection was closed")

    async def _connect(self, url: str) -> float:
        """Returns the seconds that it took. A server that wants TLS first shows that only by not greeting."""
        try:
            return await self._greet(url)
        except NatsError as error:
            cause = self._complaint or error
            if url in self._tls_first:
                is_other_kind = getattr(cause, "reason", None) == "WRONG_VERSION_NUMBER"
            else:
                is_other_kind = self._peer.wants_tls and _is_silence(cause)
            if not is_other_kind:
                raise
        self._tls_first ^= {url}
        await self._close()
        return await self._greet(url)

    async def _greet(self, url: str) -> float:
        async def note(error: Exception) -> None:
            # Otherwise these show only as a silence, and as "no servers".
            text = str(error).lower()
            if not client.is_connected:
                self._complaint = error
            elif "permissions violation" in text and "stream.update" not in text:
                self._complaint = error
                ended.set()

        async def note_closed() -> None:
            ended.set()

        client, ended, began = _Client(), asyncio.Event(), time.monotonic()
        self._client, self._ended, self._complaint = client, ended, None
        try:
            await client.connect(
                f"{'tls' if self._peer.wants_tls else 'nats'}://{urlsplit(url).netloc.rpartition('@')[2]}",
                name=f"cns link of {self._peer.own_name} to {self._peer.name}",
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=_CONNECT_TIMEOUT,
                tls_handshake_first=url in self._tls_first,
                error_cb=note,
                closed_cb=note_closed,
                **self._security(),
            )
        except (OSError, ValueError) as error:
            self._complaint = error
            raise NatsError from None
        # A cluster announces addresses, which certificates seldom name.
        for found in () if self._peer.wants_tls else client.discovered_servers:
            if (other := f"nats://{found.netloc}") not in self._known:
                self._known.append(other)
                self._urls = cycle(reversed(self._known))
        return time.monotonic() - began

    async def _close(self) -> None:
        with suppress(Exception):
            await asyncio.wait_for(self._client.close(), 1)

    def _security(self) -> dict[str, Any]:
        peer, options = self._peer, dict[str, Any]()
        if login := next((parts for parts in map(urlsplit, peer.urls) if parts.username), None):
            user, password = unquote(login.username or ""), login.password
            options = {"token": user} if password is None else {"user": user, "password": unquote(password)}
        if peer.credentials:
            options["user_credentials"] = _credentials(peer.credentials)
        if peer.wants_tls:
            options["tls"] = context = ssl.create_default_context(cafile=peer.ca_file)
            if peer.cert_file:
                context.load_cert_chain(peer.cert_file, peer.key_file)
        return options


def _credentials(path: str) -> RawCredentials:
    """The client's own reader never returns from a file with no JWT, and keeps a carriage return."""
    if not (found := _CREDENTIALS.search(decode_text(Path(path).read_bytes(), errors="replace"))):
        raise ValueError(f"{path} is no NATS .creds file: it needs a user's JWT, and then its seed")
    return RawCredentials(f"BEGIN NATS USER JWT\n{found[1]}\nBEGIN USER NKEY SEED\n{found[2]}\n")


def _is_silence(error: BaseException) -> bool:
    return isinstance(error, TimeoutError) or "expecting INFO" in str(error)


def _cause(error: BaseException, peer: Peer) -> str:
    if isinstance(error, APIError):
        if error.description or not isinstance(error, ServiceUnavailableError):
            return f"JetStream refuses: {error.description}"
        if peer.js_domain:
            return f"no JetStream answers in the domain {peer.js_domain!r}"
        return (
            "the server has no JetStream; start it with --jetstream, or on a leaf node "
            f"name its hub's with 'cns link set {peer.name} --js-domain DOMAIN'"
        )
    if _is_silence(error):
        return "it does not answer" + (
            "" if peer.wants_tls else "; check the line, or use tls:// if the server wants TLS first"
        )
    if isinstance(error, ConnectionRefusedError):
        return "nothing listens there"
    return str(error).removeprefix("nats: ").strip("'") or type(error).__name__
