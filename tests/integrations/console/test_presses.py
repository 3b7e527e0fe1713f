"""A press reaches only a control that has stood still, on a desktop and on a phone.

The page's clock moves only when a test moves it, so a busy machine cannot make a quick press a slow one.
"""

import time

import pytest

from tests.support import PATIENCE, until

pytestmark = pytest.mark.browser
expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=PATIENCE * 1000)

DEVICES = {
    "desktop": {"viewport": {"width": 1200, "height": 800}},
    "phone": {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True},
}
A_MOMENT = 1100
LONGER_THAN_ANY_HOLD = 4100
# Stands in for the stream, so that a test decides when the page changes.
QUIET_STREAM = "window.EventSource = class { constructor() { window.stream = this; } close() {} };"
NOTE_POSTS = """
window.posts = [];
const send = fetch;
window.fetch = (address, options) => {
  if (options?.body) posts.push(Object.fromEntries(options.body));
  return send(address, options);
};
"""
REDRAW = """async () => {
  const fresh = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  stream.onmessage({ data: JSON.stringify({ main: fresh.getElementById("main").innerHTML }) });
}"""


class Person:
    def __init__(self, page, console, has_touch):
        self.page, self.console, self.has_touch = page, console, has_touch
        self._devtools = page.context.new_cdp_session(page)

    def wait(self, milliseconds):
        self.page.clock.run_for(milliseconds)

    def open(self, path):
        self.page.goto(path)
        self.wait(A_MOMENT)

    def redraw(self):
        """The page gets its next update."""
        self.page.evaluate(REDRAW)

    def aim(self, control):
        """Rests the hand over the control."""
        box = control.bounding_box()
        self.place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        if not self.has_touch:
            self.page.mouse.move(**self.place)
        self.wait(LONGER_THAN_ANY_HOLD)

    def down(self):
        if self.has_touch:
            self._devtools.send(
                "Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [self.place]}
            )
        else:
            self.page.mouse.down()

    def up(self):
        if self.has_touch:
            self._devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        else:
            self.page.mouse.up()

    def press(self):
        if self.has_touch:
            self.page.touchscreen.tap(**self.place)
        else:
            self.down()
            self.up()

    def is_over(self, control):
        return control.evaluate("(it, { x, y }) => it.contains(document.elementFromPoint(x, y))", self.place)

    def was_ignored(self):
        expect(self.page.locator("#ignored")).to_contain_text("ignored")

    def sent(self):
        return [post.get("key") for post in self.page.evaluate("posts")]

    def is_asked(self, times=1):
        """More confirmations wait. The page does not show them yet."""
        wanted = len(waiting(self.console)) + times
        for _ in range(times):
            self.console.bus.newcomer("helm").sense("drop the anchor")
        until(lambda: len(waiting(self.console)) == wanted, every=0.1)

    def yes(self, number=0):
        return self.page.get_by_role("button", name="Yes, run it").nth(number)


def waiting(console):
    cards = console.get("/").split('<article id="confirm-')[1:]
    return [card.partition('"')[0] for card in cards]


def withdraw(console, key):
    console.do("confirmation", key=key, verb="no")
    until(lambda: key not in waiting(console), every=0.1)


@pytest.fixture(params=DEVICES)
def device(request):
    return DEVICES[request.param]


@pytest.fixture
def person(page, console, device):
    console.bus.connect("human").teach("anchor", "drop the anchor", action="anchor")
    page.add_init_script(QUIET_STREAM + NOTE_POSTS)
    page.clock.install()
    page.clock.pause_at(time.time() + 3600)
    yield Person(page, console, device.get("has_touch"))
    for key in waiting(console):
        console.request("/do/confirmation", {"key": key, "verb": "no"})  # too late, if a yes is on its way
    until(lambda: not waiting(console), every=0.1)


