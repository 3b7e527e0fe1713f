"""The open questions, the calls made for them, and what those have cost. Call it within `Store.change`.

Questions stay in the database, which is indexed by deadline and by tier: their number costs neither memory
nor time. A call outlives its question, so that a late answer can still be charged.
"""

from collections.abc import Mapping
from typing import NamedTuple

from cns_bridge.bus.fs.set_aside import NUMBER, check_rows, require
from cns_bridge.escalator.meters import Meters
from cns_bridge.escalator.question import Question
from cns_bridge.escalator.store import Store
from cns_bridge.escalator.tiers.budget import TierBudget
from cns_bridge.escalator.tiers.ladder import EscalationTier

DAY = 86400.0


class Call(NamedTuple):
    id: str
    question: str
    tier: EscalationTier
    agent: str


def _check_question(
    key: str, tier: int, held: int, since: float, deadline: float, state: str, *_: str
) -> None:
    question = Question.from_json(state)
    require(NUMBER, held, since, deadline)
    if (key, tier) != (question.key, question.climb.tier):
        raise ValueError("the question is filed under another's key or tier")


def _check_call(_id: str, question: str, tier: int, agent: str, _forget: float) -> None:
    require(str, question, agent)
    EscalationTier(tier)


class OpenQuestions:
    def __init__(self, store: Store, budgets: Mapping[EscalationTier, TierBudget], meters: Meters) -> None:
        self._store, self._budgets, self._meters = store, budgets, meters
        check_rows(store.db, "questions", _check_question)
        check_rows(store.db, "calls", _check_call)
        check_rows(store.db, "spending", self._check_spending)
        for tier, second, calls, tokens in store.run("SELECT * FROM spending ORDER BY second"):
            budgets[tier].charge(calls, int(tokens), now=second + 1)
        for tier, held, count in store.run("SELECT tier, held, count(*) FROM questions GROUP BY tier, held"):
            meters.open[tier] += count
            if tier in budgets and not held:
                budgets[tier].in_flight = count
        self._find_oldest()

    def knows(self, key: str) -> bool:
        """Whether the question is open, or was closed lately."""
        query = "SELECT 1 FROM questions WHERE key = ? UNION ALL SELECT 1 FROM closed WHERE key = ?"
        return bool(self._store.one(query, key, key))

    def put(self, question: Question, deadline: float) -> None:
        tier = question.climb.tier
        row = question.key, tier.value, question.held, question.since, deadline, question.to_json()
        _check_question(*row)
        self._store.run(
            "INSERT INTO questions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*row, question.id, question.asker)
        )
        self._meters.open[tier] += 1
        if tier == EscalationTier.HUMAN and self._meters.human_since is None:
            self._meters.human_since = question.since

    def take(self, key: str, tier: EscalationTier) -> Question | None:
        """Removes the question, if it is at that tier. The caller puts it back further on, or closes it."""
        return self._take("key = ? AND tier = ?", key, tier.value)

    def find(self, question_id: str) -> Question | None:
        state = self._store.one("SELECT state FROM questions WHERE id = ?", question_id)
        return None if state is None else Question.from_json(state)

    def take_overdue(self, now: float) -> Question | None:
        return self._take("deadline <= ? ORDER BY deadline", now)

    def take_held(self, tier: EscalationTier) -> Question | None:
        return self._take("tier = ? AND held = 1 ORDER BY since", tier.value)

    def has_overdue(self, now: float) -> bool:
        return bool(self._store.one("SELECT 1 FROM questions WHERE deadline <= ? LIMIT 1", now))

    def close(self, key: str, now: float) -> None:
        self._store.run("REPLACE INTO closed VALUES (?, ?)", (key, now + DAY))

    def add_call(self, call: Call, deadline: float) -> None:
        row = call.id, call.question, call.tier.value, call.agent, deadline + DAY
        self._store.run("REPLACE INTO calls VALUES (?, ?, ?, ?, ?)", row)

    def call(self, packet_id: str) -> Call | None:
        """The call that has this id, unless it has been answered."""
        for question, tier, agent in self._store.run(
            "SELECT question, tier, agent FROM calls WHERE id = ?", (packet_id,)
        ).fetchall():
            return Call(packet_id, question, EscalationTier(tier), agent)
        return None

    def end_call(self, call: Call) -> None:
        self._store.run("DELETE FROM calls WHERE id = ?", (call.id,))

    def spend(self, tier: EscalationTier, calls: int, tokens: int, now: float) -> None:
        """Keeps for the next start what the ladder has charged."""
        if tier in self._budgets and (calls or tokens):
            self._meters.tokens[tier.label].inc(tokens)
            self._store.run(
                "INSERT INTO spending VALUES (?, ?, ?, ?) ON CONFLICT (second, tier) "
                "DO UPDATE SET calls = calls + excluded.calls, tokens = tokens + excluded.tokens",
                (tier.value, int(now), calls, tokens),
            )

    def _check_spending(self, tier: int, second: int, calls: int, tokens: float) -> None:
        require(int, second, calls, int(tokens))
        if tier not in self._budgets:
            raise ValueError("that tier has no budget")

    def _take(self, which: str, *values: object) -> Question | None:
        state = self._store.one(f"SELECT state FROM questions WHERE {which} LIMIT 1", *values)
        if state is None:
            return None
        question = Question.from_json(state)
        self._store.run("DELETE FROM questions WHERE key = ?", (question.key,))
        self._meters.open[question.climb.tier] -= 1
        if question.climb.tier == EscalationTier.HUMAN:
            self._find_oldest()
        return question

    def _find_oldest(self) -> None:
        query = "SELECT min(since) FROM questions WHERE tier = ? AND held = 0"
        self._meters.human_since = self._store.one(query, EscalationTier.HUMAN.value)
