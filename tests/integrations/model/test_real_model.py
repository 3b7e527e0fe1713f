"""The adapter against llama.cpp's server, running a small language model on loopback."""

import os
import shutil
import subprocess
from urllib.request import ProxyHandler, build_opener

import pytest

from cns_bridge import BounceError
from tests.integrations.model.smollm import gguf_file
from tests.support import PATIENCE, Bus, free_port, until

pytestmark = [
    pytest.mark.model_server,
    pytest.mark.timeout(900),
    pytest.mark.skipif(
        not os.environ.get("CNS_TEST_MODEL_SERVER"),
        reason="set CNS_TEST_MODEL_SERVER=1, with llama-server on the PATH (see deploy/install-llama)",
    ),
]

KEY = "a-key-for-this-test-only"
QUESTION = "What is the capital of France?"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    program = shutil.which("llama-server")
    assert program, "llama-server is not on the PATH; deploy/install-llama installs it"
    model, log = gguf_file(), tmp_path_factory.mktemp("llama") / "server.log"
    port = free_port()
    options = (
        f"--host 127.0.0.1 --port {port} --threads 1 --ctx-size 1024 --parallel 1 --temp 0 --api-key {KEY}"
    )

    def is_ready():
        assert server.poll() is None, log.read_text()
        try:
            with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/health", timeout=5):
                return True
        except OSError:
            return False

    with (
        log.open("wb") as output,
        subprocess.Popen(
            [program, "--model", model, *options.split()],
            stdout=output,
            stderr=output,
            env={**os.environ, "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"},
        ) as server,
    ):
        try:
            until(is_ready, 3 * PATIENCE, every=0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


@pytest.fixture(scope="module")
def fleet(url, tmp_path_factory):
    with Bus(tmp_path_factory.mktemp("fleet") / "home") as bus:
        yield started(bus, url)


def started(bus, url):
    for name in ("smol", "stranger"):
        bus.configure(
            f'[models.{name}]\nurl = "{url}"\nmodel = "smollm2"\nkey_env = "{name.upper()}_KEY"\n'
            "max_tokens = 32\ntimeout = 150"
        )
    bus.configure(
        f'[models.frugal]\nurl = "{url}"\nmodel = "smollm2"\nkey_env = "SMOL_KEY"\nprompt_tokens = 600\ntimeout = 150'
    )
    bus.configure('[tiers.small]\nagent = "smol"\ntimeout = 150')
    return bus.start("transport", "poller", env={"SMOL_KEY": KEY, "STRANGER_KEY": "not-the-right-key"})


def test_it_answers_with_real_usage_and_log_probabilities(fleet):
    reply = fleet.json("ask", "smol", QUESTION, "--timeout", 180, timeout=200)["body"]
    assert "Paris" in reply["message"]
    assert reply["data"]["confidence_from"] == "logprobs"
    assert 0 < reply["data"]["confidence"] < 1
    assert 30 < reply["data"]["tokens_used"] < 200
    assert not reply["data"]["tokens_estimated"]


def test_it_streams_with_real_usage_and_log_probabilities(fleet):
    job = fleet.connect("human").start("smol", QUESTION)
    pieces, reply = [update.text for update in job.updates(180)], job.result(180)
    assert len(pieces) > 1 and "".join(pieces) == reply.text and "Paris" in reply.text
    assert (reply.data["confidence_from"], reply.data["tokens_estimated"]) == ("logprobs", False)


def test_max_tokens_bounds_the_answer(fleet):
    human = fleet.connect("human")
    short, longer = (
        human.ask(
            "smol", "Tell a long story about a ship.", data={"max_tokens": limit}, timeout=180
        ).body.data
        for limit in (2, 5)
    )
    assert short["truncated"]
    assert longer["tokens_used"] - short["tokens_used"] == 3


def test_it_answers_from_the_data_and_from_an_earlier_turn(fleet):
    human = fleet.connect("human")
    first = human.ask("smol", "What is the boat's name?", data={"boat": "Petrel"}, thread="t", timeout=180)
    assert "Petrel" in first.text
    assert "Petrel" in human.ask("smol", "What is the boat's name?", thread="t", timeout=180).text


@pytest.mark.parametrize(
    "filler", ["The tide is out. ", "0.25, -17, ", "9f86d081884c7d65", "\u6f6e\u2693\U0001f30a"]
)
def test_the_server_counts_no_more_than_the_budget(fleet, filler):
    data = {"log": filler * 5000, "max_tokens": 1, "actions": ["stop"]}
    used = fleet.connect("human").ask("frugal", QUESTION, data=data, timeout=180).data["tokens_used"]
    assert 200 < used <= 601


def test_doctor_finds_the_server(fleet):
    checks = fleet.json("doctor", code=None, env={"SMOL_KEY": KEY})["checks"]
    (smol,) = (one for one in checks if one["detail"].startswith("smol:"))
    assert smol["status"] != "fault" and "smollm2-135m" in smol["detail"]


def test_a_wrong_key_and_an_overlong_question_bounce_with_the_cause(fleet):
    human = fleet.connect("human")
    with pytest.raises(BounceError, match=r"401.*STRANGER_KEY"):
        human.ask("stranger", QUESTION, timeout=180)
    with pytest.raises(BounceError, match=r"400.*context"):
        human.ask("smol", "ahoy there " * 2000, timeout=180)
    after = human.ask("smol", QUESTION, data={"max_tokens": 2}, timeout=180)
    assert after.body.data["confidence_from"] == "logprobs"
