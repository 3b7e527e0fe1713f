"""Real NATS servers on loopback, and buses linked through them. For the tests and the benchmarks."""

import base64
import json
import random
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from cns_bridge.integrations.link import pairing
from cns_bridge.integrations.link.state import link_state
from tests.proxy import Proxy
from tests.support import PATIENCE, ROOT, Bus, free_port, need, until


def self_signed(folder):
    """A certificate for loopback, and its key."""
    need("openssl")
    cert, key = folder / "cert.pem", folder / "key.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hub"
    command = [*make.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return cert, key


class Server:
    def __init__(self, store, *flags, bare=None):
        """`bare` is a program to run in place of deploy/nats, so with no JetStream unless the flags ask for it."""
        need(bare or "nats-server")
        self.bare = bare
        self.store, self.flags, self.port, self.http = store, flags, free_port(), free_port()
        self.url, self.process = f"nats://127.0.0.1:{self.port}", None

    def start(self):
        command = [ROOT / "deploy/nats", "--port", self.port, "--store", self.store, "--", "-m", self.http]
        if self.bare:
            command = [self.bare, "--addr", "127.0.0.1", "--port", self.port, "-m", self.http]
        self.process = subprocess.Popen(
            list(map(str, [*command, *self.flags])), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        until(self._listens)
        return self

    def kill(self, *, empty=False):
        if self.process:
            self.process.kill()
            self.process.wait()
        if empty:
            shutil.rmtree(self.store)

    def jetstream(self):
        url = f"http://127.0.0.1:{self.http}/jsz?streams=true&config=true"
        with build_opener(ProxyHandler({})).open(url, timeout=60) as response:
            return json.load(response)

    def streams(self):
        accounts = self.jetstream().get("account_details") or []
        return [stream for account in accounts for stream in account.get("stream_detail", [])]

    def _listens(self):
        assert self.process.poll() is None, "nats-server ended"
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True


class Fleet(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self._servers = folder, 0

    def server(self, *flags, bare=None):
        self._servers += 1
        server = Server(self.folder / f"nats-{self._servers}", *flags, bare=bare)
        self.callback(server.kill)
        return server.start()

    def cluster(self):
        routes = [f"nats://127.0.0.1:{free_port()}" for _ in range(3)]
        shared = "--cluster_name", "fleet", "--routes", ",".join(routes)
        servers = [
            self.server("--name", f"n{n}", "--cluster", route, *shared) for n, route in enumerate(routes)
        ]
        until(lambda: servers[0].jetstream().get("meta_cluster", {}).get("leader"), every=0.2)
        return servers

    def bus(self, name, *agents, durability="process"):
        bus = self.enter_context(Bus(self.folder / name, durability))
        for agent in agents:
            bus.record(agent)
        return bus

    def link(self, near, far, *urls, near_exports=("*",), far_exports=("*",), **options):
        """Each bus is named for its folder."""
        path = self.folder / "invitation.json"
        path.write_bytes(
            pairing.invite(near.home, far.path.name, near.path.name, urls, exports=near_exports, **options)
        )
        pairing.join(far.home, pairing.read_invitation(path), None, (), exports=far_exports)

    def line(self, bus, peer, server, **roughness):
        """Puts a proxy between the bus and the server."""
        proxy = self.enter_context(Proxy(server.port, **roughness))
        pairing.change(bus.home, peer.path.name, urls=[f"nats://127.0.0.1:{proxy.port}"])
        return proxy


@contextmanager
def scratch_fleet():
    with tempfile.TemporaryDirectory(prefix="cns-bench-") as folder, Fleet(Path(folder)) as fleet:
        yield fleet


def start(*buses):
    for bus in buses:
        bus.start("transport", "link")


def texts(agent, count):
    return [agent.receive(2 * PATIENCE).text for _ in range(count)]


def noise(size):
    """Text that nothing can compress much."""
    return base64.b85encode(random.Random(size).randbytes(size)).decode()[:size]


def doctor(bus):
    return [check for check in bus.json("doctor", code=None)["checks"] if check["name"] == "links"]


def standing(bus, peer):
    return link_state(bus.home, peer.path.name)


def until_linked(near, far):
    until(lambda: standing(near, far).state == standing(far, near).state == "up", every=0.05)


def leader_of(servers):
    """The server that leads the first stream."""
    for server in servers:
        with suppress(OSError):
            for stream in server.streams():
                if name := stream["cluster"].get("leader"):
                    return next(one for one in servers if name in one.flags)
    return None
