"""Two buses and a real broker, shared by tests that stop nothing."""

import os
import threading

import pytest

from cns_bridge import Attachment, BounceError
from cns_bridge.protocol import envelope
from tests.integrations.link.fleet import Fleet, standing, until_linked
from tests.support import PATIENCE, until

ACTIONS = """
[actions.horn]
run = ["true"]
allow = ["boat.*"]
[actions.unlock]
run = ["true"]
allow = ["*"]
"""


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("fleet")) as fleet:
        url, file = fleet.server().url, fleet.folder / "shore.json"
        boat, shore = fleet.bus("boat", "pilot", "cook"), fleet.bus("shore", "desk", "vault", "clerk")
        shore.configure(ACTIONS + '[pincher]\nteachers = ["*"]\nmax_age = 600')
        shore.configure('[[rules]]\nmatch = "tide"\nreply = "noon"')
        exports = "--export", "cook", "--topic", "nav.**"
        boat.cns("link", "invite", "shore", "--name", "boat", "--url", url, *exports, "--output", file)
        assert file.stat().st_mode & 0o077 == 0
        assert shore.json("link", "join", file, "--export", "desk", "--export", "pincher")["peer"] == "boat"
        shore.cns("link", "export", "boat", "hermes", "clerk", "sage", "ghost")
        boat.configure('[tiers.big]\nagent = "shore.sage"')
        boat.start("transport", "link", "escalator")
        shore.start("transport", "link", "pincher", "nmi", "escalator")
        until_linked(boat, shore)
        yield boat, shore


@pytest.fixture
def boat(linked):
    yield linked[0]
    linked[0].disconnect()


@pytest.fixture
def shore(linked):
    yield linked[1]
    linked[1].disconnect()


def test_an_agent_that_is_not_exported_gets_its_answer_and_nothing_else(boat, shore):
    pilot, desk = boat.connect("pilot"), shore.connect("desk")
    chart = Attachment("chart.png", os.urandom(6_000_000), "image/png")
    asked = pilot.send("query", {"n": 1}, "where?", "high", "shore.desk", thread="route", attachments=[chart])
    packet = desk.receive(PATIENCE)
    assert (packet.id, packet.sender, packet.header.destination_id) == (asked.id, "boat.pilot", "desk")
    assert (packet.data, packet.header.priority, packet.thread) == ({"n": 1}, "high", "route")
    assert packet.attachments == [chart]

    desk.reply(packet, "here")
    answer = pilot.receive(PATIENCE)
    assert (answer.sender, answer.text, answer.thread) == ("shore.desk", "here", "route")
    with pytest.raises(BounceError, match="'pilot' is not exported"):
        desk.ask("boat.pilot", "turn", intent="command", correlation_id=asked.id)

    near, far = (bus.json("trace", asked.id)["nodes"][0] for bus in (boat, shore))
    assert (near["leaves_for"], far["came_from"]) == (["shore"], "boat")
    assert "(goes on at shore)" in boat.cns("trace", asked.id).stdout


@pytest.mark.parametrize(
    ("to", "reason"),
    [
        ("shore.vault", "not exported"),
        ("shore.human", "not exported"),
        ("shore.nmi", "not exported"),
        ("shore.boat.cook", "not exported"),
        ("shore.ghost", "no agent named 'ghost'"),
        ("shore.*", "name one of its agents"),
        ("shore", "name one of its agents"),
    ],
)
def test_what_cannot_be_reached_bounces_with_the_cause(boat, to, reason):
    with pytest.raises(BounceError, match=reason):
        boat.connect("pilot").ask(to, "hello", timeout=PATIENCE)


def test_a_far_handler_that_fails_bounces(boat, shore):
    def fail():
        with pytest.raises(ZeroDivisionError), shore.connect("clerk").claim(PATIENCE):
            raise ZeroDivisionError

    (thread := threading.Thread(target=fail)).start()
    with pytest.raises(BounceError, match="ZeroDivisionError") as raised:
        boat.connect("pilot").ask("shore.clerk", timeout=PATIENCE)
    thread.join()
    assert raised.value.packet.sender == "shore.clerk"


def test_a_far_service_answers_under_the_name_that_was_asked(boat, shore):
    shore.cns("reflex", "teach", "horn", "sound the horn", "--action", "horn")
    pilot = boat.connect("pilot")
    done = pilot.ask("shore.pincher", "sound the horn", intent="sense", timeout=PATIENCE)
    assert (done.sender, envelope.of(done.body.data)["author"]) == ("shore.pincher", "shore.nmi")
    assert done.data["fulfillment_status"] == "Success"
    answer = pilot.ask("shore.hermes", "when is the tide?", timeout=PATIENCE)
    assert (answer.sender, answer.text) == ("shore.hermes", "noon")


