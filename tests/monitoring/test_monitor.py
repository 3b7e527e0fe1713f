"""deploy/monitor: what it starts, what it says, and what it leaves behind."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.monitoring.watching import MONITOR, Monitor, needs_prometheus
from tests.support import PATIENCE, Bus, is_alive, until

pytestmark = pytest.mark.monitoring

# Answers the health check where it is told to listen, and notes how it was started.
STAND_IN = f"""#!{sys.executable}
import json, os, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

class Health(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()

with open(os.environ["GF_PATHS_DATA"] + "/started.json", "w") as note:
    json.dump([sys.argv[1:], {{k: v for k, v in os.environ.items() if k.startswith(("GF_", "CNS_"))}}], note)
HTTPServer(("127.0.0.1", int(os.environ["GF_SERVER_HTTP_PORT"])), Health).serve_forever()
"""


def refusal(bus, *options, **env):
    done = subprocess.run(
        [MONITOR, *map(str, options)],
        env={**bus.env, "PYTHON": sys.executable, **env},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode and "Traceback" not in done.stderr, done.stderr
    return done.stderr


@pytest.fixture
def stand_in(tmp_path):
    """The environment in which a stand-in is the Grafana that is installed."""
    folder = tmp_path / "grafana"
    for name, text in (("bin/grafana", STAND_IN), ("conf/defaults.ini", "")):
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    return {"PATH": f"{folder}/bin:{os.environ['PATH']}", "GF_PATHS_HOME": ""}


def test_it_says_how_to_get_what_is_missing(bus, tmp_path):
    for program in ("dirname", "readlink"):
        (tmp_path / program).symlink_to(shutil.which(program))
    said = refusal(bus, PATH=str(tmp_path), GF_PATHS_HOME="")
    assert "apt install prometheus" in said
    assert "grafana.com/grafana/download" in said or os.path.exists("/usr/share/grafana")


@pytest.mark.parametrize(
    "option", ["--port=65536", "--interval=0", "--interval=61", "--retention=soon", "--alertmanager=a b"]
)
def test_a_bad_option_is_named(bus, option):
    assert f"argument {option.partition('=')[0]}: " in refusal(bus, option)


@needs_prometheus
def test_it_refuses_a_missing_home_a_joined_one_and_a_taken_port(bus, tmp_path):
    assert "no home at" in refusal(bus, "--no-grafana", "--home", tmp_path / "nowhere")
    assert not (tmp_path / "nowhere").exists()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another with --port" in refusal(bus, "--no-grafana", "--port", taken.getsockname()[1])
    bus.home.joined_file.write_text("rover")
    assert "another host" in refusal(bus, "--no-grafana")


@needs_prometheus
def test_a_restarted_service_is_down_and_then_the_same_series(tmp_path):
    with Bus(tmp_path / "a [b] *'é\" $c") as bus, Monitor(bus.start("transport"), "--no-grafana") as monitor:
        assert "already running" in refusal(bus, "--no-grafana", "--port", 0)
        assert monitor.listening() == {"127.0.0.1"}
        assert (bus.home.state / "monitor" / "prometheus" / "wal").is_dir()
        until(lambda: monitor.by_service("up") == {"transport": 1}, every=0.2)
        bus.kill("transport")
        until(lambda: monitor.by_service("up") == {"transport": 0}, every=0.2)
        bus.start("transport")
        until(lambda: monitor.by_service("up") == {"transport": 1}, every=0.2)
        assert monitor.api("series", **{"match[]": "up"}) == [
            {"__name__": "up", "job": "cns", "instance": "transport", "service": "transport"}
        ]


@needs_prometheus
def test_a_wrong_signature_reaches_the_alertmanager(routing):
    alerts = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            alerts.extend(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            with Monitor(
                routing, "--no-grafana", "--alertmanager", f"127.0.0.1:{server.server_port}"
            ) as monitor:
                until(lambda: monitor.by_service("up") == {"transport": 1}, every=0.2)
                header = {"origin_id": "scout", "destination_id": "human"}
                packet = {"header": header, "body": {"message": "hi"}, "signature": {"value": "A" * 43 + "="}}
                (routing.record("scout").outbox / "wrong.json").write_text(json.dumps(packet))
                until(lambda: alerts)
        finally:
            server.shutdown()
    assert alerts[0]["labels"]["alertname"] == "CnsSignatureFailures"


@needs_prometheus
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_its_servers_end_when_it_does(bus, stand_in, ending):
    with Monitor(bus, env=stand_in) as monitor:
        assert len(monitor.children) == 2
        monitor.process.send_signal(ending)
        assert monitor.process.wait(PATIENCE) == (-ending if ending == signal.SIGKILL else 0)
        until(lambda: not any(is_alive(child.pid) for child in monitor.children))


@needs_prometheus
def test_it_ends_when_one_of_its_servers_does(bus, stand_in):
    with Monitor(bus, env=stand_in) as monitor:
        monitor.children[0].kill()
        assert monitor.process.wait(PATIENCE) == 1
        assert not is_alive(monitor.children[1].pid)


@needs_prometheus
def test_grafana_is_kept_to_this_host_whatever_the_environment_says(bus, stand_in, tmp_path):
    inherited = {"GF_SERVER_HTTP_ADDR": "", "GF_ANALYTICS_REPORTING_ENABLED": "true"}
    with Monitor(bus, env={**stand_in, **inherited}) as monitor:
        arguments, told = json.loads((bus.home.state / "monitor" / "grafana" / "started.json").read_text())
    assert arguments == ["server", "--homepath", str(tmp_path.resolve() / "grafana")]
    assert told["GF_SERVER_HTTP_ADDR"] == "127.0.0.1"
    assert told["CNS_PROMETHEUS_URL"] == monitor.urls["Prometheus"]
    for setting in ("REPORTING_ENABLED", "CHECK_FOR_UPDATES", "CHECK_FOR_PLUGIN_UPDATES"):
        assert told[f"GF_ANALYTICS_{setting}"] == "false"
