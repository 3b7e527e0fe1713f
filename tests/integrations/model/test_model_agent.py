"""[models.NAME] on a real bus."""

import subprocess
from importlib.util import find_spec

import psutil
import pytest

from cns_bridge import BounceError, SettingsError
from cns_bridge.runtime.settings import settings_of
from tests.integrations.model.chat_server import completion, refusal, trickle
from tests.support import PATIENCE, until

KEY = "sk-made-up-for-tests-0123456789"

needs_openai = pytest.mark.skipif(not find_spec("openai"), reason="the model extra is not installed")


def declare(bus, server):
    bus.configure(f'[models.tiny]\nurl = "{server.url}"\nmodel = "t1"\nkey_env = "TINY_KEY"\nmax_tokens = 50')
    bus.env |= {"TINY_KEY": KEY, "OPENAI_LOG": "debug"}
    return bus


@needs_openai
def test_a_model_answers_within_the_limits_of_a_question(bus, server):
    human = declare(bus, server).start("transport", "poller").connect("human")
    human.send("response", message="thanks", destination_id="tiny")
    assert bus.cns("ask", "tiny", "ready?").stdout == "aye\n"
    (request,) = server.requests
    assert (request.path, request.body["model"], request.body["max_tokens"]) == (
        "/v1/chat/completions",
        "t1",
        50,
    )

    server.script = [completion("Halt.\nAction: stop\nConfidence: 0.8", usage=77)]
    data = human.ask(
        "tiny", "rocks?", data={"actions": ["stop"], "max_tokens": 9}, timeout=PATIENCE
    ).body.data
    assert (data["action"], data["confidence"], data["tokens_used"]) == ("stop", 0.8, 77)
    assert server.requests[1].body["max_tokens"] == 9
    assert "stop" in server.requests[1].body["messages"][0]["content"]
    assert "action" not in human.ask("tiny", "rocks?", data={"max_tokens": 999}, timeout=PATIENCE).body.data
    assert server.requests[2].body["max_tokens"] == 50

    with pytest.raises(BounceError, match=r"data\.max_tokens"):
        human.ask("tiny", "rocks?", data={"max_tokens": "many"}, timeout=PATIENCE)
    until(lambda: bus.metric("poller", 'cns_model_calls_total{outcome="failed"}') == 1)


@needs_openai
def test_a_key_that_the_server_echoes_is_written_nowhere(bus, server, tmp_path):
    server.script = [refusal(401, f"bad key {KEY}", {"X-Echo": KEY}), completion(f"your key is {KEY}")]
    with (tmp_path / "stderr").open("wb") as stderr:
        declare(bus, server).start("transport", "poller", stderr=stderr)
    assert "bad key [key]; check TINY_KEY" in bus.cns("ask", "tiny", "ready?", code=1).stderr
    assert bus.cns("ask", "tiny", "ready?").stdout == "your key is [key]\n"
    bus.stop("poller")
    bus.stop("transport")
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


@needs_openai
def test_a_question_in_progress_survives_a_stop(bus, server):
    server.script = [trickle, completion("aye")]
    human = declare(bus, server).start("transport", "poller").connect("human")
    human.send(message="ready?", destination_id="tiny")
    until(lambda: server.requests)
    bus.stop("poller")
    bus.start("poller")
    assert human.receive(PATIENCE).body.message == "aye"


@needs_openai
def test_a_question_climbs_to_the_model(bus, server):
    declare(bus, server).configure('[tiers.small]\nagent = "tiny"\ntimeout = 60')
    bus.start("transport", "poller", "escalator")
    reply = bus.json("ask", "hermes", "ready?", "--timeout", PATIENCE)["body"]
    assert reply["message"] == "aye"
    assert (reply["data"]["resolved_by"], reply["data"]["tokens_used"]) == ("small_lm", 30)


def test_without_a_model_the_client_is_not_loaded(bus):
    poller = psutil.Process(bus.start("poller").running["poller"].pid)
    assert not [one.path for one in poller.memory_maps() if "pydantic" in one.path or "jiter" in one.path]


def test_a_missing_extra_is_named(bus, server):
    program = "import sys; sys.modules['openai'] = None; from cns_bridge.cli import main; main()"
    poller = declare(bus, server).python(program, "run", "poller", stderr=subprocess.PIPE, text=True)
    said = poller.communicate(timeout=PATIENCE)[1]
    assert poller.returncode == 1
    assert "pip install 'cns-bridge[model]'" in said
    assert "Traceback" not in said


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('url = "localhost:11434"', "http or https"),
        (f'url = "http://me:{KEY}@localhost/v1"', "no password"),
        (f'url = "http://localhost/v1"\nkey_env = "{KEY}"', "not the key itself"),
    ],
)
def test_bad_settings_are_refused_without_repeating_a_key(bus, lines, cause):
    bus.configure(f'[models.tiny]\nmodel = "t1"\n{lines}')
    with pytest.raises(SettingsError, match=cause) as caught:
        settings_of(bus.home)
    assert KEY not in str(caught.value)
