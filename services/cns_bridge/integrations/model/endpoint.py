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
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any
from urllib.parse import quote, urlsplit

import openai

from cns_bridge.integrations.model.answers import Completion
from cns_bridge.protocol.ids import to_datetime
from cns_bridge.protocol.text import one_line
from cns_bridge.runtime.settings.models import ModelSettings
from cns_bridge.runtime.workers.threads import WorkFailed

log = logging.getLogger(__name__)

MAX_RESPONSE_BYTES = 16 << 20
_LONGEST_HOLD = 3600.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 8.0
_KEY_FRAGMENT = 8
_NEVER_BY_PROXY = ("localhost", "127.0.0.1", "::1")
_HIDDEN = "[key]"
_KEPT_HEADERS = frozenset(
    ("host", "accept", "accept-encoding", "content-type", "content-length", "user-agent")
) | {"x-stainless-raw-response"}  # the client reads this one back from its own request


class _Transient(Exception):
    """A failure that another attempt may not meet."""


class Endpoint:
    """To be used from one event loop."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._url = settings.url.rstrip("/").removesuffix("/chat/completions")
        self._key = os.environ.get(settings.key_env, "").strip() if settings.key_env else ""
        self._fault = _fault_of_key(settings.key_env, self._key)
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
        if self._fault:
            log.warning("%s", self._fault)
        self._client = openai.AsyncOpenAI(
            api_key="replaced", base_url=self._url, max_retries=0, timeout=None, http_client=http
        )
        self._logprobs = True
        self._limit_name = "max_tokens"
        self._held_until = 0.0

    async def complete(self, system: str, question: str, max_tokens: int) -> Completion:
        if self._fault:
            raise WorkFailed(self._fault)
        settings = self._settings
        question = question.encode(errors="replace").decode()
        messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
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
                    return self._read(await self._negotiate(messages, max_tokens), len(system + question))
            except TimeoutError:
                raise self._failure(f"did not answer within {settings.timeout:g} s") from None
            except _Transient as error:
                problem = str(error)
            pause = min(_LONGEST_PAUSE, _FIRST_PAUSE * 2**attempt) * random.uniform(0.75, 1)
        raise self._failure(f"{problem} (attempts: {settings.retries + 1})")

    async def close(self) -> None:
        await self._client.close()

    async def _negotiate(self, messages: list[dict[str, str]], max_tokens: int) -> bytes:
        """Asks again without a parameter that the server refuses, and remembers what worked."""
        logprobs, limit_name = self._logprobs, self._limit_name
        while True:
            options = {
                "messages": messages,
                limit_name: max_tokens,
                **({"logprobs": True} if logprobs else {}),
            }
            try:
                body = await self._post(options)
            except openai.APIStatusError as error:
                status, said = error.status_code, error.response.text
                if limit_name == "max_tokens" and status == 400 and "max_completion_tokens" in said:
                    limit_name = "max_completion_tokens"
                elif logprobs and (status in (400, 422) or (status != 429 and "logprob" in said.lower())):
                    logprobs = False
                else:
                    raise self._refusal(status, said, error.response.headers) from None
            else:
                self._logprobs, self._limit_name = logprobs, limit_name
                return body

    async def _post(self, options: dict[str, Any]) -> bytes:
        body = bytearray()
        create = self._client.chat.completions.with_streaming_response.create
        try:
            async with create(model=self._settings.model, **options) as response:
                async for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_RESPONSE_BYTES:
                        raise self._failure(f"sent more than {MAX_RESPONSE_BYTES:,} bytes")
        except (openai.APIStatusError, WorkFailed):
            raise
        except Exception as error:  # a fault in mid-body arrives as the HTTP library's own
            cause = error.__cause__ or error
            raise _Transient(f"could not be reached: {self._quoted(str(cause) or repr(cause))}") from None
        return bytes(body)

    async def _set_headers(self, request: Any) -> None:
        for name in set(request.headers) - _KEPT_HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    def _refusal(self, status: int, said: str, headers: Mapping[str, str]) -> Exception:
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            error = json.loads(said)["error"]
            said = str(error if isinstance(error, str) else error["message"])
        problem = f"answered {status}: {self._quoted(said)}"
        if status in (408, 409, 429) or status >= 500:
            hold = min(_LONGEST_HOLD, retry_after(headers, time.time()))
            self._held_until = max(self._held_until, time.monotonic() + hold)
            return _Transient(problem)
        if status in (401, 403):
            return self._failure(f"{problem}; check {self._settings.key_env or 'whether it needs key_env'}")
        return self._failure(problem + ("; check url and model" if status == 404 or status < 400 else ""))

    def _read(self, body: bytes, prompt_length: int) -> Completion:
        try:
            value = json.loads(body)
            choice = value["choices"][0]
            text = choice["message"].get("content") or ""
            if isinstance(text, list):
                text = "".join(part.get("text", "") for part in text)
            text = text.encode(errors="replace").decode()
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise _Transient(f"sent no chat completion: {self._quoted(repr(body[:2000])[2:-1])}") from None
        if len(self._key) >= _KEY_FRAGMENT:  # a shorter one is a placeholder, and may be an ordinary word
            text = text.replace(self._key, _HIDDEN)
        used = _usage(value.get("usage"))
        estimate = math.ceil((prompt_length + len(text)) / 4)
        return Completion(
            text, _tokens(choice), used or estimate, not used, choice.get("finish_reason") == "length"
        )

    def _quoted(self, text: str) -> str:
        return one_line(without_key(text[:2000], self._key), 300)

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
        return max(0.0, to_datetime(parsedate_to_datetime(headers["retry-after"])).timestamp() - now)
    return 0.0


def _fault_of_key(variable: str | None, key: str) -> str | None:
    if variable and not key:
        return f"the environment variable {variable} is not set; set it, and restart the bus"
    if not (key.isascii() and key.isprintable()):
        return f"the environment variable {variable} holds characters that no key has"
    return None


def _usage(usage: object) -> int:
    if not isinstance(usage, dict):
        return 0
    counts = {name: count for name, count in usage.items() if type(count) is int and 0 < count < 1 << 40}
    return counts.get("total_tokens") or counts.get("prompt_tokens", 0) + counts.get("completion_tokens", 0)


def _tokens(choice: dict[str, Any]) -> list[tuple[str, float]]:
    try:
        tokens = [
            (str(item.get("token", "")), float(item["logprob"])) for item in choice["logprobs"]["content"]
        ]
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        return []
    return [] if any(math.isnan(logprob) or logprob == math.inf for _, logprob in tokens) else tokens
