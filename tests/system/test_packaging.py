"""The sdist builds a wheel, and the wheel works with no checkout and no compiler in sight."""

import os
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support import PATIENCE, copy_of_the_source

pytestmark = [
    pytest.mark.packaging,
    pytest.mark.timeout(900),
    pytest.mark.skipif(
        not (find_spec("build") and find_spec("auditwheel")), reason="needs build and auditwheel"
    ),
]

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


def run(*command, **options):
    done = subprocess.run(command, input="", capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return copy_of_the_source(tmp_path_factory.mktemp("packaging") / "source")


@pytest.fixture(scope="module")
def wheel(source):
    """The one that tox built from the sdist. Without tox, one is built in the same way."""
    if given := os.environ.get("TOX_PACKAGE"):
        return Path(given)
    copy = shutil.copytree(source, source.with_name("built"))
    run(sys.executable, "-m", "build", copy, env=os.environ | {"CFLAGS": "-O0"})
    (built,) = copy.glob("dist/*.whl")
    return built


def test_the_wheel_has_every_file_and_no_debug_information(source, wheel):
    package = source / "services"
    expected = {str(path.relative_to(package)) for path in package.rglob("*") if path.is_file()}
    with zipfile.ZipFile(wheel) as archive:
        assert expected - set(archive.namelist()) == set()
        compiled = [name for name in archive.namelist() if name.endswith(".so")]
        assert len(compiled) == len(list(source.glob("cext/*.pyx")))
        assert not [name for name in compiled if b".debug_info" in archive.read(name)]


def test_a_repaired_wheel_works_outside_the_checkout_with_no_compiler(wheel, tmp_path, bus):
    tools = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    run(sys.executable, "-m", "auditwheel", "repair", "-w", tmp_path, wheel, env=os.environ | {"PATH": tools})
    (repaired,) = tmp_path.glob("*manylinux*.whl")

    env = {name: value for name, value in bus.env.items() if name not in ("PYTHONPATH", "CC")}
    bare = {"cwd": tmp_path, "env": env | {"PATH": str(tmp_path / "venv/bin")}}
    python, cns = tmp_path / "venv/bin/python", tmp_path / "venv/bin/cns"
    run(sys.executable, "-m", "venv", "--without-pip", "venv", **bare)
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", repaired, **bare)

    assert run(python, "-c", PROGRAM_FOR_0_2, **bare) == "ahoy True\n"
    assert "Made the home" in run(cns, "init", "--home", "another", **bare)
    bus.configure(f'[agents.upper]\nrun = ["{shutil.which("tr")}", "a-z", "A-Z"]')
    run(cns, "up", "--detach", **bare)
    assert run(cns, "ask", "upper", "hello", "--timeout", str(PATIENCE), **bare) == "HELLO\n"
    run(cns, "down", **bare)
