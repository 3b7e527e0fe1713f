"""Runs Prometheus, and Grafana where it is installed, against a bus, until it is ended.

Both listen on 127.0.0.1 alone, and keep their data under state/monitor/ in the home.
"""

# The standard library only: this runs from a fresh clone, with nothing built.
import argparse
import ctypes
import fcntl
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

DEPLOY = Path(__file__).resolve().parent
LOOPBACK = "127.0.0.1"
START_SECONDS, STOP_SECONDS = 300, 20
ENDINGS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
PR_SET_PDEATHSIG = 1
GET_PROMETHEUS = (
    "Prometheus is not installed. On Debian or Ubuntu run 'sudo apt install prometheus'; elsewhere put "
    "'prometheus' from https://prometheus.io/download/ on the PATH."
)
GET_GRAFANA = (
    "Grafana is not installed, so there are no dashboards. Get it from https://grafana.com/grafana/download "
    "and put its bin/ on the PATH."
)
GRAFANA_SETTINGS = {
    "SERVER_PROTOCOL": "http",
    "SERVER_HTTP_ADDR": LOOPBACK,
    "LOG_MODE": "console",
    "LOG_LEVEL": "error",
    # Anyone on this host may look, as with Prometheus. There is no account, so no default password.
    "AUTH_ANONYMOUS_ENABLED": "true",
    "AUTH_ANONYMOUS_ORG_ROLE": "Viewer",
    "AUTH_DISABLE_LOGIN_FORM": "true",
    "AUTH_BASIC_ENABLED": "false",
    "SECURITY_DISABLE_INITIAL_ADMIN_CREATION": "true",
    # Everything by which Grafana would call out.
    "ANALYTICS_REPORTING_ENABLED": "false",
    "ANALYTICS_CHECK_FOR_UPDATES": "false",
    "ANALYTICS_CHECK_FOR_PLUGIN_UPDATES": "false",
    "NEWS_NEWS_FEED_ENABLED": "false",
    "PLUGINS_PLUGIN_ADMIN_ENABLED": "false",
    "PLUGINS_PREINSTALL_DISABLED": "true",
    "PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED": "true",
    "SECURITY_DISABLE_GRAVATAR": "true",
    "SNAPSHOTS_EXTERNAL_ENABLED": "false",
}


