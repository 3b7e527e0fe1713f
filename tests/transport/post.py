"""A transport stepped in the test's own process, and packets made and checked by the plain recipe."""

import base64
import hmac
import json
import os
import time
import uuid

from cns_bridge.bus.dead.replay import dead_letters, replay
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Follower
from cns_bridge.runtime.service import Context
from cns_bridge.runtime.settings import settings_of
from cns_bridge.transport.service import Transport
from tests.support import until


def signature(document, secret):
    parts = {name: document[name] for name in ("header", "body")}
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return base64.b64encode(hmac.digest(secret.encode(), text.encode(), "sha256")).decode()


def document(secret, origin, to, message="hello", body=None, **header):
    header = {"origin_id": origin, "destination_id": to, "packet_id": str(uuid.uuid4()), **header}
    parts = {"header": header, "body": {"message": message, **(body or {})}}
    return {**parts, "signature": {"value": signature(parts, secret)}}


class Post:
    """The transport starts at the first step, and moves only when stepped."""

    def __init__(self, bus):
        self.bus, self.registry = bus, bus.home.registry
        self.transport = None

    def step(self):
        if self.transport is None:
            home = Home(self.bus.path)
            self.transport = Transport(Context("transport", home, settings_of(home)))
        self.transport.wake()
        self.transport.step()

    def until(self, condition):
        return until(lambda: self.step() or condition(), every=0.002)

    def drain(self):
        """Steps until every outbox is empty."""
        outboxes = {record.outbox for record in self.registry.all()}
        self.until(lambda: not any(name[0] != "." for outbox in outboxes for name in os.listdir(outbox)))

    def wait_for_the_next_poll(self):
        """The next step then sees all that was sent so far, even where no events arrive.

        An outbox is polled for at most a tenth of the time, so on a busy machine batches pass between polls.
        """
        polled = [outbox for outbox in self.transport._outboxes.by_path.values() if not outbox.evented]
        until(lambda: all(time.monotonic() >= outbox.next_scan for outbox in polled))

    def reload(self):
        """As the runner does when the settings change."""
        home, inherited = Home(self.bus.path), self.transport.hand_over()
        self.stop()
        context = Context("transport", home, settings_of(home))
        context.inherited.update(inherited)
        self.transport = Transport(context)

    def stop(self):
        transport, self.transport = self.transport, None
        if transport:
            transport.close()

    def packet(self, origin, to, message="hello", body=None, **header):
        return document(self.bus.secret(origin), origin, to, message, body, **header)

    def drop(self, agent, content, name=None):
        """Writes a file into the agent's outbox, as another program would."""
        path = self.registry.get(agent).outbox / (name or f"{uuid.uuid4()}.uscp.json")
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    def mail(self, agent):
        """What waits for the agent, in the order of the file names. All of it must verify under its key."""
        files = sorted(self.registry.get(agent).inbox.glob("*.uscp.json"))
        found = [json.loads(file.read_bytes()) for file in files]
        found = [packet for packet in found if packet["header"]["destination_id"] == agent]
        for packet in found:
            assert packet["signature"]["value"] == signature(packet, self.registry.key(agent).secret())
        return found

    def messages(self, agent):
        return [packet["body"]["message"] for packet in self.mail(agent)]

    def letters(self):
        return [found.letter for found in dead_letters(self.bus.home)]

    def replay(self):
        for found in dead_letters(self.bus.home):
            replay(self.bus.home, found)

    def records(self, event="routed"):
        batches = Follower(self.bus.home).read()
        return [record for batch in batches for record in batch.records if record["event"] == event]

    def refusal(self, sender):
        """Routes, and returns the reason for the one dead letter, of which the sender must have been told."""
        self.drain()
        (letter,) = self.letters()
        (notice,) = (packet for packet in self.mail(sender) if packet["body"]["schema"] == "cns/bounce/v1")
        assert letter.agent == sender
        assert notice["body"]["data"]["dead_letter"] == letter.id
        assert letter.reason in notice["body"]["message"]
        return letter.reason
