"""Choosing, fetching and loading an embedder."""

import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest

from cns_bridge.bus.home import Home
from cns_bridge.errors import HomeError
from cns_bridge.pincher.choice import choose, recorded
from cns_bridge.pincher.embedders import EmbedderError, TooLongError, load_embedder, model_files


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return Home(tmp_path / "home")


@pytest.fixture(scope="module")
def model():
    pytest.importorskip("onnxruntime")
    return model_files.fetch()


@pytest.fixture
def lose_the_hub(monkeypatch, tmp_path):
    """Empties the hub's cache, and puts the hub at a socket of ours that refuses or stays silent."""
    pytest.importorskip("onnxruntime")
    with socket.socket() as hub:
        hub.bind(("127.0.0.1", 0))

        def lose(silent=False):
            if silent:
                hub.listen()
            monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.getsockname()[1]}")
            monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
            monkeypatch.setenv("no_proxy", "127.0.0.1")

        yield lose


def python(code, **environment):
    return subprocess.check_output([sys.executable, "-c", code], env=os.environ | environment, text=True)


def test_a_choice_is_recorded_and_auto_keeps_it(home):
    assert recorded(home) is None
    choice = choose(home, "hashed")
    assert choice.kind == "hashed" and recorded(home) == choose(home, "auto") == choice


def test_a_damaged_record_is_none_and_a_newer_one_is_refused(home):
    path = home.state_of("pincher") / "embedder.json"
    for damaged in ("", "[]", '{"version": 1, "kind": "minilm", "why": "", "folder": null}'):
        path.write_text(damaged)
        assert recorded(home) is None
    path.write_text(json.dumps({"version": 2}))
    with pytest.raises(HomeError, match="newer"):
        recorded(home)


def test_an_unknown_embedder_is_named(home):
    with pytest.raises(EmbedderError, match="'bert'"):
        choose(home, "bert")


def test_once_fetched_the_model_needs_neither_the_hub_nor_its_cache(home, model, lose_the_hub):
    choice = choose(home)
    lose_the_hub()
    assert choice.kind == "minilm" and choose(home) == choice
    choose(home, "hashed")
    assert choose(home, "minilm") == choice
    assert load_embedder("minilm", choice.folder).name == load_embedder("minilm", model).name


@pytest.mark.parametrize(("silent", "why"), [(False, "could not be fetched"), (True, "did not answer")])
def test_with_no_hub_auto_falls_back_and_says_why(home, lose_the_hub, silent, why):
    lose_the_hub(silent)
    choice = choose(home)
    assert choice.kind == "hashed" and why in choice.why


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
def test_a_socks_proxy_that_fails_is_only_a_reason_to_fall_back(home, lose_the_hub, monkeypatch, scheme):
    lose_the_hub()
    for name in ("all_proxy", "http_proxy", "ALL_PROXY", "HTTP_PROXY"):
        monkeypatch.setenv(name, os.environ["HF_ENDPOINT"].replace("http", scheme))
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.delenv("NO_PROXY", raising=False)
    choice = choose(home)
    assert choice.kind == "hashed" and "could not be fetched" in choice.why


def test_minilm_by_name_does_not_fall_back(home, lose_the_hub):
    lose_the_hub()
    with pytest.raises(EmbedderError, match="could not be fetched"):
        choose(home, "minilm")
    assert recorded(home) is None


def test_without_the_extra_auto_says_what_to_install(home, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "prefix", str(tmp_path))  # not the launcher's, which would install it
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "cns-bridge[reflex]" in choose(home).why


def test_a_folder_is_checked_before_it_is_recorded(home, model, tmp_path):
    with pytest.raises(EmbedderError, match="must hold"):
        choose(home, folder=tmp_path)
    shutil.copy(model / model_files.TOKENIZER, tmp_path)
    (tmp_path / "model_quantized.onnx").write_bytes(b"half a download")
    with pytest.raises(EmbedderError, match="cannot be loaded"):
        choose(home, folder=tmp_path)
    assert recorded(home) is None
    assert choose(home, folder=model).folder == str(model)


def test_minilm_sees_meaning_and_never_truncates(model):
    embed = load_embedder("minilm", model).embed
    engine = embed("stop the engine")
    assert engine @ embed("shut off the motor") > 0.6 > 0.3 > engine @ embed("bake a cake")
    assert not np.array_equal(embed("go " * 200 + "left"), embed("go " * 200 + "right"))
    with pytest.raises(TooLongError, match="limit is 256"):
        embed("a " * 300)


def test_hashed_vectors_are_the_same_in_every_process():
    code = (
        "from cns_bridge.pincher.embedders import load_embedder;"
        "print(load_embedder('hashed').embed('stop the engine').tobytes().hex())"
    )
    assert python(code, PYTHONHASHSEED="1") == python(code, PYTHONHASHSEED="2")


def test_reading_the_choice_loads_no_numpy():
    assert python("import sys, cns_bridge.pincher.choice; print('numpy' in sys.modules)") == "False\n"


def test_minilm_starts_no_thread_so_it_neither_spins_nor_reports_usage(model, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    code = (
        "import numpy, psutil; from cns_bridge.pincher.embedders import load_embedder;"
        "threads = psutil.Process().num_threads; before = threads();"
        f"embedder = load_embedder('minilm', {str(model)!r}); embedder.embed('stop'); print(threads() - before)"
    )
    assert python(code) == "0\n"
