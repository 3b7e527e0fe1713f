"""A model that the test plays: each request waits until the test answers it, so nothing depends on timing."""

import json
import select
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue

from tests.integrations.coding.real.protocols import PROTOCOLS, Gemini

SIDE_ANSWER = "A summary of the work so far."


def _strings(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif isinstance(value, str):
        yield value


class Request:
    """`text` is all that the model is shown, and `news` is what follows its own last words or call."""

    def __init__(self, protocol, body, connection):
        self._connection = connection
        self.protocol, self.body, self.at = protocol, body, time.perf_counter()
        history = body[protocol.history]
        last = max((at for at, entry in enumerate(history) if protocol.is_the_models(entry)), default=-1)
        self.text = "\n".join(_strings({**body, "tools": None}))
        self.news = "\n".join(_strings(history[last + 1 :]))
        self.answer = SimpleQueue()

    def is_abandoned(self):
        """Whether the client has hung up unanswered. The request was read whole, so only that is left to read."""
        return bool(select.select([self._connection], [], [], 0)[0])

    def say(self, text="Done."):
        self.answer.put((200, self.protocol.text(text)))

    def call(self, *call):
        self.answer.put((200, self.protocol.call(*call)))

    def refuse(self):
        error = {"type": "invalid_request_error", "message": "scripted refusal", "code": 400}
        self.answer.put((400, json.dumps({"type": "error", "error": error})))


class Model(ThreadingHTTPServer):
    """Requests without tools, such as those for titles and summaries, are answered at once."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pending, self.requests = [], []
        self.refusing = False  # while set, every request gets HTTP 400
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def take(self, having=""):
        """The oldest request not yet taken whose news hold `having`, or None."""
        for request in list(self.pending):
            if having in request.news:
                self.pending.remove(request)
                return request
        return None

    def close(self):
        for request in self.requests:
            request.refuse()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        protocol = next((one for one in PROTOCOLS if path.endswith(one.path)), None)
        if path.endswith(":generateContent"):
            self._send(200, json.dumps(Gemini().whole({"text": SIDE_ANSWER})), "application/json")
        elif protocol is None:
            self._send(404, "{}", "application/json")
        else:
            request = Request(protocol, body, self.connection)
            if self.server.refusing:
                request.refuse()
            elif body.get("tools"):
                self.server.requests.append(request)
                self.server.pending.append(request)
            else:
                request.say(SIDE_ANSWER)
            status, text = request.answer.get()
            self._send(status, text, "text/event-stream" if status == 200 else "application/json")

    def _send(self, status, text, kind):
        with suppress(ConnectionError):  # the turn was interrupted
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *ignored):
        pass
