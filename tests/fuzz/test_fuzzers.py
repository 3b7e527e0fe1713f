"""Short, seeded runs of each fuzzer, and of the compiled modules under the sanitizers."""

import os
import re
import subprocess
import sys

import pytest

from tests.fuzz import sanitizers
from tests.fuzz.targets import TARGETS
from tests.support import ROOT

pytestmark = pytest.mark.fuzz

SECONDS = 8


def python(*arguments, env=None):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=ROOT,
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=850,
    )


def fuzz(target, corpus, env=None):
    pytest.importorskip("atheris")
    done = python("-m", "tests.fuzz", target, "--seconds", SECONDS, "--corpus", corpus, env=env)
    assert done.returncode == 0, done.stdout
    assert int(re.search(r"number_of_executed_units: (\d+)", done.stdout)[1]) > 100


@pytest.fixture(scope="module")
def sanitized(tmp_path_factory):
    pytest.importorskip("Cython")
    if not sanitizers.runtime():
        pytest.skip("needs gcc with libasan")
    return sanitizers.build(tmp_path_factory.mktemp("sanitized"))


@pytest.mark.parametrize("target", [name for name in TARGETS if name != "native"])
def test_no_input_breaks_a_decoder(target, tmp_path):
    fuzz(target, tmp_path)


def test_the_sanitizers_watch_every_module_and_catch_an_overrun(sanitized):
    listing = python("-c", "import cns_bridge._native as native; print(*native.__path__)", env=sanitized)
    folder = listing.stdout.strip()
    assert folder.startswith(sanitized["PYTHONPATH"])
    for source in (ROOT / "cext").glob("*.pyx"):
        (built,) = (ROOT / folder).glob(f"{source.stem}.*.so")
        assert b"__asan_report" in built.read_bytes()
        assert b"__ubsan_handle" in built.read_bytes()
    overrun = """
import numpy as np
from cns_bridge._native import search
rows = np.lib.stride_tricks.as_strided(np.ones((64, 64), np.int8), (65, 64), (64, 1))
search.scores(rows, np.ones(65, np.float32), np.ones(64, np.int8), np.ones(65, np.float32), "portable")
"""
    assert "heap-buffer-overflow" in python("-c", overrun, env=sanitized).stdout


def test_no_input_upsets_the_sanitizers(sanitized, tmp_path):
    fuzz("native", tmp_path, sanitized)


def test_the_compiled_modules_pass_their_tests_under_the_sanitizers(sanitized, tmp_path):
    chosen = (
        "tests/native",
        "tests/protocol/test_signed_files.py",
        "tests/transport/test_plain_files.py",
        *(f"tests/bus/test_{name}.py" for name in ("reader", "fairqueue", "filenames")),
    )
    options = "-qx", "--capture=sys", "-p", "no:cacheprovider", "--basetemp", tmp_path / "inner"
    done = python("-m", "pytest", *options, *chosen, env=sanitized)
    assert done.returncode == 0, done.stdout
