"""What is wrong stands out, and what is shown is so: in Chromium, at a desktop's and a phone's width."""

import re
import time
from itertools import count

import pytest

from cns_bridge import Attachment
from cns_bridge.bus.dead.replay import dead_letters, purge
from cns_bridge.contracts.confirm import is_request
from cns_bridge.pincher.choice import choose
from cns_bridge.runtime import control, roster
from tests.integrations.console.test_browser import expect, press, reload
from tests.support import CNS, PATIENCE, until

pytestmark = pytest.mark.browser

_SETTINGS = """
[actions.winch]
run = ["sh", "-c", "echo the chain is jammed >&2; exit 1"]
allow = ["*"]
confirm = "human"
confirm_seconds = "10m"
"""
_numbers = count()


@pytest.fixture(scope="module", autouse=True)
def with_a_failing_action(console):
    console.bus.configure(_SETTINGS)


@pytest.fixture(params=[(1280, 800), (360, 740)], ids=["desktop", "phone"])
def device(request):
    return {"viewport": dict(zip(("width", "height"), request.param, strict=True))}


@pytest.fixture
def bus(console, page):
    """The module's, left with nothing that waits."""
    bus = console.bus
    yield bus
    bus.disconnect()
    for found in dead_letters(bus.home):
        purge(bus.home, found)
    for record in bus.home.registry.all():
        if record.name not in roster.SERVICE_CLASSES:
            for file in record.inbox.glob("[0-3]-*"):
                file.unlink(missing_ok=True)


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def top(element):
    return element.bounding_box()["y"]


def card(page, text):
    return page.locator("article", has_text=text)


def test_alerts_and_commands_count_and_come_first_and_clearing_tells_the_asker(page, bus):
    script, bilge = bus.newcomer("script"), bus.newcomer("bilge")
    for number in range(30):
        bilge.tell("human", f"pumped {number}", intent="sense")
    expect(page.locator("#others h2")).to_contain_text("30")
    expect(page.locator("#calm")).to_be_visible()
    bilge.tell("human", "water in the bilge", intent="alert", priority="critical")
    script.tell("hermes", "close the seacock", intent="command")
    expect(page).to_have_title(re.compile(r"^\(2\)"))
    expect(page.locator("main h2")).to_have_text(["Alerts 1", "Asked of you directly 1", "Other mail 30"])
    expect(page.locator("#calm")).to_have_count(0)
    assert_fits(page)
    press(page.get_by_role("button", name="Clear all"))
    expect(page.locator("main h2")).to_have_text(["Alerts 1", "Asked of you directly 1"])
    press(card(page, "close the seacock").get_by_role("button", name="Clear"))
    told = script.receive(PATIENCE)
    assert told.is_bounce and told.text == "human cleared the command without answering it"
    press(card(page, "water in the bilge").get_by_role("button", name="Clear"))
    expect(page.locator("#calm")).to_be_visible()


def test_a_reply_that_is_being_typed_does_not_vanish_unsaid(page, bus):
    asked = bus.newcomer("script").tell("human", "which anchorage?")
    card(page, "which anchorage?").get_by_label("Your reply").fill("the north cove, if the wind backs")
    bus.cns("reply", asked.id, "the south cove")
    expect(page.locator("#not-sent pre")).to_have_text("the north cove, if the wind backs")
    expect(page.locator("#not-sent")).to_contain_text(f"Your answer to {asked.sender}: which anchorage?")
    expect(card(page, "which anchorage?")).to_have_count(0)
    assert_fits(page)


def test_every_text_whose_card_has_gone_is_kept_until_it_is_discarded(page, bus):
    script, kept = bus.newcomer("script"), page.locator("#not-sent pre")
    texts = {"first?": "<b>one</b>", "second?": "A long and careful answer. " * 80, "third?": "three"}
    asked = [script.tell("human", question) for question in texts]
    script.tell("hermes", "fourth?")
    for question, text in {**texts, "fourth?": "four"}.items():
        card(page, question).get_by_role("textbox").fill(text)
    page.locator("main").focus()
    for packet in asked[:2]:
        bus.cns("reply", packet.id, "answered elsewhere")
    expect(kept).to_have_count(2)
    page.goto("/fleet")
    bus.cns("reply", asked[2].id, "answered elsewhere")
    (question,) = [one for one in bus.lines("questions") if one["text"] == "fourth?"]
    bus.cns("questions", "--dismiss", question["id"])
    page.goto("/")
    expect(kept).to_have_text([*texts.values(), "four"])
    assert_fits(page)
    for long in (kept.nth(1), page.locator(".toasts")):
        assert long.bounding_box()["height"] < page.viewport_size["height"] / 3
    press(page.locator("#not-sent .card", has_text="second?").get_by_role("button", name="Discard"))
    expect(kept).to_have_count(3)
    reload(page)
    expect(kept).to_have_text(["<b>one</b>", "three", "four"])


