import ast
import importlib
import inspect
import subprocess
import sys

import pytest

import cns_bridge

MODULES = {
    "protocol": "Intent Priority higher_priority EscalationRule ProtocolContext",
    "packet": "Intent Priority Header Body Signature Packet PacketBuilder",
    "transport": "FileSystemTransport",
    "agent": "Agent",
    "heartbeat": "HeartbeatPoller",
}


@pytest.mark.parametrize("module", MODULES)
def test_each_name_has_both_import_paths(module):
    for name in MODULES[module].split():
        assert getattr(importlib.import_module(f"cns_bridge.{module}"), name) is getattr(cns_bridge, name)


def test_every_public_name_exists_and_no_other():
    assert all(hasattr(cns_bridge, name) for name in cns_bridge.__all__)
    assert not hasattr(cns_bridge, "Nonsense")


@pytest.mark.parametrize("name", ["cns_bridge", "cns_bridge.pincher"])
def test_type_checkers_are_shown_the_names_that_load(name):
    package = importlib.import_module(name)
    nodes = ast.walk(ast.parse(inspect.getsource(package)))
    assert (
        sorted(node.asname for node in nodes if isinstance(node, ast.alias) and node.asname)
        == package.__all__
    )


def test_the_library_loads_nothing_heavy():
    code = "import sys, cns_bridge; cns_bridge.connect('scout').receive(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "cns_bridge.client.agent" in loaded.split()
    assert not {"numpy", "rich", "onnxruntime", "click", "prometheus_client"}.intersection(loaded.split())
