"""Jobs, triggers, blocked agents, the disk and heavy traffic: in Chromium, at a desktop's and a phone's width."""

import os
import threading

import pytest

import cns_bridge
from cns_bridge.bus.disk.forecast import DAY, HOUR, Sample
from cns_bridge.bus.disk.trend import Trend
from cns_bridge.contracts.schemas import DISK_SCHEMA
from cns_bridge.integrations.coding import clients, projects
from tests.integrations.coding.test_agents_at_work import Client
from tests.integrations.console import test_at_a_glance
from tests.integrations.console.client import HOSTILE, VIEWS
from tests.integrations.console.test_at_a_glance import assert_fits, card
from tests.integrations.console.test_browser import expect, press
from tests.support import PATIENCE, until

pytestmark = pytest.mark.browser
bus, device = test_at_a_glance.bus, test_at_a_glance.device

_MARKUP = HOSTILE[:28]
_TRIGGERS = """
[triggers.shallow-1280]
topic = "depth.1280"
field = "metres"
below = 2
clear = 3
action = "steer"

[triggers.shallow-360]
topic = "depth.360"
field = "metres"
below = 2
clear = 3
action = "steer"
"""


@pytest.fixture(scope="module", autouse=True)
def with_triggers(console):
    console.bus.configure(_TRIGGERS)


@pytest.fixture
def planner(bus):
    """Its jobs do a step, and then ask a person."""
    agent = bus.newcomer("planner")

    def plan(packet):
        job = cns_bridge.current_job()
        job.step(_MARKUP, len, packet.text)
        job.progress(f"half way {HOSTILE}")
        return agent.ask("human", "which berth?", step="berth").text

    thread = threading.Thread(target=agent.serve, args=[plan])
    thread.start()
    yield agent.agent_id
    agent.close()
    thread.join()


def cancel(page, job_card):
    press(job_card.get_by_role("button", name="Cancel"))
    press(page.get_by_role("button", name="Cancel the job"))


def test_a_job_shows_its_steps_and_what_it_waits_for_and_is_cancelled_only_after_a_yes(page, bus, planner):
    asker = bus.newcomer("asker")
    job = asker.start(planner, f"a trip {HOSTILE}", packet_id=f"\"a'<b> &amp; {planner}")
    page.goto("/jobs")
    shown = card(page, "a trip")
    expect(shown).to_contain_text("Waits for your answer to which berth?")
    expect(shown).to_contain_text(f"half way {_MARKUP}")
    expect(shown.locator(".steps li")).to_contain_text([f"done {_MARKUP}", "waiting berth → human"])
    queued = asker.start(planner, "the next voyage")
    expect(card(page, "the next voyage")).to_contain_text(f"Waits for {planner} to take it")
    assert queued.cancel()
    assert_fits(page)

    press(shown.get_by_role("button", name="Cancel"))
    press(page.get_by_role("button", name="Keep it"))
    assert job.state == "needs_input"
    cancel(page, shown)
    expect(page.locator("#said")).to_contain_text("Cancelled the job")
    assert job.state == "cancelled"
    press(page.locator("#ended a", has_text=planner).filter(has_text="a trip"))
    expect(page.locator("h1")).to_have_text("Job")
    expect(page.locator(".steps li")).to_contain_text(["done", "cancelled berth"])
    assert_fits(page)


def test_the_page_of_a_job_that_is_done_has_its_reply(page, bus):
    worker, asker = bus.newcomer("worker"), bus.newcomer("asker")
    job = asker.start(worker.agent_id, "fetch the chart")
    worker.reply(worker.receive(PATIENCE), f"here {_MARKUP}")
    job.result(PATIENCE)
    page.goto(f"/job?id={job.id}&asker={asker.agent_id}")
    expect(page.locator("#reply")).to_have_text(f"here {_MARKUP}")


@pytest.mark.parametrize("ending", ["done", "cancelled"])
def test_a_late_or_repeated_cancel_says_what_happened(page, bus, ending):
    worker = bus.newcomer("worker")
    job = bus.newcomer("asker").start(worker.agent_id, "a short errand")
    page.goto("/jobs")
    press(card(page, "a short errand").get_by_role("button", name="Cancel"))
    job.cancel() if ending == "cancelled" else worker.reply(worker.receive(PATIENCE), "there")
    until(lambda: job.state == ending)
    press(page.get_by_role("button", name="Cancel the job"))
    expect(page.locator("#notices")).to_contain_text(f"came too late: the job was already {ending}")
    assert job.state == ending


def test_with_the_bus_down_jobs_say_so_and_a_cancel_waits_for_it(page, bus):
    job = bus.newcomer("asker").start(bus.newcomer("worker").agent_id, "a long errand")
    page.goto("/jobs")
    expect(card(page, "a long errand")).to_be_visible()
    bus.stop("transport")
    expect(page.locator("#out-of-date")).to_contain_text(
        "The bus is down, so no job moves. This is how things stood"
    )
    cancel(page, card(page, "a long errand"))
    expect(page.locator("#said")).to_contain_text("Not cancelled yet: the bus is down")
    bus.having("transport")
    expect(page.locator("#ended a", has_text="a long errand").first).to_contain_text("cancelled")
    until(lambda: job.state == "cancelled")


