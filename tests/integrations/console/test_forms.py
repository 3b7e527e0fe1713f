"""Reflexes, Write and Traffic in Chromium, at a desktop's width and a phone's."""

import pytest

from cns_bridge import Attachment
from cns_bridge.bus.dead.replay import dead_letters
from tests.integrations.console.test_browser import expect, press, reload
from tests.integrations.console.test_presses import DEVICES
from tests.support import PATIENCE

pytestmark = pytest.mark.browser


@pytest.fixture(params=DEVICES)
def width(request):
    """Also a word that keeps the names and phrases of the two runs apart."""
    return request.param


@pytest.fixture
def device(width):
    return DEVICES[width]


@pytest.fixture
def human(console, page):
    return console.bus.connect("human")


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def fits(page):
    width = page.viewport_size["width"]
    return page.evaluate("document.documentElement.scrollWidth") <= width


def teach(page, name, examples, reply="", action=""):
    page.get_by_label("Name, new or known").fill(name)
    page.get_by_label("Examples").fill(examples)
    page.get_by_label("It replies").fill(reply)
    page.get_by_label("Or it runs").select_option(action)
    press(button(page, "Teach"))


def answer(page, loss, choice):
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(loss)
    assert fits(page)
    press(button(dialog, choice))
    expect(dialog).to_be_hidden()


def test_wrong_on_a_taught_phrase_says_what_it_did_and_is_undone(page, human, width):
    name, words = f"gybe-{width}", f"gybe ho {width}"
    human.teach(name, words, reply="gybing")
    assert human.sense(words).text == "gybing"
    page.goto(f"/reflexes?reflex={name}")
    press(button(page.locator("#fires .beside", has_text=words), "Wrong"))
    expect(page.locator("#said")).to_contain_text(f"nor what is nearer to it will fire {name} again")
    press(button(page.locator(".toasts"), "Undo"))
    expect(page.locator("#said")).not_to_contain_text("nor what is nearer")
    expect(page.locator("#opened .beside")).to_have_text([f"{words} Forget"])
    assert human.sense(words).text == "gybing"


def test_forget_takes_only_its_own_row_asks_first_and_is_undone(page, human, width):
    name, words = f"tack-{width}", f"ready about {width}"
    human.teach(name, words, action="steer")
    human.teach_not(name, words)
    page.goto(f"/reflexes?reflex={name}")
    rows = page.locator("#opened .beside")
    press(button(rows.last, "Forget"))
    answer(page, f'loses the counter-example "{words}"', "Go ahead")
    expect(rows).to_have_text([f"{words} Forget"])
    press(button(rows, "Forget"))
    answer(page, f"The reflex {name} is deleted", "Cancel")
    press(button(rows, "Forget"))
    answer(page, "It led to the action steer", "Go ahead")
    expect(page.locator("#known")).not_to_contain_text(name)
    press(button(page.locator(".toasts"), "Undo"))
    expect(page.locator("#opened")).to_contain_text("action steer")
    reload(page)
    press(button(page.locator("#changes .beside", has_text=f"{name}: removed 1 counter-example"), "Undo"))
    expect(rows).to_have_count(2)


def test_teach_asks_before_it_takes_a_phrase_or_an_action_and_asks_again_if_more_is_at_stake(
    page, human, width
):
    name, words = f"gybe-{width}", f"gybe ho {width}"
    human.teach(name, words, f"bear away {width}", action="steer")
    page.goto("/reflexes")
    teach(page, name, "anything", reply="aye")
    answer(page, 'loses its action steer, and has the reply "aye"', "Cancel")
    expect(page.get_by_label("It replies")).to_have_value("aye")
    teach(page, f"thief-{width}", words, reply="mine")
    expect(page.get_by_role("dialog")).to_contain_text(f"to thief-{width}")
    human.teach(f"third-{width}", f"bear away {width}", reply="meanwhile")
    press(button(page, "Go ahead"))
    answer(page, f"The reflex {name} is deleted", "Go ahead")
    expect(page.locator("#said")).to_contain_text("1 taken from another reflex")
    press(button(page.locator(".toasts"), "Undo"))
    expect(page.locator("#known p", has_text=name)).to_contain_text("action steer")


