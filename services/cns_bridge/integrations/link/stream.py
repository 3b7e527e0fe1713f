"""A pair's stream in JetStream. One that exists is used as it is, whoever made or changed it."""

import json
from contextlib import suppress
from typing import Any

from nats.aio.client import Client
from nats.errors import NoRespondersError
from nats.js.errors import APIError, NotFoundError, ServiceUnavailableError

from cns_bridge.bus.peers import Peer

_SECONDS_KEPT = 120  # if a frame is not delivered sooner
_BYTES_KEPT = 2 << 20  # twice both windows; hosted accounts demand a size
_LISTENER_KEPT = 10  # seconds after its connection has ended
_COPIES = 3
_WANTS_COPIES = "cns link gives this stream three replicas once there is a cluster for them"
# A dead line is noticed sooner, by the broker's watch. A request that may be forbidden gets the shorter wait.
_TIMEOUT, _OPTIONAL_TIMEOUT = 120.0, 3.0


class Stream:
    def __init__(self, client: Client, peer: Peer) -> None:
        self._client, self._peer = client, peer

    async def ensure(self) -> int | None:
        """Returns the size of the largest message that it takes, if it has a limit."""
        try:
            info = await self._ask("STREAM.INFO")
        except NotFoundError:
            info = await self._create()
        config, cluster = info["config"], info.get("cluster", {})
        # A lone server has no cluster's name, or as a leaf node its own.
        is_clustered = cluster.get("name") not in (None, cluster.get("leader"))
        if is_clustered and (config.get("description"), config["num_replicas"]) == (_WANTS_COPIES, 1):
            with suppress(APIError, TimeoutError):
                wanted = {**config, "description": "", "num_replicas": _COPIES}
                await self._ask("STREAM.UPDATE", wanted, _OPTIONAL_TIMEOUT)
        return limit if (limit := config.get("max_msg_size", -1)) > 0 else None

    async def deliver_to(self, inbox: str) -> None:
        """What the peer sends from now on."""
        config = {
            "deliver_subject": inbox,
            "filter_subject": self._peer.subject_in,
            "deliver_policy": "new",
            "ack_policy": "none",
            "inactive_threshold": _LISTENER_KEPT * 10**9,
        }
        await self._ask("CONSUMER.CREATE", {"stream_name": self._peer.stream, "config": config})

    async def _create(self) -> dict[str, Any]:
        peer = self._peer
        config = {
            "name": peer.stream,
            "description": _WANTS_COPIES,
            "subjects": sorted([peer.subject_in, peer.subject_out]),
            "retention": "interest",
            "max_age": _SECONDS_KEPT * 10**9,
            "max_bytes": _BYTES_KEPT,
            "num_replicas": 1,
        }
        return await self._ask("STREAM.CREATE", config)

    async def _ask(self, what: str, body: object = None, timeout: float = _TIMEOUT) -> dict[str, Any]:
        """In plain JSON, since the client's own records drop the settings that they do not know."""
        domain = self._peer.js_domain
        subject = f"{f'$JS.{domain}' if domain else '$JS'}.API.{what}.{self._peer.stream}"
        try:
            reply = await self._client.request(subject, json.dumps(body).encode() if body else b"", timeout)
        except NoRespondersError:
            raise ServiceUnavailableError from None
        answer: dict[str, Any] = json.loads(reply.data)
        if "error" in answer:
            APIError.from_error(answer["error"])
        return answer
