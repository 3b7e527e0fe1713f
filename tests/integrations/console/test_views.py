"""Each view and each action, over plain HTTP, against a real bus."""

import json
import re
import time

import pytest

from cns_bridge.bus.dead.replay import dead_letters
from cns_bridge.bus.pools import managing as pools
from cns_bridge.contracts.confirm import is_request
from tests.integrations.console.client import Console, words
from tests.support import PATIENCE, until


def test_with_the_bus_down_each_empty_view_says_what_to_do_and_changes_nothing(bus):
    pytest.importorskip("sse_starlette")
    console = Console(bus)
    before = {path: path.stat().st_mtime_ns for path in bus.path.rglob("*") if path.is_file()}
    for path, advice in {
        "/": "write to an agent",
        "/fleet": "cns serve",
        "/traffic": "Write to an agent",
        "/topics": "cns publish",
        "/reflexes": "Teach a first reflex",
        "/write": "Name an agent",
    }.items():
        shown = words(console.get(path, phrase="stop"))
        assert advice in shown and "The bus is down" in shown
    assert before == {path: path.stat().st_mtime_ns for path in bus.path.rglob("*") if path.is_file()}
    assert "waits until the bus" in console.do("write", to="human", text="later", intent="query")["said"]
    assert "not running" in console.do("teach", 409, reflex="a", examples="b")["error"]
    bus.start("transport")
    console.showing("/", "(1) Needs you")
    assert "The bus is down" not in console.showing("/", "Stopped: poller")
    with console.open("/events?view=/") as stream:
        assert json.loads(stream.readline().removeprefix(b"data: "))["count"] == 1
        console.stop()


def test_a_question_is_shown_with_its_context_and_answered_or_dismissed(console):
    bus = console.bus.having("transport", "escalator")
    asker = bus.newcomer("asker")
    asker.tell("hermes", "which berth is ours?", data={"draught": 1.8})
    key = console.key_beside("which berth is ours?")
    assert '{"draught": 1.8}' in words(console.get("/"))
    assert "empty" in console.do("question", 409, key=key, verb="answer", text=" ")["error"]
    console.do("question", key=key, verb="answer", text="number 12, près du quai")
    assert asker.receive(60).text == "number 12, près du quai"
    assert "no longer there" in console.do("question", 409, key=key, verb="answer", text="again")["error"]
    asker.tell("hermes", "which flag?")
    console.do("question", key=console.key_beside("which flag?"), verb="dismiss", text="asked twice")
    assert asker.receive(60).is_bounce


@pytest.mark.parametrize(
    ("to", "intent", "action", "verb"),
    [
        ("human", "query", "mail", "reply"),
        ("hermes", "command", "mail", "reply"),
        ("hermes", "query", "question", "answer"),
    ],
)
def test_an_answer_to_an_agent_that_was_removed_is_refused(console, to, intent, action, verb):
    bus, name = console.bus.having("transport", "escalator"), f"leaver-{to}-{intent}"
    with bus.connect(name) as leaver:
        leaver.tell(to, f"last words of {name}", intent=intent)
    key = console.key_beside(f"last words of {name}")
    bus.cns("agent", "remove", name)
    refusal = console.do(action, 409, key=key, verb=verb, text="farewell")["error"]
    assert f"no longer an agent named '{name}'" in refusal
    returner = bus.connect(name)
    console.do(action, key=key, verb=verb, text="welcome back")
    assert returner.receive(PATIENCE).text == "welcome back"


def test_looking_at_mail_does_not_take_it(console):
    bus = console.bus.having("transport")
    sent = bus.newcomer("cook").tell("human", "supper is ready", intent="sense")
    key, human = console.key_beside("supper is ready"), bus.connect("human")
    assert sent.id in [packet.id for _, packet in human.reader.waiting()]
    console.do("mail", key=key, verb="clear")
    assert sent.id not in [packet.id for _, packet in human.reader.waiting()]


