"""Retries, deadlines and the key, against a server that misbehaves."""

import asyncio
import json
import time
from math import inf
from urllib.parse import quote

import pytest

pytest.importorskip("openai")

from cns_bridge.errors import WorkFailed
from cns_bridge.integrations.model.endpoint import MAX_RESPONSE_BYTES, Endpoint, retry_after, without_key
from cns_bridge.integrations.model.probe import probe_all
from cns_bridge.integrations.model.prompt import Prompt
from cns_bridge.runtime.settings.models import ModelSettings
from tests.integrations.model.chat_server import (
    ChatServer,
    break_off,
    completion,
    hang_up,
    refusal,
    respond,
    trickle,
)

KEY = 'sk-made/up+for"tests-0123456789'
GOOD = completion("aye")
PROMPT = Prompt([{"role": "system", "content": "be brief"}, {"role": "user", "content": "ready?"}])
WITH_TOOLS = Prompt(PROMPT.messages, [{"type": "function", "function": {"name": "stop"}}])
OPTIONAL = {"logprobs", "temperature", "tools"}


def outcomes(server, count=1, prompt=PROMPT, expires=inf, **settings):
    """The completion, or the reason for the failure, of each of `count` questions to one endpoint."""

    async def ask():
        endpoint, results = Endpoint(ModelSettings(server.url, "tiny", **settings)), []
        for _ in range(count):
            try:
                results.append(await endpoint.complete(prompt, 10, expires))
            except WorkFailed as error:
                results.append(str(error))
        await endpoint.close()
        return results

    return asyncio.run(ask())


@pytest.mark.parametrize(
    "fault", [refusal(503), hang_up, break_off, respond(200, b"<html>"), respond(200, {})]
)
def test_a_passing_fault_is_retried(server, fault):
    server.script = [fault, GOOD]
    assert outcomes(server)[0].text == "aye"
    assert len(server.requests) == 2


def test_retries_are_bounded(server):
    server.script = [refusal(500, "out of memory")]
    assert "500: out of memory (attempts: 2)" in outcomes(server, retries=1)[0]
    assert len(server.requests) == 2


def test_a_lasting_fault_is_not_retried(server):
    server.script = [refusal(404, "no such model")]
    assert "no such model; check url and model" in outcomes(server)[0]
    assert len(server.requests) == 1


def test_retry_after_is_waited_out(server):
    server.script = [refusal(429, headers={"Retry-After": 1}), GOOD]
    assert outcomes(server)[0].text == "aye"
    assert server.requests[1].time - server.requests[0].time >= 1


def test_a_wait_past_the_timeout_fails_at_once_and_holds_for_later_questions(server):
    server.script = [refusal(429, headers={"Retry-After": 900}), GOOD]
    assert all("asks for a wait of" in reason for reason in outcomes(server, 2))
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("7", 7), ("Thu, 01 Jan 1970 00:01:40 GMT", 90), ("soon", 0), ("-3", 0), ("nan", 0)],
)
def test_retry_after_is_a_number_or_a_date(value, seconds):
    assert retry_after({"retry-after": value}, now=10) == seconds


def test_the_timeout_ends_an_answer_that_trickles(server):
    server.script = [trickle]
    assert "did not answer within 0.5 s" in outcomes(server, timeout=0.5)[0]


def test_an_oversized_answer_is_refused(server):
    server.script = [respond(200, b" " * (MAX_RESPONSE_BYTES + 1))]
    assert "sent more than" in outcomes(server)[0]


@pytest.mark.parametrize(
    ("option", "no"),
    [
        ("logprobs", refusal(403, "logprobs are not allowed")),
        ("logprobs", respond(400, [{"error": {"message": 'Unknown name "logprobs": Cannot find field.'}}])),
        ("tools", refusal(400, "library/tiny:latest does not support tools")),
        ("tools", refusal(500, "tools param requires --jinja flag")),
    ],
)
def test_a_clearly_refused_option_is_logged_and_not_sent_again(server, caplog, option, no):
    server.script = [no, GOOD]
    assert [one.text for one in outcomes(server, 2, WITH_TOOLS, retries=0)] == ["aye", "aye"]
    assert [OPTIONAL - request.body.keys() for request in server.requests] == [set(), {option}, {option}]
    assert f"refuses {option}" in caplog.text