@pytest.mark.parametrize("gap", [100, 900])
def test_a_double_press_says_yes_once(person, console, gap):
    person.is_asked(2)
    first, second = waiting(console)
    person.open("/")
    person.aim(person.yes())
    person.press()
    expect(person.page.locator("#said")).to_contain_text("You said yes")
    person.redraw()
    expect(person.page.locator("#confirmations article")).to_have_count(1)
    assert person.is_over(person.yes())
    person.wait(gap)
    expect(person.yes()).to_be_disabled()
    person.press()
    person.was_ignored()
    for _ in range(5):  # hammering on is still the same press
        person.wait(300)
        person.press()
    person.page.keyboard.press("Enter")
    assert (person.sent(), waiting(console)) == ([first], [second])

    person.wait(A_MOMENT)
    person.press()
    until(lambda: person.sent() == [first, second])
    expect(person.page.locator("#ignored")).to_be_empty()


def test_a_yes_whose_card_goes_at_once_still_says_that_it_is_not_answered(person, console):
    person.is_asked()
    person.open("/")
    person.page.evaluate("() => { window.fetch = () => new Promise((resolve) => (window.answer = resolve)) }")
    person.aim(person.yes())
    person.press()
    until(lambda: person.page.evaluate("'answer' in window"))
    person.page.evaluate("stream.onmessage({ data: JSON.stringify({ main: '' }) })")
    person.wait(1600)  # the update waits for the hand to rest, but the press is not slow yet
    expect(person.yes()).to_have_count(0)
    person.wait(60_000)
    expect(person.page.locator(".toasts")).to_contain_text("not answered yet")
    person.page.evaluate("said => answer(Response.json({ said }))", "You said yes. " * 200)
    expect(person.page.locator("#said")).to_contain_text("You said yes")
    expect(person.page.locator("#slow")).to_be_empty()
    assert person.page.locator(".toasts").bounding_box()["height"] < person.page.viewport_size["height"] / 3


def test_a_refusal_takes_the_last_success_off_the_page(person, console):
    page, pilot = person.page, console.bus.newcomer("pilot").agent_id
    person.open("/write")
    for to, place, words in ((pilot, "#said", "Sent to"), ("nobody", "output", "no agent named")):
        page.locator("#write-to").fill(to)
        page.get_by_label("Message").fill("hello")
        page.get_by_label("Message").press("Control+Enter")
        expect(page.locator(place)).to_contain_text(words)
    expect(page.locator("#said")).to_be_empty()


def test_a_card_that_goes_with_a_text_in_it_is_pointed_out(person, console):
    asked = console.bus.newcomer("script").tell("human", "which cove?")
    console.showing("/", "which cove?")
    person.open("/")
    person.page.locator("article", has_text="which cove?").get_by_label("Your reply").fill("the north one")
    console.bus.cns("reply", asked.id, "the south one")
    until(lambda: "which cove?" not in console.get("/"), every=0.1)
    person.wait(LONGER_THAN_ANY_HOLD)
    person.redraw()
    expect(person.page.locator(".toasts")).to_contain_text("kept under Not sent")


def test_a_double_press_on_a_button_that_stays_counts_once(person):
    person.open("/traffic")
    person.aim(pause := person.page.locator("#pause"))
    person.press()
    person.redraw()
    expect(pause).to_have_text("Resume")
    person.wait(200)
    person.press()
    person.was_ignored()
    person.redraw()
    expect(pause).to_have_text("Resume")


@pytest.mark.parametrize("when", ["before", "during"])
def test_a_card_that_lapses_passes_no_press_to_the_next(person, console, when):
    person.is_asked(2)
    person.open("/")
    person.aim(person.yes())
    withdraw(console, waiting(console)[0])
    if when == "before":
        person.redraw()
        person.wait(300)
        person.down()
    else:
        person.down()
        person.redraw()
    person.wait(LONGER_THAN_ANY_HOLD)  # it is when the press began that counts
    assert person.is_over(person.yes())
    person.up()
    person.was_ignored()
    assert person.sent() == []


