"""Agents elsewhere, made with the official SDK, under names on the bus."""

import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import pytest

pytest.importorskip("a2a")

from cns_bridge import Attachment, BounceError
from cns_bridge.runtime import control
from tests.integrations.a2a.rig import Elsewhere
from tests.proxy import Proxy
from tests.support import PATIENCE, Bus, free_port, holders, until

SECRET = "hunter2-hunter2"


def name(bus, agent, url, more=""):
    bus.configure(f'[a2a.agents.{agent}]\nurl = "{url}"\n{more}')


def started(bus, *services):
    control.prepare(bus.home)
    return bus.start("transport", "a2a", *services)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Bus(tmp_path_factory.mktemp("a2a") / "home") as bus:
        bus.far = {"travel": Elsewhere(bus, "--token", SECRET), "polled": Elsewhere(bus, "--no-streaming")}
        bus.env |= {"RIGHT": SECRET, "WRONG": "not-" + SECRET}
        bus.configure('[limits]\nmax_packet_bytes = 100000\n[tiers.big]\nagent = "travel"\ntimeout = 120')
        name(bus, "travel", bus.far["travel"].url, 'token_env = "RIGHT"')
        name(bus, "polled", bus.far["polled"].url)
        name(bus, "refused", bus.far["travel"].url, 'token_env = "WRONG"')
        name(bus, "unset", bus.far["travel"].url, 'token_env = "NOT_THERE"')
        name(bus, "lost", f"{bus.far['travel'].url}/nothing")
        name(bus, "absent", f"http://127.0.0.1:{free_port()}")
        yield started(bus, "escalator")


@pytest.fixture
def me(site):
    yield site.newcomer("asker")
    site.disconnect()


both = pytest.mark.parametrize("agent", ["travel", "polled"])


def under_way(me, agent, gate):
    job = me.start(agent, f"slow {gate}")
    next(update for update in job.updates(PATIENCE) if update.kind == "piece")
    return job


@both
def test_text_data_and_files_go_out_and_come_back(me, agent):
    file = Attachment("chart.png", bytes(range(256)), "image/png")
    reply = me.ask(agent, "grüß ⚓", data={"n": [1, 2.5]}, attachments=[file], timeout=PATIENCE)
    assert (reply.text, repr(reply.data), reply.attachments) == ("grüß ⚓", "{'n': [1, 2.5]}", [file])
    assert [me.ask(agent, f"{how} hello", timeout=PATIENCE).text for how in ("chat", "status")] == [
        "hello"
    ] * 2


def test_a_thread_is_a_context_of_its_askers_own(site, me):
    asks = [(me, "a"), (me, "a"), (me, "b"), (site.newcomer("other"), "a"), (me, None)]
    first, *contexts = (
        one.ask("travel", "context", thread=thread, timeout=PATIENCE).text for one, thread in asks
    )
    assert first == contexts[0] and len(set(contexts)) == 4


def test_it_cannot_write_what_is_the_buss_own(me):
    reply = me.ask("travel", "meddle", timeout=PATIENCE)
    assert (reply.body.data, reply.topic) == ({"kept": 1}, None)


@both
def test_a_follower_gets_progress_and_pieces(site, me, agent):
    job = under_way(me, agent, "Oslo")
    site.far[agent].get("open/Oslo")
    updates = [(update.kind, update.text) for update in job.updates(PATIENCE)]
    assert updates == [("progress", "looking"), ("piece", "to "), ("piece", "Oslo")]
    assert job.result().text == "to Oslo"


@both
def test_its_question_goes_to_the_asker_and_outlasts_a_kill(site, me, agent):
    job = me.start(agent, "ask Which city?")
    question = me.receive(PATIENCE)
    assert (question.text, job.state) == ("Which city?", "needs_input")
    site.kill("a2a")
    me.reply(question, "Bergen")
    site.start("a2a")
    assert job.result(PATIENCE).text == "Bergen"
    assert [site.far[agent].get("heard").count(text) for text in ("ask Which city?", "Bergen")] == [1, 1]


@both
@pytest.mark.parametrize("is_down", [False, True])
def test_cancelling_reaches_it_also_if_a2a_was_down(site, me, agent, is_down):
    before = site.far[agent].get("heard").count("cancelled")
    job = under_way(me, agent, "never")
    if is_down:
        site.kill("a2a")
    assert job.cancel()
    site.having("a2a")
    until(lambda: site.far[agent].get("heard").count("cancelled") == before + 1, every=0.1)