@pytest.mark.parametrize(
    "fault",
    [
        refusal(500, "error parsing tool call: raw='that is not supported', err=invalid character"),
        refusal(503, "the tool runner is restarting"),
        refusal(400, "tool_use_failed"),
        refusal(400, "bad request"),
    ],
)
def test_a_passing_fault_switches_no_option_off(server, fault):
    server.script = [fault, GOOD]
    assert [one.text for one in outcomes(server, 2, WITH_TOOLS)] == ["aye", "aye"]
    assert server.requests[-1].body.keys() >= OPTIONAL


@pytest.mark.parametrize(
    "error",
    [
        {"message": "Quota exceeded.", "details": [{"@type": "google.rpc.RetryInfo", "retryDelay": "900s"}]},
        {"message": "Quota exceeded. Please retry in 899.52s."},
        {"message": "Quota exceeded. Please try again in 14m59.5s."},
        {"message": "Quota exceeded. Retry after 900 seconds."},
    ],
)
def test_a_wait_in_the_body_is_kept_to(server, error):
    server.script = [respond(429, [{"error": error}]), GOOD]
    (said,) = outcomes(server)
    assert "asks for a wait of" in said and "429: Quota exceeded." in said and len(server.requests) == 1


@pytest.mark.parametrize("ending", ["length", "MAX_TOKENS", "model_length"])
def test_a_limit_by_any_name_marks_the_answer_as_cut_short(server, ending):
    server.script = [completion("Half an", finish=ending)]
    assert outcomes(server)[0].truncated


@pytest.mark.parametrize("names_it", [True, False])
@pytest.mark.parametrize("refused", [{"temperature"}, {"tools"}, {"temperature", "logprobs"}])
def test_only_what_the_server_refuses_is_dropped(server, refused, names_it):
    def judge(handler):
        bad = sorted(refused & server.requests[-1].body.keys())
        (refusal(400, f"{bad[0]} is not supported" if names_it else "bad request") if bad else GOOD)(handler)

    server.script = [judge]
    assert [one.text for one in outcomes(server, 2, WITH_TOOLS, retries=0)] == ["aye", "aye"]
    assert server.requests[0].body["temperature"] == 0.2
    left_out = [OPTIONAL - request.body.keys() for request in server.requests]
    assert left_out[left_out.index(refused) + 1 :] == ([refused] if names_it else [set(), refused])


def test_extra_fields_headers_and_query_are_sent_and_a_headers_value_is_not_repeated(server, monkeypatch):
    monkeypatch.setenv("TINY_KEY", KEY)
    server.script = [refusal(401, "unknown team-of-the-boat")]
    (said,) = outcomes(
        server,
        key_env="TINY_KEY",
        key_header="api-key",
        temperature=0.0,
        extra_body={"reasoning": {"effort": "low"}},
        extra_headers={"X-Team": "team-of-the-boat"},
        extra_query={"api-version": "2024-10-21"},
    )
    (request,) = server.requests
    assert request.path == "/v1/chat/completions?api-version=2024-10-21"
    assert (request.body["reasoning"], request.body["temperature"]) == ({"effort": "low"}, 0)
    assert request.body["messages"] == PROMPT.messages
    sent = [request.headers[name] for name in ("api-key", "x-team", "authorization")]
    assert sent == [KEY, "team-of-the-boat", None]
    assert "unknown [key]" in said