def test_a_row_that_arrives_is_not_opened_and_the_list_waits_for_a_second_try(person, console):
    talker, hearer = console.bus.newcomer("talker"), console.bus.newcomer("hearer")

    def arrives(text):
        packet = talker.tell(hearer.agent_id, text)
        console.showing("/traffic", text, agent=talker.agent_id)
        person.redraw()
        return packet

    person.open(f"/traffic?agent={talker.agent_id}")
    arrives("first light")
    person.aim(person.page.locator(".feed a"))
    second = arrives("second wind")
    person.press()
    person.was_ignored()
    arrives("third watch")
    person.wait(A_MOMENT)
    person.press()
    expect(person.page).to_have_url(f"/packet?id={second.id}")


def test_a_notice_that_shifts_the_page_stops_a_press(person):
    person.is_asked(2)
    person.open("/")
    person.aim(person.yes(1))
    distance = person.yes(1).bounding_box()["y"] - person.yes(0).bounding_box()["y"]
    grow = "(it, by) => it.style.height = `${it.offsetHeight + by}px`"
    person.page.locator(".notices").evaluate(grow, distance)
    assert person.is_over(person.yes(0))
    person.press()
    person.was_ignored()
    assert person.sent() == []


def test_a_page_that_has_just_loaded_takes_a_press_only_on_its_menu(person):
    person.is_asked()
    person.open("/")
    person.aim(person.yes())
    person.page.reload()
    person.press()
    person.was_ignored()
    assert person.sent() == []
    person.page.get_by_role("link", name="Topics").click()
    expect(person.page).to_have_url("/topics")


def test_scrolling_and_a_change_elsewhere_stop_no_press(person, console):
    person.is_asked(2)
    person.page.set_viewport_size({**person.page.viewport_size, "height": 400})
    person.open("/")
    person.is_asked()
    person.page.evaluate("scrollBy(0, 120)")
    person.redraw()
    expect(person.page.locator("#confirmations article")).to_have_count(3)
    key = person.yes().evaluate("it => it.form.key.value")
    box = person.yes().bounding_box()
    person.place = {"x": box["x"] + 10, "y": box["y"] + 10}
    person.page.mouse.move(**person.place)
    person.press()
    until(lambda: person.sent() == [key])


def test_a_button_that_is_reused_for_another_item_loses_the_focus_and_the_press(person, console):
    console.bus.connect("human").teach("steer", "come about", action="steer")
    person.open("/reflexes?reflex=anchor")
    forget = person.page.get_by_role("button", name="Forget the whole reflex")
    forget.focus()
    person.wait(LONGER_THAN_ANY_HOLD)
    node = forget.element_handle()
    person.page.keyboard.down("Space")
    person.page.evaluate("history.replaceState(null, '', '?reflex=steer')")
    person.redraw()
    assert node.evaluate("it => it.isConnected && it.form.reflex.value") == "steer"
    person.wait(A_MOMENT)
    person.page.keyboard.up("Space")
    person.was_ignored()
    person.page.keyboard.press("Enter")
    expect(forget).not_to_be_focused()
    assert person.sent() == []


@pytest.mark.parametrize("key", ["Enter", "Space"])
def test_a_key_that_is_held_or_repeated_says_yes_once(person, console, key):
    person.is_asked(2)
    first, second = waiting(console)
    person.open("/")
    keyboard = person.page.keyboard
    person.yes().focus()
    keyboard.press(key)
    keyboard.down(key)
    expect(person.page.locator("#said")).to_contain_text("You said yes")
    person.redraw()
    expect(person.page.locator("#confirmations article")).to_have_count(1)
    person.yes().focus()
    person.wait(A_MOMENT)
    keyboard.down(key)  # a repeat, since it is still held
    keyboard.up(key)
    assert person.sent() == [first]
    keyboard.press(key)
    assert person.sent() == [first, second]
