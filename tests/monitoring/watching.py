"""deploy/monitor on a test's bus, and the dashboards that it serves."""

import json
import re
import shutil
import subprocess
import sys
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

from cns_bridge.integrations.link import pairing
from tests.support import PATIENCE, ROOT, free_port

MONITOR = ROOT / "deploy" / "monitor"
DASHBOARDS = ROOT / "deploy" / "grafana" / "dashboards"
ALERTS = ROOT / "deploy" / "prometheus" / "alerts.yml"

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")), reason="needs prometheus and promtool"
)


def fetch(url, **parameters):
    with build_opener(ProxyHandler({})).open(f"{url}?{urlencode(parameters)}", timeout=PATIENCE) as response:
        return json.load(response)


def queries():
    """Every panel's queries, by a name that says where each is."""
    return {
        f"{path.stem}: {panel['title']}: {target['refId']}": target["expr"]
        for path in DASHBOARDS.glob("*.json")
        for panel in json.loads(path.read_text())["panels"]
        for target in panel["targets"]
    }


def alert_names():
    return set(re.findall(r"- alert: (\w+)", ALERTS.read_text()))


class Monitor:
    """Ready once made. `urls` has the address that it printed for each server."""

    def __init__(self, bus, *options, env=None):
        self.process = bus.spawn(
            *(MONITOR, "--port", 0, "--grafana-port", 0, "--interval", 1, *options),
            env={"PYTHON": sys.executable, **(env or {})},
            stdout=subprocess.PIPE,
            text=True,
        )
        self.urls = {}
        while not (line := self.process.stdout.readline()).startswith("Watching"):
            assert line, "deploy/monitor ended"
            name, url = line.strip().split(": ")
            self.urls[name] = url
        self.children = psutil.Process(self.process.pid).children(recursive=True)

    def api(self, path, **parameters):
        return fetch(f"{self.urls['Prometheus']}/api/v1/{path}", **parameters)["data"]

    def by_service(self, query):
        found = self.api("query", query=query)["result"]
        return {series["metric"]["service"]: float(series["value"][1]) for series in found}

    def listening(self):
        """The hosts on which its servers accept connections."""
        sockets = [socket for child in self.children for socket in child.net_connections()]
        return {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN}

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.terminate()
        self.process.wait(PATIENCE)


def configure_the_optional(bus):
    """Each runs, with nothing at its address."""
    pairing.invite(bus.home, "shore", "boat", [f"nats://127.0.0.1:{free_port()}"])
    bus.configure(f"[wyoming]\nport = {free_port()}")
    bus.configure("[a2a]")
    bus.configure(f'[mqtt]\nurl = "mqtt://127.0.0.1:{free_port()}"')
