"""One chat endpoint, reached through the `openai` client. Every failure is a WorkFailed that holds no key.

Three habits of that client are overridden:

- It takes keys, an organisation, a project and extra headers from OPENAI_* variables, and sends them to
  whatever address it is given. Here only the declared key leaves, and no redirect is followed.
- Its retries sleep for a Retry-After of up to two minutes whatever the timeout, and the next request knows
  nothing of it. Here the wait is shared by all questions, and one that cannot outlast it fails at once.
- Its timeout is for each read, which a server that trickles never reaches. Here it is for the question.
"""

import asyncio
import json
import logging
import math
import os
import random
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial, reduce
from typing import Any
from urllib.parse import quote, urlsplit

import openai

from cns_bridge.errors import WorkFailed
from cns_bridge.integrations.model.answers import Completion
from cns_bridge.integrations.model.completions import read_completion
from cns_bridge.integrations.model.options import clearly_refused, guesses, less_streaming
from cns_bridge.integrations.model.prompt import Prompt
from cns_bridge.integrations.model.streaming import Draft
from cns_bridge.protocol.text import one_line
from cns_bridge.runtime.settings.models import ModelSettings
from cns_bridge.timing.moments import to_datetime
from cns_bridge.timing.spans import parse_span

log = logging.getLogger(__name__)

MAX_RESPONSE_BYTES = 16 << 20
_MAX_STREAM_BYTES = 8 * MAX_RESPONSE_BYTES  # each token has an event of its own
_STREAMING: dict[str, object] = {"stream": True, "stream_options": {"include_usage": True}}
_LONGEST_HOLD = 3600.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 8.0
_KEY_FRAGMENT = 8
_WAIT = re.compile(
    r'(?:retry_?delay\\?"\s*:\s*\\?"|(?:retry|try again) (?:in|after) )((?:[\d.]+ ?(?:ms|[hms]))+)', re.I
)
_NEVER_BY_PROXY = ("localhost", "127.0.0.1", "::1")
_HIDDEN = "[key]"
_KEPT_HEADERS = frozenset(
    ("host", "accept", "accept-encoding", "content-type", "content-length", "user-agent")
) | {"x-stainless-raw-response"}  # the client reads this one back from its own request


class Expired(WorkFailed):
    """Nobody waits for the answer any more."""


class _Transient(Exception):
    """A failure that another attempt may not meet."""


