"""Templates, lists and the values that fill them, with no bus."""

import io
import sqlite3
import tarfile
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cns_bridge.pincher import Lesson, ReflexError, Reflexes, read_lessons, write_lessons
from cns_bridge.pincher.templates.syntax import escaped, filled, parse
from tests.support import ROOT


def furnished(path=None):
    reflexes = Reflexes(path)
    reflexes.slot("area", "Galley", "fore cabin", "kitchen=Galley", "deck 2")
    reflexes.teach("light", "turn on the {area} light", action="light")
    reflexes.teach("steer", "set the heading to {heading:number:0..360}", action="steer")
    reflexes.teach("cool", "chill to {degrees:number}", action="cool")
    reflexes.teach("timer", "set a timer for {length:duration}", action="timer")
    reflexes.teach("carry", "carry it from {from:area} to {to:area}", action="carry")
    reflexes.teach("log", "log {note:text}", "add {item:text} to {list:text}", action="log")
    reflexes.teach("where", "where is the {area}", "where is it", reply="{area} is {{aft}}")
    return reflexes


@pytest.fixture(scope="module")
def boat():
    with furnished() as reflexes:
        yield reflexes


@pytest.mark.parametrize(
    ("text", "slots"),
    [
        ("Turn on the kitchen light!", {"area": "Galley"}),
        ("turn on the deck 2 light", {"area": "deck 2"}),
        ("set the heading to 360", {"heading": 360}),
        ("set the heading to two hundred and seventy-five", {"heading": 275}),
        ("set the heading to zero nine zero", {"heading": 90}),
        ("set the heading to a hundred", {"heading": 100}),
        ("chill to minus three point five", {"degrees": -3.5}),
        ("chill to \u22124", {"degrees": -4}),
        ("chill to 1,500", {"degrees": 1500}),
        ("chill to two and a half", {"degrees": 2.5}),
        ("set a timer for an hour and a half", {"length": 5400}),
        ("set a timer for half an hour", {"length": 1800}),
        ("set a timer for 1 and a half hours", {"length": 5400}),
        ("set a timer for three quarters of an hour", {"length": 2700}),
        ("set a timer for 1 hour, 15 minutes, and thirty seconds", {"length": 4530}),
        ("set a timer for 1h30m", {"length": 5400}),
        ("carry it from galley to fore cabin", {"from": "Galley", "to": "fore cabin"}),
        ("log Don't run $(reboot), OK", {"note": "Don't run $(reboot), OK"}),
    ],
)
def test_a_template_with_its_slots_filled_is_a_taught_phrase(boat, text, slots):
    found = boat.match(text)
    assert (found.slots, found.confidence) == (slots, 1)


@pytest.mark.parametrize(
    ("text", "slots"),
    [
        ("could you switch the light in the fore cabin on?", {"area": "fore cabin"}),
        ("change heading to ninety degrees please", {"heading": 90}),
        ("set a twenty second timer", {"length": 20}),
        ("please carry it to the galley from the fore cabin", {"from": "fore cabin", "to": "Galley"}),
        ("ok, please log Fog ahead", {"note": "Fog ahead"}),
    ],
)
def test_a_paraphrase_fills_them_too(boat, text, slots):
    found = boat.match(text)
    assert found.slots == slots and 0.55 <= found.confidence < 1


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("set the heading to 361", "heading is 361, which is out of the range 0..360"),
        ("please change the heading to minus five", "out of the range"),
        ("set the heading", "heading is missing"),
        ("turn on the attic light", '"attic" is not in the list area'),
        ("set the heading to one eighty", "two readings"),
        ("set the heading to 20-30", "two readings"),
        ("set the heading to 20 or 30", "two readings"),
        ("chill to 1,5", "two readings"),
        ("turn on the galley fore cabin light", "two readings"),
        ("add go to bed to chores", "two readings"),
        ("set the heading at six", '"at six"'),
        ("set the heading to 50 percent", "unit"),
        ("set a timer in five minutes", '"in five minutes"'),
        ("turn on the galley light?", "question"),
        ("chill to - 5", '"to -"'),
        ("where is it", "area is missing"),
        ("add " + "to " * 300, "too many ways"),
    ],
)
def test_a_doubtful_value_is_novel_and_the_reason_says_why(boat, text, reason):
    found = boat.match(text)
    assert (found.reflex, found.slots) == (None, {}) and reason in found.reason


def test_a_reply_uses_its_slots_also_when_loosely_asked(boat):
    assert boat.process("where is the kitchen") == "Galley is {aft}"
    assert boat.process("where is the kitchen located") == "Galley is {aft}"


