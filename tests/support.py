"""A real bus in a temporary home, for the tests and the benchmarks."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

import cns_bridge
from cns_bridge.bus.home import Home
from cns_bridge.runtime import control, roster

ROOT = Path(__file__).parent.parent
CNS = str(Path(sys.executable).with_name("cns"))
PATIENCE = 120


def until(condition, timeout=PATIENCE, every=0.01):
    """Waits for `condition()` to be true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s: {condition}"
        time.sleep(every)
    return value


def free_port():
    """Below the ports that the system hands out, so that no connection takes it before its server starts."""
    while True:
        port = random.SystemRandom().randrange(12_000, 32_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def wants_every_test():
    return bool(os.environ.get("CNS_TEST_ALL"))


def need(*programs):
    """Skips the test unless the programs are on the PATH. Under CNS_TEST_ALL it fails instead."""
    import pytest

    if missing := [program for program in programs if not shutil.which(program)]:
        (pytest.fail if wants_every_test() else pytest.skip)(f"not installed: {', '.join(missing)}")


def copy_of_the_source(folder):
    """The checkout as if just cloned."""
    leftovers = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "*.so", "__pycache__")
    return shutil.copytree(ROOT, folder, ignore=leftovers)


def holders(folder, *texts):
    """The files under the folder that hold any of the texts, in any of their bytes."""
    found = []
    for path in filter(Path.is_file, Path(folder).rglob("*")):
        with suppress(FileNotFoundError):
            data = path.read_bytes()
            if any(text.encode() in data for text in texts):
                found.append(str(path.relative_to(folder)))
    return found


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Bus:
    """A home, with nothing running until `start` or `up`. `close` ends whatever was started through it."""

    def __init__(self, path, durability="process"):
        self.home = Home(path)
        self.home.init(durability)
        self.path = self.home.path
        self.env = {**os.environ, "CNS_HOME": str(self.path), "CNS_AGENT": "human", "CNS_EMBEDDER": "hashed"}
        self.running = {}
        self._processes, self._agents, self._groups = [], [], []

    def configure(self, toml):
        """Appends to cns.toml. Call it before starting or connecting."""
        with self.home.settings_file.open("a", encoding="utf-8") as settings:
            settings.write(f"\n{toml}\n")

    def cns(self, *arguments, code=0, input="", env=None, timeout=PATIENCE):
        """Runs the command, and checks its exit code (unless `code` is None) and that it shows no traceback."""
        done = subprocess.run(
            [CNS, *map(str, arguments)],
            input=input,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            env={**self.env, **(env or {})},
            timeout=timeout,
        )
        assert code in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def lines(self, *arguments, **options):
        """The objects that the command prints under --json."""
        return [json.loads(line) for line in self.cns(*arguments, "--json", **options).stdout.splitlines()]

    def json(self, *arguments, **options):
        (value,) = self.lines(*arguments, **options)
        return value

    def spawn(self, *command, env=None, group=False, **options):
        """With `group`, `close` also ends whatever the command starts."""
        options = {"stdin": subprocess.DEVNULL, "process_group": 0 if group else None, **options}
        process = subprocess.Popen(list(map(str, command)), env={**self.env, **(env or {})}, **options)
        self._processes.append(process)
        self._groups += [process.pid] * group
        return process

    def python(self, code, *arguments, **options):
        return self.spawn(sys.executable, "-c", code, *arguments, **options)

    def start(self, *services, **options):
        """Runs each service alone, and waits until it is ready."""
        for name in services:
            self.running[name] = self.spawn(CNS, "run", name, **options)
        for name in services:
            until(lambda name=name: self._is_ready(name))
        return self

    def having(self, *services):
        """Starts those that are not running yet."""
        return self.start(*(name for name in services if name not in self.running))

    def kill(self, service):
        """SIGKILL, for a service begun with `start`."""
        process = self.running.pop(service)
        process.kill()
        process.wait()

    def stop(self, service):
        process = self.running.pop(service)
        process.terminate()
        assert process.wait(PATIENCE) == 0

    def up(self):
        self.cns("up", "--detach", timeout=3 * PATIENCE)
        return self

    def connect(self, name):
        self._agents.append(cns_bridge.connect(name, self.path))
        return self._agents[-1]

    def newcomer(self, stem):
        """Connects under a name that nobody has had."""
        return self.connect(next(name for n in count() if not self.home.registry.has(name := f"{stem}-{n}")))

    def disconnect(self):
        while self._agents:
            self._agents.pop(0).close()

    def record(self, name):
        return self.home.registry.ensure(name)

    def secret(self, name):
        return self.home.registry.key(self.record(name).name).secret()

    def metrics(self, service):
        """The service's metrics page."""
        from urllib.request import ProxyHandler, build_opener

        url = roster.state_of(self.home, service).metrics_url
        with build_opener(ProxyHandler({})).open(url, timeout=PATIENCE) as response:
            return response.read().decode()

    def metric(self, service, sample):
        """The value of one sample, named as the page has it, labels included."""
        values = dict(line.rsplit(" ", 1) for line in self.metrics(service).splitlines() if line[0] != "#")
        return float(values[sample])

    def close(self):
        self.disconnect()
        for group in self._groups:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)
        for process in self._processes:
            with suppress(ProcessLookupError):
                process.kill()
            with process:
                pass
        control.stop(self.home)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    def _is_ready(self, name):
        process, state = self.running[name], roster.state_of(self.home, name)
        assert process.poll() is None, f"{name} ended with {process.returncode}"
        return state.state == "running" and state.pid == process.pid
