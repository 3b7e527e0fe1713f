"""A chat endpoint on loopback that does what a test scripts, faults included."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def completion(text, tokens=None, usage=30, finish="stop", **message):
    logprobs = tokens and {"content": [{"token": token, "logprob": value} for token, value in tokens]}
    choice = {
        "message": {"role": "assistant", "content": text, **message},
        "logprobs": logprobs,
        "finish_reason": finish,
    }
    return respond(200, {"choices": [choice], "usage": usage and {"total_tokens": usage}})


def tool_call(name, arguments, **options):
    function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
    calls = [{"id": "1", "type": "function", "function": function}]
    return completion(None, finish="tool_calls", tool_calls=calls, **options)


def stream(*parts, finish="stop", usage=30):
    """Each part is a token, a delta, the bytes to send, or a function to call before going on."""

    def event(value):
        return f"data: {json.dumps(value)}\n\n".encode()

    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return event(
            {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}
        )

    def step(handler):
        handler.send_response(200)
        handler.send_header("Content-Type", "text/event-stream")
        handler.end_headers()
        for part in parts:
            if callable(part):
                part()
            elif isinstance(part, bytes):
                handler.wfile.write(part)
            else:
                handler.wfile.write(chunk(part if isinstance(part, dict) else {"content": part}))
        if finish:
            counts = {"prompt_tokens": usage - 1, "completion_tokens": 1, "total_tokens": usage}
            handler.wfile.write(
                chunk({}, finish) + event({"choices": [], "usage": counts}) + b"data: [DONE]\n\n"
            )

    return step


def refusal(status, message="no", headers=None):
    return respond(status, {"error": {"message": message}}, headers)


def respond(status, body, headers=None):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()

    def step(handler):
        begin(handler, status, len(data), headers)
        handler.wfile.write(data)

    return step


def begin(handler, status, length, headers=None):
    handler.send_response(status)
    for name, value in {
        "Content-Type": "application/json",
        "Content-Length": length,
        **(headers or {}),
    }.items():
        handler.send_header(name, str(value))
    handler.end_headers()


def hang_up(handler):
    handler.connection.close()


def break_off(handler):
    begin(handler, 200, 1000)
    handler.wfile.write(b'{"choices": [')


def trickle(handler):
    begin(handler, 200, 1_000_000)
    while not handler.server.closing.wait(0.05):
        handler.wfile.write(b" ")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        script = self.server.script
        self.server.requests.append(
            SimpleNamespace(path=self.path, headers=self.headers, body=body, time=time.monotonic())
        )
        with suppress(OSError):
            (script.pop(0) if len(script) > 1 else script[0])(self)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


class ChatServer(ThreadingHTTPServer):
    """Each request takes the next step of `script`, and the last step repeats."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.requests = [completion("aye\nConfidence: 0.9")], []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()
