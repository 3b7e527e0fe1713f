"""Says how jobs stand, as the JSON of an answer. Packets are given as their text."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from cns_bridge.contracts.jobs import LOCAL, State
from cns_bridge.errors import PacketError
from cns_bridge.protocol.limits import CEILINGS
from cns_bridge.protocol.packet import Packet
from cns_bridge.protocol.text import one_line
from cns_bridge.transport.jobs.files import JobFiles
from cns_bridge.transport.jobs.history import JobHistory
from cns_bridge.transport.jobs.index import Entry, JobIndex, Place
from cns_bridge.transport.jobs.questions import question_of, waits_afar

_PAGE_BYTES = 1 << 20  # of packets in one answer, beyond its first
_PAGE_UPDATES = 200
_GIST = 200
_OPEN_SHOWN, _STEPS_SHOWN, _ENDED_SHOWN = 25, 6, 10  # in an overview

Json = dict[str, Any]


class Reports:
    """For one answer, between batches."""

    def __init__(self, index: JobIndex, history: JobHistory, files: JobFiles) -> None:
        self._index, self._history, self._files = index, history, files
        self._steps_of = cache(index.steps_of)

    def summary(self, entry: Entry) -> Json:
        key = entry.key
        report = {
            "id": key.id,
            "from": key.asker,
            "to": None if entry.kind == LOCAL else key.worker,
            "state": self._state(entry),
            "progress": self._message(entry.places.get("progress")),
            "since": entry.since,
            "ended": entry.ended_at,
            "thread": entry.thread,
            "text": one_line(self._asked(entry), _GIST),
        }
        if entry.outcome in (State.FAILED, State.CANCELLED):
            report["reason"] = self._message(entry.places.get("outcome"))
        return {"step": entry.step, **report} if entry.step else report

    def with_steps(self, entry: Entry) -> Json:
        return {**self.summary(entry), "steps": list(map(self.summary, self._steps_of(entry.key)))}

    def detail(self, entry: Entry, most_steps: int | None = None) -> Json:
        """With its last steps, and the one that it `waits_for`: a question, or else the first that is open."""
        steps = self._steps_of(entry.key)
        awaited = None
        if not entry.outcome:
            awaited = self._question(entry) or next((step for step in steps if not step.outcome), None)
        return {
            **self.summary(entry),
            "steps": list(map(self.summary, steps[-most_steps:] if most_steps else steps)),
            "step_count": len(steps),
            "waits_for": awaited and self.summary(awaited),
        }

    def overview(self, open_jobs: list[Entry], newest: list[Entry]) -> Json:
        """For the console: some of the open jobs, those under way first, and the last of `newest` to end."""
        shown = sorted(open_jobs, key=lambda one: (not self._question(one), not one.is_active))[:_OPEN_SHOWN]
        ended = sorted((one for one in newest if one.outcome), key=lambda one: -(one.ended_at or 0))
        return {
            "open": [self.detail(one, _STEPS_SHOWN) for one in shown],
            "open_count": len(open_jobs),
            "ended": list(map(self.summary, ended[:_ENDED_SHOWN])),
        }

    def state(self, entry: Entry) -> Json:
        return {"state": self._state(entry)}

    def packets(self, entry: Entry) -> Json:
        question = None if entry.outcome else self._question(entry)
        if question and waits_afar(question, self._files.reserved):
            question = None
        return {
            "ask": self._text(entry.places.get("ask")),
            "question": question and self._text(question.places.get("ask")),
        }

    def brief(self, entry: Entry) -> Json:
        """Without a look at the journal. `question` is the id of the first that waits for the job's asker."""
        questions = [] if entry.outcome else self._asked_back(entry)
        return {
            "id": entry.key.id,
            "from": entry.key.asker,
            "to": entry.key.worker,
            "state": self._state(entry),
            "changed": max(one.changed_at for one in (entry, *questions)),
            "question": next((one.key.id for one in questions if not one.outcome), None),
        }

    def story(self, entry: Entry) -> Json:
        """`said` is the ask, and then each question that its worker put to the asker, with the answer."""
        places = [entry.places.get("ask")]
        for question in self._asked_back(entry):
            places += [question.places.get("ask"), question.places["outcome"] if question.has_reply else None]
        return {
            **self.brief(entry),
            "thread": entry.thread,
            "progress": None if entry.outcome else self._message(entry.places.get("progress")),
            "said": [text for place in places if (text := self._text(place))],
        }

    def news(self, entry: Entry, after: int | None) -> Json:
        """The updates beyond the first `after`, or none. Once all have been given, the outcome too."""
        updates: list[str | None] = []
        size = 0
        places = [] if after is None else self._index.updates_of(entry.key, after, _PAGE_UPDATES)
        for text in self._texts(places):
            updates.append(text)
            if (size := size + len(text or "")) > _PAGE_BYTES:
                return {"updates": updates}
        if len(updates) == _PAGE_UPDATES or not entry.outcome:
            return {"updates": updates}
        return {"updates": updates, "state": entry.outcome, "outcome": self._text(entry.places["outcome"])}

    def record(self, steps: list[Entry]) -> Json:
        """What a handler needs to go on: each step's last try, with as many results as fit a page."""
        last, failures = {}, dict.fromkeys((step.step for step in steps), 0)
        for step in steps:
            if step.outcome in (State.FAILED, State.CANCELLED):
                failures[step.step] += 1
            else:
                last[step.step] = step
        report: Json = {str(name): {"failures": count} for name, count in failures.items()}
        for name, step in last.items():
            report[str(name)].update(
                id=step.key.id, asker=step.key.asker, digest=step.digest, is_done=bool(step.outcome)
            )
        done = sorted((step for step in last.values() if step.outcome), key=lambda step: step.last)
        size = 0
        for step, text in zip(done, self._texts(step.places["outcome"] for step in done), strict=True):
            report[str(step.step)]["outcome"] = text
            if (size := size + len(text or "")) > _PAGE_BYTES:
                break
        return {"steps": report}

    def _state(self, entry: Entry) -> State:
        if entry.outcome:
            return entry.outcome
        if self._question(entry):
            return State.NEEDS_INPUT
        return State.WAITING if self._files.is_waiting(entry) else State.WORKING

    def _asked(self, entry: Entry) -> str:
        """The index has no place for a plain ask, so that is read from its inbox."""
        text = self._message(entry.places.get("ask"))
        if text is None and not entry.outcome and (packet := self._files.packet_of(entry)):
            return packet.text
        return text or ""

    def _asked_back(self, job: Entry) -> list[Entry]:
        steps = self._steps_of(job.key) if job.is_active else ()
        return [step for step in steps if (step.owner, step.key.worker) == (job.key.worker, job.key.asker)]

    def _question(self, job: Entry) -> Entry | None:
        return question_of(job, self._steps_of, self._files.reserved)

    def _text(self, place: Place | None) -> str | None:
        payload = self._history.payload(place)
        return None if payload is None else payload.decode()

    def _texts(self, places: Iterable[Place]) -> Iterator[str | None]:
        return (payload.decode() if payload else None for payload in self._history.payloads(places))

    def _message(self, place: Place | None) -> str | None:
        if payload := self._history.payload(place):
            with suppress(PacketError):
                return Packet.from_bytes(payload, limits=CEILINGS).text
        return None
