"""The sdist builds a wheel, and the wheel works with no checkout in sight."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support import PATIENCE, ROOT

NOT_SOURCE = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "*.so", "__pycache__")

PROGRAM_FOR_0_2 = """
import sys

import cns_bridge._native.signing
from cns_bridge.agent import Agent
from cns_bridge.heartbeat import HeartbeatPoller
from cns_bridge.packet import Packet, PacketBuilder
from cns_bridge.protocol import Intent, Priority
from cns_bridge.transport import FileSystemTransport

assert cns_bridge._native.signing.__file__.startswith(sys.prefix)
Agent("a", FileSystemTransport("to_a", "to_b"), secret="s").send(message="ahoy", destination_id="b")
packet = Agent("b", FileSystemTransport("to_b", "to_a"), secret="s").receive()
print(packet.body.message, packet.signature.verified)
"""


@pytest.mark.packaging
@pytest.mark.timeout(900)
def test_a_wheel_built_from_the_sdist_works_outside_the_checkout(tmp_path, bus):
    env = {name: value for name, value in bus.env.items() if name != "PYTHONPATH"}
    env["CFLAGS"] = os.environ.get("CFLAGS", "") + " -O0"  # compiles sooner

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=env, input="", capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    # From a copy, so that no leftover of an earlier build can stand in for a file that the sdist lacks.
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=NOT_SOURCE)
    package = source / "services"
    expected = {str(path.relative_to(package)) for path in package.rglob("*") if path.is_file()}
    run(sys.executable, "-m", "build", "--outdir", "dist", source)  # the sdist, then a wheel from it
    shutil.rmtree(source)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert expected - set(archive.namelist()) == set()

    python, cns = tmp_path / "venv/bin/python", tmp_path / "venv/bin/cns"
    run(sys.executable, "-m", "venv", "venv")
    run(python, "-m", "pip", "install", wheel)

    assert run(python, "-c", PROGRAM_FOR_0_2) == "ahoy True\n"
    assert "Made the home" in run(cns, "init", "--home", "another")
    bus.configure('[agents.upper]\nrun = ["tr", "a-z", "A-Z"]')
    run(cns, "up", "--detach")
    assert run(cns, "ask", "upper", "hello", "--timeout", str(PATIENCE)) == "HELLO\n"
    run(cns, "down")
