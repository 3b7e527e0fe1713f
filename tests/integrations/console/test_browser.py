"""The console in Chromium. One bus and one browser serve every test, and any error in a page fails it."""

import pytest

from tests.integrations.console.client import HOSTILE, VIEWS, Console
from tests.support import PATIENCE, until

pytestmark = pytest.mark.browser
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=PATIENCE * 1000)


def press(button):
    """Again, as a person would, if the page ignored it: the button had just moved, or just been pressed."""

    def is_taken():
        button.page.wait_for_timeout(600)  # quicker presses count as one
        button.click()
        return button.page.evaluate("sessionStorage.pressed")

    # The page's guard listens first, and stops a click that it ignores.
    button.page.evaluate(
        "sessionStorage.pressed = ''; addEventListener('click', () => (sessionStorage.pressed = 1), true)"
    )
    until(is_taken)


def reload(page):
    """Once the browser has heard of the address that the page gave itself, or it would load the one before."""
    session = page.context.new_cdp_session(page)

    def knows_the_address():
        history = session.send("Page.getNavigationHistory")
        return history["entries"][history["currentIndex"]]["url"] == page.evaluate("location.href")

    until(knows_the_address)
    session.detach()
    page.reload()


def test_a_question_appears_by_itself_and_is_answered_by_keyboard_while_more_arrive(page, console):
    asker, waiting = console.bus.newcomer("asker"), int(page.inner_text("#count") or 0)
    asker.tell("hermes", "which berth?")
    expect(page).to_have_title(f"({waiting + 1}) Needs you · CNS Bridge")
    card = page.locator("article", has_text="which berth?")
    card.get_by_role("link", name="Story").focus()
    while page.evaluate("document.activeElement.name") != "text":
        page.keyboard.press("Tab")
    page.keyboard.type("number ")
    console.bus.connect("human").teach("anchor", "drop the anchor", action="anchor")
    (helm := console.bus.newcomer("helm")).sense("drop the anchor")
    timer = page.get_by_role("timer")
    expect(timer).not_to_have_text(timer.inner_text())
    page.keyboard.type("twelve\n")
    assert asker.receive(PATIENCE).text == "number twelve"
    press(page.get_by_role("button", name="Yes, run it"))
    assert "the anchor is down" in str(helm.receive(PATIENCE).to_dict())
    press(page.locator("#reviews article", has_text="number twelve").get_by_role("button", name="Reject"))
    expect(page.locator("#count")).to_have_text(str(waiting or ""))


def test_a_hidden_tab_keeps_count(page, console):
    waiting = int(page.inner_text("#count") or 0)
    with page.expect_response(lambda response: response.url.endswith("/events?")):
        page.evaluate("Object.defineProperty(document, 'hidden', {value: true})")
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    console.bus.newcomer("asker").tell("human", "are you there?")
    expect(page).to_have_title(f"({waiting + 1}) Needs you · CNS Bridge")
    expect(page.locator("#lost")).to_be_hidden()


def test_traffic_is_live_pauses_is_searched_and_opens_to_a_story(page, console):
    talker, hearer = console.bus.newcomer("talker"), console.bus.newcomer("hearer")
    page.goto("/traffic")
    talker.tell(hearer.agent_id, "first light")
    expect(page.locator(".feed")).to_contain_text("first light")
    press(page.get_by_role("button", name="Pause"))
    hearer.reply(hearer.receive(PATIENCE), "second wind")
    console.showing("/traffic", "second wind")
    waiting = int(page.inner_text("#count") or 0)
    talker.tell("human", "an update that is newer")
    expect(page.locator("#count")).to_have_text(str(waiting + 1))
    assert "second wind" not in page.inner_text(".feed")
    press(page.get_by_role("button", name="Resume"))
    expect(page.locator(".feed")).to_contain_text("second wind")
    page.get_by_label("Search the history").fill("first light")
    expect(page.locator(".feed li")).to_have_count(1)
    expect(page).to_have_url("/traffic?q=first+light")
    page.locator(".feed a").click()
    expect(page.locator("#story li")).to_contain_text(["first light", "second wind"])
    expect(page.locator("#story path")).to_have_count(1)