@pytest.mark.parametrize("ending", ["answered", "refused", "left"])
def test_a_slow_press_says_so_after_its_card_has_gone_and_its_text_is_not_lost(page, bus, ending):
    asked, held = bus.newcomer("script").tell("human", "which mooring?"), []
    page.route("**/do/mail", lambda route: held.append(route))
    field = card(page, "which mooring?").get_by_label("Your reply")
    field.fill("the outer one")
    field.press("Enter")
    bus.cns("reply", asked.id, "answered elsewhere")
    expect(field).to_have_count(0)
    expect(page.locator("#slow")).to_contain_text("not answered yet")
    expect(page.locator("#not-sent")).to_be_empty()
    until(lambda: page.evaluate("true") and held)  # Playwright hands over a route only during a call
    if ending == "left":
        reload(page)
    else:
        held[0].fulfill(json={"said": "Replied."} if ending == "answered" else {"error": "Too late."})
    expect(page.locator("#slow")).to_be_empty()
    expect(page.locator("#not-sent pre")).to_have_text([] if ending == "answered" else ["the outer one"])
    expect(page.get_by_text("may have been sent")).to_have_count(int(ending == "left"))


def test_a_stuck_agent_leads_the_fleet_and_its_count_leads_to_its_packets(page, bus):
    bus.stop("ledger")
    boss, worker, absent = bus.newcomer("boss"), bus.newcomer("worker"), bus.newcomer("absent")
    worker.reader.announce()
    boss.send_many(["a job"] * 300, destination_id=worker.agent_id)
    boss.send_many([f"mend net {number}" for number in range(3)], destination_id=absent.agent_id)
    page.goto("/fleet")
    why = f"{absent.agent_id} has 3 packets waiting and no reader"
    expect(page.locator("#stuck p")).to_have_text([why])
    expect(page.locator(f"#agent-{worker.agent_id}")).to_contain_text(re.compile(r"online\s+300"))
    expect(page.locator("tbody tr").first).to_contain_text(re.compile(rf"{absent.agent_id}\s+stuck"))
    assert top(page.locator("#stuck")) < top(page.locator("#talk"))
    assert_fits(page)
    press(page.locator("tbody tr").first.get_by_role("link", name="3", exact=True))
    expect(page.locator("#waiting .text")).to_have_text(["mend net 0", "mend net 1", "mend net 2"])
    assert_fits(page)
    assert absent.receive().text == "mend net 0"


