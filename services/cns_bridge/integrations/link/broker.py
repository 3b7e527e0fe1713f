"""One peer's connection to NATS. The stream is only a way through: what it loses is sent again."""

import asyncio
import re
import ssl
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from itertools import cycle
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from nats.aio.client import Client, RawCredentials
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy, RetentionPolicy, StreamConfig
from nats.js.errors import APIError, NotFoundError, ServiceUnavailableError

from cns_bridge.bus.peers import Peer, masked
from cns_bridge.protocol.text import decode_text

_TIMEOUT = 5.0
_PROBE_AFTER = 3.0  # seconds with nothing heard
_SECONDS_KEPT = 120.0  # if a frame is not delivered sooner
_COPIES = 3
_CREDENTIALS = re.compile(
    r"BEGIN NATS USER JWT-+\s+(\S+).*BEGIN USER NKEY SEED-+\s+(SUA[A-Z2-7]{55})\b", re.DOTALL
)


class BrokerError(Exception):
    """Its text is the one line that `status` and the log show."""


class Broker:
    def __init__(self, peer: Peer, on_frame: Callable[[bytes], None]) -> None:
        self._peer, self._on_frame = peer, on_frame
        self._client = Client()
        self._known = list(peer.urls)  # the cluster's other servers join these once one has answered
        self._urls = cycle(self._known)
        self._heard, self._closed = 0.0, asyncio.Event()
        self._complaint: Exception | None = None

    @property
    def max_payload(self) -> int:
        return self._client.max_payload

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        """Tries the next server. Whatever goes wrong with it, until the block ends, is a BrokerError."""
        url, self._client, self._complaint = next(self._urls), Client(), None
        try:
            await self._connect(url)
            await self._make_stream()
            await self._listen()
            yield
        except NatsError as error:
            raise BrokerError(f"{masked(url)}: {_cause(self._complaint or error)}") from None
        finally:
            with suppress(Exception):
                await asyncio.wait_for(self._client.close(), 1)

    async def publish(self, data: bytes) -> None:
        await self._client.publish(self._peer.subject_out, data)

    async def check(self) -> None:
        """Runs until the way through the stream is broken, which it tells from a peer that is silent."""
        while self._client.is_connected:
            if time.monotonic() - self._heard > _PROBE_AFTER:
                heard = self._heard
                await self._client.jetstream().publish(self._peer.subject_in, b"", _TIMEOUT)
                await asyncio.sleep(_PROBE_AFTER)
                if heard == self._heard:
                    raise NatsError("the stream delivers nothing")
            with suppress(TimeoutError):
                async with asyncio.timeout(self._heard + _PROBE_AFTER - time.monotonic()):
                    await self._closed.wait()
        raise NatsError("the connection was closed")

    async def _connect(self, url: str) -> None:
        async def note(error: Exception) -> None:
            # Otherwise these show only as a silence, and as "no servers".
            if not self._client.is_connected or "permissions violation" in str(error).lower():
                self._complaint = error

        async def note_closed() -> None:
            closed.set()

        parts = urlsplit(url)
        closed = self._closed = asyncio.Event()
        try:
            await self._client.connect(
                f"{'tls' if self._peer.wants_tls else 'nats'}://{parts.netloc.rpartition('@')[2]}",
                name=f"cns link of {self._peer.own_name} to {self._peer.name}",
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=int(_TIMEOUT),
                error_cb=note,
                closed_cb=note_closed,
                **self._security(),
            )
        except (OSError, ValueError) as error:
            raise NatsError(_cause(error)) from None
        # A cluster announces addresses, which certificates seldom name.
        for found in () if self._peer.wants_tls else self._client.discovered_servers:
            if (other := f"nats://{found.netloc}") not in self._known:
                self._known.append(other)
                self._urls = cycle(reversed(self._known))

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

    async def _make_stream(self) -> None:
        """With three copies on a cluster. One that was made while a server was away gets them later."""
        streams, peer = self._client.jetstream(timeout=_TIMEOUT), self._peer
        config = StreamConfig(
            name=peer.stream,
            subjects=sorted([peer.subject_in, peer.subject_out]),
            retention=RetentionPolicy.INTEREST,
            max_age=_SECONDS_KEPT,
            num_replicas=_COPIES,
        )
        try:
            if ((await streams.stream_info(peer.stream)).config.num_replicas or 1) < _COPIES:
                with suppress(APIError):
                    await streams.update_stream(config)
        except NotFoundError:
            try:
                await streams.add_stream(config)
            except APIError:
                await streams.add_stream(config.evolve(num_replicas=1))

    async def _listen(self) -> None:
        async def hear(message: Msg) -> None:
            self._heard = time.monotonic()
            if message.data:
                self._on_frame(message.data)

        inbox = self._client.new_inbox()
        await self._client.subscribe(inbox, cb=hear)
        config = ConsumerConfig(
            deliver_subject=inbox,
            filter_subject=self._peer.subject_in,
            deliver_policy=DeliverPolicy.NEW,
            ack_policy=AckPolicy.NONE,
            inactive_threshold=10,
        )
        await self._client.jetstream(timeout=_TIMEOUT).add_consumer(self._peer.stream, config)


def _credentials(path: str) -> RawCredentials:
    """The client's own reader never returns from a file with no JWT, and keeps a carriage return."""
    if not (found := _CREDENTIALS.search(decode_text(Path(path).read_bytes(), errors="replace"))):
        raise ValueError(f"{path} is no NATS .creds file: it needs a user's JWT, and then its seed")
    return RawCredentials(f"BEGIN NATS USER JWT\n{found[1]}\nBEGIN USER NKEY SEED\n{found[2]}\n")


def _cause(error: BaseException) -> str:
    if isinstance(error, APIError):
        if isinstance(error, ServiceUnavailableError) and not error.description:
            return "the server has no JetStream; start it with --jetstream"
        return f"JetStream refuses: {error.description}"
    if isinstance(error, TimeoutError):
        return "it does not answer"
    if isinstance(error, ConnectionRefusedError):
        return "nothing listens there"
    return str(error).removeprefix("nats: ").strip("'") or type(error).__name__