def test_no_request_begins_once_the_question_has_expired(server):
    assert "expired" in outcomes(server, expires=time.time())[0]
    assert not server.requests
    server.script = [refusal(429, headers={"Retry-After": 1}), GOOD]
    assert "expired" in outcomes(server, expires=time.time() + 1)[0]
    assert len(server.requests) <= 1


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        (completion("Half an", finish="content_filter"), "content filter"),
        (completion("Half an", finish="content_filter: PROHIBITED_CONTENT"), "prohibited_content"),
        (completion("Half an", finish="RECITATION"), "content filter"),
        (completion("Half an", finish="MALFORMED_FUNCTION_CALL"), "with an error"),
        (completion("Half an", finish="ERROR"), "finish_reason error"),
        (respond(200, {"choices": [{"finish_reason": "content_filter"}]}), "content filter"),
        (completion(None, refusal="I cannot help"), "I cannot help"),
        (completion("aye", finish="eos"), ""),
    ],
)
def test_an_ending_that_spoils_the_answer_is_a_fault_and_is_charged(server, step, fault):
    server.script = [step]
    (got,) = outcomes(server)
    assert fault in got.fault and bool(fault) == bool(got.fault)
    assert got.tokens_used and len(server.requests) == 1


@pytest.mark.parametrize(
    ("step", "status", "said"),
    [
        (respond(200, {"data": [{"id": "tiny:latest"}]}), "ok", "has tiny"),
        (respond(200, {"data": [{"id": "other"}]}), "warning", "it has other"),
        (refusal(404), "warning", "no list of models"),
        (refusal(401), "fault", "key_env"),
        (refusal(502), "fault", "502"),
        (hang_up, "fault", "could not be reached"),
    ],
)
def test_a_probe_asks_only_for_the_list_of_models(server, step, status, said):
    server.script = [step]
    found = probe_all({"tiny": ModelSettings(server.url, "tiny", extra_query={"v": "1"})})["tiny"]
    assert found[0] == status and said in found[1]
    assert [request.path for request in server.requests] == ["/v1/models?v=1"]


def test_a_bad_question_does_not_turn_logprobs_off(server):
    server.script = [refusal(400, "too long"), refusal(400, "too long"), GOOD]
    assert "too long" in outcomes(server, 2)[0]
    assert server.requests[-1].body["logprobs"]


def test_the_newer_name_for_max_tokens_is_used_when_asked_for(server):
    server.script = [refusal(400, "use max_completion_tokens"), GOOD]
    outcomes(server)
    assert server.requests[1].body["max_completion_tokens"] == 10
    assert "max_tokens" not in server.requests[1].body


def test_usage_is_estimated_only_when_the_server_gives_none(server):
    server.script = [completion("aye", usage=41), completion("aye", usage=None)]
    real, guessed = outcomes(server, 2)
    assert (real.tokens_used, real.tokens_estimated) == (41, False)
    assert (guessed.tokens_used, guessed.tokens_estimated) == (7, True)


def test_only_the_declared_key_is_sent(server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "elsewhere")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer elsewhere\nX-Api-Key: elsewhere")
    monkeypatch.setenv("TINY_KEY", KEY + "\n")
    outcomes(server)
    outcomes(server, key_env="TINY_KEY")
    assert [request.headers["Authorization"] for request in server.requests] == [None, f"Bearer {KEY}"]
    assert not any("elsewhere" in str(request.headers) for request in server.requests)


def test_neither_a_redirect_nor_a_proxy_takes_the_request_elsewhere(server, monkeypatch):
    with ChatServer() as other:
        for name in ("OPENAI_BASE_URL", "http_proxy"):
            monkeypatch.setenv(name, other.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        server.script = [refusal(307, headers={"Location": f"{other.url}/chat/completions"})]
        assert "307" in outcomes(server)[0]
        assert not other.requests


def test_a_missing_key_is_named_and_nothing_is_sent(server, monkeypatch):
    monkeypatch.delenv("TINY_KEY", raising=False)
    assert "TINY_KEY is not set" in outcomes(server, key_env="TINY_KEY")[0]
    assert not server.requests


@pytest.mark.parametrize("echo", [KEY, quote(KEY, safe=""), json.dumps(KEY)[1:-1], KEY[:12]])
def test_an_echoed_key_is_hidden_in_any_form(echo):
    assert without_key(f"bad key {echo}.", KEY) == "bad key [key]."