def test_a_dead_sensor_is_marked_and_first_with_a_gap_in_its_plot(page, bus):
    sensor, name = bus.newcomer("sensor"), f"hold{next(_numbers)}"
    sensor.publish(f"{name}.bell", "rung once")
    for number in range(12):
        sensor.publish(f"{name}.water", f"{number % 5} cm")
        time.sleep(0.3)  # its pace
    page.goto(f"/topics?name={name}")

    def is_marked():
        sensor.publish(f"{name}.air", data={"celsius": 20 + time.time() % 2 // 1})
        return page.locator(".silent").count()

    until(is_marked, every=0.5)
    expect(page.locator("article h2")).to_have_text(
        [re.compile(text) for text in (r"water\s+silent for", r"air\s+\d+ s ago", r"bell\s+\d+ s ago")]
    )
    assert card(page, "water").locator(".gap").bounding_box()["width"] > 30
    assert_fits(page)


def test_only_what_the_last_reading_holds_is_shown_as_current(page, bus):
    sensor, name = bus.newcomer("sensor"), f"mast{next(_numbers)}"
    page.goto(f"/topics?name={name}")
    sensor.publish(f"{name}.battery", "12.5 V")
    sensor.publish(f"{name}.weather", data={"hpa": 1013.4, "wind": 14, "rain": 2})
    sensor.publish(f"{name}.watch", "3rd watch")
    expect(page.locator(".big")).to_have_text(["12.5", "1,013.4", "2", "14"])
    sensor.publish(f"{name}.battery", "sensor fault")
    sensor.publish(f"{name}.weather", data={"hpa": 1013.45, "wind": None, "joules": -123456789012.345})
    expect(page.locator(".big")).to_have_text(["1,013.45", "-123,456,789,012.345"])
    expect(page.locator(".lead")).to_have_text(["sensor fault", "3rd watch"])
    expect(card(page, "weather")).to_contain_text("wind: no number now")
    assert page.locator(".big").last.evaluate("number => number.getClientRects().length") == 1
    assert_fits(page)


def test_a_long_whole_number_keeps_every_digit(page, bus):
    sensor, name = bus.newcomer("sensor"), f"meter{next(_numbers)}"
    page.goto(f"/topics?name={name}")
    sensor.publish(name, "9007199254740993 pulses", data={"total": 2**64 - 1})
    expect(page.locator(".big")).to_have_text(["9,007,199,254,740,993", "18,446,744,073,709,551,615"])
    assert_fits(page)


def test_each_reply_is_drawn_under_its_own_request(page, bus):
    planner, slow, quick = map(bus.newcomer, ("planner", "slow", "quick"))
    job = planner.tell(planner.agent_id, "plan a trip")
    for helper, text in ((slow, "the tides?"), (quick, "the weather?")):
        planner.tell(helper.agent_id, text, data={"caused_by": [job.id]})
    for helper, text in ((slow, "high at noon"), (quick, "fair")):
        helper.reply(helper.receive(PATIENCE), text)
    page.goto(f"/packet?id={job.id}")
    order = ["plan a trip", "the tides?", "high at noon", "the weather?", "fair"]
    expect(page.locator("#story li")).to_contain_text(order)
    lanes = [int(one.get_attribute("cx")) for one in page.locator("#story circle").all()]
    assert lanes[0] < lanes[1] == lanes[3] < lanes[2] == lanes[4]
    assert_fits(page)


def test_a_story_that_is_cut_says_so_where_it_is_cut_and_can_be_followed(page, bus, console):
    talker, sent = bus.newcomer("talker"), []
    for number in range(250):
        causes = [one.id for one in sent[-1:]]
        sent.append(talker.tell(talker.agent_id, f"step {number}.", data={"caused_by": causes}))
    console.showing("/packet", "step 249.", id=sent[-1].id)
    page.goto(f"/packet?id={sent[130].id}")
    steps = page.locator("#story li")
    expect(steps).to_have_count(100)
    expect(steps.first).to_contain_text("more before this")
    expect(steps.last).to_contain_text("more after this")
    assert top(page.locator("#cut-before")) < top(steps.first)
    assert_fits(page)
    press(page.get_by_role("link", name="Show later steps"))
    expect(steps.last).to_contain_text("step 170.")
    press(page.get_by_role("link", name="Show earlier steps"))
    expect(steps.first).to_contain_text("step 0.")
    expect(page.locator("#cut-before")).to_have_count(0)


def test_of_too_many_replies_the_first_are_shown_and_the_cut_is_marked(page, bus, console):
    talker = bus.newcomer("talker")
    call = talker.tell(talker.agent_id, "roll call")
    texts = [f"here {number}." for number in range(120)]
    replies = talker.send_many(texts, destination_id=talker.agent_id, correlation_id=call.id)
    console.showing("/packet", "here 119.", id=replies[-1].id)
    page.goto(f"/packet?id={call.id}")
    expect(page.locator("#story li")).to_contain_text(["more branches from this", *texts[:99]])


def test_a_dead_letter_shows_its_job_its_sender_and_the_end_of_its_error(page, bus):
    clerk, parser = bus.newcomer("clerk"), bus.newcomer("parser")
    clerk.tell(parser.agent_id, "read the manifest")
    frames = "".join(f'  File "parser.py", line {number}, in step\n' for number in range(200))
    parser.reader.claim(PATIENCE).fail(f"Traceback (most recent call last):\n{frames}KeyError: 'tonnage'")
    letter = card(page, "read the manifest")
    expect(letter.locator(".error")).to_contain_text(
        re.compile(r"^Traceback.*KeyError: 'tonnage'$", re.DOTALL)
    )
    expect(letter).to_contain_text(f"{clerk.agent_id} → {parser.agent_id}")
    assert_fits(page)


def test_a_refused_packet_shows_what_it_said_while_it_is_a_dead_letter(page, bus, console):
    clerk = bus.newcomer("clerk")
    sent = clerk.tell(
        "nobody", "<b>tons</b> of cod", data={"hold": 2}, attachments=[Attachment("cod.csv", b"1")]
    )
    console.showing("/packet", "tons</b> of cod", id=sent.id)
    page.goto(f"/packet?id={sent.id}")
    first_step = page.locator("#story li").first
    for _ in ("the packet", "its refusal"):
        expect(page.locator("h1")).to_have_text(f"{clerk.agent_id} → nobody")
        for text in (
            "<b>tons</b> of cod",
            '{"hold": 2}',
            "cod.csv",
            "Refused: there is no agent named 'nobody'",
        ):
            expect(page.locator("#content")).to_contain_text(text)
        expect(first_step).to_contain_text(f"{clerk.agent_id} → nobody {sent.header.intent}, dead")
        expect(first_step).to_contain_text("<b>tons</b> of cod")
        assert_fits(page)
        with page.expect_navigation():
            press(page.locator("#story a", has=page.locator(".tag", has_text="refused")))
    purge(bus.home, *dead_letters(bus.home))
    expect(page.locator("#content")).to_contain_text("only in its dead letter, and there is none")
    expect(first_step).to_contain_text("packet, dead")


def test_a_refused_file_that_is_no_packet_shows_its_start(page, bus, console):
    outbox = bus.newcomer("clerk").transport.outbox_path
    (outbox / ".half").write_text('{"cargo": "herring')
    (outbox / ".half").rename(outbox / "half.json")
    (found,) = until(lambda: dead_letters(bus.home))
    console.showing("/packet", '{"cargo": "herring Refused:', id=found.letter.id)
    console.showing("/packet", "file, dead", id=found.letter.id)


def test_a_wrong_address_gives_a_live_page_with_the_menu(page, console):
    assert page.goto("/fleet/nowhere?from=3").status == 404
    expect(page.locator("h1")).to_have_text("No such page")
    assert_fits(page)
    first_event = (
        "new Promise(done => new EventSource('/events?view=/fleet/nowhere').onmessage = e => done(e.data))"
    )
    assert "No such page" in page.evaluate(
        first_event
    )  # a stream with no view ends, which shows as a lost line
    press(page.get_by_role("link", name="Fleet", exact=True))
    expect(page).to_have_url(f"{console.origin}/fleet")


def test_a_packet_with_only_an_attachment_is_shown_by_its_name(page, bus):
    clerk = bus.newcomer("clerk")
    clerk.tell("human", attachments=[Attachment("港 chart.png", b"1")], thread="charts")
    expect(page.locator("#asked article")).to_contain_text(
        re.compile(r"thread charts · .*港 chart\.png", re.DOTALL)
    )
    page.goto(f"/traffic?agent={clerk.agent_id}")
    expect(page.locator(".gist")).to_have_text(["港 chart.png"])


def test_an_action_that_fails_after_a_yes_becomes_an_alert(page, bus):
    bus.connect("human").teach("winch", "raise the chain", action="winch")
    bus.newcomer("helm").sense("raise the chain")
    press(page.get_by_role("button", name="Yes, run it"))
    expect(page.locator("#alerts")).to_contain_text(
        re.compile("you said yes, but winch did not succeed.*jammed")
    )
    assert_fits(page)
    bus.cns("pulse", "--reset")


def test_a_no_that_comes_too_late_says_so_after_its_card_has_gone(page, bus):
    human, helm = bus.connect("human"), bus.newcomer("helm")
    human.teach("anchor", "drop the anchor", action="anchor")
    helm.sense("drop the anchor")
    no = page.get_by_role("button", name="No", exact=True)
    expect(no).to_be_visible()
    page.route("**/events?*", lambda route: None)  # the page falls behind
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    (request,) = [packet for _, packet in human.reader.waiting() if is_request(packet)]
    bus.cns("reply", request.id, "yes")
    assert "the anchor is down" in str(helm.receive(PATIENCE).to_dict())
    with page.expect_response("**/do/confirmation") as answered:
        press(no)
    assert answered.value.status == 409
    page.unroute("**/events?*")
    page.reload()
    expect(page.locator("#notices")).to_contain_text(
        "Your No came too late: anchor had been confirmed already"
    )
    expect(no).to_have_count(0)
    assert_fits(page)


def test_with_the_bus_down_a_question_is_answered_once(page, bus, console):
    asker, text = bus.newcomer("asker"), f"which buoy is number {next(_numbers)}?"
    asker.tell("hermes", text)
    key, question = console.key_beside(text), page.locator("#questions article", has_text=text)
    bus.stop("transport")
    question.get_by_label("Your answer").fill("the red one")
    press(question.get_by_role("button", name="Answer"))
    expect(question).to_have_count(0)
    assert "no longer there" in console.do("question", 409, key=key, verb="answer", text="green")["error"]
    assert not bus.lines("questions")
    bus.start("transport")
    assert asker.receive(PATIENCE).text == "the red one"
    console.do("review", key=console.key_beside("reply the red one"), verb="reject")


def test_what_was_written_with_the_bus_down_is_in_the_conversation(page, bus, console):
    pilot, other = bus.newcomer("pilot"), bus.newcomer("other")
    bus.stop("transport")
    for agent, text in ((pilot, "cast off"), (other, "no part of it"), (pilot, "hoist the jib")):
        console.do("write", to=agent.agent_id, text=text, intent="command")
    page.goto(f"/write?to={pilot.agent_id}")
    expect(page.locator(".unsent .text")).to_have_text(["hoist the jib", "cast off"])
    expect(page.locator("#exchanges")).not_to_contain_text("Nothing between")
    assert_fits(page)
    bus.start("transport")
    expect(page.locator("#exchanges article .text")).to_have_text(["hoist the jib", "cast off"])
    expect(page.locator(".unsent")).to_have_count(0)


def test_a_stimulus_that_fired_nothing_has_its_reason_in_words(page, bus):
    bus.newcomer("helm").sense("is the kettle on?")
    question = card(page, "is the kettle on?")
    expect(question).to_contain_text("Reason: ")
    expect(question.locator("pre")).to_have_count(0)
    press(question.get_by_role("button", name="Dismiss"))
    expect(question).to_have_count(0)


def test_dismiss_sends_no_draft_and_names_no_dead_letter(page, bus, tmp_path):
    bus.record("mate")
    with (tmp_path / "said").open("w") as said:
        asking = bus.spawn(
            CNS, "ask", "hermes", "which flag?", "--as", "mate", "--timeout", PATIENCE, stderr=said
        )
    card(page, "which flag?").get_by_label("Your answer").fill("the bl")
    press(card(page, "which flag?").get_by_role("button", name="Dismiss"))
    assert asking.wait(PATIENCE) == 1
    assert (tmp_path / "said").read_text() == "Error: human dismissed the question\n"


def test_the_try_box_follows_a_change_of_embedder(page, bus):
    pytest.importorskip("onnxruntime")
    bus.connect("human").teach("hail", "is anybody on board", reply="aye")
    phrase, shown = "is there someone aboard", set()
    for kind in ("minilm", "hashed"):
        choose(bus.home, kind)
        page.goto(f"/reflexes?phrase={phrase}")
        confidence = f"{bus.json('reflex', 'match', phrase, code=None)['confidence']:.2f}"
        expect(page.locator("#verdict")).to_contain_text(confidence)
        shown.add(confidence)
    assert len(shown) == 2


def test_the_banners_advice_starts_what_is_missing(page, bus):
    bus.stop("transport")
    banner = page.locator(".notice", has_text="The bus is down")
    program, *arguments = banner.locator("code").inner_text().split()
    assert program == "cns"
    assert_fits(page)
    try:
        bus.cns(*arguments, timeout=3 * PATIENCE)
        expect(page.locator(".notice", has_text=re.compile("down|Stopped|Starting"))).to_have_count(0)
    finally:
        control.stop(bus.home)
        bus.running.clear()


def test_the_newest_of_the_most_urgent_alerts_leads_and_clearing_names_those_not_shown(page, bus):
    lookout = bus.newcomer("lookout")
    for number in range(6):
        lookout.tell("human", f"old {number}", intent="alert", priority="critical")
    lookout.tell("human", "a rock ahead", intent="alert", priority="critical")
    lookout.tell("human", "a gull", intent="alert")
    expect(page.locator("#alerts h2")).to_have_text("Alerts 8")
    expect(page.locator("#alerts article").first).to_contain_text("a rock ahead")
    expect(page.locator("#alerts")).to_contain_text("3 not shown")
    press(page.get_by_role("button", name="Clear all"))
    expect(page.get_by_role("dialog")).to_contain_text("Clear all 8 alerts? This page shows only 5 of them.")


def test_a_story_shows_the_whole_state_of_a_packet_between_long_names(page, bus):
    asker, worker = bus.newcomer("a-traveller-with-a-long-name"), bus.newcomer("a-planner-with-a-long-name")
    sent = asker.tell(worker.agent_id, "to the fjords")
    worker.reply(worker.receive(PATIENCE), "by the night boat")
    until(lambda: len(asker.trace(sent.id, timeout=PATIENCE)["nodes"]) == 2)
    page.goto(f"/packet?id={sent.id}")
    tag = page.locator(".story .tag", has_text="response, waiting")
    expect(tag).to_be_visible()
    assert tag.evaluate(
        "tag => tag.getBoundingClientRect().right <= tag.closest('a').getBoundingClientRect().right"
    )
    assert_fits(page)
