"""Alternatives and optional words, and the stored examples whose brackets are only text."""

import io
import sqlite3
import tarfile
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cns_bridge.pincher import ReflexError, Reflexes, read_lessons, write_lessons
from cns_bridge.pincher.templates.syntax import escaped, parse
from cns_bridge.pincher.templates.wordings import wordings
from tests.support import ROOT


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(turn|switch) on [the] fan", "turn on the fan; turn on fan; switch on the fan; switch on fan"),
        (
            "light[s] (on|( back | ) up)",
            "lights on; lights back up; lights up; light on; light back up; light up",
        ),
        ("[the|my] fan", "the fan; my fan; fan"),
        ("[all] [stop]", "all stop; all; stop"),
        ("call mum (mobile) [now]", "call mum (mobile) now; call mum (mobile)"),
        ("ls | wc :( ]", "ls | wc :( ]"),
        ('{"a": [1, 2]}', '{"a": [1, 2]}'),
    ],
)
def test_the_wordings_of_an_example(text, expected):
    assert wordings(text) == expected.split("; ")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("(turn|switch on", r"no closing \)"),
        ("turn on [the fan", "no closing ]"),
        ("[a] " * 9, "more than 256"),
        ("(a|b)" * 200, "more than 256"),
        ("[" * 999, "no closing"),
        ("[]", "no words"),
        ("[note] {what:text}", "every stimulus"),
    ],
)
def test_a_bad_example_teaches_nothing(text, said):
    with Reflexes() as reflexes:
        with pytest.raises(ReflexError, match=said):
            reflexes.teach("fan", "fan on", text)
        assert not reflexes


def test_each_wording_is_taught_and_all_are_forgotten_together():
    text = "(turn|switch) on [the] fan [in the {area}]"
    with Reflexes() as reflexes:
        reflexes.slot("area", "galley")
        assert reflexes.teach("fan", text, "breeze", action="fan").added == 9
        assert reflexes.match("switch on fan").taught
        assert reflexes.match("turn on the fan in the galley").slots == {"area": "galley"}
        assert reflexes.forget("fan", text) == 8
        assert reflexes.match("switch on fan").reflex is None


@settings(derandomize=True)
@given(st.lists(st.sampled_from([*"[]()|\\a {}", '{"'])).map("".join))
def test_any_text_can_be_escaped(text):
    assert wordings(escaped(text)) == [escaped(text)] and parse(escaped(text)).parts == (text,)


def test_a_confirmed_stimulus_and_its_reply_keep_their_brackets():
    with Reflexes() as reflexes:
        reflexes.propose("what is [x]", "see [1] or (a|b)")
        reflexes.confirm(reflexes.reviews()[0].id)
        assert (
            reflexes.process("what is [x]") == "see [1] or (a|b)" and not reflexes.match("what is x").taught
        )


@pytest.mark.parametrize("release", ["1.0.0", "1.1.0"])
def test_the_brackets_of_a_stored_example_stay_text(tmp_path, release):
    with tarfile.open(ROOT / f"tests/data/homes/{release}.tar.gz") as tar:
        tar.extractall(tmp_path, [one for one in tar if "reflexes.sqlite" in one.name], filter="tar")
    path = tmp_path / "home/state/pincher/reflexes.sqlite"
    texts = ["[ERROR] disk full", "\\[ERROR\\] disk full", "run (a|b)", "open [", "[x] " * 249 + "end"]
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("INSERT INTO reflexes VALUES ('brackets', 'tidy', NULL)")
        db.executemany("INSERT INTO examples (text, reflex) VALUES (?, 'brackets')", zip(texts))
    with Reflexes(path) as stored, Reflexes() as again:
        write_lessons(stored.store.everything(), written := io.StringIO(newline=""), "csv")
        again.learn(lesson for _, lesson in read_lessons(written.getvalue().encode()))
        for reflexes in (stored, again):
            assert reflexes["brackets"].examples == len(texts)
            assert all(reflexes.match(text).taught for text in texts)
            assert reflexes.match("disk full").reflex is reflexes.match("run a").reflex is None
