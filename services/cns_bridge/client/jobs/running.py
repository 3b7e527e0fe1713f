"""A job as its handler holds it."""

import inspect
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextvars import copy_context
from copy import deepcopy
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar

from cns_bridge.bus.mailbox.held import Claim
from cns_bridge.client.in_hand import IN_HAND
from cns_bridge.client.jobs.steps import Steps, digest_of
from cns_bridge.client.jobs.talk import Talk
from cns_bridge.client.jobs.updates import MAX_PROGRESS, Updates
from cns_bridge.contracts.bounce import MAX_REASON
from cns_bridge.contracts.jobs import END, FOLLOW, MAX_PIECES, JobKey, kind_of
from cns_bridge.errors import JobCancelled, LimitError, StepError
from cns_bridge.protocol import envelope
from cns_bridge.protocol.names import BOUNCE_SCHEMA
from cns_bridge.protocol.packet import Packet

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from cns_bridge.client.agent import Agent
    from cns_bridge.client.aio.agent import AsyncAgent

CHECK_EVERY, _LONGEST_BETWEEN_CHECKS = 0.05, 1.0

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_running: set["RunningJob"] = set()


def time_between_checks() -> float:
    """For a cancellation. It grows with the jobs in hand, so that a thousand that wait cost little."""
    return min(CHECK_EVERY * max(1, len(_running) / 10), _LONGEST_BETWEEN_CHECKS)


def current_job() -> "RunningJob":
    """The job that the calling handler of `serve` has in hand. Raises StepError anywhere else."""
    job = IN_HAND.get()
    if isinstance(job, RunningJob):
        return job
    # A thread that a handler starts has no context of its own, but with one job there is no doubt.
    running = list(_running)
    if len(running) == 1 and job is None and threading.current_thread() is not threading.main_thread():
        return running[0]
    raise StepError(
        "no job is in hand: steps and progress belong in a handler of serve. In a thread that the handler "
        "starts, use the job itself, or a function that job.bind has wrapped"
    )


class Done:
    """For a method that acts when it is called, and that a coroutine may await all the same."""

    def __await__(self) -> Generator[None, None, None]:
        yield from ()


