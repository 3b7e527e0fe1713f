"""No change to the reflexes loses anything unsaid, and each can be undone."""

import os
import pty
import sqlite3
import subprocess
from contextlib import closing

import pytest

from cns_bridge.bus.dead.replay import dead_letters
from cns_bridge.contracts.schemas import REFLEX_FORGET_SCHEMA
from cns_bridge.errors import BounceError
from cns_bridge.pincher import Lesson, ReflexError, Reflexes, changes, teaching
from cns_bridge.pincher.changes import Request
from cns_bridge.pincher.edits import Unconfirmed, digest
from cns_bridge.pincher.repertoire import finished
from cns_bridge.protocol.packet import Body, Header, Packet
from cns_bridge.runtime.settings import settings_of
from tests.support import CNS, PATIENCE, Bus


@pytest.fixture
def reflexes():
    with Reflexes() as reflexes:
        reflexes.slot("area", "galley", "kitchen=galley", "deck")
        reflexes.slot("crew", "ann")
        reflexes.teach("halt", "stop the engine", action="stop")
        reflexes.teach_not("halt", "stop the music")
        reflexes.teach("lamp", "light the {area}", "lamps on", reply="lit")
        reflexes.learn([Lesson("lamp", "light my corner", slots={"area": "deck"})])
        yield reflexes


def state(reflexes):
    tried = "stop the engine", "stop the music", "light the kitchen", "light the deck", "lamps on"
    return sorted(map(repr, reflexes.store.everything())), [reflexes.match(text) for text in tried]


CHANGES = {
    "halt is deleted, having no example left. It led to the action stop": (
        True,
        lambda one: one.teach("lamp", "stop the engine"),
    ),
    'halt loses its action stop, and has the reply "no"': (
        True,
        lambda one: one.teach("HALT", "x", reply="no"),
    ),
    'halt loses the example "stop the engine"': (True, lambda one: one.forget("halt", "stop the engine")),
    'halt loses the counter-example "stop the music"': (False, lambda one: one.forget("halt")),
    "halt loses the counter-example": (False, lambda one: one.teach("halt", "stop the music")),
    "and has the action idle": (False, lambda one: one.teach("halt", "x", action="idle")),
    'lamp loses its reply "lit"': (False, lambda one: one.teach("lamp", "x", action="lamp")),
    'lamp loses the example "lamps on" to halt': (False, lambda one: one.teach("halt", "lamps on")),
    "lamp loses 3 examples": (False, lambda one: one.forget("lamp")),
    "loses its fixed slots": (
        False,
        lambda one: one.learn([Lesson("lamp", "light my corner", slots={"a": 1})]),
    ),
    'area loses 2 values ("': (False, lambda one: one.unlist("area", "galley")),
    'crew loses the value "ann"': (False, lambda one: one.unlist("crew")),
    '"kitchen" means "deck" instead of "galley"': (False, lambda one: one.slot("area", "kitchen=deck")),
}


@pytest.mark.parametrize("loss", CHANGES)
def test_a_loss_is_named_before_it_happens_and_is_undone_whole(reflexes, loss, monkeypatch):
    monkeypatch.setattr(reflexes, "_load", lambda: pytest.fail("every reflex was loaded again"))
    (is_surprise, change), before = CHANGES[loss], state(reflexes)
    with pytest.raises(Unconfirmed) as asked, reflexes.store.serving(Request(yes="")):
        change(reflexes)
    lost = asked.value.losses
    assert loss in " ".join(one.text for one in lost) and state(reflexes) == before
    assert Request(yes=False).agrees_to(lost) != is_surprise
    assert not Request(yes=digest(lost[1:])).agrees_to(lost)
    with reflexes.store.serving(Request(yes=digest(lost))):
        change(reflexes)
    after = state(reflexes)
    undone = reflexes.undo()
    assert state(reflexes) == before != after
    with pytest.raises(ReflexError, match="undone already"):
        reflexes.undo(undone.id)
    reflexes.undo(undone.id + 1)
    assert state(reflexes) == after
    assert reflexes.undo().id == undone.id and state(reflexes) == before


