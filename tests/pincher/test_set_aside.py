"""What cannot be loaded is never stored, and if it is there already, it keeps nothing else out."""

import sqlite3
from contextlib import closing

import pytest

from cns_bridge.bus.fs.database import DamagedError
from cns_bridge.pincher import Match, MatchType, ReflexError, Reflexes
from cns_bridge.pincher.language import utterance
from cns_bridge.pincher.records import Fire
from cns_bridge.pincher.store import Store, store_file
from tests.support import PATIENCE


def furnish(path):
    with Reflexes(path) as reflexes:
        reflexes.slot("area", "galley", "hold")
        reflexes.teach("stop", "stop the engine", "cut the motor", action="stop")
        reflexes.teach("light", "light the {area}", "light the deck", action="stop")
        reflexes.teach_not("light", "illuminate the deck")
        reflexes.flag("deck light", Match("light", 0.6, MatchType.SIMILAR, ""))
        reflexes.store.note_fire(Fire("1", "light the deck", "light", "exact", 1.0, "me", 0.0))
    return path


@pytest.fixture
def path(tmp_path):
    return furnish(tmp_path / "reflexes.sqlite")


def alter(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def break_analysis(monkeypatch):
    """From here on, the word "gremlin" makes the analysis fail."""
    real = utterance._term
    monkeypatch.setattr(
        utterance, "_term", lambda word, said: [][0] if word == "gremlin" else real(word, said)
    )


def test_a_text_that_cannot_be_analysed_is_not_stored_and_as_a_stimulus_is_novel(path, monkeypatch):
    with Reflexes(path) as reflexes:
        reflexes.teach("chat", "hello gremlin", reply="hello")
        reflexes.flag("stop gremlin", Match("stop", 0.6, MatchType.SIMILAR, ""))
        before = reflexes.store.everything()
        break_analysis(monkeypatch)
        for attempt in (
            lambda: reflexes.teach("new", "fine", "a gremlin", action="stop"),
            lambda: reflexes.teach("new", "a gremlin in the {area}", reply="so"),
            lambda: reflexes.teach_not("stop", "a gremlin"),
            lambda: reflexes.teach("chat", "good day", action="stop"),
            lambda: reflexes.confirm(reflexes.reviews()[-1].id),
            lambda: reflexes.propose("a gremlin", "so"),
        ):
            with pytest.raises(ReflexError, match=r"gremlin.*cannot be analysed"):
                attempt()
        assert reflexes.store.everything() == before
        found = reflexes.match("stop the engine gremlin")
        assert found.reflex is None and "could not be analysed" in found.reason
        assert reflexes.nearest("stop the engine gremlin", 3) == []


def test_a_stored_text_that_cannot_be_analysed_is_set_aside_until_it_can(path, monkeypatch, caplog):
    with Reflexes(path) as reflexes:
        reflexes.teach("stop", "stop the gremlin", "halt the gremlin")
    with monkeypatch.context() as patch:
        break_analysis(patch)
        with Reflexes(path) as reflexes:
            assert [item.text for item in reflexes.set_aside] == ["stop the gremlin", "halt the gremlin"]
            assert '"stop the gremlin" of stop is set aside' in caplog.text and str(path) in caplog.text
            assert reflexes.match("stop the gremlin").reflex is None
            assert reflexes.match("please cut the motor").reflex == "stop"
            assert reflexes.forget("stop", "halt the gremlin") == 1
            assert [item.text for item in reflexes.set_aside] == ["stop the gremlin"]
    with Reflexes(path) as reflexes:
        assert not reflexes.set_aside and reflexes.match("stop the gremlin").taught


SPOILT = {
    "UPDATE examples SET slots = '{' WHERE text = 'light the deck'": ["example"],
    "UPDATE examples SET slots = '[1]' WHERE text = 'light the deck'": ["example"],
    "UPDATE examples SET text = CAST(x'ff00' AS TEXT) WHERE text = 'light the deck'": ["example"],
    "UPDATE examples SET text = '' WHERE text = 'light the deck'": ["example"],
    "UPDATE examples SET text = 'to {n:number:9..1}' WHERE text = 'light the deck'": ["example"],
    "UPDATE examples SET reflex = 'gone' WHERE text = 'light the deck'": ["example"],
    "DELETE FROM entries": ["example"],
    "UPDATE entries SET spoken = '...' WHERE value = 'hold'": ["value"],
    "UPDATE entries SET value = NULL WHERE value = 'hold'": ["value"],
    "UPDATE rejections SET text = x'00'": ["counter-example"],
    "UPDATE reflexes SET action = x'ff' WHERE name = 'light'": [
        "reflex",
        "example",
        "example",
        "counter-example",
    ],
    "UPDATE reviews SET slots = '{'": ["review"],
    "UPDATE fires SET time = 'noon'": ["fire"],
}


@pytest.mark.parametrize("script", SPOILT)
def test_a_spoilt_row_is_set_aside_and_can_be_forgotten(path, script):
    alter(path, script)
    with Reflexes(path) as reflexes:
        assert [item.kind.label for item in reflexes.set_aside] == SPOILT[script]
        reflexes.teach("depth", "how deep is it", reply="12 m")
        assert {"stop", "depth"} <= {lesson.reflex for lesson in reflexes.lessons()}
        assert reflexes.forget_set_aside() == len(SPOILT[script])
    with Reflexes(path) as reflexes:
        assert not reflexes.set_aside and reflexes.match("please cut the motor").reflex == "stop"


@pytest.mark.parametrize("script", [one for one in SPOILT if "reflexes" in one or "examples SET text" in one])
def test_forgetting_a_reflex_takes_what_was_set_aside(path, script):
    alter(path, script)
    with Reflexes(path) as reflexes:
        reflexes.forget("light")
        assert not reflexes.set_aside and [reflex.name for reflex in reflexes] == ["stop"]


def test_teaching_again_brings_an_item_back(path):
    alter(path, "DELETE FROM entries; UPDATE examples SET slots = '{' WHERE text = 'cut the motor'")
    with Reflexes(path) as reflexes:
        reflexes.slot("area", "galley")
        reflexes.teach("stop", "cut the motor")
        assert not reflexes.set_aside
        assert reflexes.match("light the galley").taught and reflexes.match("cut the motor").taught


def test_without_one_of_its_counter_examples_a_reflex_fires_only_as_taught(path):
    alter(path, "UPDATE rejections SET text = x'00'")
    with Reflexes(path) as reflexes:
        assert reflexes.match("light the deck").reflex == "light"
        assert "set aside" in reflexes.match("please light the deck").reason


@pytest.mark.parametrize("vector", ["x'01'", "'text'", "7"])
def test_a_spoilt_vector_is_made_again(path, vector, caplog):
    alter(path, f"UPDATE vectors SET vector = {vector}")
    for times in (4, 0):
        caplog.clear()
        with Reflexes(path) as reflexes:
            assert not reflexes.set_aside and reflexes.match("please cut the motor").reflex == "stop"
        assert caplog.text.count("is made again") == times


def spoil_page(path, table):
    with closing(sqlite3.connect(path)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (table,)).fetchone()
        (size,) = db.execute("PRAGMA page_size").fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


@pytest.mark.parametrize(
    "table", ["reflexes", "examples", "vectors", "entries", "rejections", "reviews", "fires"]
)
def test_damage_met_in_loading_names_the_file(path, table):
    spoil_page(path, table)
    with pytest.raises(DamagedError, match=r"reflexes\.sqlite is damaged"):
        Reflexes(path)


def test_damage_met_in_a_later_read_or_write_names_the_file(path):
    spoil_page(path, "escalations")
    spoil_page(path, "examples")
    with closing(Store(path)) as store:
        for use in (store.everything, lambda: store.note_escalation("1", "me", "2")):
            with pytest.raises(DamagedError, match=r"reflexes\.sqlite is damaged"):
                use()


def test_a_home_with_a_spoilt_example_runs_and_names_it(bus):
    bus.configure('[actions.stop]\nrun = ["true"]')
    bus.home.state_of("pincher")
    alter(furnish(store_file(bus.home)), "UPDATE examples SET slots = '{' WHERE text = 'cut the motor'")
    bus.start("transport", "pincher", "nmi")
    named = 'the example "cut the motor" of stop is set aside'
    assert bus.json("sense", "stop the engine", "--timeout", PATIENCE)["fulfillment_status"] == "Success"
    assert named in bus.cns("reflex", "list").stderr and named in bus.cns("reflex", "export").stderr
    assert named in bus.cns("doctor", code=1).stdout
    assert bus.json("reflex", "forget", "--set-aside")["forgotten"] == 1
    assert bus.cns("reflex", "list").stderr == ""
    bus.stop("pincher")
    spoil_page(store_file(bus.home), "examples")
    for command in (["list"], ["export"], ["match", "halt"]):
        assert "reflexes.sqlite is damaged" in bus.cns("reflex", *command, code=1).stderr
