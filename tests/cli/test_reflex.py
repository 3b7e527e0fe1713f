"""cns reflex, cns sense, and the choice of embedder."""

import subprocess
import sys

from tests.support import ROOT

SETTINGS = """
[actions.stop]
run = ["true"]

[actions.jam]
run = ["false"]
"""
SHEET = "Text;Reflex;Action;Reply\nstop the engine;stop;stop;\ncut the motor;stop;;\n=depth;depth;;12 m\n"


def test_reflexes_are_imported_and_can_be_read_with_the_services_down(bus, tmp_path):
    bus.configure(SETTINGS)
    assert bus.lines("reflex", "list") == []
    bus.start("transport", "pincher")
    assert "line 5" in bus.cns("reflex", "import", input=SHEET + "go;go;og;\n", code=1).stderr
    assert bus.json("reflex", "import", input=SHEET)["added"] == 3
    bus.cns("reflex", "export", tmp_path / "out.csv")
    assert bus.json("reflex", "import", tmp_path / "out.csv")["known"] == 3
    bus.stop("pincher")

    assert [(one["name"], one["examples"]) for one in bus.lines("reflex", "list")] == [
        ("depth", 1),
        ("stop", 2),
    ]
    assert bus.lines("reflex", "export")[0] == {
        "text": "=depth",
        "reflex": "depth",
        "action": None,
        "reply": "12 m",
    }
    found = bus.lines("reflex", "match", input="cut the motor\r\n\ndo not stop the engine")
    assert [(one["reflex"], one["match"]) for one in found] == [
        ("stop", "exact"),
        (None, "novel"),
        ("stop", "novel"),
    ]
    scores = bus.json("reflex", "eval", input="text,reflex\ncut the motor,stop\nbake a pie,oos\n")
    assert (scores["top1"], scores["escalation_rate"]) == (1, 1)
    for arguments in (("sense", "halt"), ("reflex", "teach", "a", "b")):
        assert "pincher is not running" in bus.cns(*arguments, code=1).stderr


def test_sense_prints_what_came_back_and_its_exit_code_says_how_it_went(bus):
    bus.configure(SETTINGS)
    bus.record("guest")
    bus.start("transport", "pincher", "nmi")
    bus.cns("reflex", "teach", "stop", "stop the engine", "--action", "stop")
    bus.cns("reflex", "teach", "jam", "hard to port", "--action", "jam")
    assert bus.json("sense", "stop the engine")["fulfillment_status"] == "Success"
    assert "not allowed" in bus.cns("sense", "stop the engine", "--as", "guest", code=1).stderr
    assert "novel" in bus.cns("sense", "bake a pie", "--wait", 0.1, code=3).stderr
    lines = subprocess.check_output([sys.executable, ROOT / "examples/reflex_arc.py"], env=bus.env, text=True)
    assert [line.partition(": ")[2] for line in lines.splitlines()] == [
        "brace fired, Success",
        "12 m",
        "novel",
    ]
    assert "Failure" in bus.cns("sense", "hard to port", code=1).stderr


def test_the_embedder_is_chosen_recorded_and_shown(bus):
    assert bus.json("status")["embedder"] is None
    assert (
        "Embedder: hashed (" in bus.cns("init", "--embedder", "hashed", env={"CNS_EMBEDDER": "minilm"}).stdout
    )
    assert bus.json("status")["embedder"]["kind"] == "hashed"
    assert "CNS_EMBEDDER" in bus.cns("init", env={"CNS_EMBEDDER": "big"}, code=1).stderr


def test_slots_reach_the_action_and_a_wrong_fire_is_unlearnt(bus):
    bus.configure('[actions.light]\nrun = ["cat"]\nmin_confidence = 0.85\n')
    bus.start("transport", "pincher", "nmi")
    sheet = "text,reflex,action,list,value\nlight on in {area},light,light,,\n,,,area,galley\n"
    refused = bus.cns("reflex", "import", input=sheet + "dim {n:number:9..1},light,,,\n", code=1).stderr
    assert "line 4" in refused and bus.lines("reflex", "export") == []
    assert (
        "{room} names no list" in bus.cns("reflex", "import", input=sheet + "paint {room},paint,,,\n").stderr
    )
    bus.cns("reflex", "slot", "area", "den=$(id)")
    assert [one["value"] for one in bus.lines("reflex", "slot", "area")] == ["galley", "$(id)"]

    fired = bus.json("sense", "turn on the den light")
    assert (fired["fulfillment_status"], fired["slots"]) == ("Success", {"area": "$(id)"})
    bus.cns("reflex", "teach", "light", "--not", "galley lamp on")
    (recent,) = bus.lines("reflex", "review", "--recent")
    assert (recent["id"], recent["match"]) == (fired["stimulus_id"], "exact")
    bus.cns("reflex", "wrong", recent["id"][:8])

    cases = 'text,reflex,slots\nplease turn the den light on,light,\nlight on in galley,light,"{""area"": ""den""}"\n'
    scores = bus.json("reflex", "eval", input=cases)
    assert (scores["wrong_fires"], scores["slot_accuracy"]) == (1, 0)
    assert [one["failure"] for one in scores["failures"]] == ["missed", "wrong slots"]