@pytest.mark.parametrize(("word", "taken"), [("yes", False), ("no", False), ("yes", True)])
def test_a_confirmation_is_settled_even_if_its_request_was_taken(console, word, taken):
    bus = console.bus.having("transport", "pincher", "nmi")
    human, helm = bus.connect("human"), bus.newcomer("helm")
    human.teach("anchor", "drop the anchor", action="anchor")
    helm.sense("drop the anchor")
    if taken:
        (file,) = until(lambda: [file for file, packet in human.reader.waiting() if is_request(packet)])
        human.reader.claim_file(file).finish()
        helm.tell("human", "a later look at the inbox", intent="sense")
        console.showing("/", "a later look at the inbox")
    key = console.key_beside(f"from {helm.agent_id}: drop the anchor")
    assert re.search(r"\d:\d\d left Lets the anchor go", words(console.showing("/", "Run anchor?")))
    console.do("confirmation", key=key, verb=word)
    console.do("confirmation", 409, key=key, verb="yes")
    assert ("the anchor is down" in str(helm.receive(60).to_dict())) == (word == "yes")


def test_clear_all_spares_what_came_after_the_page_was_drawn(console):
    cook = console.bus.having("transport").newcomer("cook")
    for text in ("soup", "bread"):
        cook.tell("human", text, intent="sense")
    newest = re.search(r'"others"><input[^>]*"newest" value="(\d+)"', console.showing("/", "bread"))[1]
    cook.tell("human", "pudding", intent="sense")
    console.showing("/", "pudding")
    console.do("clear", pile="others", newest=newest)
    assert re.findall("soup|bread|pudding", console.get("/")) == ["pudding"]


def test_a_dead_letter_is_replayed_or_deleted(console):
    bus = console.bus.having("transport")
    sender = bus.newcomer("sender")
    sender.tell("latecomer", "for later")
    sender.tell("nobody-ever", "for nobody")
    keys = [console.key_beside(f"'{name}'") for name in ("latecomer", "nobody-ever")]
    latecomer = bus.connect("latecomer")
    console.do("dead", key=keys[0], verb="replay")
    console.do("dead", key=keys[1], verb="delete")
    assert latecomer.receive(60).text == "for later"
    assert not [one for one in dead_letters(bus.home) if one.owner.name == sender.agent_id]


def test_a_proposed_reflex_is_confirmed(console):
    bus = console.bus.having("transport", "pincher", "escalator")
    gangway, stimulus = bus.newcomer("gangway"), "who keeps the spare key"
    gangway.sense(stimulus)
    console.do("question", key=console.key_beside(stimulus), verb="answer", text="the bosun")
    console.do("review", key=console.key_beside("reply the bosun"), verb="confirm")
    assert gangway.sense(stimulus).text == "the bosun"


def test_a_phrase_is_tried_without_firing_and_reflexes_are_taught_marked_and_forgotten(console):
    bus = console.bus.having("transport", "pincher", "nmi")

    def trial(phrase):
        return console.get("/reflexes", phrase=phrase)

    def agreeing(action, **form):
        return console.do(action, **form, yes=console.do(action, 409, **form)["yes"])

    assert "not declared" in console.do("teach", 409, reflex="steer", examples="x", action="stear")["error"]
    console.do(
        "teach", reflex="steer", examples="steer {heading:number} degrees\r\n\r\ncome about", action="steer"
    )
    shown = words(trial("steer ninety degrees"))
    assert "Would fire steer" in shown and "heading = 90" in shown
    assert "<mark>tomorrow</mark>" in trial("steer 90 degrees tomorrow")
    assert "ninety" not in bus.cns("reflex", "review", "--recent").stdout
    bus.newcomer("helm").sense("please come about")
    console.do("wrong", key=console.key_beside("please come about", "/reflexes"))
    assert "Would fire nothing" in words(trial("please come about"))
    key = console.key_beside("{heading:number}", "/reflexes", reflex="steer")
    agreeing("forget", reflex="steer", verb="example", key=key)
    assert "Would fire nothing" in words(trial("steer ninety degrees"))
    assert agreeing("forget", reflex="steer", verb="reflex")["said"] == "Forgot steer."


