"""deploy/cns in a fresh checkout installs the core, and each extra when it is first wanted."""

import json
import os
import socket
import subprocess

import pytest

from tests.integrations.model.chat_server import ChatServer
from tests.support import PATIENCE, copy_of_the_source

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(900)]

HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    },
}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """Set up once. Each test wants an extra of its own, so their order is free."""
    folder = copy_of_the_source(tmp_path_factory.mktemp("launcher") / "a checkout")
    env = os.environ | {"CFLAGS": "-O0"}  # compiles sooner
    done = subprocess.run([folder / "deploy/cns", "--version"], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Setting up" in done.stderr and done.stdout.startswith("cns, version")
    for module in ("onnxruntime", "openai", "mcp"):
        assert not list(folder.glob(f".venv/lib/*/site-packages/{module}"))
    return folder


@pytest.fixture
def launch(checkout, bus):
    def launch(*arguments, **env):
        command = [checkout / "deploy/cns", *arguments]
        done = subprocess.run(command, env=bus.env | env, input="", capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "Setting up" not in done.stderr
        return done

    return launch


def test_up_ends_with_minilm_working(launch, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        index = f"http://127.0.0.1:{closed.getsockname()[1]}"
        offline = {"UV_DEFAULT_INDEX": index, "UV_INDEX": index, "UV_OFFLINE": "1", "UV_NO_CACHE": "1"}
        made = launch("init", "--json", "--home", tmp_path / "offline", CNS_EMBEDDER="auto", **offline)
    embedder = json.loads(made.stdout)["embedder"]
    assert embedder["kind"] == "hashed" and "add-extra' reflex" in embedder["why"]

    up = launch("up", "--detach", "--json", CNS_EMBEDDER="auto")
    assert up.stderr.count("'reflex' extra; installing") == 1
    assert json.loads(up.stdout)["embedder"]["kind"] == "minilm"
    launch("reflex", "teach", "depth", "how deep is it here", "--reply", "12 m")
    again = launch("reflex", "match", "--json", "what is the depth of the water")
    assert json.loads(again.stdout)["reflex"] == "depth" and again.stderr == ""


def test_a_service_gets_its_extra(launch, checkout, bus):
    with ChatServer() as server:
        bus.configure(f'[models.tiny]\nurl = "{server.url}"\nmodel = "t1"')
        bus.start("transport").spawn(checkout / "deploy/cns", "run", "poller")
        bus.record("tiny")
        assert launch("ask", "tiny", "ready?", "--timeout", str(5 * PATIENCE)).stdout == "aye\n"


def test_a_reload_brings_in_what_the_new_settings_need(launch, checkout, bus):
    launch("up", "--detach")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        bus.configure(f'[mqtt]\nurl = "mqtt://127.0.0.1:{closed.getsockname()[1]}"')
        reloaded = launch("reload", "--json")
    assert reloaded.stderr.count("'mqtt' extra; installing") == 1
    assert json.loads(reloaded.stdout)["started"] == ["mqtt"]


def test_mcp_gets_its_extra_and_prints_only_the_protocol(checkout, bus):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    server = bus.spawn(checkout / "deploy/cns", "mcp", text=True, **pipes)
    print(json.dumps(HELLO), file=server.stdin, flush=True)
    assert "serverInfo" in json.loads(server.stdout.readline())["result"]
    assert "'mcp' extra; installing" in server.communicate(timeout=PATIENCE)[1]
