import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cns_bridge.compaction_guardian import CompactionGuardian, extract_recent_insights

FULL = [{"role": "user", "content": "Never touch the production database. " * 20}]


@pytest.fixture
def guardian(tmp_path):
    return CompactionGuardian(100, ai_writings_dir=tmp_path / "logs", journal_path=tmp_path / "journal.md")


def test_captures_once_for_each_crossing(guardian):
    assert guardian.status() == "agent: idle"
    guardian.capture("decision", "Tabs it is.")
    text = guardian.maybe_compact(FULL).path.read_text()
    assert "Lighthouse Keeper's Log" in text and "Tabs it is." in text and text.count("Never touch") == 1
    assert guardian.maybe_compact(FULL) is None
    assert not guardian.check(10).triggered
    assert guardian.maybe_compact(FULL)
    assert guardian.trigger_count == guardian.journal_path.read_text().count("Guardian Entry") == 2
    assert guardian.snapshot()["captures"] == [{"kind": "decision", "text": "Tabs it is."}]
    guardian.reset()
    assert not guardian.has_triggered and guardian.history == []


def test_logs_never_overwrite_or_leave_their_folder(guardian):
    with ThreadPoolExecutor(4) as pool:
        records = list(
            pool.map(lambda n: guardian.creative_break([f"Fact {n}."], session_id="../s"), range(8))
        )
    assert {record.path for record in records} == set(guardian.ai_writings_dir.iterdir())
    assert all(f"Fact {n}." in record.path.read_text() for n, record in enumerate(records))


def test_a_break_counts_and_masks(guardian):
    record = guardian.creative_break(
        ["password=abc123"], metaphors=["A keel."], open_threads=["x"], session_id="s_1"
    )
    assert (record.insight_count, record.metaphor_count) == (1, 1)
    assert "s_1" in record.path.name and "abc123" not in record.path.read_text()


@pytest.mark.parametrize(
    "arguments", [{"context_limit": 0}, {"trigger_threshold": 0}, {"trigger_threshold": 1.5}]
)
def test_arguments_are_checked(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        CompactionGuardian(**arguments)


def test_recent_insights_come_from_the_last_messages():
    messages = ["I realised it is old.", "I realised it is slow.", "The log is a lighthouse for us."]
    assert extract_recent_insights(messages, max_messages=2) == {
        "insights": messages[1:2],
        "metaphors": messages[2:],
    }


def test_a_wiki_page_is_posted(guardian):
    posted = []

    class Wiki(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(201)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Wiki) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        page = guardian.generate_wiki_page("Night Watch!", "s", "c", f"http://127.0.0.1:{server.server_port}")
    assert posted == [page]
    assert (page["slug"], page["category"]) == ("night-watch", "fleet-status")
