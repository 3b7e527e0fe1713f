"""An agent that is a language model behind an OpenAI-compatible chat endpoint. The poller hosts it."""

import asyncio
import logging
import sqlite3
import threading
import time
from concurrent.futures import wait
from dataclasses import replace

from cns_bridge.bus.fs.database import Format, open_database, synchronous
from cns_bridge.bus.fs.set_aside import check_rows
from cns_bridge.bus.mailbox.reader import Claim
from cns_bridge.client.connection import BusAgent
from cns_bridge.client.jobs.running import RunningJob, current_job
from cns_bridge.client.results import Reply
from cns_bridge.context import turns
from cns_bridge.context.turns import Conversations, Turn, as_asked, check_row
from cns_bridge.contracts.schemas import QUESTION_SCHEMA
from cns_bridge.errors import WorkFailed
from cns_bridge.integrations.model.answers import Completion, answer_so_far, read_answer
from cns_bridge.integrations.model.endpoint import Endpoint, Expired
from cns_bridge.integrations.model.prompt import Prompt, build_prompt
from cns_bridge.integrations.model.request import Request
from cns_bridge.integrations.model.scoring import has_an_unopened_thought, may_be_musing, thought_ends
from cns_bridge.integrations.model.sources import known_of
from cns_bridge.integrations.model.streaming import Draft
from cns_bridge.protocol.enums import Intent
from cns_bridge.runtime.settings.models import ModelSettings
from cns_bridge.runtime.workers.hosted_agent import HostedAgent, Observer, WorkCancelled

log = logging.getLogger(__name__)

_CHECK_EVERY, _SHOW_EVERY = 0.1, 0.025
_FORMAT = Format([turns.TABLE], "move it away, which forgets this model's conversations")


class _Showing:
    """Keeps a follower's pieces the same as a text that mostly grows."""

    def __init__(self, job: RunningJob) -> None:
        self.job, self._shown = job, ""

    def update(self, text: str) -> None:
        if not text.startswith(self._shown):
            self.job.restart()
            self._shown = ""
        self.job.show(text[len(self._shown) :])
        self._shown = text


class ModelAgent(HostedAgent):
    """Requests run on one event loop, because a blocking one can be neither cancelled nor given a deadline."""

    def __init__(self, agent: BusAgent, settings: ModelSettings, observe: Observer | None = None) -> None:
        self._settings = settings
        path = agent.home.state_of("models") / f"{agent.agent_id}.sqlite"
        pragmas = f"PRAGMA journal_mode = WAL; {synchronous(agent.home.settings.flushes)}"
        self._db, self._db_lock = open_database(path, _FORMAT, pragmas), threading.Lock()
        try:
            check_rows(self._db, "turns", check_row)
            super().__init__(agent, settings.workers, observe)
        except BaseException:
            self._db.close()
            raise
        self._conversations = Conversations(self._db, settings.max_turns, settings.keep_days * 86400)
        self._conversations.tidy(time.time())
        self._endpoint = Endpoint(settings)
        # Some chat templates open the thinking themselves, which only an answer with its closing mark shows.
        self._thinks_unopened: bool | None = None
        if self._endpoint.fault:
            log.warning("%s", self._endpoint.fault)
        self._loop = asyncio.new_event_loop()
        self._network = threading.Thread(target=self._loop.run_forever, name=agent.agent_id, daemon=True)
        self._network.start()

    def handle(self, claim: Claim) -> Reply | None:
        packet, settings = claim.packet, self._settings
        if packet.header.intent == Intent.RESPONSE:  # it would get no reply, so spend no tokens on it
            return None
        request = Request.read(packet, claim.first_seen)
        prompt = self.prompt_for(request, packet.id)
        limit = min(request.max_tokens or settings.max_tokens, settings.max_tokens)
        showing = _Showing(current_job())
        try:
            completion = self._complete(prompt, limit, min(request.expires, claim.expires), showing)
        except Expired as error:
            completion = Completion("", fault=str(error))
        if self._thinks_unopened and completion.truncated and not thought_ends(completion.text):
            completion = replace(completion, text=f"<think>{completion.text}")  # it is all thinking
        answer = read_answer(completion, prompt.offers)
        if has_an_unopened_thought(completion.text):
            self._thinks_unopened = True
        elif self._thinks_unopened is None and completion.text and not completion.truncated:
            self._thinks_unopened = False
        showing.update(answer.text)
        # A ladder gets even an empty answer, so that it can charge the tokens.
        if answer.fault and packet.body.schema != QUESTION_SCHEMA:
            raise WorkFailed(f"{settings.model} gave no answer: {answer.fault}")
        try:
            self.keep(request, packet.id, answer.text)
        except sqlite3.DatabaseError as error:  # the answer has been paid for, and must still go
            log.error("%s could not keep a turn of a conversation: %s", self.agent.agent_id, error)
        data = {
            "confidence": answer.confidence,
            "confidence_from": answer.confidence_from,
            "tokens_used": completion.tokens_used,
            "tokens_estimated": completion.tokens_estimated,
            "truncated": completion.truncated,
            "model": settings.model,
            **({"action": answer.action, "slots": answer.slots} if answer.action else {}),
            **({"reason": answer.fault} if answer.fault else {}),
        }
        return Reply(answer.text, data)

    def prompt_for(self, request: Request, packet_id: str) -> Prompt:
        if request.thread:
            with self._db_lock:
                request.turns = self._conversations.latest(
                    request.asker, request.thread, packet_id, self._settings.max_turns, time.time()
                )
        request.facts |= known_of(request.asker, self.agent.home, self._settings)
        return build_prompt(request, self._settings)

    def keep(self, request: Request, packet_id: str, answer: str) -> None:
        """Before the reply leaves, so that the next question finds this turn."""
        if request.thread and self._settings.max_turns:
            turn = Turn.of(as_asked(request.text, request.data), answer)
            with self._db_lock, self._db:
                self._db.execute("BEGIN")
                self._conversations.add(request.asker, request.thread, packet_id, turn, time.time())

    def stop(self) -> None:
        super().stop()
        wait([asyncio.run_coroutine_threadsafe(self._endpoint.close(), self._loop)], 1.0)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._network.join()
        self._loop.close()
        self._db.close()

    def _complete(self, prompt: Prompt, limit: int, expires: float, showing: _Showing) -> Completion:
        draft, seen = Draft() if showing.job.is_followed else None, ""
        completing = self._endpoint.complete(prompt, limit, expires, draft)
        call = asyncio.run_coroutine_threadsafe(completing, self._loop)
        try:
            while not wait([call], _SHOW_EVERY if draft else _CHECK_EVERY).done:
                if self.should_cancel() or showing.job.cancelled:
                    raise WorkCancelled
                if draft and (text := draft.text) != seen:
                    showing.update(self._answer_in(seen := text))
            return call.result()
        finally:
            call.cancel()  # which closes the connection, so that the server stops too

    def _answer_in(self, unfinished: str) -> str:
        may_think = may_be_musing(unfinished) if self._thinks_unopened is None else self._thinks_unopened
        if may_think and not thought_ends(unfinished):
            return ""
        return answer_so_far(self._endpoint.safe_to_show(unfinished))