def test_a_mistake_is_an_error_in_its_form_and_no_dead_letter(page, console, human, width):
    before = len(dead_letters(console.bus.home))
    human.slot(f"sail{width}", "jib")
    human.teach(f"furl-{width}", f"furl the {{sail{width}}}", reply="furled")
    page.goto(f"/reflexes?list=sail{width}")
    for examples, reply, error in (
        ("fine\nturn {n:nmber}", "", "Line 2: {n:nmber}"),
        ("(left|right rudder", "", "has no closing"),
        ("light the {fore cabin}", "", "is no slot"),
        ("hello", "hello {name}", "no example has that slot"),
    ):
        teach(page, "slip", examples, reply)
        expect(page.locator("#teach output")).to_contain_text(error)
    press(button(page, "Remove the whole list"))  # only pincher can refuse this
    expect(page.locator("#opened-list")).to_contain_text("would leave the list")
    assert fits(page)
    page.goto("/write")
    page.get_by_label("Message").fill("hello")
    for to, error in (("hermse", "hermse"), ("pincher", "only a stimulus"), ("nmi", "is a service")):
        page.locator("#write-to").fill(to)
        press(button(page, "Send"))
        expect(page.locator("output")).to_contain_text(error)
    assert len(dead_letters(console.bus.home)) == before


def test_a_form_that_is_slow_to_be_answered_says_so_and_is_sent_once(page, width):
    held = []
    page.goto("/reflexes")
    page.route("**/do/teach", lambda route: held.append(route))
    teach(page, f"moor-{width}", f"make fast {width}", reply="aye")
    expect(page.locator("#teach output")).to_contain_text("not answered yet")
    press(button(page, "Teach"))
    (route,) = held
    route.continue_()
    expect(page.locator("#said")).to_contain_text(f"Taught moor-{width}")
    expect(page.locator("#teach output")).to_be_empty()


def test_a_tried_phrase_is_carried_into_teach_and_a_list_is_made_and_extended(page, width):
    slot, verdict = f"area{width}", page.locator("#verdict")
    page.goto("/reflexes")
    page.get_by_label("Examples").fill(f"scrub the {{{slot}}}")
    page.get_by_label("Try a phrase").fill(f"swab {width} now")
    press(button(page, "Use as an example"))
    expect(page.get_by_label("Examples")).to_have_value(f"scrub the {{{slot}}}\nswab {width} now")
    expect(page.get_by_label("Name, new or known")).to_be_focused()
    page.keyboard.type(f"scrub-{width}")
    page.get_by_label("Or it runs").select_option("steer")
    press(button(page, "Teach"))
    expect(page.locator("#teach output")).to_contain_text(f"there is no list {slot}")
    press(page.locator("#about-slots summary"))
    expect(page.locator("#about-slots dl")).to_be_visible()
    for values, shown in (
        (f"{width} deck\nbilge{width}", "deck, bilge"),
        (f"sump{width}=bilge{width}", "sump"),
    ):
        page.get_by_label("List, new or known").fill(slot)
        page.get_by_label("Values").fill(values)
        press(button(page, "Add to the list"))
        expect(page.locator("#lists p", has_text=slot)).to_contain_text(shown)
    press(button(page, "Teach"))
    expect(page.locator("#known")).to_contain_text(f"scrub-{width}")
    page.get_by_label("Try a phrase").fill(f"scrub the sump{width}")
    expect(verdict).to_contain_text(f"{slot} = bilge{width}")
    page.goto(f"/reflexes?list={slot}&reflex=scrub-{width}")
    press(button(page.locator("#opened-list .beside", has_text="sump"), "Remove"))
    answer(page, f'loses the value "sump{width}"', "Go ahead")
    expect(page.locator("#opened-list")).not_to_contain_text("sump")
    page.get_by_label("Try a phrase").fill("scrub")
    expect(verdict).to_contain_text(f"Would ask Which {slot}?")
    expect(page.locator("#opened")).to_be_visible()
    assert fits(page)


def test_back_and_reload_keep_a_paused_list(page, console):
    talker, hearer = console.bus.newcomer("talker"), console.bus.newcomer("hearer")
    talker.send_many([f"early {number}" for number in range(40)], destination_id=hearer.agent_id)
    page.goto(f"/traffic?agent={talker.agent_id}")
    rows = page.locator(".feed li")
    expect(rows).to_have_count(40)
    press(button(page, "Pause"))
    expect(button(page, "Resume")).to_be_visible()
    talker.tell(hearer.agent_id, "latecomer")
    console.showing("/traffic", "latecomer", agent=talker.agent_id)
    assert fits(page)
    rows.last.scroll_into_view_if_needed()
    rows.last.locator("a").click()
    expect(page.locator("#story")).to_be_visible()
    for move in (page.go_back, lambda: reload(page)):
        move()
        expect(button(page, "Resume")).to_be_attached()
        expect(rows).to_have_count(40)
        expect(rows.last).to_be_in_viewport()
    press(button(page, "Resume"))
    expect(rows.first).to_contain_text("latecomer")