@pytest.mark.parametrize("given", ["", "plain", '"cut', "[[[[", '""', '"unknown"'])
def test_a_cancel_that_names_no_job_is_refused(console, given):
    console.bus.having("transport")
    assert console.do("cancel", 409, verb="cancel", job=given, asker="human")["error"]


def test_a_trigger_shows_its_state_reading_and_fire_and_why_it_did_not_fire(page, bus):
    width, sounder = page.viewport_size["width"], bus.newcomer("sounder")
    page.goto("/triggers")
    shown = card(page, f"shallow-{width}")
    expect(shown).to_contain_text("metres below 2 → steer")
    expect(shown.locator("dd")).to_have_text(["none", "never", "no reading has come"])
    sounder.publish(f"depth.{width}", data={"metres": HOSTILE})
    expect(shown).to_contain_text(_MARKUP[:12])
    assert_fits(page)
    sounder.publish(f"depth.{width}", data={"metres": 1.5})
    expect(shown.locator("h2")).to_contain_text("fired")
    sounder.publish(f"depth.{width}", data={"metres": 1.25})
    expect(shown.locator("dd")).to_contain_text(["1.25 ·", "ago"])
    expect(shown).to_contain_text(bus.connect("human").triggers(f"shallow-{width}")[0]["why"])
    bus.stop("pincher")
    expect(page.locator("#out-of-date")).to_contain_text("pincher is not running, so no trigger fires")


def test_a_blocked_coding_agent_counts_until_it_goes_on(page, bus, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    bus.env.update(HOME=str(tmp_path), CLAUDE_CODE_SESSION_ATTENDED="1", CLAUDE_PROJECT_DIR="")
    name, folder = f"coder{page.viewport_size['width']}", tmp_path / "app"
    folder.mkdir()
    projects.install(bus.home, clients.named("claude"), folder, name)
    coder = Client(bus, folder, name)
    expect(page.locator("#calm")).to_be_visible()
    coder.ask(f"rm -r {HOSTILE}")
    expect(page.locator("#blocked")).to_contain_text(f"{name} waits for you to allow Bash: rm -r {_MARKUP}")
    expect(page).to_have_title("(1) Needs you · CNS Bridge")
    assert_fits(page)
    page.goto("/fleet")
    expect(page.locator(f"#agent-{name} .dot")).to_have_text("blocked")
    coder.end()
    expect(page.locator("#count")).to_have_text("")


def test_a_disk_with_under_a_week_left_counts_once_and_says_what_grows(page, bus):
    def fill_within(days):
        room = os.statvfs(bus.path)
        free = room.f_bavail * room.f_frsize
        hourly = int(free / (days * DAY / HOUR))
        samples = [
            Sample(hour * HOUR, free + (48 - hour) * hourly, room.f_favail, 0, {}) for hour in range(49)
        ]
        Trend(samples).write(bus.home)

    (bus.home.logs / "chatty.log").write_bytes(os.urandom(500_000))
    fill_within(4)
    bus.connect("poller").send("alert", {}, "The disk fills", destination_id="human", schema=DISK_SCHEMA)
    expect(page.locator("#disk")).to_contain_text("it will be full in 4 days")
    expect(page.locator("#others")).to_contain_text("The disk fills")
    expect(page.locator("#count")).to_have_text("1")
    assert_fits(page)
    press(page.get_by_role("link", name="See what the home holds"))
    expect(page.locator("#disk h2")).to_contain_text("4 days left")
    expect(page.locator("#holding-logs")).to_contain_text("+")
    assert_fits(page)
    bus.cns("recv")
    fill_within(200)
    expect(page.locator("#count")).to_have_text("")


def test_heavy_traffic_is_said_to_slow_the_page_until_it_ends(page, bus):
    sender, receiver = bus.newcomer("sender"), bus.newcomer("receiver").agent_id
    page.goto("/traffic")

    def is_said():
        sender.send_many(["more"] * 1000, destination_id=receiver)
        page.wait_for_timeout(700)
        return page.inner_text("#pace") == "Heavy traffic: slower updates"

    until(is_said)
    assert_fits(page)
    sender.tell(receiver, "the last of them")
    expect(page.locator("#packets li").first).to_contain_text("the last of them")
    expect(page.locator("#pace")).to_be_hidden()


def test_the_whole_menu_is_in_view(page):
    links = page.locator("nav a").all()
    assert len(links) == len(VIEWS)
    for link in links:
        expect(link).to_be_in_viewport(ratio=1)
    assert_fits(page)


def test_a_plain_ask_that_has_ended_still_says_what_was_asked(page, bus, planner):
    asker = bus.newcomer("asker")
    sent = asker.tell(planner, f"round the cape {planner}")
    page.goto("/jobs")
    shown = card(page, f"round the cape {planner}")
    expect(shown).to_contain_text("Waits for your answer")
    cancel(page, shown)
    asker.trace(sent.id, timeout=PATIENCE)
    expect(page.locator("#ended a", has_text=f"round the cape {planner}")).to_contain_text("cancelled")
