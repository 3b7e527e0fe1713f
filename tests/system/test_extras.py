"""Which extras are needed and how one that is missing is told, and proxies in the environment."""

import runpy
import socket
import sys
import tomllib

import pytest

from cns_bridge import _extras
from cns_bridge.errors import MissingExtraError
from tests.integrations.model.chat_server import ChatServer
from tests.support import ROOT


def test_the_table_has_every_declared_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    declared = project["project"]["optional-dependencies"]
    _, *of_examples = (groups := project["dependency-groups"])["suite"]
    assert declared.pop("dev") == ["cns-bridge[all]", *sorted(groups["test"] + of_examples)]
    assert declared.pop("all") == [f"cns-bridge[{','.join(sorted(declared))}]"]
    assert declared.keys() == _extras.EXTRAS.keys()


@pytest.mark.parametrize("extra", _extras.EXTRAS)
def test_in_a_users_own_environment_the_error_says_what_to_install(extra, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setitem(sys.modules, _extras.EXTRAS[extra][0], None)
    with pytest.raises(MissingExtraError, match=rf"^this needs .* pip install 'cns-bridge\[{extra}\]'$"):
        _extras.require(extra, "this")


@pytest.mark.parametrize(
    ("words", "embedder", "extras"),
    [
        ("up -d", "auto", "model mqtt reflex"),
        ("--as up reload", "hashed", "model mqtt"),
        ("run poller", "auto", "model"),
        ("run transport", "auto", ""),
        ("init --embedder minilm", "hashed", "reflex"),
        ("init --embedder=hashed", "auto", ""),
        ("demo --web --port 80", "hashed", "web"),
        ("setup claude", "auto", "mcp"),
        ("setup claude --remove", "auto", ""),
        ("web --help", "auto", ""),
    ],
)
def test_the_launcher_knows_what_a_command_needs(bus, monkeypatch, words, embedder, extras):
    bus.configure(
        '[models.tiny]\nurl = "http://127.0.0.1:1"\nmodel = "t1"\n[mqtt]\nurl = "mqtt://127.0.0.1:1"'
    )
    monkeypatch.setenv("CNS_EMBEDDER", embedder)
    needed_by = runpy.run_path(ROOT / "deploy/add_extras.py")["needed_by"]
    assert sorted(needed_by([*words.split(), "--home", str(bus.path)])) == extras.split()


@pytest.mark.parametrize(
    ("scheme", "cause"), [("socks5", "could not be reached"), ("socks", "a proxy must be")]
)
def test_a_socks_proxy_neither_stops_the_bus_nor_is_passed_by(bus, scheme, cause):
    pytest.importorskip("openai")
    with socket.socket() as closed, ChatServer() as server:
        closed.bind(("127.0.0.1", 0))
        proxy = f"{scheme}://me:hunter2@127.0.0.1:{closed.getsockname()[1]}"
        for name, value in {"all": proxy, "http": proxy, "https": proxy, "no": ""}.items():
            bus.env |= {f"{name}_proxy": value, f"{name.upper()}_PROXY": value}
        # The same server, by a spelling that counts as another host.
        for name, url in {"near": server.url, "far": server.url.replace("127.0.0.1", "127.1")}.items():
            bus.configure(f'[models.{name}]\nurl = "{url}"\nmodel = "t1"\nretries = 0')
        bus.up()
        said = bus.cns("ask", "far", "ready?", code=1).stderr
        assert cause in said and "hunter2" not in said and not server.requests
        assert bus.cns("ask", "near", "ready?").stdout == "aye\n"