def test_a_tier_can_be_on_the_far_bus(boat, shore):
    sage, pilot = shore.connect("sage"), boat.connect("pilot")
    asked = pilot.send(message="which way?")
    question = sage.receive(PATIENCE)
    assert (question.sender, question.text) == ("boat.escalator", "which way?")
    sage.reply(question, "north", data={"confidence": 0.9})
    answer = pilot.receive(PATIENCE)
    assert (answer.text, answer.header.correlation_id) == ("north", asked.id)


def test_a_far_human_has_no_rights_and_a_star_is_local(boat, shore):
    shore.cns("reflex", "teach", "unlock", "unlock the door", "--action", "unlock")
    human = boat.connect("human")
    refusal = human.ask("shore.pincher", "unlock the door", intent="sense", timeout=PATIENCE)
    assert "allow" in refusal.text
    assert shore.json("sense", "unlock the door", "--as", "vault")["fulfillment_status"] == "Success"
    call = human.send(destination_id="*")
    for name in ("pilot", "cook"):
        assert boat.connect(name).receive(PATIENCE).id == call.id
    assert boat.json("trace", call.id)["nodes"][0]["copies"].keys() == {"pilot", "cook"}


def test_only_exported_topics_cross_and_a_retained_value_stays_one(boat, shore):
    desk, pilot = shore.connect("desk"), boat.connect("pilot")
    desk.subscribe("boat.**")
    pilot.publish("galley.menu", "soup")
    pilot.publish("nav.depth", data={"metres": 4}, retain=True)
    packet = desk.receive(PATIENCE)
    assert (packet.topic, packet.sender, packet.data) == ("boat.nav.depth", "boat.pilot", {"metres": 4})
    assert not packet.retained
    assert desk.last("boat.nav.depth").data == {"metres": 4}

    pilot.publish("engine.heat", "90", retain=True)
    until(lambda: pilot.last("engine.heat"))
    boat.cns("link", "export", "shore", "--topic", "engine.*")
    assert desk.receive(PATIENCE).retained
    boat.cns("link", "export", "shore", "--topic", "engine.*", "--remove")
    pilot.publish("engine.heat", "91")
    pilot.publish("nav.depth", "5")
    assert desk.receive(PATIENCE).text == "5"
    desk.unsubscribe("boat.**")


def test_a_local_sender_can_neither_pass_for_a_far_one_nor_state_an_age(boat, shore):
    cook, pilot = boat.connect("cook"), boat.connect("pilot")
    forged = pilot.compose(destination_id="cook")
    forged.header.origin_id = "shore.desk"
    pilot.transport.send(pilot.signed(forged))
    assert "this is the outbox of pilot" in pilot.receive(PATIENCE).text
    pilot.send(data={envelope.KEY: {"age": 9, "author": "shore.desk"}}, destination_id="cook")
    assert cook.receive(PATIENCE).body.data == {}


def test_state_and_presence_are_shown(boat, shore):
    with shore.connect("desk"):
        until(lambda: standing(boat, shore).agents.get("shore.desk"))
        (link,) = boat.json("status")["links"]
        assert (link["state"], link["exports"], link["agents"]["shore.hermes"]) == ("up", ["cook"], True)
        assert "shore.vault" not in link["agents"]
    assert "shore.clerk (offline)" in boat.cns("link", "list").stdout
    checks = boat.json("doctor", code=None)["checks"]
    assert [check["status"] for check in checks if check["name"] == "links"] == ["ok"]
    until(lambda: boat.metric("link", 'cns_link_up{peer="shore"}') == 1)


def test_mail_flows_through_a_rotation_and_the_old_key_is_then_dropped(boat, shore, tmp_path):
    def ask():
        return boat.connect("pilot").ask("shore.hermes", "tide?", timeout=PATIENCE).text

    keys = boat.home.registry.keys / "shore.link", shore.home.registry.keys / "boat.link"
    before = keys[0].read_text()
    assert boat.json("link", "rotate", "shore", "--output", tmp_path / "new.json")["rotating"]
    assert ask() == "noon"
    assert "desk" in shore.json("link", "join", tmp_path / "new.json")["exports"]
    until(lambda: not standing(boat, shore).rotating)
    assert ask() == "noon"
    assert keys[0].read_text() == keys[1].read_text() != before