def test_of_words_that_are_both_only_the_counter_example_is_forgotten(reflexes):
    reflexes.teach_not("halt", "Stop the engine!")
    assert reflexes.forget("halt", "stop the engine") == 1
    assert reflexes.match("stop the engine").reflex == "halt"
    with pytest.raises(ReflexError, match="not a counter-example"):
        reflexes.forget("halt", "stop the engine", counter=True)
    reflexes.teach_not("lamp", "lamps on")
    reflexes.forget("lamp", "lamps on", counter=False)
    assert [one.counter for one in reflexes.store.everything() if getattr(one, "text", "") == "lamps on"] == [
        True
    ]


def test_undo_goes_back_step_by_step_and_passes_over_what_changed_nothing(reflexes):
    reflexes.teach("halt", "stop the engine", action="stop")
    for _ in range(6):
        reflexes.undo()
    assert reflexes.store.everything() == []
    with pytest.raises(ReflexError, match="no change"):
        reflexes.undo()


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (lambda one: one.forget("halt"), lambda one: one.teach("lamp", "stop the engine")),
        (lambda one: one.forget("halt"), lambda one: one.teach("halt", "belay", reply="aye")),
        (lambda one: one.forget("lamp", "lamps on"), lambda one: one.forget("lamp")),
        (lambda one: one.forget("lamp"), lambda one: one.unlist("area")),
        (lambda one: one.slot("sail", "jib"), lambda one: one.teach("furl", "furl the {sail}")),
        (lambda one: one.teach("new", "ahoy"), lambda one: one.teach_not("new", "ahead")),
        (lambda one: one.teach("lamp", "x", reply="a"), lambda one: one.teach("lamp", "x", reply="b")),
    ],
)
def test_an_undo_never_spoils_a_later_change(reflexes, first, later):
    first(reflexes)
    (change,) = reflexes.store.recent_changes(1)
    later(reflexes)
    before = state(reflexes)
    with pytest.raises(ReflexError, match="cannot be undone"):
        reflexes.undo(change.id)
    assert state(reflexes) == before
    reflexes.undo()
    reflexes.undo(change.id)


@pytest.mark.parametrize("name, words", [("lamp", "stop the engine"), ("halt", "belay")])
def test_an_undo_that_is_refused_names_the_change_in_its_way(reflexes, name, words):
    reflexes.forget("halt")
    reflexes.teach(name, words)
    reflexes.slot("sail", "jib")
    _, obstacle, change = reflexes.store.recent_changes(3)
    with pytest.raises(ReflexError, match=rf"\(see change {obstacle.id}\)"):
        reflexes.undo(change.id)


def test_a_change_of_which_nothing_is_left_does_not_hold_up_the_next_undo(reflexes):
    reflexes.slot("sail", "jib")
    with reflexes.store.serving(Request("another")):
        reflexes.unlist("sail")
    assert [reflexes.undo().summary for _ in range(2)] == ["sail: added 1 value", "lamp: added 1 example"]


def test_a_forget_that_comes_again_after_a_crash_takes_no_more(reflexes, bus):
    reflexes.teach_not("lamp", "lamps on")
    data = {"reflex": "lamp", "examples": ["lamps on"]}
    packet = Packet(Header("human"), Body(data, schema=REFLEX_FORGET_SCHEMA))
    for _ in range(2):
        finished(teaching.change(packet, reflexes, settings_of(bus.home)))
    assert reflexes.match("lamps on").taught


def test_a_spoilt_example_that_an_undo_brings_back_is_set_aside_again(tmp_path):
    with Reflexes(path := tmp_path / "reflexes.sqlite") as reflexes:
        reflexes.teach("halt", "stop the engine", "belay")
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE examples SET slots = 'not JSON' WHERE text = 'belay'")
    with Reflexes(path) as reflexes:
        assert reflexes.forget_set_aside() == 1
        reflexes.undo()
        assert [one.text for one in reflexes.set_aside] == ["belay"]
        assert reflexes.match("stop the engine").taught


def test_the_log_is_bounded_in_changes_and_in_rows(reflexes, monkeypatch):
    for number in range(210):
        reflexes.slot("berth", f"berth {number}")
    assert len(reflexes.store.recent_changes(1000)) == changes.MOST_CHANGES
    monkeypatch.setattr(changes, "_MOST_EDITS", 10)
    reflexes.slot("buoy", *map(str, range(30)))
    assert [one.summary for one in reflexes.store.recent_changes()] == ["buoy: added 30 values"]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Bus(tmp_path_factory.mktemp("changes") / "home") as bus:
        bus.configure('[actions.stop]\nrun = ["true"]\n')
        yield bus.having("transport", "pincher")