def test_a_message_gets_its_reply_and_its_story(console):
    bus = console.bus.having("transport", "ledger")
    pilot = bus.newcomer("pilot")
    assert "did you mean" in console.do("write", 409, to="pilto-0", text="x", intent="query")["error"]
    place = console.do("write", to=pilot.agent_id.upper(), text="how deep?", intent="query")["go"]
    asked = pilot.receive(60)
    assert (asked.sender, asked.text, place) == (
        "human",
        "how deep?",
        f"/write?to={pilot.agent_id}&sent={asked.id}",
    )
    pilot.reply(asked, "four fathoms")
    console.showing("/write", "four fathoms", to=pilot.agent_id)
    assert re.search(r"four fathoms answered \+[\d.]+ m?s", words(console.get("/packet", id=asked.id[:8])))
    assert console.request("/packet?id=no-such-id").status == 404


def test_traffic_is_filtered_searched_and_paged(console):
    bus = console.bus.having("transport", "ledger")
    talker, hearer = bus.newcomer("talker"), bus.newcomer("hearer")
    sent = talker.send_many([f"sounding n{number}" for number in range(60)], destination_id=hearer.agent_id)
    console.showing("/traffic", "n59", q="sounding")

    def found(**query):
        return [int(number) for number in re.findall(r"sounding n(\d+)", console.get("/traffic", **query))]

    assert found(agent=hearer.agent_id) == found(q="SOUNDING") == list(range(59, 9, -1))
    assert found(q="sounding", before=sent[10].id) == list(range(9, -1, -1))
    assert (found(q="n7 sounding"), found(q="sounding", kind="bounce")) == ([7], [])
    assert "at most 200 words" in console.get("/traffic", q="a " * 201)
    assert "Search all history" in console.get("/traffic", q="?!")
    assert "Search all history" not in console.get("/traffic", q="?!", all=1) + console.get(
        "/traffic", q="n7"
    )


def test_a_question_of_yours_that_nobody_can_answer_points_to_needs_you(console):
    console.bus.having("transport", "ledger", "escalator")
    console.do("write", to="hermes", text="where are we?", intent="query")
    assert "attempts" not in console.showing("/write", "went to Needs you", to="hermes")
    console.do("question", key=console.key_beside("where are we?"), verb="dismiss")


def test_the_fleet_shows_backlogs_pools_and_who_talks(console):
    bus = console.bus.having("transport")
    pools.join(bus.home, "deck", "deck-1")
    bus.connect("bosun").send_many(["scrub"] * 70, destination_id="deck")
    for text in ("deck · 70 waiting", "deck stuck 70", "bosun to deck: 70 packets", "50 ms budget"):
        console.showing("/fleet", text, name="deck")


def ranges_plotted(console, name):
    """A topic's stored value may be shown a moment before the console has read its history."""
    return re.findall(r"<title>(\S+ to \S+) over", console.get("/topics", name=name))


def test_a_topic_shows_its_last_value_and_a_plot_of_each_number(console):
    sounder = console.bus.having("transport").newcomer("sounder")
    for metres in (3, 9.5, 4.2):
        sounder.publish("boat.depth", f"{metres} m", {"fix": {"age": metres * 2}, "ok": True})
    until(lambda: ranges_plotted(console, "depth") == ["3 to 9.5", "6 to 19"], every=0.1)
    assert "4.2 m" in words(console.get("/topics", name="depth"))


def test_a_plot_starts_again_when_the_unit_changes(console):
    meter = console.bus.having("transport").newcomer("meter")
    for text in ("1 knot", "no fix", "2 knots"):
        meter.publish("unit.speed", text)
    for text in ("12 V", "fault", "900 mV", "800mV"):
        meter.publish("unit.volts", text)
    until(lambda: ranges_plotted(console, "unit.") == ["1 to 2", "800 to 900"], every=0.1)


