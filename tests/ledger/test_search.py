import sqlite3
import time
from contextlib import closing
from functools import partial
from unicodedata import normalize

import pytest

from cns_bridge import Attachment
from cns_bridge.bus.journal import Follower
from cns_bridge.ledger import tracing
from cns_bridge.ledger.index import Index
from cns_bridge.ledger.inserter import Inserter
from cns_bridge.ledger.labels import label
from cns_bridge.ledger.queries import Filter, search
from cns_bridge.transport.routing.batch import FANNED_INBOXES
from cns_bridge.transport.upkeep.pruning import Request

FOUND_BY = {
    "修复了login页面的错误": ["login", "LOGIN", "页面", "Login页面", "错误 login", "修复，错误"],  # noqa: RUF001
    "배포가 실패했습니다": ["배포", "실패", "배포가", normalize("NFD", "배포")],
    normalize("NFD", "서버를 재시작"): ["서버"],
    "nginx가 502를 반환": ["nginx", "502"],
    "ｄｂのﾊﾞｯｸｱｯﾌﾟ完了": ["db", "バックアップ", "ﾊﾞｯｸ"],
    "แก้ไขcacheแล้ว": ["cache", "แก้ไข"],
    "🥳shipped": ["shipped", "🥳"],
}


def test_words_are_found_where_no_space_parts_them(history):
    for text, searches in FOUND_BY.items():
        both = [history.send("ann", "bob", text), history.send("ann", "bob", "", {"note": text})]
        for asked in searches:
            assert history.search(asked) == both[::-1], asked
    assert history.search("log") == history.search("login 배포") == history.search("页错") == []


def test_a_thread_is_a_filter_and_an_attachment_is_not_text(history):
    file = Attachment("chart.png", b"abc").to_dict()
    sent = history.send("ann", "bob", "", {"depth": 3, "cns/v1": {"thread": "refit", "attachments": [file]}})
    history.send("ann", "bob", "the refit", {"cns/v1": {"thread": "other"}})
    assert history.search(thread="refit") == history.search("depth") == [sent]
    assert history.search(file["base64"]) == history.search("thread") == []
    assert history.search("chart.png") == [sent]
    (found,) = history.bus.lines("ledger", "search", "--thread", "refit")
    assert (found["thread"], found["data"], found["summary"]) == ("refit", {"depth": 3}, '{"depth":3}')


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_index_of_an_older_format_is_built_again(history, version):
    sent = history.send("ann", "bob", "修复了login页面", {"cns/v1": {"thread": "refit"}})
    before = history.export()
    with closing(sqlite3.connect(Index(history.bus.home).path)) as db:
        db.executescript(f"""
            DROP TABLE words;
            CREATE VIRTUAL TABLE words USING fts5 (message, data, spelt, content = '', detail = none);
            PRAGMA user_version = {version};
        """)
    assert history.search("login 页面", agent="bob", thread="refit") == [sent]
    assert history.export() == before


def test_a_broadcast_is_found_by_each_recipient_and_pruning_leaves_no_word_of_it(history):
    names = [history.bus.record(f"hand-{number}").name for number in range(FANNED_INBOXES + 5)]
    sent = history.send("ann", "*", "全员 on deck", {"cns/v1": {"thread": "drill"}})
    assert any("of" in one for batch in Follower(history.bus.home).read() for one in batch.records)
    assert all(history.search("deck", agent=name) == [sent] for name in names)
    few = history.read(lambda db: tracing.trace(db, history.bus.home, sent, copies=3))
    assert len(few["nodes"][0]["copies"]) == 3 and set(names) <= set(history.node(sent)["copies"])
    history.until(Request(history.bus.home, time.time()).outcome)

    def words_left(db):
        db.execute("CREATE VIRTUAL TABLE temp.terms USING fts5vocab (main, words, row)")
        return db.execute("SELECT term FROM terms").fetchall()

    assert history.read(words_left) == []


def test_values_that_share_a_label_are_told_apart(history):
    sent = [history.send("ann", "bob", "", {"cns/v1": {"thread": one}}) for one in ("refit", "Refit")]
    assert label("thread", "refit") == label("thread", "Refit")
    assert history.search(thread="refit") + history.search(thread="Refit") == sent


def test_no_filter_reads_more_as_the_history_grows(history):
    """Work is counted in SQLite's own steps."""
    oldest = history.send(
        "ann", "bob", "抛锚 the course ?!", {"cns/v1": {"thread": "refit"}}, intent="command"
    )
    finds = {
        Filter(agent="bob"): [oldest],
        Filter("course", agent="ann"): [oldest],
        Filter("course", thread="refit"): [oldest],
        Filter("抛锚"): [oldest],
        Filter(intent="COMMAND"): [oldest],
        Filter(intent="query", topic="none"): [],
        Filter("?!", scan=100): [],
    }

    def steps(db, count):
        row = (
            "packet",
            "cat",
            "dan",
            "query",
            "query",
            "",
            "航向 course",
            "{}",
            "",
            "dan/0",
            "",
            "leg",
            "depth",
        )
        with db:
            db.execute("BEGIN")
            Inserter(db).add([((f"{count}-{n}", 1, 0.0, *row), {}, None) for n in range(count)])
        taken = []
        db.set_progress_handler(lambda: taken.append(1), 1)
        assert {wanted: [one.id for one in search(db, wanted, 50)] for wanted in finds} == finds
        db.set_progress_handler(None, 1)
        return len(taken)

    few, many = (history.read(partial(steps, count=count)) for count in (200, 5000))
    assert many < 2 * few
    assert history.search("?!") == [oldest]