class RunningJob:
    """One run of a handler, for `with`. `serving` and `loop` are given when an AsyncAgent serves."""

    # Most handlers use none of these, so they cost a plain ask nothing.
    _has_ended = _has_spoken = _was_cancelled = _is_watched = False
    _updates: Updates | None = None
    _pieces: list[str] | None = None
    _size = 0

    def __init__(
        self,
        agent: "Agent",
        claim: Claim,
        is_stopping: Callable[[], bool],
        serving: "AsyncAgent | None" = None,
        loop: "AbstractEventLoop | None" = None,
    ) -> None:
        self.packet = claim.packet
        self._agent, self._claim, self._serving, self._loop = agent, claim, serving, loop
        self._is_stopping = is_stopping

    @property
    def id(self) -> str:
        return self.packet.id

    @property
    def cancelled(self) -> bool:
        """Once it is, whatever the handler returns or raises is dropped."""
        if not self._was_cancelled and self._claim.is_cancelled:
            self._was_cancelled = True
        return self._was_cancelled

    @property
    def is_followed(self) -> bool:
        """Whether its asker wants the pieces as they come."""
        return kind_of(self.packet) == FOLLOW

    def progress(self, text: str) -> Awaitable[None]:
        """Says how far the job has come. It never waits for the asker, and need not be awaited."""
        if not isinstance(text, str):
            raise StepError(f"progress must be text, not {type(text).__name__}")
        if len(text) > MAX_PROGRESS:
            raise StepError(f"a line of progress may have at most {MAX_PROGRESS:,} characters")
        self._add_update("progress", text)
        return Done()

    def piece(self, text: str) -> None:
        """Gives the next piece of the reply, as a generator handler does by yielding it."""
        if not isinstance(text, str):
            raise StepError(f"a piece must be text, not {type(text).__name__}")
        pieces = self._pieces = self._pieces or []
        if len(pieces) >= MAX_PIECES:
            raise StepError(f"a reply may have at most {MAX_PIECES:,} pieces")
        self._size += len(text)
        if self._size > (most := self._agent.transport.settings.limits.max_packet_bytes):
            error = LimitError("max_packet_bytes", most, "its pieces are too large together")
            error.reply_to = self.id
            raise error
        pieces.append(text)
        self.show(text)

    def show(self, text: str) -> None:
        """A piece for a follower only, from a handler that returns the whole reply itself."""
        if text and self.is_followed:
            self._add_update("piece", text)

    def restart(self) -> None:
        """Makes the pieces so far void, for a handler that begins its reply again."""
        self._pieces, self._size = None, 0
        if self._updates and not self._has_ended:
            self._updates.restart()

    def step(self, name: str, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        """What `function` returns, as JSON gives it back. It is called only if no earlier run recorded that.

        In a coroutine, await it. `function` may then be a coroutine function; a plain one runs on a thread.
        """
        if not callable(function):
            raise StepError(f"the step {name!r:.80} needs a function to call, not {type(function).__name__}")
        digest = digest_of(*arguments, keywords)
        call = self.bind(lambda: function(*arguments, **keywords))
        if self._serving and _is_in_a_coroutine():
            return self._step_awaited(name, digest, call, inspect.iscoroutinefunction(function))
        with self.steps.taking(name):
            if not (kept := self._carry_out(self.steps.recorded(name, digest))):
                if inspect.iscoroutine(result := call()):
                    result.close()
                    raise StepError(f"the step {name!r} is a coroutine; await it in a handler of AsyncAgent")
                kept = self._carry_out(self.steps.record(name, digest, result))
        return _result_in(kept)

    def bind(self, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        """`function`, with this job in hand on whichever thread calls it."""

        def with_job(*arguments: Any, **keywords: Any) -> Result:
            IN_HAND.set(self)
            return function(*arguments, **keywords)

        @wraps(function)
        def bound(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            return copy_context().run(with_job, *arguments, **keywords)

        return bound

    def forgive_deaths(self) -> None:
        """For a handler that only waits on work done elsewhere: no restart then makes the job a dead letter."""
        self._claim.forgive_deaths()

    def on_cancel(self, callback: Callable[[], object]) -> None:
        """Has a thread call `callback` once, if the job is cancelled while the handler runs."""

        def watch() -> None:
            pause = threading.Event()
            while not (self._has_ended or self.cancelled):
                pause.wait(time_between_checks())
            if self._was_cancelled:
                callback()

        self._is_watched = True
        threading.Thread(target=watch, name="cns-cancel", daemon=True).start()

    @property
    def steps(self) -> Steps:
        if self._has_ended:
            raise StepError(f"the handler of {self.id!r:.80} has ended, so it can take no more steps")
        self._has_spoken = True
        steps: Steps = vars(self).get("_steps") or vars(self).setdefault(
            "_steps", Steps(self._key, self._claim, self._agent.for_jobs(), self._is_stopping)
        )
        return steps

    @property
    def may_be_answered(self) -> bool:
        """Whether to check that before the handler is called. A plain ask is not worth the wait."""
        return bool(self._claim.stem.deaths and kind_of(self.packet)) and self._agent.is_on_the_bus

    def collect(self, pieces: Generator[Any, None, object]) -> object:
        """Runs a generator handler. Its result is what it returns, or else its pieces together."""
        self._pieces = self._pieces or []
        try:
            while True:
                self._take(next(pieces))
        except StopIteration as stop:
            return stop.value
        finally:
            pieces.close()

    async def collect_awaited(self, pieces: AsyncGenerator[Any, Any]) -> None:
        self._pieces = self._pieces or []
        try:
            async for piece in pieces:
                self._take(piece)
        finally:
            await pieces.aclose()

    def whole(self, result: object) -> object:
        """What is to be the reply."""
        return "".join(self._pieces) if result is None and self._pieces is not None else result

    @property
    def has_updates(self) -> bool:
        return self._updates is not None

    def flush(self) -> None:
        """Call it before the packet is settled, so that no update comes after the end."""
        if self._updates:
            self._updates.flush()

    def ending(self, failure: str | None = None) -> Packet | None:
        """What tells the transport that the job is over, where no reply or bounce does."""
        if not (self._has_spoken or kind_of(self.packet)) or not self._agent.is_on_the_bus:
            return None
        data = envelope.wrap({"reason": failure[:MAX_REASON]} if failure else {}, update=END)
        keywords = {"data": data, "schema": BOUNCE_SCHEMA if failure else None}
        return self._agent.compose(
            **self._agent.reply_keywords(self.packet, data.get("reason", ""), keywords) or {}
        )

    def __enter__(self) -> Self:
        self._token = IN_HAND.set(self)
        _running.add(self)
        return self

    def __exit__(self, *error: object) -> None:
        if self._is_watched:  # the handler may end on its cancellation before `on_cancel` has looked
            self._was_cancelled = self.cancelled
        self._has_ended = True
        _running.discard(self)
        IN_HAND.reset(self._token)

    def __repr__(self) -> str:
        return f"<RunningJob {self.id!r} from {self.packet.sender}>"

    @cached_property
    def _key(self) -> JobKey:
        return JobKey(self.packet.sender, self.id, self._agent.agent_id)

    def _take(self, piece: Any) -> None:
        if self.cancelled:
            raise JobCancelled("the job was cancelled")
        self.piece(piece)

    def _add_update(self, kind: str, text: str) -> None:
        if self._agent.is_on_the_bus and not self._has_ended:
            self._has_spoken = True
            updates = self._updates or vars(self).setdefault(
                "_updates", Updates(self._agent, self.packet, may_block=not self._serving)
            )
            updates.add(kind, text)

    def _carry_out(self, talk: Talk[Result]) -> Result:
        """From a thread. If an event loop watches the inbox, it does the waiting."""
        if not (self._serving and self._loop):
            return self._agent.for_jobs().carry_out(talk)
        import asyncio

        return asyncio.run_coroutine_threadsafe(self._serving.carry_out(talk), self._loop).result()

    async def _step_awaited(self, name: str, digest: str, call: Callable[[], Any], is_async: bool) -> Any:
        import asyncio

        assert self._serving
        with self.steps.taking(name):
            if not (kept := await self._serving.carry_out(self.steps.recorded(name, digest))):
                result = call() if is_async else await asyncio.to_thread(call)
                if inspect.isawaitable(result):
                    result = await result
                kept = await self._serving.carry_out(self.steps.record(name, digest, result))
        return _result_in(kept)


def _result_in(kept: Packet) -> Any:
    """A copy, so that a handler that changes it gets the same again."""
    return deepcopy(kept.data["result"])


def _is_in_a_coroutine() -> bool:
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