def test_data_is_shown_in_its_own_letters(console):
    sensor = console.bus.having("transport", "ledger").newcomer("sensor")
    sensor.publish("galley.air", data={"温度": "très \\u0041\u202e"})
    for path, query in (("/topics", {"name": "galley"}), ("/traffic", {"topic": "galley.air"})):
        assert re.search(r'"温度": ?"très \\\\u0041\\u202e"', words(console.showing(path, "温度", **query)))


def test_a_long_alert_shows_its_cause_and_does_not_bury_the_page(console):
    frames = "".join(f"  frame {number} of the pump's driver\n" for number in range(300))
    pump = console.bus.having("transport").newcomer("pump")
    pump.tell("human", f"The pump failed\n{frames}OSError: no impeller", intent="alert")
    shown, whole = words(console.showing("/", "The pump failed")).split("The whole text")
    assert "OSError: no impeller" in shown and "frame 100 " not in shown
    assert "frame 100 " in whole
    console.do("mail", key=console.key_beside("The pump failed"), verb="clear")


def test_teach_asks_before_it_takes_a_phrase_in_another_spelling(console):
    console.bus.having("transport", "pincher")
    console.do("teach", reflex="gybe", examples="gybe the mainsail", action="steer")
    form = {"reflex": "refusal", "examples": "Gybe the  mainsail!", "reply": "not now"}
    asked = console.do("teach", 409, **form)
    assert "The reflex gybe is deleted" in asked["losses"][0]
    console.do("teach", reflex="enquiry", examples="gybe the mainsail?", reply="soon")
    console.do("teach", **form, yes=asked["yes"])
    assert "refusal" in console.bus.cns("reflex", "match", "gybe the mainsail").stdout
    for name in ("refusal", "enquiry"):
        console.bus.cns("reflex", "forget", name)


def test_teach_says_when_a_known_reflex_now_does_something_else(console):
    def teach(**effect):
        form = {"reflex": "tide", "examples": "when is high tide", **effect}
        result = json.loads(console.request("/do/teach", form).text)
        return (console.do("teach", **form, yes=result["yes"]) if "losses" in result else result)["said"]

    console.bus.having("transport", "pincher")
    known = "Taught tide: 1 known already."
    teach()
    assert teach(reply="noon") == f'{known} It now has the reply "noon".'
    assert teach(reply="midnight") == f'{known} It now has the reply "midnight".'
    assert teach(reply="midnight") == teach() == known
    assert teach(action="steer") == f"{known} It now has the action steer."
    console.bus.cns("reflex", "forget", "tide")


def test_the_changes_that_a_refused_undo_names_are_on_the_page(console):
    console.bus.having("transport", "pincher")
    console.do("teach", reflex="depth", examples="how deep is it", reply="13 m")
    forget = {"reflex": "depth", "verb": "reflex"}
    first = console.do("forget", **forget, yes=console.do("forget", 409, **forget)["yes"])["undo"]
    second = console.do("teach", reflex="depth", examples="sounding please", reply="5 m")["undo"]
    refusal = console.do("undo", 409, change=first, at_once=1)["error"]
    assert re.findall(r"change (\d+)", refusal) == [str(first), str(second)]
    assert f"depth: added 1 example change {second} · by human" in words(console.get("/reflexes"))
    for number in range(4):
        console.do("list", list="berth", values=f"quay {number}")
    page = console.get("/reflexes")
    assert f"change {first} ·" not in words(page)
    more = re.search(r'href="([^"]*)#changes">Show more', page)[1]
    assert f"change {first} ·" in words(console.request(more).text)
    console.bus.cns("reflex", "forget", "depth")


def test_a_reading_that_was_overtaken_is_not_shown_as_the_value(console):
    bus = console.bus.having("transport")
    late, prompt = bus.newcomer("late"), bus.newcomer("prompt")
    bus.stop("transport")
    late.publish("boat.speed", "3 knots", priority="low")
    time.sleep(0.5)  # readings that are closer have no order
    prompt.publish("boat.speed", "7 knots", priority="critical")
    bus.start("transport")
    late.publish("boat.speed.log", "1 mile", priority="low")
    page = words(console.showing("/topics", "1 mile", name="speed"))
    assert "7 knots" in page and "3 knots" not in page
