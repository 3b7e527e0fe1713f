"""The owner's say: min_confidence and confirm, whatever the cause."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from cns_bridge import PacketBuilder
from cns_bridge.contracts.confirm import is_yes
from cns_bridge.nmi import ActionSettings, ClawNmiAdapter, ReasoningPulse
from cns_bridge.nmi.confirmations import MAX_OPEN
from cns_bridge.nmi.orders import Order
from cns_bridge.nmi.store import Store
from cns_bridge.runtime.settings.actions import NmiSettings
from tests.nmi.rig import action, fire, heard, held, send_pulse, starts, state
from tests.support import PATIENCE, Bus, until

ASKING = {"allow": ["mic"], "confirm": "human", "confirm_seconds": "1h"}
SETTINGS = (
    action("unlock", "cat >> unlock; echo Unlocked.", description="Opens a door", **ASKING)
    + action("own", "echo >> own", **ASKING | {"confirm": "sender"})
    + action("brief", "echo >> brief", **ASKING | {"confirm_seconds": 0.05})
    + action("sure", "true", allow=["mic"], min_confidence=0.9)
    + action("exact", "true", allow=["mic"], min_confidence=1)
    + '[nmi]\nallow = ["mic"]\nbindings = {interact = "unlock"}'
)


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    with Bus(tmp_path_factory.mktemp("house") / "home") as bus:
        bus.configure(SETTINGS)
        for name in ("human", "mic", "guest", "pincher", "escalator"):
            setattr(bus, name, bus.connect(name))
        yield bus.start("transport", "nmi")


def status(agent):
    data = heard(agent).data
    return data.get("fulfillment_status") or data["outcome"]


def test_a_person_sees_what_will_run_and_one_yes_runs_it_once(house):
    slots, before = {"door": "front; $(reboot)"}, starts(house, "unlock")
    stimulus = fire(house.pincher, "unlock", "mic", slots=slots, stimulus="open\x1b up").data["stimulus_id"]
    waiting = heard(house.mic)
    assert (waiting.header.correlation_id, waiting.data["outcome"]) == (stimulus, "waiting")
    (request,) = house.human.confirmations(timeout=PATIENCE)
    assert (request.id, request.slots, request.cause) == (waiting.data["confirmation"], slots, "stimulus")
    assert 3000 < request.deadline - time.time() <= 3600
    assert house.guest.confirmations(timeout=PATIENCE) == []
    shown = house.cns("inbox").stdout
    assert 'Run unlock {"door": "front; $(reboot)"} (Opens a door)? mic said "open\\\\x1b up"' in shown
    assert "confirm, 60 min left" in shown and starts(house, "unlock") == before

    house.cns("reply", request.id[:8], "yes")
    telemetry = heard(house.mic)
    assert (telemetry.header.correlation_id, telemetry.data["say"]) == (stimulus, "Unlocked.")
    assert json.loads((house.path / "unlock").read_text().splitlines()[-1])["slots"] == slots
    house.human.send("response", None, "yes", None, "nmi", request.id)
    assert house.human.confirmations(timeout=PATIENCE) == []
    assert (state(house.human)["actions_running"], starts(house, "unlock")) == (0, before + 1)


@pytest.mark.parametrize("cause", ["stimulus", "model", "trigger", "pulse"])
def test_every_cause_waits_and_anything_but_yes_refuses(house, cause):
    before = starts(house, "unlock")
    if cause == "pulse":
        send_pulse(house.mic, "interact")
    else:
        crossing = {"trigger": "dark"} if cause == "trigger" else None
        fire(house.escalator if cause == "model" else house.pincher, "unlock", "mic", crossing=crossing)
    request = heard(house.human)
    assert (request.body.schema, request.data["cause"], status(house.mic)) == (
        "cns/confirm/v1",
        cause,
        "waiting",
    )
    house.human.reply(request, "yes, but not yet")
    frame = heard(house.mic).data
    assert (frame["fulfillment_status"], frame["state"]) == ("Failure", "idle")
    assert "human did not confirm unlock" in frame["reason"] and starts(house, "unlock") == before
    if cause == "trigger":
        assert heard(house.human).body.schema == "cns/crossing/v1"


def test_only_the_one_who_was_asked_can_answer(house):
    fire(house.pincher, "own", "mic")
    request = heard(house.mic)
    assert (request.header.intent, status(house.mic)) == ("query", "waiting")
    for other, word in ((house.guest, "yes"), (house.human, "yes"), (house.guest, "no")):
        other.reply(request, word)
        assert "only mic, who was asked" in heard(other).text
    assert starts(house, "own") == 0
    house.mic.reply(request, "Yes.\n")
    assert (status(house.mic), starts(house, "own")) == ("Success", 1)


def test_a_request_expires_and_a_late_yes_is_told_so(house):
    fire(house.pincher, "brief", "mic")
    assert status(house.mic) == "waiting"
    assert "confirmation expired" in heard(house.mic).data["reason"]
    (request,) = house.lines("inbox")
    assert "has expired" in house.cns("reply", request["header"]["packet_id"], "yes").stderr
    assert "Too late" in heard(house.human).text and starts(house, "brief") == 0
    assert house.metric("nmi", 'cns_confirmations_total{outcome="expired"}') == 1


def test_a_flood_of_requests_is_bounded(house):
    for _ in range(MAX_OPEN + 1):
        fire(house.pincher, "unlock", "mic")
    assert [status(house.mic) for _ in range(MAX_OPEN + 1)] == ["waiting"] * MAX_OPEN + ["Failure"]
    for _ in range(MAX_OPEN):
        house.human.reply(heard(house.human), "no")
    assert {status(house.mic) for _ in range(MAX_OPEN)} == {"Failure"}


@pytest.mark.parametrize(
    ("source", "name", "fields", "outcome"),
    [
        ("pincher", "sure", {"confidence": 0.9}, "Success"),
        ("pincher", "sure", {"confidence": 0.89}, "Failure"),
        ("escalator", "sure", {"confidence": 0.89}, "Failure"),
        ("escalator", "sure", {"confidence": None}, "Failure"),
        ("pincher", "exact", {"confidence": 1.0}, "Failure"),
        ("pincher", "exact", {"confidence": 1.0, "taught": True}, "Success"),
        ("escalator", "exact", {"confidence": 1.0, "taught": True}, "Failure"),
    ],
)
def test_min_confidence_binds_a_match_and_a_model(house, source, name, fields, outcome):
    fire(getattr(house, source), name, "mic", **fields)
    frame = heard(house.mic).data
    assert frame["fulfillment_status"] == outcome
    assert outcome == "Success" or "min_confidence" in frame["reason"]


def test_a_request_outlasts_max_age_and_kills_and_its_action_starts_once(routing):
    routing.configure(held("unlock", idempotent=True, **ASKING))
    human, mic, pincher, _ = map(routing.connect, ("human", "mic", "pincher", "hermes"))
    routing.start("nmi")
    fire(pincher, "unlock", "mic", lasts=-1)
    assert "reflex expired" in heard(mic).data["reason"]
    fire(pincher, "unlock", "mic")
    request = heard(human)
    assert (status(mic), request.data["deadline"] > time.time() + 2 * PATIENCE) == ("waiting", True)
    routing.kill("nmi")
    human.reply(request, "yes")
    routing.start("nmi")
    until(lambda: starts(routing, "unlock"))
    routing.kill("nmi")
    routing.start("nmi")
    assert heard(mic).data["may_have_run"]
    assert "you said yes, but unlock did not succeed" in heard(human).text
    assert (human.confirmations(timeout=PATIENCE), human.receive(), starts(routing, "unlock")) == (
        [],
        None,
        1,
    )


@pytest.mark.parametrize("answer", ["", "no", "y", "ok", "yes?", "yes no", "not yes", "yesterday", "true"])
def test_what_is_no_yes(answer):
    assert not is_yes(answer)


def test_with_no_bus_an_action_that_needs_a_yes_does_not_run(tmp_path):
    unlock = ActionSettings(run=["touch", str(tmp_path / "ran")], confirm="human")
    frame = ClawNmiAdapter({"unlock": unlock}, bindings={"reflex": "unlock"}).dispatch_pulse(
        ReasoningPulse("reflex")
    )
    assert "needs the bus" in frame.reason and not (tmp_path / "ran").exists()


def test_a_store_of_format_1_opens_whole(tmp_path):
    order = Order.read(PacketBuilder("human").with_data(intent_type="rest").build(), 0.0, NmiSettings())
    known = (
        "origin packet_id timestamp priority sender answers pulse seen action expires match reset attempts"
    )
    command = {key: order.to_dict()[key] for key in known.split()}
    with closing(sqlite3.connect(tmp_path / "db")) as db, db:
        db.executescript("""
            CREATE TABLE claw (id INTEGER PRIMARY KEY, state BLOB);
            CREATE TABLE handled (id INTEGER PRIMARY KEY, key TEXT UNIQUE, origin TEXT, dated REAL);
            CREATE TABLE forgotten (origin TEXT PRIMARY KEY, dated REAL);
            CREATE TABLE open (key TEXT PRIMARY KEY, command TEXT, reply TEXT);
            INSERT INTO forgotten VALUES ('human', 1e12);
            PRAGMA user_version = 1;
        """)
        db.execute("INSERT INTO handled VALUES (1, ?, 'human', 0)", (order.key,))
        db.execute("INSERT INTO open VALUES (?, ?, 'null')", (order.key, json.dumps(command)))
    with closing(Store(tmp_path / "db", ClawNmiAdapter(), flush=False)) as store:
        assert store.has_handled(order) and store.may_have_forgotten(order)
        assert (store.unfinished(), store.held()) == ([(order, None)], [])
        store.hold(order)
        assert store.held() == [order]
