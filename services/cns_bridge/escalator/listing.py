"""The open questions as a person is shown them, for the escalator and for readers of its file."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from cns_bridge.bus.fs.database import open_snapshot, reporting
from cns_bridge.bus.fs.set_aside import load_rows
from cns_bridge.bus.home import Home
from cns_bridge.client.agent import Agent
from cns_bridge.escalator.question import Question
from cns_bridge.escalator.store import FORMAT, path_of
from cns_bridge.escalator.tiers.ladder import EscalationTier
from cns_bridge.protocol.names import HUMAN


def open_questions(home: Home, reader: str = HUMAN) -> list[dict[str, Any]]:
    """Oldest first, whether or not the escalator runs. Any `reader` but human gets only its own."""
    with closing(open_snapshot(path_of(home), FORMAT)) as db, reporting(path_of(home), FORMAT):
        return list(listed(db, reader))


def withdraw(human: Agent, question_id: str) -> None:
    """Takes the packet of a question that has been settled out of the person's inbox."""
    for file, packet in human.reader.waiting():
        if (packet.sender, packet.id) == ("escalator", question_id) and (
            claim := human.reader.claim_file(file)
        ):
            claim.finish()


def _load(
    _key: str, _tier: int, _held: int, _since: float, deadline: float, state: str, *_: str
) -> tuple[Question, float]:
    return Question.from_json(state), deadline


def _has_expired(question: Question, deadline: float, now: float) -> bool:
    """The `deadline` of any tier but the last only moves the question on."""
    return now >= (deadline if question.climb.tier == EscalationTier.HUMAN else question.expires)


def listed(db: sqlite3.Connection, reader: str, limit: int = -1) -> Iterator[dict[str, Any]]:
    """Without those that have expired, which stay in the file until the escalator runs."""
    clause, now = "WHERE ? IN (?, asker) ORDER BY since LIMIT ?", time.time()
    for question, deadline in load_rows(db, "questions", _load, clause, (reader, HUMAN, limit)):
        if _has_expired(question, deadline, now):
            continue
        yield {
            "id": question.id,
            "about": question.about,
            "asker": question.asker,
            "text": question.text,
            "data": question.context,
            "thread": question.thread,
            "priority": question.priority,
            "stimulus": question.is_stimulus,
            "since": question.since,
            "expires": deadline,
            **question.climb.so_far(),
        }
