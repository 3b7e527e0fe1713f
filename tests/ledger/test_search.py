import sqlite3
from contextlib import closing
from unicodedata import normalize

from cns_bridge import Attachment
from cns_bridge.ledger.index import Index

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
        for search in searches:
            assert history.search(search) == both[::-1], search
    assert history.search("log") == history.search("login 배포") == history.search("页错") == []


def test_a_thread_is_a_filter_and_an_attachment_is_not_text(history):
    file = Attachment("chart.png", b"abc").to_dict()
    sent = history.send("ann", "bob", "", {"depth": 3, "cns/v1": {"thread": "refit", "attachments": [file]}})
    history.send("ann", "bob", "the refit", {"cns/v1": {"thread": "other"}})
    assert history.search(thread="refit") == history.search("depth") == [sent]
    assert history.search(file["base64"]) == history.search("chart") == history.search("thread") == []
    (found,) = history.bus.lines("ledger", "search", "--thread", "refit")
    assert (found["thread"], found["data"], found["summary"]) == ("refit", {"depth": 3}, '{"depth":3}')


def test_an_index_of_format_1_is_built_again(history):
    sent = history.send("ann", "bob", "修复了login页面")
    history.search()
    with closing(sqlite3.connect(Index(history.bus.home).path)) as db:
        db.executescript("INSERT INTO words (words) VALUES ('delete-all'); PRAGMA user_version = 1")
    assert history.search("login") == [sent]
