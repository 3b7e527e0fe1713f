"""A model's tokens as a follower gets them."""

import threading

import pytest

from cns_bridge import BounceError
from cns_bridge.integrations.model.answers import Completion, answer_so_far, read_answer
from cns_bridge.runtime.settings.models import ModelSettings
from tests.integrations.model.chat_server import completion, refusal, stream, trickle
from tests.support import PATIENCE, until

pytest.importorskip("openai")

KEY = "sk-made-up-for-tests-0123456789"


@pytest.fixture
def start(shared_bus, server, monkeypatch):
    """Starts a job with a model of the test's own."""
    from cns_bridge.integrations.model.agent import ModelAgent

    monkeypatch.setenv("TINY_KEY", KEY)
    model = ModelAgent(shared_bus.newcomer("model"), ModelSettings(server.url, "t1", "TINY_KEY", PATIENCE))
    model.start()
    asker = shared_bus.newcomer("asker")

    def start(**keywords):
        return asker.start(model.name, "how deep?", **keywords)

    start.plainly = lambda: asker.ask(model.name, "how deep?", timeout=PATIENCE)
    yield start
    model.stop()


def shown(updates):
    return "".join("|" if one.kind == "restart" else one.text for one in updates)


@pytest.mark.parametrize(
    "text",
    [
        "Twelve metres.\nConfidence: 0.9",
        "Twelve metres. **Confidence:** 0.9",
        "  <think>Is it 12?\nYes. </think>\n\nTwelve.\nAction: stop\nSlots: {}\nConfidence: 1\n",
        "[THINK]hm[/THINK]Twelve. Confident people say so.\nAction: lower the anchor, then wait\nDone",
        '{"message": "Twelve.", "confidence": 0.9}',
        '```json\n{"answer": "Twelve.", "confidence": 0.9}\n```',
        "```python\nprint(12)\n```\n- Confidence: 1",
        "<b>Twelve</b>",
    ],
)
def test_only_the_start_of_the_answer_is_ever_shown(text):
    answer = read_answer(Completion(text), {}).text
    starts = [answer_so_far(text[:size]) for size in range(len(text) + 1)]
    assert all(
        later.startswith(earlier) for earlier, later in zip(starts, [*starts[1:], answer], strict=True)
    )
    assert starts[-1] == answer or '{"' in text


def test_a_follower_gets_tokens_as_they_come_and_a_plain_ask_streams_nothing(start, server):
    go = threading.Event()
    thinking = {"reasoning_content": "apart"}, "<thi", "nk>within</think>"
    server.script = [
        stream(
            *thinking,
            b": ping\n\n",
            "Twelve ",
            KEY[:12],
            go.wait,
            KEY[12:],
            " m.\nConf",
            "idence: 0.8",
            usage=77,
        ),
        completion("Twelve."),
    ]
    job = start()
    updates = job.updates(PATIENCE)
    assert next(updates).text == "Twelve"
    go.set()
    assert shown(updates) == " [key] m."
    reply = job.result(PATIENCE)
    assert (reply.text, reply.data["confidence"], reply.data["tokens_used"]) == ("Twelve [key] m.", 0.8, 77)
    assert start.plainly().text == "Twelve."
    assert ["stream" in request.body for request in server.requests] == [True, False]


@pytest.mark.parametrize("ending", [b"", b'data: {"error": {"message": "overloaded"}}\n\n', b"data: {\n\n"])
def test_a_retry_is_marked(start, server, ending):
    go = threading.Event()
    server.script = [stream("Eleven", go.wait, ending, finish=None), stream("Twelve")]
    updates = start().updates(PATIENCE)
    assert next(updates).text == "Eleven"
    go.set()
    assert shown(updates) == "|Twelve"


@pytest.mark.parametrize(
    "parts", [("Okay", ", so how deep"), ("\nThe", " user asks"), ("We need", " a depth")]
)
def test_a_first_answer_that_begins_as_thinking_does_is_held(start, server, parts):
    def pause():
        server.closing.wait(0.1)

    server.script = [stream(parts[0], pause, parts[1], pause, "</think>Twelve")]
    assert shown(start().updates(PATIENCE)) == "Twelve"


def test_a_model_that_did_not_think_is_held_back_no_more(start, server):
    go = threading.Event()
    server.script = [stream("Okay, twelve"), stream("Okay, twelve", go.wait, " metres")]
    assert shown(start().updates(PATIENCE)) == "Okay, twelve"
    assert next(start().updates(PATIENCE)).text == "Okay, twelve"
    go.set()


def test_other_thinking_with_no_opening_mark_is_taken_back_and_from_then_on_held(start, server):
    go = threading.Event()
    server.script = [stream("Depth unknown", go.wait, "</think>Twelve")]
    updates = start().updates(PATIENCE)
    assert next(updates).text == "Depth unknown"
    go.set()
    assert shown(updates) == "|Twelve"
    server.script = [stream("Depth unknown", lambda: server.closing.wait(0.3), "</think>Twelve")]
    assert shown(start().updates(PATIENCE)) == "Twelve"
    server.script = [stream("Depth unknown", finish="length")]
    with pytest.raises(BounceError, match="all its tokens on thinking"):
        start().result(PATIENCE)


def test_a_tool_call_is_put_together(start, server):
    parts = [{"name": "stop", "arguments": ""}, {"arguments": '{"confid'}, {"arguments": 'ence": 0.7}'}]
    server.script = [stream(*({"tool_calls": [{"index": 0, "function": one}]} for one in parts))]
    data = start(data={"actions": ["stop"]}).result(PATIENCE).data
    assert (data["action"], data["confidence"]) == ("stop", 0.7)


@pytest.mark.parametrize(
    ("said", "sent"),
    [("Unknown name stream_options", ["stream"]), ("logprobs is not supported with stream", [])],
)
def test_a_server_that_refuses_to_stream_still_answers(start, server, said, sent):
    server.script = [refusal(400, said), completion("Twelve")]
    assert shown(start().updates(PATIENCE)) == "Twelve"
    body = server.requests[1].body
    assert ([name for name in body if "stream" in name], body["logprobs"]) == (sent, True)


def test_a_filtered_answer_fails_the_job(start, server):
    server.script = [stream("Twelve", finish="content_filter")]
    with pytest.raises(BounceError, match="content filter"):
        start().result(PATIENCE)


def test_the_request_of_a_cancelled_job_is_dropped(start, server):
    dropped = threading.Event()

    def until_dropped(handler):
        try:
            trickle(handler)
        except OSError:
            dropped.set()

    server.script = [until_dropped, completion("Twelve")]
    job = start()
    until(lambda: server.requests)
    assert job.cancel() and dropped.wait(PATIENCE / 2)
    assert (start.plainly().text, len(server.requests)) == ("Twelve", 2)
