"""The four model APIs, as far as a client needs them: what a request says, and how to answer it.

An answer is a text, or a call: the tool's name, its arguments and, for Codex, its namespace.
"""

import json
from itertools import count

_ids = count(1)


def _named(*events):
    return "".join(f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n" for kind, data in events)


def _unnamed(*events):
    return "".join(f"data: {json.dumps(data)}\n\n" for data in events)


class Anthropic:
    path, history = "/v1/messages", "messages"

    def is_the_models(self, entry):
        return entry["role"] == "assistant"

    def text(self, text):
        return self._stream({"type": "text", "text": ""}, {"type": "text_delta", "text": text}, "end_turn")

    def call(self, name, arguments):
        block = {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": {}}
        return self._stream(
            block, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use"
        )

    def _stream(self, block, delta, reason):
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "model": "mock"}
        return _named(
            ("message_start", {"message": {**message, "content": [], "usage": usage}}),
            ("content_block_start", {"index": 0, "content_block": block}),
            ("content_block_delta", {"index": 0, "delta": delta}),
            ("content_block_stop", {"index": 0}),
            ("message_delta", {"delta": {"stop_reason": reason}, "usage": usage}),
            ("message_stop", {}),
        )


class Responses:
    path, history = "/v1/responses", "input"

    def is_the_models(self, entry):
        return entry.get("role") == "assistant" or entry.get("type") == "function_call"

    def text(self, text):
        content = [{"type": "output_text", "text": text}]
        return self._stream(
            {"type": "message", "role": "assistant", "id": f"m{next(_ids)}", "content": content}
        )

    def call(self, name, arguments, namespace=None):
        item = {"type": "function_call", "call_id": f"c{next(_ids)}", "name": name}
        return self._stream(
            {**item, "arguments": json.dumps(arguments), **({"namespace": namespace} if namespace else {})}
        )

    def _stream(self, item):
        response = {"response": {"id": f"r{next(_ids)}"}}
        return _named(
            ("response.created", response),
            ("response.output_item.done", {"item": item}),
            ("response.completed", response),
        )


class Gemini:
    path, history = ":streamGenerateContent", "contents"

    def is_the_models(self, entry):
        return entry.get("role") == "model"

    def text(self, text):
        return _unnamed(self.whole({"text": text}))

    def call(self, name, arguments):
        return _unnamed(self.whole({"functionCall": {"name": name, "args": arguments}}))

    def whole(self, part):
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return {
            "candidates": [candidate],
            "usageMetadata": {"promptTokenCount": 50_000, "totalTokenCount": 50_002},
        }


class Chat:
    path, history = "/v1/chat/completions", "messages"

    def is_the_models(self, entry):
        return entry["role"] == "assistant"

    def text(self, text):
        return self._stream({"content": text}, "stop")

    def call(self, name, arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": f"t{next(_ids)}", "type": "function", "function": function}
        return self._stream({"tool_calls": [call]}, "tool_calls")

    def _stream(self, delta, reason):
        choices = {"delta": {"role": "assistant", **delta}}, {"delta": {}, "finish_reason": reason}
        chunks = ({"id": "c1", "choices": [{"index": 0, **choice}]} for choice in choices)
        return _unnamed(*chunks) + "data: [DONE]\n\n"


PROTOCOLS = Anthropic(), Responses(), Gemini(), Chat()
