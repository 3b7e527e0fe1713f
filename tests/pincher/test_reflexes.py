"""The Python API, with no bus."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from cns_bridge.contracts.chain import CommandChain
from cns_bridge.errors import HomeError
from cns_bridge.pincher import Lesson, Match, MatchType, Reflex, ReflexError, Reflexes, Taught, load_embedder


class Counting:
    def __init__(self, name):
        self._real = load_embedder("hashed")
        self.kind, self.width, self.name, self.calls = self._real.kind, self._real.width, name, 0

    def embed(self, text):
        self.calls += 1
        return self._real.embed(text)


@pytest.fixture
def path(tmp_path):
    with Reflexes(tmp_path / "reflexes") as reflexes:
        reflexes.teach("stop", "stop the engine", "cut the motor", action="stop")
        reflexes.teach("depth", "how deep is it here", reply="12 m")
    return tmp_path / "reflexes"


def flag(reflexes, text):
    reflexes.flag(text, Match("stop", 0.6, MatchType.SIMILAR, "", "stop"))
    return reflexes.reviews()[-1]


def test_a_stimulus_gives_a_chain_a_reply_or_a_pulse(path):
    with Reflexes(path) as reflexes:
        assert isinstance(reflexes.process("Stop the engine!"), CommandChain)
        assert reflexes.process("how deep is it here") == "12 m"
        assert reflexes.process("do not stop the engine").stimulus == "do not stop the engine"


def test_more_examples_keep_the_action_and_a_reply_replaces_it(path):
    with Reflexes(path) as reflexes:
        assert reflexes.teach("stop", "halt", "cut the motor") == Taught(added=1, known=1)
        assert reflexes["stop"] == Reflex("stop", "stop", None, 3)
        reflexes.teach("stop", "halt", reply="no")
        assert reflexes["stop"] == Reflex("stop", None, "no", 3)


def test_a_phrase_moves_and_a_reflex_goes_with_its_last_example(path):
    with Reflexes(path) as reflexes:
        assert reflexes.teach("sounding", "how deep is it here") == Taught(moved=1)
        assert reflexes.match("how deep is it here").reflex == "sounding" and "depth" not in reflexes
        assert reflexes.forget("stop", "cut the motor") == 1
        assert reflexes.match("cut the motor").confidence < 1
        assert reflexes.forget("stop") == 1
        assert reflexes.match("stop the engine").nearest == "sounding"
        with pytest.raises(ReflexError, match="did you mean 'sounding'"):
            reflexes.forget("soundng")
    with Reflexes(path) as reflexes:
        assert reflexes.lessons() == [Lesson("sounding", "how deep is it here")]


def test_lessons_past_the_limit_are_refused_whole(path):
    with Reflexes(path, max_examples=4) as reflexes:
        with pytest.raises(ReflexError, match="max_examples = 4"):
            reflexes.teach("go", "full ahead", "get going")
        assert "go" not in reflexes and len(reflexes.lessons()) == 3


def test_vectors_are_made_once_for_each_embedder(path):
    for name, calls in (("one", 3), ("two", 3), ("one", 0)):
        with Reflexes(path, embedder=Counting(name)) as reflexes:
            assert reflexes.embedder.calls == calls
            assert reflexes.match("please stop the engine").reflex == "stop"


def test_verdicts_teach_and_outlast_a_restart(path):
    with Reflexes(path) as reflexes:
        reflexes.confirm(flag(reflexes, "belay that").id)
        reflexes.reject(flag(reflexes, "please stop the engine").id)
    with Reflexes(path) as reflexes:
        assert reflexes.match("belay that").confidence == 1 and not reflexes.reviews()
        assert "rejected" in reflexes.match("please stop the engine").reason
        reflexes.teach("stop", "Please stop the engine!")
    with Reflexes(path) as reflexes:
        assert reflexes.match("please stop the engine").reflex == "stop"


def test_reviews_count_repeats_and_keep_only_the_latest(path):
    with Reflexes(path, max_reviews=2) as reflexes:
        for text in ("a", "b", "A", "c"):
            flag(reflexes, text)
        assert [(review.text, review.count) for review in reflexes.reviews()] == [("a", 2), ("c", 1)]


def test_a_rejected_proposal_does_not_come_back_and_a_confirmed_one_takes_no_name(path):
    with Reflexes(path) as reflexes:
        reflexes.propose("Depth?", "shallow")
        reflexes.reject(reflexes.reviews()[0].id)
        reflexes.propose("Depth?", "shallow")
        reflexes.propose("Depth?", "deep")
        (review,) = reflexes.reviews()
        assert reflexes.confirm(review.id) == Lesson("depth-2", "Depth?", reply="deep")
        assert (reflexes.lookup("depth?")[1], reflexes["depth"].reply) == ("deep", "12 m")


def test_a_damaged_or_newer_store_is_named(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(HomeError, match="format 99"):
        Reflexes(path)
    path.write_text("not a database" * 100)
    with pytest.raises(HomeError, match="damaged"):
        Reflexes(path)


def test_the_light_modules_load_no_numpy():
    code = (
        "import sys, cns_bridge.cli.reflexes, cns_bridge.cli.running.services;"
        "from cns_bridge.pincher import PincherHook;"
        "print('numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
