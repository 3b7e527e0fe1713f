"""Which wordings a yes may teach, and what a rejected one may stop."""

import sqlite3
import tarfile
from contextlib import closing

import pytest

from cns_bridge.pincher import Reflexes
from cns_bridge.pincher.offer import Offer
from cns_bridge.pincher.templates.syntax import parse
from tests.support import ROOT


def lesson(example, wording, **values):
    with Reflexes() as reflexes:
        reflexes.slot("area", "kitchen", "bedroom")
        reflexes.teach("it", example, action="act")
        said = {name: str(value) for name, value in values.items()}
        return reflexes.lesson_from(wording, Offer("it", parse(example), values, said))


@pytest.mark.parametrize(
    ("example", "wording"),
    [
        ("dim the lights", "make it darker in here"),
        ("make the lights brighter", "Brighten up the lighting"),
        ("turn on the robot vacuum", "start the robotic vacuum"),
        ("make some coffee", "I would like a coffee now"),
        ("delete the file", "erase the file"),
        ("stop the backup", "disable the backup"),
        ("start the pump", "wake the pump"),
        ("start the pump", "kickstart the pump"),
    ],
)
def test_other_words_for_the_same_request_are_learnt(example, wording):
    assert lesson(example, wording).text == wording


@pytest.mark.parametrize(
    "wording",
    [
        "turn on the office light",
        "office light on",
        "turn on the light in the office",
        "turn on the light upstairs",
        "turn on the back light",
        "turn on the kitchen light",
        "turn on light 2",
        "turn on light b",
        "turn on the light for Anna",
        "turn on Anna's light",
        "turn on the red light",
        "turn the light on full",
        "turn on all the lights",
        "light up the office",
        "turn it on",
    ],
)
def test_a_wording_whose_extra_words_could_be_a_value_is_not(wording):
    assert lesson("turn on the light", wording) is None


def test_a_wording_is_learnt_only_with_the_values_that_it_names_itself():
    example = "turn on the {area} light"
    assert lesson(example, "give me light in the kitchen", area="kitchen").slots == {"area": "kitchen"}
    assert lesson(example, "give me light", area="kitchen") is None
    assert lesson(example, "turn on the attic light", area="kitchen") is None


@pytest.mark.parametrize(
    "example",
    ["turn on the {area} light", "turn on the kitchen light", "(switch|turn) on [the] kitchen light"],
)
@pytest.mark.parametrize(
    "wrong", ["kitchen light on", "turn the kitchen light on", "ok turn on the kitchen light now"]
)
def test_a_rejected_rewording_never_stops_the_taught_words(example, wrong):
    with Reflexes() as reflexes:
        reflexes.slot("area", "kitchen")
        reflexes.teach("on", example, action="act")
        reflexes.teach_not("on", wrong)
        assert reflexes.match(wrong).reflex is None
        for text in (
            "turn on the kitchen light",
            "Turn on the kitchen light!",
            "please turn on the kitchen light",
        ):
            assert reflexes.match(text).reflex == "on", text


def test_a_store_from_before_refusals_opens_whole_and_keeps_them(tmp_path):
    with tarfile.open(ROOT / "tests/data/homes/1.1.0.tar.gz") as tar:
        tar.extractall(tmp_path, [one for one in tar if "reflexes.sqlite" in one.name], filter="tar")
    path, text = tmp_path / "home/state/pincher/reflexes.sqlite", "stop the noisy engine"
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
        (examples,) = db.execute("SELECT count(*) FROM examples").fetchone()
    for _ in range(2):
        with Reflexes(path) as reflexes:
            assert len(reflexes.lessons()) == examples and not reflexes.set_aside
            (offer,) = reflexes.offers(text)
            reflexes.refuse(text, [offer])
    with Reflexes(path) as reflexes:
        assert not reflexes.offers(text)