def test_an_actions_signature_has_what_its_examples_give(boat):
    assert boat.signature("carry").lists == {"area": ["Galley", "fore cabin", "deck 2"]}
    assert boat.signature("steer").to_dict()["forms"] == [
        {"heading": {"kind": "number", "least": 0, "most": 360}}
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("dim to {level:numbr}", "did you mean 'number'"),
        ("dim to {level:number:9..1}", "backwards"),
        ("dim to {level:number:low}", "0..360"),
        ("dim to {level:number", "closing brace"),
        ("dim {area} and {area}", "cannot be told apart"),
        ("dim {a:area} {b:area}", "cannot be told apart"),
        ("dim {a:number}, {b:number}", "cannot be told apart"),
        ("dim {a:text} {b:text}", "cannot be told apart"),
        ("{all:text}", "every stimulus"),
    ],
)
def test_a_bad_template_teaches_nothing(boat, text, said):
    with pytest.raises(ReflexError, match=said):
        boat.teach("dim", "dim the lamp", text)
    assert "dim" not in boat


def test_a_list_changes_what_fires_and_cannot_be_emptied_while_in_use():
    with furnished() as reflexes:
        assert reflexes.unlist("area", "Galley") == 2
        assert reflexes.match("turn on the kitchen light").reflex is None
        for refused in (lambda: reflexes.unlist("area"), lambda: reflexes.slot("empty")):
            with pytest.raises(ReflexError, match="empty"):
                refused()
        reflexes.forget("light")
        assert reflexes.match("turn on the fore cabin light").reflex is None


def test_a_counter_example_stops_one_filling_of_a_template():
    with furnished() as reflexes:
        reflexes.teach_not("light", "turn on the galley light")
        assert "rejected" in reflexes.match("please turn on the galley light").reason
        assert reflexes.match("turn on the fore cabin light").reflex == "light"


def test_a_confirmed_proposal_keeps_its_slots(tmp_path):
    with furnished(tmp_path / "store") as reflexes:
        reflexes.propose("head due east", None, "steer", slots={"heading": 90})
        reflexes.confirm(reflexes.reviews()[0].id)
    with Reflexes(tmp_path / "store") as reflexes:
        assert (
            reflexes.match("head due east").slots
            == reflexes.match("ok head due east").slots
            == {"heading": 90}
        )


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_an_export_teaches_the_same_again(form):
    with furnished() as reflexes, Reflexes() as again:
        reflexes.teach_not("light", "galley light on")
        reflexes.learn([Lesson("steer", "due east", slots={"heading": 90}), Lesson("mode", "use {mode}")])
        reflexes.slot("mode", "fast")
        write_lessons(reflexes.store.everything(), written := io.StringIO(newline=""), form)
        assert "use {{mode}}" in written.getvalue()
        again.learn(lesson for _, lesson in read_lessons(written.getvalue().encode()))
        assert again.store.everything() == reflexes.store.everything()
        assert again.match("use {mode}").taught and not again.match("use fast").slots


@given(st.lists(st.sampled_from(["{", "}", "a", ":number", " "])).map("".join))
def test_any_text_can_be_escaped(text):
    assert parse(escaped(text)).parts == (text,) and filled(escaped(text), {"a": 1}) == text


def test_the_store_of_the_first_release_opens_and_its_braces_stay_text(tmp_path):
    with tarfile.open(ROOT / "tests/data/homes/1.0.0.tar.gz") as tar:
        tar.extractall(tmp_path, [one for one in tar if "reflexes.sqlite" in one.name], filter="tar")
    path = tmp_path / "home/state/pincher/reflexes.sqlite"
    texts, reply = ["go to {area}", "go to {{area}}", "{a:b}", '{"a": {"b": 1}}'], "{area} {{x}}"
    with closing(sqlite3.connect(path)) as db, db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
        db.execute("INSERT INTO reflexes VALUES ('braces', NULL, ?)", (reply,))
        db.executemany("INSERT INTO examples VALUES (NULL, ?, 'braces')", zip(texts))
    with Reflexes(path) as reflexes:
        reflexes.slot("area", "galley")
        reflexes.teach("braces", "visit {area}")
    with Reflexes(path) as reflexes:
        assert reflexes.match("all stop").reflex == "halt"
        assert (
            all(reflexes.match(text).taught for text in texts) and not reflexes.match("go to galley").taught
        )
        assert reflexes.process("go to {area}") == reflexes.process("visit galley") == reply


@pytest.mark.parametrize(
    ("text", "reflex"),
    [
        ("log fog ahead and turn on the galley light", None),
        ("log fog ahead, then please set the heading to 90", None),
        ("where is the galley and chill to 4", None),
        ("log fog ahead and rain if the wind backs", "log"),
        ("ok, log: turn on the galley light", "log"),
        ("and where is the galley, then", "where"),
    ],
)
def test_free_text_and_replies_do_not_swallow_a_second_command(boat, text, reflex):
    assert boat.match(text).reflex == reflex