@both
def test_cancelling_reaches_an_agent_that_has_yet_to_make_its_task(site, me, agent):
    far = site.far[agent]
    before = far.get("heard").count("cancelled")
    job = me.start(agent, "late never")
    until(lambda: "late never" in far.get("heard"), every=0.05)
    assert job.cancel()
    me.ask(agent, "meanwhile", timeout=PATIENCE)
    far.get("open/late-never")
    until(lambda: far.get("heard").count("cancelled") == before + 1, every=0.1)


@both
def test_an_answer_that_it_has_yet_to_acknowledge_is_not_sent_again_after_a_kill(site, me, agent):
    far = site.far[agent]
    job = me.start(agent, "ask Which port?")
    me.reply(me.receive(PATIENCE), "late Hull")
    until(lambda: "late Hull" in far.get("heard"), every=0.05)
    site.kill("a2a")
    site.start("a2a")
    me.ask(agent, "meanwhile", timeout=PATIENCE)
    far.get("open/late-Hull")
    far.get("open/Hull")
    assert job.result(PATIENCE).text == "to Hull"
    assert far.get("heard").count("late Hull") == 1


@both
def test_a_task_that_ends_without_its_answer_ends_the_job_and_withdraws_the_question(site, me, agent):
    job = me.start(agent, "ask-idly Bath")
    until(me.reader.waiting)
    site.far[agent].get("open/Bath")
    assert job.result(PATIENCE).text == "ask-idly Bath"
    until(lambda: not me.reader.waiting())


def test_a_file_with_an_odd_media_type_is_kept_without_it(me):
    assert me.ask("travel", "files 1 pdf", timeout=PATIENCE).attachments == [Attachment("r.pdf", b"1")]


def test_restarts_pick_up_open_tasks_and_do_not_make_them_dead_letters(site, me):
    jobs = {agent: under_way(me, agent, "Rome") for agent in site.far}
    for restarts in range(1, 6):
        site.kill("a2a")
        site.start("a2a")
        for job in jobs.values():
            assert (
                len(list(islice((one for one in job.updates(PATIENCE) if one.kind == "restart"), restarts)))
                == restarts
            )
    for agent, job in jobs.items():
        site.far[agent].get("open/Rome")
        assert job.result(PATIENCE).text == "to Rome"
        assert site.far[agent].get("heard").count("slow Rome") == 1


@pytest.mark.parametrize(
    ("agent", "text", "reason"),
    [
        ("travel", "fail no seats", "its task failed: no seats"),
        ("polled", "reject not today", "its task was rejected: not today"),
        ("travel", "files 101 application/pdf", "what it sent does not fit in a packet"),
        ("travel", "large 200000", "max_packet_bytes"),
        ("polled", "large 2000000", "its answer has over 400,000 bytes"),
        ("travel", f"fail you sent {SECRET}", r"you sent \[token\]"),
        ("refused", "hello", r"refuses the token in WRONG \(HTTP 401\)"),
        ("unset", "hello", "NOT_THERE is not set"),
        ("lost", "hello", "HTTP 404 .*check url"),
        ("absent", "hello", "cannot be reached"),
    ],
)
def test_a_failure_is_a_bounce_with_the_reason(me, agent, text, reason):
    with pytest.raises(BounceError, match=reason):
        me.ask(agent, text, timeout=PATIENCE)


def test_a_replayed_dead_letter_is_a_new_task(site):
    site.cns("ask", "travel", "fail for now", code=1)
    letter = next(one for one in site.lines("dead", "list") if "for now" in one["reason"])
    site.cns("dead", "replay", letter["id"])
    until(lambda: site.far["travel"].get("heard").count("fail for now") == 2, every=0.1)


def test_a_restart_picks_up_a_task_whatever_the_askers_clock_says(site, me):
    query = me.compose(intent="query", message="slow Lima", destination_id="travel")
    ahead = replace(query.header, timestamp=(datetime.now(UTC) + timedelta(minutes=1)).isoformat())
    with me.reader.expect(query.id):
        me.send_many([replace(query, header=ahead).sign(me.secret, me.agent_id)])
        until(lambda: any(job["progress"] for job in me.jobs()), every=0.1)
        job = me.job(query.id)
        site.stop("a2a")
        site.start("a2a")
        next(update for update in job.updates(PATIENCE) if update.kind == "restart")
        site.far["travel"].get("open/Lima")
        assert job.result(PATIENCE).text == "to Lima"
    assert site.far["travel"].get("heard").count("slow Lima") == 1