class Endpoint:
    """To be used from one event loop."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._url = settings.url.rstrip("/").removesuffix("/chat/completions")
        self._key = os.environ.get(settings.key_env, "").strip() if settings.key_env else ""
        self._key_fault = self._fault = _fault_of_key(settings.key_env, self._key)
        self.has_key = bool(self._key) and not self._key_fault
        self._headers = {name.lower(): value for name, value in settings.extra_headers.items()}
        # A shorter one is a placeholder, and may be an ordinary word.
        self._secrets = [one for one in (self._key, *self._headers.values()) if len(one) >= _KEY_FRAGMENT]
        if self.has_key:
            header = settings.key_header.lower()
            self._headers[header] = f"Bearer {self._key}" if header == "authorization" else self._key
        # Their debug lines, which OPENAI_LOG turns on, quote what a server sent.
        for name in ("openai", "httpx", "httpx2", "httpcore", "httpcore2"):
            logging.getLogger(name).setLevel(logging.WARNING)
        make_http = partial(
            openai.DefaultAsyncHttpxClient,
            follow_redirects=False,
            event_hooks={"request": [self._set_headers]},
        )
        try:
            http = make_http(trust_env=urlsplit(self._url).hostname not in _NEVER_BY_PROXY)
        except Exception as error:  # the HTTP library's own, whose text may hold the proxy's password
            http = make_http(trust_env=False)  # never used: no question may go around the proxy
            self._fault = (
                f"{self._url} cannot be asked with the proxy or certificate settings in the environment "
                f"({type(error).__name__}); a proxy must be http://, https://, or socks5:// with socksio installed"
            )
        self._client = openai.AsyncOpenAI(
            api_key="replaced",
            base_url=self._url,
            max_retries=0,
            timeout=None,
            http_client=http,
            default_query=settings.extra_query,
        )
        self._refused: set[str] = set()
        self._good_guess: frozenset[str] = frozenset()  # what the last question had to do without
        self._limit_name = "max_tokens"
        self._held_until = 0.0

    @property
    def fault(self) -> str | None:
        """Why no question can be sent."""
        return self._fault

    async def complete(
        self, prompt: Prompt, max_tokens: int, expires: float = math.inf, draft: Draft | None = None
    ) -> Completion:
        """No request begins after `expires`, in epoch seconds. One that has begun is paid for, so it runs on.

        With `draft`, the server is asked to stream, and the text grows there.
        """
        if self._fault:
            raise WorkFailed(self._fault)
        settings = self._settings
        deadline = time.monotonic() + settings.timeout
        pause, problem = 0.0, "refused an earlier question"
        for attempt in range(settings.retries + 1):
            now = time.monotonic()
            if self._held_until >= deadline:
                wait = math.ceil(self._held_until - now)
                raise self._failure(f"asks for a wait of {wait} s, which is past the timeout; it {problem}")
            if now + pause >= deadline:
                raise self._failure(problem)
            try:
                async with asyncio.timeout(deadline - now):
                    await asyncio.sleep(max(pause, self._held_until - now))
                    return self._read(await self._negotiate(prompt, max_tokens, expires, draft), prompt)
            except TimeoutError:
                raise self._failure(f"did not answer within {settings.timeout:g} s") from None
            except _Transient as error:
                problem = str(error)
            if draft:
                draft.begin()
            pause = min(_LONGEST_PAUSE, _FIRST_PAUSE * 2**attempt) * random.uniform(0.75, 1)
        raise self._failure(f"{problem} (attempts: {settings.retries + 1})")

    async def models(self, timeout: float) -> tuple[int, list[str] | None]:
        """The status of a request for the server's models, and their names if it gave any."""
        if self._fault and self._fault != self._key_fault:
            raise WorkFailed(self._fault)
        try:
            async with asyncio.timeout(timeout):
                body = await self._fetch(self._client.models.with_streaming_response.list())
        except openai.APIStatusError as error:
            return error.status_code, None
        except TimeoutError:
            raise self._failure(f"did not answer within {timeout:g} s") from None
        except _Transient as error:
            raise self._failure(str(error)) from None
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            return 200, [self._quoted(model["id"]) for model in json.loads(body)["data"] or ()]
        return 200, None

    def safe_to_show(self, unfinished: str) -> str:
        """As an answer is given, and less any ending that may turn out to begin the key."""
        text = self._hidden(unfinished.encode(errors="replace").decode())
        sizes = range(len(self._key), 0, -1) if self._key in self._secrets else ()
        return next((text[:-size] for size in sizes if text.endswith(self._key[:size])), text)

    async def close(self) -> None:
        await self._client.close()

    async def _negotiate(self, prompt: Prompt, max_tokens: int, expires: float, draft: Draft | None) -> bytes:
        """Asks again without a parameter that the server refuses. Only a clear refusal outlasts the question."""
        settings, create = self._settings, self._client.chat.completions.with_streaming_response.create
        optional = {"logprobs": True, "temperature": settings.temperature, "tools": prompt.tools}
        guess, limit_name = frozenset[str](), self._limit_name
        tried = {guess}
        streaming = _STREAMING if draft else {}
        while True:
            if time.time() >= expires:
                raise Expired("the question expired while it waited, so it was not sent")
            offered = [name for name in optional if name not in self._refused and optional[name] != []]
            sent = [name for name in offered if name not in guess]
            # As extra_body, which the client does not walk through: that costs more than the whole prompt.
            fields = {name: optional[name] for name in sent}
            fields |= {
                "messages": prompt.messages,
                limit_name: max_tokens,
                **streaming,
                **settings.extra_body,
            }
            try:
                body = await self._fetch(create(model=settings.model, messages=[], extra_body=fields), draft)
            except openai.APIStatusError as error:
                status, said = error.status_code, error.response.text
                if limit_name == "max_tokens" and status == 400 and "max_completion_tokens" in said:
                    limit_name = "max_completion_tokens"
                elif status != 429 and (less := less_streaming(streaming, said)) is not None:
                    streaming = less
                elif refused := clearly_refused(sent, status, said):
                    self._refused.add(refused)
                    log.warning(
                        "%s refuses %s, which is not sent again: %s", self._url, refused, self._said(said)
                    )
                elif untried := [one for one in guesses(offered, status, said) if one not in tried]:
                    guess = self._good_guess if self._good_guess in untried else untried[0]
                    tried.add(guess)
                elif streaming and guess:
                    streaming, guess = {}, frozenset()
                    tried = {guess}
                else:
                    raise self._refusal(status, said, error.response.headers) from None
            else:
                if guess and guess != self._good_guess:
                    log.warning("%s took a question only without %s", self._url, " and ".join(sorted(guess)))
                self._good_guess, self._limit_name = guess, limit_name
                return body

    async def _fetch(self, request: Any, draft: Draft | None = None) -> bytes:
        body = bytearray()
        try:
            async with request as response:
                if draft and "event-stream" in response.headers.get("content-type", ""):
                    return await self._gather(response, draft)
                async for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_RESPONSE_BYTES:
                        raise self._failure(f"sent more than {MAX_RESPONSE_BYTES:,} bytes")
        except (openai.APIStatusError, WorkFailed, _Transient):
            raise
        except Exception as error:  # a fault in mid-body arrives as the HTTP library's own
            cause = error.__cause__ or error
            raise _Transient(f"could not be reached: {self._quoted(str(cause) or repr(cause))}") from None
        return bytes(body)

    async def _gather(self, response: Any, draft: Draft) -> bytes:
        size = 0
        try:
            async for chunk in response.iter_bytes():
                if (size := size + len(chunk)) > _MAX_STREAM_BYTES:
                    raise self._failure(f"streamed more than {_MAX_STREAM_BYTES:,} bytes")
                draft.add(chunk)
            return draft.body()
        except ValueError as error:
            raise _Transient(f"broke off: {self._said(str(error))}") from None

    async def _set_headers(self, request: Any) -> None:
        for name in set(request.headers) - _KEPT_HEADERS:
            del request.headers[name]
        request.headers.update(self._headers)

    def _said(self, body: str) -> str:
        """The message in an error's body, which Gemini wraps in a list."""
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            value = json.loads(body)
            error = (value[0] if isinstance(value, list) else value)["error"]
            body = str(error if isinstance(error, str) else error["message"])
        return self._quoted(body)

    def _refusal(self, status: int, said: str, headers: Mapping[str, str]) -> Exception:
        problem = f"answered {status}: {self._said(said)}"
        if status in (408, 409, 429) or status >= 500:
            hold = min(_LONGEST_HOLD, retry_after(headers, time.time()) or wait_in(said))
            self._held_until = max(self._held_until, time.monotonic() + hold)
            return _Transient(problem)
        if status in (401, 403):
            return self._failure(f"{problem}; check {self._settings.key_env or 'whether it needs key_env'}")
        return self._failure(problem + ("; check url and model" if status == 404 or status < 400 else ""))

    def _read(self, body: bytes, prompt: Prompt) -> Completion:
        try:
            return read_completion(body, [one["content"] for one in prompt.messages], self._hidden)
        except ValueError:
            raise _Transient(f"sent no chat completion: {self._quoted(repr(body[:2000])[2:-1])}") from None

    def _hidden(self, text: str) -> str:
        """An answer loses only the key: a header's value may be a word that it has every reason to use."""
        return text.replace(self._key, _HIDDEN) if self._key in self._secrets else text

    def _quoted(self, text: str) -> str:
        return one_line(reduce(without_key, (self._key, *self._secrets), text[:2000]), 300)

    def _failure(self, problem: str) -> WorkFailed:
        return WorkFailed(f"{self._url} {problem}")