def parse() -> argparse.Namespace:
    def matching(pattern: str, wanted: str, most: "int | None" = None):
        def check(text: str) -> "str | int":
            if not re.fullmatch(pattern, text, re.ASCII) or (most and int(text) > most):
                raise argparse.ArgumentTypeError(f"{text!r:.60} is not {wanted}")
            return int(text) if most else text

        return check

    port = matching(r"\d{1,5}", "a port from 0 to 65535", 65535)
    parser = argparse.ArgumentParser(
        prog="deploy/monitor",
        description=__doc__,
        epilog="Example:\n  deploy/cns up --detach\n  deploy/monitor --retention 30d",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--home", metavar="DIR", help="the home [default: $CNS_HOME, or ~/.cns]")
    add("--port", type=port, help="Prometheus's port; 0 is any [default: 9090, or any if that is taken]")
    add("--grafana-port", metavar="PORT", type=port, help="likewise [default: 3000]")
    add("--no-grafana", action="store_true", help="run Prometheus alone")
    add(
        "--interval",
        metavar="SECONDS",
        type=matching(r"[1-9]\d?", "a whole number from 1 to 60", 60),
        default=10,
        help="between scrapes [default: 10]",
    )
    add(
        "--retention",
        metavar="AGE",
        type=matching(r"[1-9]\d{0,3}[hdw]", "an age such as 12h, 15d or 8w"),
        default="15d",
        help="how long samples are kept, within 1 GB [default: 15d]",
    )
    add(
        "--alertmanager",
        metavar="HOST:PORT",
        type=matching(r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", "HOST:PORT"),
        help="an Alertmanager to send the alerts to",
    )
    return parser.parse_args()


def find_home(given: "str | None") -> Path:
    home = Path(os.path.realpath(os.path.expanduser(given or os.environ.get("CNS_HOME") or "~/.cns")))
    if (home / "joined").exists():
        sys.exit(f"{home} has joined a bus on another host; run deploy/monitor there.")
    if not (home / "cns.toml").is_file():
        sys.exit(f"There is no home at {home}; start a bus with 'deploy/cns up --detach', or use --home.")
    return home


def find_grafana() -> "list[str] | None":
    """The command that starts it. Grafana must be told where its own files are."""
    found = shutil.which("grafana") or shutil.which("grafana-server")
    prefix = Path(found).resolve().parent.parent if found else Path("/usr")
    for folder in (os.environ.get("GF_PATHS_HOME"), prefix, prefix / "share" / "grafana"):
        if not (folder and Path(folder, "conf", "defaults.ini").is_file()):
            continue
        # The program itself comes first: a package's wrapper adds settings from /etc.
        if program := shutil.which("grafana", path=Path(folder, "bin")) or found:
            verb = [] if program.endswith("-server") else ["server"]
            return [os.path.abspath(program), *verb, "--homepath", os.path.abspath(folder)]
    if found:
        sys.exit(f"{found} has no conf/defaults.ini near it; set GF_PATHS_HOME, or use --no-grafana.")
    return None


def choose_port(given: "int | None", usual: int, option: str) -> int:
    for port in (usual, 0) if given is None else (given,):
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((LOOPBACK, port))
                return probe.getsockname()[1]
            except OSError as error:
                problem = error.strerror
    sys.exit(f"Cannot listen on port {port}: {problem}. Choose another with {option}.")


def prometheus_command(program: str, folder: Path, port: int, options: argparse.Namespace) -> "list[str]":
    """Paths are relative to `folder`, since Prometheus would read a * or [ in the home's as a pattern."""
    every = f"{options.interval}s"
    config = {
        "global": {"scrape_interval": every, "evaluation_interval": every},
        "rule_files": ["alerts.yml"],
        "scrape_configs": [
            {
                "job_name": "cns",
                "file_sd_configs": [{"files": ["../metrics/*.json"], "refresh_interval": "30s"}],
            }
        ],
    }
    if options.alertmanager:
        config["alerting"] = {"alertmanagers": [{"static_configs": [{"targets": [options.alertmanager]}]}]}
    (folder / "prometheus.yml").write_text(json.dumps(config, indent=2))  # JSON is YAML
    shutil.copyfile(DEPLOY / "prometheus" / "alerts.yml", folder / "alerts.yml")
    return [
        os.path.abspath(program),
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=prometheus",
        f"--storage.tsdb.retention.time={options.retention}",
        "--storage.tsdb.retention.size=1GB",
        f"--web.listen-address={LOOPBACK}:{port}",
        f"--web.external-url=http://{LOOPBACK}:{port}/",
        "--web.cors.origin=",  # the default lets any web page read the samples
        "--log.level=warn",
    ]


def grafana_environment(folder: Path, port: int, prometheus_port: int, interval: int) -> "dict[str, str]":
    dashboards = DEPLOY / "grafana" / "dashboards"
    settings = {
        **GRAFANA_SETTINGS,
        "SERVER_HTTP_PORT": port,
        "PATHS_DATA": folder / "grafana",
        "PATHS_LOGS": folder / "grafana" / "logs",
        "PATHS_PLUGINS": folder / "grafana" / "plugins",
        "PATHS_PROVISIONING": DEPLOY / "grafana" / "provisioning",
        "DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH": dashboards / "bus.json",
    }
    settings["PATHS_PLUGINS"].mkdir(parents=True, exist_ok=True)
    return {
        **{f"GF_{name}": str(value) for name, value in settings.items()},
        "CNS_PROMETHEUS_URL": f"http://{LOOPBACK}:{prometheus_port}",
        "CNS_SCRAPE_INTERVAL": f"{interval}s",
        "CNS_DASHBOARDS": str(dashboards),
    }


@contextmanager
def running(command: "list[str]", folder: Path, environment: "dict[str, str]") -> Iterator[subprocess.Popen]:
    """The child ends with the block, or, on Linux, with this process even if that is killed."""
    parent, prctl = os.getpid(), getattr(ctypes.CDLL(None), "prctl", None)

    def follow_parent() -> None:
        if prctl:
            prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
        if os.getppid() != parent:
            os._exit(1)

    child = subprocess.Popen(
        command,
        cwd=folder,
        env={**os.environ, **environment},
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
        start_new_session=True,
        preexec_fn=follow_parent,
    )
    try:
        yield child
    finally:
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(STOP_SECONDS)
        with suppress(ProcessLookupError, PermissionError):  # the latter on macOS, for a group of zombies
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def require_alive(children: "dict[str, subprocess.Popen]") -> None:
    for name, child in children.items():
        if child.poll() is not None:
            sys.exit(f"{name} ended with status {child.returncode}; anything that it said is above.")


def await_ready(children: "dict[str, subprocess.Popen]", name: str, port: int, path: str) -> None:
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        time.sleep(0.1)
        require_alive(children)
        connection = HTTPConnection(LOOPBACK, port, timeout=5)
        with suppress(OSError, HTTPException), ExitStack() as stack:
            stack.callback(connection.close)
            connection.request("GET", path)
            if connection.getresponse().status == 200:
                return print(f"{name}: http://{LOOPBACK}:{port}", flush=True)
    sys.exit(f"{name} was not ready after {START_SECONDS} s.")


def end(*_: object) -> None:
    for number in ENDINGS:  # a second signal must not cut the tidying short
        signal.signal(number, signal.SIG_IGN)
    sys.exit(0)


def main(stack: ExitStack) -> None:
    options = parse()
    prometheus = shutil.which("prometheus")
    grafana = None if options.no_grafana else find_grafana()
    if not (grafana or options.no_grafana):
        print(GET_GRAFANA, file=sys.stderr)
    if not prometheus:
        sys.exit(GET_PROMETHEUS)
    home = find_home(options.home)
    folder, targets = home / "state" / "monitor", home / "state" / "metrics"
    for made in (folder, targets):  # Prometheus can watch only a folder that exists
        made.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(stack.enter_context((folder / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        sys.exit(f"deploy/monitor is already running on {home}.")
    if not any(targets.glob("*.json")):
        print(f"No service has run on {home} yet; each is found when it starts.", file=sys.stderr)
    for number in ENDINGS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup keeps its meaning
            signal.signal(number, end)

    port = choose_port(options.port, 9090, "--port")
    command = prometheus_command(prometheus, folder, port, options)
    children = {"Prometheus": stack.enter_context(running(command, folder, {}))}
    await_ready(children, "Prometheus", port, "/-/ready")
    if grafana:
        grafana_port = choose_port(options.grafana_port, 3000, "--grafana-port")
        environment = grafana_environment(folder, grafana_port, port, options.interval)
        children["Grafana"] = stack.enter_context(running(grafana, folder, environment))
        await_ready(children, "Grafana", grafana_port, "/api/health")
    print(f"Watching {home}. Stop with Ctrl-C.", flush=True)
    while True:
        time.sleep(1)
        require_alive(children)


if __name__ == "__main__":
    try:
        with ExitStack() as cleanup:
            main(cleanup)
    except OSError as failure:
        sys.exit(f"deploy/monitor: {failure}")