def on_a_terminal(bus, typed, *arguments):
    keyboard, screen = pty.openpty()
    os.write(keyboard, typed.encode())
    subprocess.run([CNS, *arguments], stdin=screen, stderr=screen, env=bus.env, timeout=PATIENCE)
    shown = os.read(keyboard, 10_000).decode()
    os.close(screen)
    os.close(keyboard)
    return shown


def test_a_person_is_asked_a_script_is_refused_a_surprise_and_both_can_undo(running):
    def cns(*arguments, **options):
        return running.cns("reflex", *arguments, **options)

    assert cns("teach", "halt", "stop the engine", "--action", "stop").stderr == ""
    before = cns("export").stdout
    assert "halt is deleted" in cns("teach", "other", "stop the engine", "--reply", "no", code=1).stderr
    assert "give --yes" in cns("forget", "halt", "stop the engine", code=1).stderr
    assert "It led to the action stop" in on_a_terminal(running, "n\n", "reflex", "forget", "halt")
    assert cns("export").stdout == before
    assert "cns reflex undo 2" in on_a_terminal(running, "y\n", "reflex", "forget", "halt")
    assert "deleted halt" in cns("undo").stdout
    assert "loses its action" in cns("teach", "halt", "belay", "--reply", "aye", "--yes").stderr
    running.stop("pincher")
    running.start("pincher")
    assert running.json("reflex", "undo") == {"undone": 4, "change": 5}
    assert cns("export").stdout == before
    assert [one["undone_by"] for one in running.lines("reflex", "undo", "--list")] == [None, 5, None, 3, None]


def test_a_long_import_is_refused_before_its_first_row_and_is_undone_as_one(running):
    running.connect("human").teach("mooring", "make fast", "tie up", action="stop")
    before = running.cns("reflex", "export").stdout
    texts = ["make fast", *(f"sounding {number}" for number in range(150)), "tie up"]
    sheet = "text,reflex,reply\n" + "".join(f"{text},sound,deep\n" for text in texts)
    assert "mooring is deleted" in running.cns("reflex", "import", input=sheet, code=1).stderr
    assert running.cns("reflex", "export").stdout == before
    assert running.json("reflex", "import", "--yes", input=sheet)["moved"] == 2
    running.cns("reflex", "undo")
    assert running.cns("reflex", "export").stdout == before


def test_a_verb_is_refused_a_surprise_and_no_mistake_leaves_a_dead_letter(running):
    human = running.connect("human")
    human.teach("winch", "haul away", action="stop")
    for mistake in (
        lambda: human.teach("winch", "heave", reply="ho"),
        lambda: human.teach("winch", "haul {n:nmber}"),
        lambda: human.teach_not("wnch", "heave"),
        lambda: human.slot("two words", "x"),
        lambda: human.undo_reflex(9999),
    ):
        with pytest.raises(BounceError) as refusal:
            mistake()
    assert not dead_letters(running.home)
    traced = running.json("trace", refusal.value.packet.header.correlation_id)
    assert traced["nodes"][0]["state"] == "handled"
    taught = human.teach("winch", "heave the {line}", reply="ho", yes=True)
    assert "loses its action" in taught.data["lost"][0] and "{line} names no list" in taught.text
    human.undo_reflex(taught.data["change"])
    assert "action stop" in running.cns("reflex", "list").stdout.split("winch")[1]


def test_what_was_forgotten_can_be_erased_from_the_log_too(running):
    human, words = running.connect("human"), "the strongroom opens to tangerine marmalade"
    human.teach("secret", words, reply="hush")
    sent = human.tell("human", words)
    running.cns("reflex", "forget", "secret")
    running.cns("ledger", "erase", sent.id)
    assert not any(b"tangerine" in one.read_bytes() for one in running.home.state.glob("pincher/reflexes.*"))
    running.cns("reflex", "undo", code=None)
    assert "secret" not in running.cns("reflex", "list").stdout