def test_a_reflex_is_taught_and_tried_as_one_types(page):
    page.goto("/reflexes")
    page.get_by_label("Name").fill("steer")
    page.get_by_label("Examples").fill("steer {heading:bearing}")
    page.get_by_label("Or it runs").select_option("steer")
    press(page.get_by_role("button", name="Teach"))
    expect(page.locator("#teach output")).to_contain_text("bearing")
    page.get_by_label("Examples").fill("steer {heading:number}")
    press(page.get_by_role("button", name="Teach"))
    expect(page.locator("#known")).to_contain_text("action steer")
    page.get_by_label("Try a phrase").fill("steer ninety")
    expect(page.locator("#verdict")).to_contain_text("heading = 90")
    page.get_by_label("Try a phrase").fill("steer ninety tomorrow")
    expect(page.locator("#verdict mark")).to_have_text("tomorrow")


def test_every_view_fits_a_phone_and_runs_nothing_of_a_senders(page, console):
    rogue = console.bus.connect("r" * 64)
    sent = rogue.tell("human", HOSTILE + "w" * 300, data={HOSTILE: 1}, thread=HOSTILE)
    rogue.publish("rogue.news", HOSTILE, {HOSTILE: 5})
    for path in ("/", "/traffic", "/topics"):
        console.showing(path, "<img")
    page.set_viewport_size({"width": 360, "height": 740})
    for path in (*VIEWS, f"/packet?id={sent.id}"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        assert page.locator("main img, main script").count() == 0
    grounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        grounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(grounds) == 2


def test_it_tells_of_an_outage_keeps_what_was_typed_and_recovers(page, console):
    bus, alert = console.bus, page.locator(".notices")
    pilot, first = bus.newcomer("pilot"), Console(bus)
    page.goto(first.url.replace("/?", f"/write?to={pilot.agent_id}&"))
    page.get_by_label("Message").fill("how deep?")
    reload(page)
    bus.stop("transport")
    expect(alert).to_contain_text("The bus is down")
    first.stop()
    expect(page.locator("#lost")).to_be_visible()
    press(page.get_by_role("button", name="Send"))
    expect(page.locator("output")).to_contain_text("did not answer")
    bus.start("transport")
    second = Console(bus, port=first.port)
    expect(alert).to_contain_text("started again")
    page.context.request.get(second.url)
    expect(page.locator("#lost")).to_be_hidden()
    expect(alert).not_to_contain_text("The bus is down")
    page.get_by_label("Message").press("Control+Enter")
    asked = pilot.receive(PATIENCE)
    assert asked.text == "how deep?"
    pilot.reply(asked, "four fathoms")
    expect(page.locator(".reply")).to_contain_text("four fathoms")
    expect(page.get_by_label("Message")).to_be_empty()
    second.stop()


def test_a_draft_comes_back_with_its_form(page, console):
    console.bus.newcomer("asker").tell("human", "what is the forecast?")
    field = page.locator("article", has_text="what is the forecast?").get_by_label("Your reply")
    field.fill("fog")
    page.evaluate("document.querySelector('main').replaceChildren()")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(field).to_have_value("fog")


def test_the_demo_fills_it_with_life(page, bus):
    demo = Console(bus, "demo", "--web")
    try:
        page.goto(demo.url)
        expect(page.locator("h2")).to_contain_text(
            ["Waiting for your yes", "Blocked coding agents", "Questions", "Dead letters"]
        )
        press(page.locator("#questions").get_by_role("button", name="Accept").first)
        expect(page.locator("#said")).to_contain_text("Answered the question")
        page.get_by_role("link", name="Fleet").click()
        expect(page.locator("#talk")).to_contain_text("sounder")
        expect(page.locator("#latency circle").first).to_be_attached()
        expect(page.locator("#disk")).to_contain_text("The home holds")
        page.get_by_role("link", name="Jobs").click()
        expect(page.locator("#open article")).to_contain_text(
            ["Waits for your answer", "sounding", "to take it"]
        )
        page.get_by_role("link", name="Triggers").click()
        expect(page.locator("article", has_text="racing")).to_contain_text("fired")
    finally:
        demo.stop()
