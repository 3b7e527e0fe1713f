"""A hook's `ask`, at a cost that does not grow with the backlog."""

import time
from typing import Any

from cns_bridge.bus.fs.folder import Place
from cns_bridge.bus.fs.locks import locks_on, reply_lock
from cns_bridge.bus.fs.watcher import Watcher
from cns_bridge.bus.mailbox import filenames
from cns_bridge.client.connection import BusAgent
from cns_bridge.errors import BounceError
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.packet import Packet


class HookAgent(BusAgent):
    """A reader would first put the whole inbox in order. This looks only at files that arrive while it waits."""

    def ask(
        self, destination_id: str, message: str = "", *, timeout: float | None = 30.0, **keywords: Any
    ) -> Packet:
        watcher: Watcher[None] = Watcher()
        if timeout is None or not watcher.add(str(self.transport.inbox_path), None):
            return super().ask(destination_id, message, timeout=timeout, **keywords)
        keywords.setdefault("intent", Intent.QUERY)
        query = self.compose(message=message, destination_id=destination_id, **keywords)
        asked, deadline = query.header.packet_id, time.monotonic() + timeout
        with Place(self.transport.inbox_path).open() as folder:
            locks = locks_on(folder)
            locks.hold(reply_lock(filenames.tag(asked)))  # so that readers leave the reply alone
            self._put(query)
            while (remaining := deadline - time.monotonic()) > 0:
                watcher.sleep(remaining)
                for _, file in watcher.drain():
                    reply = self.reader.preview(file) if file else None
                    if reply and reply.header.correlation_id == asked and self.answers(reply, destination_id):
                        folder.discard(file)
                        if reply.is_bounce:
                            raise BounceError(reply.body.message, reply)
                        return reply
        return self.conclude(None, destination_id, timeout)