def without_key(text: str, key: str) -> str:
    """Hides every piece of the key, since a server may echo it escaped, shortened or split."""
    if not key:
        return text
    size = min(_KEY_FRAGMENT, len(key))
    forms = (key, quote(key, safe=""), json.dumps(key)[1:-1])
    pieces = {form[start : start + size] for form in forms for start in range(len(form) - size + 1)}
    kept = list(text)
    for start in range(len(text)):
        if text[start : start + size] in pieces:
            kept[start : start + size] = "\0" * size
    return re.sub("\0+", _HIDDEN, "".join(kept))


def retry_after(headers: Mapping[str, str], now: float) -> float:
    """The seconds that the server asks for, as a number or a date; 0 if it does not say."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, to_datetime(headers["retry-after"]).timestamp() - now)
    return 0.0


def wait_in(body: str) -> float:
    """The seconds that an error's body asks for, in a field or in words; 0 if it does not say."""
    waits = [0.0]
    for span in _WAIT.findall(body[:20_000]):
        with suppress(ValueError):
            waits.append(parse_span(span))
    return max(waits)


def _fault_of_key(variable: str | None, key: str) -> str | None:
    if variable and not key:
        return f"the environment variable {variable} is not set; set it, and restart the bus"
    if not (key.isascii() and key.isprintable()):
        return f"the environment variable {variable} holds characters that no key has"
    return None