def test_as_a_tier_it_gets_only_the_question_and_its_answer_counts(me):
    reply = me.ask("hermes", "shall we sail?", timeout=PATIENCE)
    assert (reply.text, reply.data["resolved_by"]) == ("shall we sail?", "big_lm")


def test_as_a_tier_it_cannot_ask_back_and_the_question_climbs_on(site, me):
    me.tell("hermes", "ask Which port?", intent="query")
    question = next(
        one.packet for one in site.connect("human").deliveries(PATIENCE) if not one.packet.is_bounce
    )
    assert question.text == "ask Which port?" and "needs more input" in str(question.data)


def test_a_broadcast_does_not_leave_the_bus(site, me):
    listener = site.newcomer("listener")
    me.tell("*", "for the fleet")
    assert listener.receive(PATIENCE).text == "for the fleet"
    me.ask("travel", "afterwards", timeout=PATIENCE)
    assert "for the fleet" not in site.far["travel"].get("heard")


def test_status_and_doctor_give_a_line_for_each(site):
    def errors():
        return {one["name"]: one["error"] for one in site.json("status")["a2a"]}

    until(lambda: "connecting" not in errors().values())
    assert [agent for agent, error in errors().items() if not error] == ["travel", "polled"]
    assert f"A2A: travel is reached at {site.far['travel'].url}\n" in site.cns("status").stdout
    lines = [
        line
        for line in site.cns("doctor", code=1).stdout.splitlines()
        if line.split()[:2] == ["fault", "a2a"]
    ]
    assert len(lines) == 4 and "refuses the token in WRONG" in lines[0]
    assert site.metric("a2a", "cns_a2a_agents_down") == 4
    assert not holders(site.home.logs, SECRET) and not holders(site.home.logs, "Traceback")


def test_it_goes_on_through_a_cut_line_and_finds_a_task_whose_answer_was_lost(bus):
    far = Elsewhere(bus)
    with Proxy(far.port) as line:
        name(bus, "travel", f"http://127.0.0.1:{line.port}")
        me = started(bus).connect("me")
        # So that it has the card. After a cut it reads that again, which a stalled line would hold up.
        me.ask("travel", "first", timeout=PATIENCE)
        line.stall("down")
        job = me.start("travel", "hello")
        until(lambda: "hello" in far.get("heard"), every=0.05)
        line.cut()
        line.flow()
        assert job.result(PATIENCE).text == "hello"

        job = under_way(me, "travel", "Oslo")
        line.cut()
        far.get("open/Oslo")
        assert job.result(PATIENCE).text == "to Oslo"
    assert far.get("heard") == ["first", "hello", "slow Oslo"]


def test_an_agent_that_stays_away_or_forgets_its_task_gives_a_bounce(bus):
    far = Elsewhere(bus)
    name(bus, "patient", far.url)
    name(bus, "hasty", far.url, "timeout = 0.5")
    me = started(bus).connect("me")
    patient, hasty = (under_way(me, agent, "never") for agent in ("patient", "hasty"))
    far.process.kill()
    with pytest.raises(BounceError, match="cannot be reached"):
        hasty.result(PATIENCE)
    Elsewhere(bus, port=far.port)
    with pytest.raises(BounceError, match="no longer knows the task"):
        patient.result(PATIENCE)


@pytest.fixture
def servers():
    """Starts small servers of the test's own, which note what they are sent and answer with a redirect."""
    running = []

    def start(location):
        class Redirect(BaseHTTPRequestHandler):
            def do_GET(self):
                server.requests.append(self.path)
                self.send_response(307)
                self.send_header("Location", location + self.path)
                self.end_headers()

            do_POST = do_GET

            def log_message(self, *words):
                pass

        running.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Redirect))
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        return server

    yield start
    for server in running:
        server.shutdown()
        server.server_close()


def test_nothing_goes_where_a_card_or_a_redirect_points(bus, servers):
    other = servers("")
    bus.env["TOKEN"] = SECRET
    name(bus, "by-card", Elsewhere(bus, "--token", SECRET, "--claims", other.url).url, 'token_env = "TOKEN"')
    name(bus, "by-redirect", servers(other.url).url, 'token_env = "TOKEN"')
    me = started(bus).connect("me")
    assert me.ask("by-card", "hello", timeout=PATIENCE).text == "hello"
    with pytest.raises(BounceError, match=f"redirects to {other.url}, which is not followed"):
        me.ask("by-redirect", "hello", timeout=PATIENCE)
    assert not other.requests
