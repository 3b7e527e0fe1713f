"""A bus that exports a worker, an A2A agent elsewhere, and callers of both."""

import socket
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
from a2a.client import ClientConfig, create_client
from a2a.types import Message, Part, Role, SendMessageConfiguration, SendMessageRequest, TaskState

from cns_bridge.protocol.ids import new_id
from cns_bridge.runtime import control
from tests.support import PATIENCE, free_port, until

HERE = Path(__file__).parent
TOKEN = "open-sesame"
HEADERS = {"Authorization": f"Bearer {TOKEN}", "A2A-Version": "1.0"}


def export(bus, *names, more="", **options):
    """Configures the bus, and starts the transport and `a2a`."""
    bus.port = free_port()
    bus.url = f"http://127.0.0.1:{bus.port}"
    bus.env["CNS_A2A_TOKEN"] = TOKEN
    bus.configure(f"[a2a]\nport = {bus.port}\nexport = {list(names)}\n{more}")
    control.prepare(bus.home)
    return bus.start("transport", "a2a", **options)


def start_worker(bus, name="planner", pool=None, **options):
    process = bus.spawn(sys.executable, HERE / "worker.py", name, *filter(None, [pool]), **options)
    until(lambda: bus.home.registry.has(name))
    return process


def runs(bus, text):
    """How often the worker has begun on a message."""
    file = bus.path / "runs"
    return file.read_text().splitlines().count(text) if file.exists() else 0


def open_gate(bus, name):
    (bus.path / f"{name}.gate").touch()


@asynccontextmanager
async def calling(url, streaming=False):
    """The official client."""
    limits = httpx.Limits(max_connections=None)
    async with httpx.AsyncClient(headers=HEADERS, timeout=PATIENCE, trust_env=False, limits=limits) as http:
        yield await create_client(url, ClientConfig(httpx_client=http, streaming=streaming))


def request(*parts, at_once=False, history=None, message_id=None, **fields):
    parts = [Part(text=part) if isinstance(part, str) else part for part in parts]
    return SendMessageRequest(
        message=Message(message_id=message_id or new_id(), role=Role.ROLE_USER, parts=parts, **fields),
        configuration=SendMessageConfiguration(return_immediately=at_once, history_length=history),
    )


async def send(client, *parts, **options):
    (event,) = [event async for event in client.send_message(request(*parts, **options))]
    return event.task


def state_of(task):
    return TaskState.Name(task.status.state).removeprefix("TASK_STATE_")


def text_of(holder):
    return "".join(part.text for part in holder.parts)


class Elsewhere:
    """elsewhere.py, running."""

    def __init__(self, bus, *options, port=None):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = bus.spawn(sys.executable, HERE / "elsewhere.py", self.port, *options)
        until(self._listens, every=0.05)

    def get(self, path):
        return httpx.get(f"{self.url}/{path}", trust_env=False, timeout=PATIENCE).json()

    def _listens(self):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
