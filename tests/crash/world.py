"""One process's view of a home: services stepped by hand, on a clock that skips their waits."""

import os
import sqlite3
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from importlib import import_module

from cns_bridge import connect
from cns_bridge.bus.dead.replay import dead_letters
from cns_bridge.bus.fs.watcher import Watcher
from cns_bridge.bus.home import Home
from cns_bridge.bus.journal import Follower
from cns_bridge.bus.journal.audit import audit
from cns_bridge.errors import PacketError
from cns_bridge.protocol.packet import Packet
from cns_bridge.runtime.service import DISK_ERRORS, LONGEST_STEP, Context
from cns_bridge.runtime.settings import settings_of

MOST_ROUNDS = 60


def service_class(name):
    return getattr(import_module(f"cns_bridge.{name}.service"), name.title())


def skip_waits():
    """For good, so only in the sweep's own process."""
    monotonic, sleep, skipped = time.monotonic, Watcher.sleep, 0.0

    def skip(watcher, timeout):
        nonlocal skipped
        skipped += max(0.0, min(timeout, LONGEST_STEP))
        return sleep(watcher, 0)

    time.monotonic, Watcher.sleep = lambda: monotonic() + skipped, skip
    time.sleep = lambda seconds: None


class World:
    """`fault` is the one that this trial meets. Notes lie outside the home, where no fault reaches."""

    def __init__(self, path, fault=None):
        self.home, self.fault = Home(path), fault or ""
        self._services, self._agents = {}, {}
        self.is_stepping = False

    def agent(self, name):
        if name not in self._agents:
            self._agents[name] = connect(name, self.home)
        return self._agents[name]

    def note(self, topic, *words):
        with open(self.home.path.with_name(topic), "a") as notes:
            notes.writelines(f"{word}\n" for word in words)

    def noted(self, topic):
        path = self.home.path.with_name(topic)
        return path.read_text().splitlines() if path.exists() else []

    def step(self, *names):
        """As the runner does, answers a fault of the disk by building the service afresh."""
        for name in names:
            self.is_stepping = True
            try:
                if name not in self._services:
                    self._services[name] = service_class(name)(
                        Context(name, self.home, settings_of(self.home))
                    )
                self._services[name].step()
            except DISK_ERRORS:
                self.stop(name)
            self.is_stepping = False
            for thread in threading.enumerate():
                if thread.name == "action":
                    thread.join()

    def stop(self, *names):
        for name in names:
            if service := self._services.pop(name, None):
                with suppress(*DISK_ERRORS):
                    service.close()

    def close(self):
        self.stop(*self._services)
        for agent in self._agents.values():
            agent.close()

    def settle(self, *services, also=lambda: None):
        """Steps the transport, the services and `also` until nothing is on its way."""
        quiet = 0
        for _ in range(MOST_ROUNDS):
            self.step("transport", *services)
            also()
            busy = self._under_way(services) or {"transport", *services} - self._services.keys()
            quiet = 0 if busy else quiet + 1
            if quiet == 3:
                return
        raise AssertionError(f"stuck: {busy}")

    def mail(self, name):
        """What waits for the agent, in order. It must all verify."""
        secret, files = (
            self.home.registry.key(name).secret(),
            self.home.registry.get(name).inbox.glob("[!.]*"),
        )
        try:
            return [Packet.from_bytes(file.read_bytes(), secret) for file in sorted(files)]
        except PacketError as error:
            raise AssertionError(f"a file in the inbox of {name} is damaged: {error}") from None

    def messages(self, name):
        return [packet.body.message for packet in self.mail(name) if not packet.is_bounce]

    def bounced(self, name):
        return sorted(packet.header.correlation_id for packet in self.mail(name) if packet.is_bounce)

    def letters(self):
        return [found.letter for found in dead_letters(self.home)]

    def routed(self):
        records = (record for batch in Follower(self.home).read() for record in batch.records)
        return [(record["origin"], record["id"]) for record in records if record["event"] == "routed"]

    def check_records(self):
        """What must hold after any scenario."""
        assert (fault := audit(self.home).fault) is None, fault
        assert not (twice := [key for key, count in Counter(self.routed()).items() if count > 1]), twice
        self.close()
        for path in self.home.state.glob("*/*.sqlite"):
            with closing(sqlite3.connect(path)) as db:
                assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)], path

    def _under_way(self, services):
        busy = []
        for folder, _, files in os.walk(self.home.path / "bus"):
            above, last = folder.split("/")[-2:]
            drains = last == "outbox" or above == "deferred" or (last == "inbox" and above in services)
            busy += [
                f"{above}/{last}/{name}"
                for name in files
                if name.endswith((".stage", ".claim")) or (drains and name[0] != ".")
            ]
        return busy