def test_write_keeps_its_whole_form_and_never_gives_a_draft_to_another(page, console):
    first, second = (console.bus.newcomer(name).agent_id for name in ("first", "second"))
    fields = [page.locator(f"#compose [name={name}]") for name in ("to", "intent", "thread", "text")]

    def shows(*values):
        for field, value in zip(fields, values, strict=True):
            expect(field).to_have_value(value)

    page.goto(f"/write?to={first}")
    fields[3].fill("for the second only")
    fields[1].select_option("command")
    fields[2].fill("refit")
    fields[0].fill(second)
    for move in (lambda: reload(page), lambda: page.goto("/write")):
        move()
        shows(second, "command", "refit", "for the second only")
    page.goto(f"/write?to={first}")
    shows(first, "query", "", "")
    fields[3].fill("for the first")
    page.go_back()
    shows(second, "command", "refit", "for the second only")


def test_a_draft_comes_up_when_its_recipient_is_typed_and_does_not_follow_to_a_longer_name(page):
    to, message = page.locator("#write-to"), page.get_by_label("Message")
    page.goto("/write?to=scout")
    message.fill("for the scout")
    page.goto("/write?to=pilot")
    to.fill("Scout")
    expect(message).to_have_value("for the scout")
    to.fill("Scout-2")
    expect(message).to_be_empty()
    to.fill("scout")
    for move in (lambda: reload(page), lambda: page.goto("/write"), lambda: page.goto("/write?to=scout")):
        move()
        expect(to).to_have_value("scout")
        expect(message).to_have_value("for the scout")


def test_a_second_draft_to_an_agent_does_not_hide_the_first(page, console):
    scout, message = console.bus.newcomer("scout"), page.get_by_label("Message")
    others = page.locator("#other-drafts button")
    page.goto(f"/write?to={scout.agent_id}")
    message.fill("the first")
    page.goto("/write?to=pilot")
    message.fill("the second, " + "w" * 100)
    page.locator("#write-to").fill(scout.agent_id)
    expect(others).to_have_text([f"Draft to {scout.agent_id}: the first"])
    press(others)
    expect(message).to_have_value("the first")
    expect(others).to_contain_text(["the second"])
    assert fits(page)
    press(button(page, "Send"))
    assert scout.receive(PATIENCE).text == "the first"
    expect(message).to_be_empty()
    reload(page)
    expect(message).to_have_value("the second, " + "w" * 100)
    expect(others).to_have_count(0)


def test_write_shows_the_conversation_from_history_and_keeps_to_a_thread(page, console, human):
    pilot, other = console.bus.newcomer("pilot"), console.bus.newcomer("other")
    human.tell(pilot.agent_id, "send the chart", thread="charts")
    pilot.reply(pilot.receive(PATIENCE), "here it is", attachments=[Attachment("harbour.png", b"abc")])
    pilot.tell("human", "fog is coming", intent="sense")
    other.tell("human", "no part of it", intent="sense")
    page.goto("/write")
    page.locator("#write-to").fill(pilot.agent_id)
    cards = page.locator("#exchanges article")
    expect(cards).to_contain_text(["fog is coming", "send the chart"])
    with page.expect_download() as download:
        press(cards.last.locator(".reply").get_by_role("link", name="harbour.png"))
    assert download.value.path().read_bytes() == b"abc"
    threads = []
    for text, is_alone in (("how deep?", False), ("and at low tide?", False), ("unrelated", True)):
        page.get_by_label("Message").fill(text)
        page.get_by_label("In no thread").set_checked(is_alone)
        press(button(page, "Send"))
        threads.append(pilot.receive(PATIENCE).thread)
        expect(cards.first).to_contain_text(text)
    assert threads == [f"chat-with-{pilot.agent_id}"] * 2 + [None]
    page.goto("/write")
    expect(cards).to_have_count(5)
    expect(page.get_by_label("Message")).to_be_empty()
    assert fits(page)


def test_search_finds_by_id_start_and_file_and_among_the_refused_or_says_where_it_did_not_look(
    page, console, width
):
    talker, hearer = console.bus.newcomer("talker"), console.bus.newcomer("hearer")
    sent = talker.tell(
        hearer.agent_id, f"{width}barometer falls", attachments=[Attachment(f"{width}_log.csv", b"1")]
    )
    talker.tell("nobody-here", f"{width}mayday from the rocks")
    page.goto("/traffic")
    box, feed = page.get_by_label("Search the history"), page.locator("main")
    for asked, shown in (
        (sent.id, "barometer falls"),
        (f"{width}mayd", "from the rocks"),
        (sent.id[:8].upper(), "barometer falls"),
        ("zzzz", "Not searched:"),
        (f"{width}baro", "barometer falls"),
        ("zzzz", "the content of attachments"),
        (f"{width}_log.csv", "barometer falls"),
        (talker.agent_id, "the names of senders"),
    ):
        box.fill(asked)
        expect(page.locator(".feed li")).to_have_count(0 if asked in ("zzzz", talker.agent_id) else 1)
        expect(feed).to_contain_text(shown)
        assert fits(page)
    box.fill(f"{width}mayday")
    press(page.locator(".feed a", has_text="from the rocks"))
    expect(page.locator("#story")).to_contain_text("nobody-here")
