"""Reflex names that differ only in case are one name."""

import sqlite3
from contextlib import closing

import pytest

from cns_bridge.pincher import Lesson, Reflex, ReflexError, Reflexes
from cns_bridge.pincher.store import store_file

SETTINGS = '[actions.stop]\nrun = ["true"]'


@pytest.mark.parametrize(
    ("name", "other"), [("halt", "Halt"), ("Straße", "STRASSE"), ("arrêt", "ARRE\u0302T")]
)
def test_another_case_means_the_reflex_as_it_was_first_spelt(name, other):
    with Reflexes() as reflexes:
        reflexes.learn([Lesson(name, "stop the engine", "stop"), Lesson(other, "all stop")])
        reflexes.teach(other, "cut the motor")
        reflexes.teach_not(other, "halt the engine")
        reflexes.propose("belay", "no")
        assert reflexes.confirm(reflexes.reviews()[0].id, other).reflex == name
        assert list(reflexes) == [reflexes[other]] == [Reflex(name, "stop", None, 4)]
        assert reflexes.match("halt the engine").reflex is None
        assert reflexes.evaluate([("all stop", other)]).right_rate == 1
        assert (reflexes.forget(other, "belay"), reflexes.forget(other), len(reflexes)) == (1, 3, 0)


def test_two_spellings_with_two_effects_are_refused():
    with Reflexes() as reflexes:
        with pytest.raises(ReflexError, match="'halt' and 'Halt' are one name"):
            reflexes.learn([Lesson("halt", "stop", "stop"), Lesson("Halt", "wait", reply="waiting")])
        assert not reflexes


def test_a_proposal_does_not_take_over_a_name_in_another_case():
    with Reflexes() as reflexes:
        reflexes.teach("Halt", "all stop", action="stop")
        reflexes.propose("halt?", "no")
        assert reflexes.confirm(reflexes.reviews()[0].id).reflex == "halt-2"
        assert reflexes["halt"].action == "stop"


def test_an_import_makes_one_reflex_and_warns_of_one_that_runs_nothing(bus):
    bus.configure(SETTINGS)
    bus.start("transport", "pincher", "nmi")
    sheet = "text,reflex,action\nall stop,Halt,\nstop the engine,halt,stop\ncut the motor,hallt,\n"
    assert "nothing runs for hallt (did you mean 'Halt'?)" in bus.cns("reflex", "import", input=sheet).stderr
    assert bus.json("sense", "all stop")["action"] == "stop"
    assert "nothing ran" in bus.cns("sense", "cut the motor").stderr
    assert bus.json("reflex", "teach", "HALT", "belay")["reflex"] == "Halt"
    assert len(bus.lines("reflex", "list", "halt")) == 3


def test_stored_names_that_clash_are_kept_reachable_and_named(bus):
    bus.configure(SETTINGS)
    bus.home.state_of("pincher")
    with Reflexes(store_file(bus.home)) as reflexes:
        reflexes.teach("halt", "stop the engine", action="stop")
        reflexes.teach("other", "all stop", reply="aye")
    with closing(sqlite3.connect(store_file(bus.home))) as db, db:
        db.execute("UPDATE reflexes SET name = 'Halt' WHERE name = 'other'")
        db.execute("UPDATE examples SET reflex = 'Halt' WHERE reflex = 'other'")
    bus.start("transport", "pincher")
    assert "'Halt' (reply \"aye\") and 'halt' (action stop) differ" in bus.cns("doctor", code=1).stdout
    assert bus.json("reflex", "import", input=bus.cns("reflex", "export").stdout)["known"] == 2
    assert "could be 'Halt' or 'halt'" in bus.cns("reflex", "forget", "HALT", code=1).stderr
    assert bus.json("reflex", "forget", "Halt") == {"reflex": "Halt", "forgotten": 1, "examples": 0}
    assert [one["text"] for one in bus.lines("reflex", "list", "HALT")] == ["stop the engine"]
