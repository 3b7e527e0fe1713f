"""The guardian of one agent's context, as a library: it needs no home and no services."""

import json
import os
from collections import deque
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cns_bridge.context import health
from cns_bridge.context.extractor import extract
from cns_bridge.context.masking import mask
from cns_bridge.context.messages import each_message
from cns_bridge.context.notes import Note, bullet, identity
from cns_bridge.context.tokens import estimate_messages, estimate_tokens
from cns_bridge.errors import CnsError
from cns_bridge.guardian.context import logbook
from cns_bridge.protocol.ids import new_id, now_iso
from cns_bridge.protocol.text import one_line, printable

_MOST_KEPT = 10_000
_WIKI_TIMEOUT = 10


@dataclass
class CompactionState:
    """`triggered` says that this reading is at or over the threshold."""

    used_tokens: int
    limit_tokens: int
    health: str
    pressure: float
    remaining: int
    triggered: bool
    timestamp: str = field(default_factory=now_iso)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass
class CaptureRecord:
    path: Path
    insight_count: int
    metaphor_count: int
    word_count: int
    timestamp: str = field(default_factory=now_iso)

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "path": str(self.path)}


class CompactionGuardian:
    def __init__(
        self,
        context_limit: int = health.DEFAULT_LIMIT,
        *,
        trigger_threshold: float = 0.8,
        ai_writings_dir: str | os.PathLike[str] | None = None,
        journal_path: str | os.PathLike[str] | None = None,
        agent_name: str = "agent",
    ) -> None:
        if not context_limit > 0:
            raise ValueError(f"context_limit must be positive, not {context_limit}")
        if not 0 < trigger_threshold <= 1:
            raise ValueError(f"trigger_threshold must be above 0 and at most 1, not {trigger_threshold}")
        self.context_limit, self.trigger_threshold = context_limit, trigger_threshold
        self.ai_writings_dir = Path(ai_writings_dir or "~/projects/ai-writings").expanduser()
        self.journal_path = Path(journal_path).expanduser() if journal_path else None
        self.agent_name = agent_name
        self._notes: dict[str, Note] = {}
        self.reset()

    @property
    def has_triggered(self) -> bool:
        return self._triggers > 0

    @property
    def trigger_count(self) -> int:
        """Since `reset`: each rise across the threshold, and each `creative_break` that none caused."""
        return self._triggers

    @property
    def history(self) -> list[CompactionState]:
        """The last 10,000 readings."""
        return list(self._history)

    def reset(self) -> None:
        """Drops the readings and arms again. What `capture` holds is kept."""
        self._history: deque[CompactionState] = deque(maxlen=_MOST_KEPT)
        self._triggers, self._capture_due = 0, False

    def check(self, used_tokens: int) -> CompactionState:
        use = used_tokens, self.context_limit
        over = health.should_trigger_creative_break(*use, threshold=self.trigger_threshold)
        crossed = over and not (self._history and self._history[-1].triggered)
        self._triggers += crossed
        self._capture_due = over and (crossed or self._capture_due)
        level, pressure = health.context_health(*use), health.context_pressure(*use)
        self._history.append(CompactionState(*use, level, pressure, health.tokens_remaining(*use), over))
        return self._history[-1]

    def check_messages(self, messages: Iterable[Any]) -> CompactionState:
        return self.check(estimate_messages(messages))

    def check_text(self, text: str) -> CompactionState:
        return self.check(estimate_tokens(text))

    def status(self) -> str:
        return f"{self.agent_name}: {self._health() or 'idle'}"

    def capture(self, kind: str, text: str) -> Note:
        """Holds a note for every later log. Past 10,000, the oldest gives way."""
        note = Note.checked(kind, text)
        self._notes[identity(note.text)] = note
        if len(self._notes) > _MOST_KEPT:
            del self._notes[next(iter(self._notes))]
        return note

    def snapshot(self) -> dict[str, Any]:
        """The notes held and the last reading, as plain data. Writes nothing."""
        return {
            "agent": self.agent_name,
            "state": self._history[-1].to_dict() if self._history else None,
            "trigger_count": self._triggers,
            "captures": [{"kind": note.kind, "text": note.text} for note in self._notes.values()],
        }

    def maybe_compact(self, messages: Iterable[Any]) -> CaptureRecord | None:
        """Checks the messages, and writes a log of them once for each crossing. They are not changed."""
        messages = list(each_message(messages))
        self.check_messages(messages)
        return self._write(extract(messages), None, "") if self._capture_due else None

    def creative_break(
        self,
        insights: Iterable[str],
        *,
        metaphors: Iterable[str] | None = None,
        open_threads: Iterable[str] | None = None,
        session_id: str | None = None,
        extra_context: str = "",
    ) -> CaptureRecord:
        """Writes a log of these texts and of the notes held, and an entry in the journal if there is one."""
        given = {"insight": insights, "metaphor": metaphors, "task": open_threads}
        notes = [
            Note(kind, _safe(text)) for kind, texts in given.items() for text in each_message(texts or ())
        ]
        unprompted = not self._capture_due
        record = self._write(notes, session_id, extra_context)
        self._triggers += unprompted
        return record

    def generate_wiki_page(
        self, title: str, summary: str, content: str, wiki_api_url: str | None = None
    ) -> dict[str, str]:
        """The page, which is also posted as JSON if there is a URL. Raises CnsError if that fails."""
        page = {"title": mask(title), "summary": mask(summary), "content": mask(content)}
        page |= {"slug": logbook.slug(page["title"]) or "untitled", "category": "fleet-status"}
        if wiki_api_url:
            _post(wiki_api_url, page)
        return page

    @staticmethod
    def extract_recent_insights(messages: Iterable[Any], *, max_messages: int = 20) -> dict[str, list[str]]:
        return extract_recent_insights(messages, max_messages=max_messages)

    def _health(self) -> str:
        return (
            health.format_health(self._history[-1].used_tokens, self.context_limit) if self._history else ""
        )

    def _write(self, notes: list[Note], session_id: str | None, extra_context: str) -> CaptureRecord:
        notes = [*notes, *self._notes.values()]
        notes = list({(note.kind, identity(note.text)): note for note in notes}.values())
        moment, session = datetime.now(UTC), session_id or new_id()[:8]
        about = {"Session": session, "Context": self._health() or "not measured"}
        sections = logbook.sections_of(notes) | {"Context": [_safe(extra_context)] if extra_context else []}
        text = logbook.render(self.agent_name, moment, about, sections)
        path = logbook.write(self.ai_writings_dir, moment, f"{logbook.slug(self.agent_name)}-{session}", text)
        self._capture_due = False
        metaphors = sum(note.kind == "metaphor" or note.metaphor for note in notes)
        insights = [note.text for note in notes if note.kind not in ("metaphor", "task")]
        record = CaptureRecord(path, len(insights), metaphors, len(text.split()), moment.isoformat())
        if self.journal_path:
            self.journal_path.parent.mkdir(parents=True, exist_ok=True)
            with self.journal_path.open("a", encoding="utf-8") as journal:
                journal.write(
                    f"\n## Guardian Entry, {moment:%Y-%m-%d %H:%M:%S} UTC\n\n"
                    f"{one_line(self.agent_name)} kept {len(insights)} insights and {metaphors} metaphors "
                    f"of session {one_line(session)} in {path}\n"
                    + "".join(f"\n{bullet(insight)}" for insight in insights)
                    + "\n" * bool(insights)
                )
        return record


def extract_recent_insights(messages: Iterable[Any], *, max_messages: int = 20) -> dict[str, list[str]]:
    """What the last messages hold that work needs, and the agent's maritime metaphors, as whole sentences."""
    notes = extract(deque(each_message(messages), maxlen=max_messages))
    return {
        "insights": [note.text for note in notes if note.kind not in ("metaphor", "fact")],
        "metaphors": [note.text for note in notes if note.metaphor],
    }


def _safe(text: object) -> str:
    return printable(mask(str(text)))


def _post(url: str, page: dict[str, str]) -> None:
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    if not url.lower().startswith(("http://", "https://")):
        raise ValueError(f"wiki_api_url must start with http:// or https://, not {mask(url)!r:.80}")
    request = Request(url, json.dumps(page).encode(), {"Content-Type": "application/json"}, method="POST")
    try:
        with urlopen(request, timeout=_WIKI_TIMEOUT):
            pass
    except (OSError, HTTPException) as error:
        raise CnsError(f"the page could not be posted to {mask(url)}: {error}") from error
