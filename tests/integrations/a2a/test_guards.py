"""What the listener refuses, its cards, and how its process is set up."""

import json
import signal
import socket
import threading

import psutil
import pytest

pytest.importorskip("a2a")

import httpx

from cns_bridge.bus.pools.managing import join
from cns_bridge.errors import SettingsError
from cns_bridge.protocol.ids import new_id
from cns_bridge.runtime.settings import settings_of
from tests.integrations.a2a.rig import HEADERS, TOKEN, export
from tests.support import PATIENCE, Bus, free_port, holders, until

CARD = ".well-known/agent-card.json"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Bus(tmp_path_factory.mktemp("a2a") / "home") as bus:
        bus.configure("[limits]\nmax_packet_bytes = 100000")
        bus.cns("agent", "add", "planner", "--does", "Plans trips.")
        bus.record("secretary")
        yield export(bus, "planner", "crew", more="max_open = 3")


def http(bus, method, path, **options):
    return httpx.request(method, f"{bus.url}/{path}", trust_env=False, timeout=PATIENCE, **options)


def call(bus, method, params, path="planner", headers=HEADERS):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    return http(bus, "POST", path, content=body, headers={"Content-Type": "application/json", **headers})


def message(*parts, **fields):
    sent = {"messageId": new_id(), "role": "ROLE_USER", "parts": list(parts or [{"text": "hello"}]), **fields}
    return {"message": sent, "configuration": {"returnImmediately": True}}


def code_of(response):
    return response.json()["error"]["code"]


def test_it_listens_only_on_loopback_and_only_for_its_exports(site):
    sockets = psutil.Process(site.running["a2a"].pid).net_connections()
    assert {one.laddr.ip for one in sockets} == {"127.0.0.1"}
    for path in ("secretary", "human", "", "planner/more", "planner/%2e%2e/secretary"):
        assert call(site, "SendMessage", message(), path).status_code == 404
    assert [http(site, "GET", path).status_code for path in (f"secretary/{CARD}", CARD)] == [404, 404]


@pytest.mark.parametrize(
    "given", [None, "Bearer", "Bearer wrong", f"Bearer {TOKEN}x", f"Basic {TOKEN}", TOKEN]
)
def test_a_call_needs_the_token(site, given):
    response = call(site, "SendMessage", message(), headers={"Authorization": given} if given else {})
    assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize(
    "host", ["example.org", "localhost.example.org", "example.org@localhost", "localhost/x", "["]
)
def test_another_host_name_is_refused(site, host):
    assert call(site, "ListTasks", {}, headers=HEADERS | {"Host": host}).status_code == 403
    assert http(site, "GET", f"planner/{CARD}", headers={"Host": host}).status_code == 403


def test_a_card_says_what_its_agent_does_and_can_be_cached(site):
    response = http(site, "GET", f"planner/{CARD}")
    card, headers = response.json(), response.headers
    assert card["description"] == card["skills"][0]["description"] == "Plans trips."
    assert (
        card["supportedInterfaces"][0]["url"] == f"{site.url}/planner"
        and "max-age" in headers["cache-control"]
    )
    conditions = {"If-None-Match": headers["etag"]}, {"If-Modified-Since": headers["last-modified"]}
    assert [http(site, "GET", f"planner/{CARD}", headers=one).status_code for one in conditions] == [304, 304]
    site.cns("agent", "add", "planner", "--does", "Books trains.")
    assert (
        http(site, "GET", f"planner/{CARD}", headers=conditions[0]).json()["description"] == "Books trains."
    )


def test_an_export_may_come_later_and_a_pools_card_has_its_members_words(site):
    assert "no such agent or pool yet" in site.json("status")["a2a"][1]["error"]
    task = call(site, "SendMessage", message(), "crew").json()["result"]["task"]
    assert task["status"]["state"] == "TASK_STATE_FAILED"
    for member, does in (("cook", "Cooks."), ("mate", "Steers.")):
        site.cns("agent", "add", member, "--does", does)
        join(site.home, "crew", member)
    skills = http(site, "GET", f"crew/{CARD}").json()["skills"]
    assert [(one["id"], one["description"]) for one in skills] == [("cook", "Cooks."), ("mate", "Steers.")]
    assert f"A2A: crew is exported at {site.url}/crew\n" in site.cns("status").stdout


@pytest.mark.parametrize(
    ("method", "params", "code"),
    [
        ("Nothing", {}, -32601),
        ("SendMessage", {}, -32602),
        ("SendMessage", message({}), -32602),
        ("SendMessage", message({"data": {"cns/v1": {"publish": "alarm"}}}), -32602),
        ("SendStreamingMessage", message({"data": {"a": 1}}, {"data": {"cns/v1": {"ttl": 1}}}), -32602),
        ("SendMessage", message({"data": {"a": float("nan")}}), -32602),
        ("SendMessage", message({"raw": "AA==", "mediaType": "no type"}), -32602),
        ("SendMessage", message({"raw": "no base64!!"}), -32602),
        ("SendStreamingMessage", message({"text": "see"}, {"raw": "AA==AA=="}), -32602),
        ("SendMessage", message({"raw": "data:image/png;base64,AAAAA"}), -32602),
        ("SendMessage", message(role="ROLE_AGENT"), -32602),
        ("SendStreamingMessage", message(role=7), -32602),
        ("SendMessage", message(messageId="m" * 300), -32602),
        ("SendMessage", message(contextId="c" * 300), -32602),
        ("SendMessage", message(taskId="none"), -32001),
        ("GetTask", {"id": "none"}, -32001),
        ("CreateTaskPushNotificationConfig", {"taskId": "none", "url": "http://127.0.0.1:1"}, -32003),
        ("ListTaskPushNotificationConfigs", {"taskId": "none"}, -32003),
        ("ListTasks", {"status": "working"}, -32602),
        ("ListTasks", {"status": 99}, -32602),
        ("GetExtendedAgentCard", {}, -32004),
    ],
)
def test_a_bad_request_gets_the_specifications_code(site, method, params, code):
    assert code_of(call(site, method, params)) == code
    assert site.connect("planner").receive() is None


def test_what_is_not_a2a_1_gets_the_specifications_code(site):
    assert code_of(call(site, "ListTasks", {}, headers=HEADERS | {"Content-Type": "text/plain"})) == -32005
    headers = HEADERS | {"Content-Type": "application/json"}
    assert code_of(http(site, "POST", "planner/", content="{", headers=headers)) == -32700
    assert code_of(http(site, "POST", "planner/", content="{}", headers=headers)) == -32600
    for bad_id in (float("nan"), "\ud800"):
        body = json.dumps({"jsonrpc": "2.0", "id": bad_id, "method": "ListTasks"})
        assert code_of(http(site, "POST", "planner/", content=body, headers=headers)) == -32600


@pytest.mark.parametrize(
    ("header", "query", "is_served"),
    [("1.0.2", "", True), ("", "1.0", True), ("", "", False), ("1.1", "1.0", False), ("1.01", "", False)],
)
def test_the_version_must_be_1_0_in_the_header_or_else_the_query(site, header, query, is_served):
    path, headers = f"planner?A2A-Version={query}", HEADERS | {"A2A-Version": header}
    for method in ("GetTask", "SubscribeToTask"):
        answer = call(site, method, {"id": "none"}, path, headers).json()
        assert (answer["id"], answer["error"]["code"]) == (1, -32001 if is_served else -32009)


def test_a_request_past_the_packet_limit_is_refused_before_it_is_read(site):
    headers = "".join(f"{name}: {value}\r\n" for name, value in HEADERS.items())
    start = f"POST /planner HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n{headers}"
    for rest in (
        "Content-Length: 100001\r\n\r\n",
        f"Transfer-Encoding: chunked\r\n\r\nfffff\r\n{' ' * 100_001}",
    ):
        with socket.create_connection(("127.0.0.1", site.port), PATIENCE) as line:
            line.sendall((start + rest).encode())
            assert line.recv(12) == b"HTTP/1.1 413"


def test_a_url_is_passed_on_as_text_and_not_fetched(site):
    planner = site.connect("planner")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/chart.png"
        call(site, "SendMessage", message({"text": "see"}, {"url": url}, {"data": [1]}, {"data": {"a": 1}}))
        packet = planner.receive(PATIENCE)
        planner.reply(packet, "seen")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert (packet.text, packet.data, packet.attachments) == (f"see\n{url}", {"parts": [[1], {"a": 1}]}, [])


@pytest.mark.parametrize("raw", ["+/+//g==", "-_-__g", "+/+/\r\n/g==\n"])
def test_base64_may_be_url_safe_unpadded_or_in_lines(site, raw):
    planner = site.connect("planner")
    call(site, "SendMessage", message({"raw": raw}))
    packet = planner.receive(PATIENCE)
    planner.reply(packet, "seen")
    assert packet.attachments[0].content == b"\xfb\xff\xbf\xfe"


def test_open_tasks_are_limited_also_after_a_restart(site):
    def is_taken(params):
        return "result" in call(site, "SendMessage", params).json()

    planner, taken = site.connect("planner"), [message() for _ in range(3)]
    for params in taken:
        until(lambda params=params: is_taken(params))
    site.kill("a2a")
    site.start("a2a")
    assert "max_open" in call(site, "SendMessage", message()).json()["error"]["message"]
    assert is_taken(taken[0]) and site.metric("a2a", 'cns_a2a_refusals_total{cause="full"}') == 1
    planner.reply(planner.receive(PATIENCE), "done")
    until(lambda: is_taken(message()))
    assert not is_taken(message())


def test_a_task_that_nobody_looks_at_gives_its_room_back_also_after_a_slow_count(bus):
    planner = bus.connect("planner")
    transport = export(bus, "planner", more="max_open = 1").running["transport"]
    transport.send_signal(signal.SIGSTOP)
    resuming = threading.Timer(2, transport.send_signal, [signal.SIGCONT])
    resuming.start()
    assert "result" in call(bus, "SendMessage", message()).json()
    resuming.join()
    planner.reply(planner.receive(PATIENCE), "done")
    until(lambda: bus.metric("transport", 'cns_jobs_ended_total{state="done"}'))
    assert "result" in call(bus, "SendMessage", message()).json()


def test_a_star_does_not_include_callers_or_agents_elsewhere(bus):
    bus.configure(f'[a2a.agents.travel]\nurl = "http://127.0.0.1:{free_port()}"')
    bus.start("a2a")
    assert not any(map(bus.home.registry.is_local, ("a2a", "travel")))
    sockets = psutil.Process(bus.running["a2a"].pid).net_connections()
    assert len([one for one in sockets if one.status == psutil.CONN_LISTEN]) == 1  # its metrics
    assert "take its table out first" in bus.cns("agent", "remove", "travel", code=1).stderr
    bus.home.settings_file.write_text("")
    bus.cns("agent", "remove", "travel")
    assert bus.home.registry.is_local(bus.record("travel").name)


def test_with_no_token_or_no_port_it_says_so_in_one_line(bus):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        bus.configure(f'[a2a]\nport = {taken.getsockname()[1]}\nexport = ["human"]')
        for token, cause in (("", "CNS_A2A_TOKEN is not set"), (TOKEN, "cannot listen on 127.0.0.1")):
            said = bus.cns("run", "a2a", code=1, env={"CNS_A2A_TOKEN": token}).stderr
            assert cause in said.splitlines()[-1]
            status = bus.cns("status").stdout
            assert cause in status and "A2A: human: the process a2a is not running" in status


def test_it_stops_cleanly_with_calls_waiting_and_answers_to_its_url(bus):
    bus.record("idle")
    export(bus, "idle", more='url = "https://bus.example.org/a2a/"')
    card = http(bus, "GET", f"idle/{CARD}", headers={"Host": "bus.example.org"}).json()
    assert card["supportedInterfaces"][0]["url"] == "https://bus.example.org/a2a/idle"
    assert http(bus, "GET", CARD).json() == card  # as it is the only export
    body = {"jsonrpc": "2.0", "id": 1, "method": "SendStreamingMessage", "params": message()}
    with httpx.stream(
        "POST", f"{bus.url}/idle", json=body, headers=HEADERS, trust_env=False, timeout=PATIENCE
    ) as stream:
        lines = stream.iter_lines()
        assert "TASK_STATE_SUBMITTED" in next(lines)
        bus.stop("a2a")
    assert not holders(bus.home.logs, "Traceback", "ERROR", TOKEN)


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ('[a2a]\nhost = "0.0.0.0"', "give the one that callers use"),
        ('[a2a]\nexport = ["*"]', "not a legal agent name"),
        ('[a2a]\nexport = ["nmi"]', "is a service"),
        ('[a2a]\ntoken_env = "hunter2"', "not the token itself"),
        ('[a2a.agents.x]\nurl = "127.0.0.1:9999"', "http or https"),
        ('[a2a.agents.x]\nurl = "http://me:hunter2@127.0.0.1"', "no password"),
        ('[a2a.agents.human]\nurl = "http://127.0.0.1"', "belongs to the bus"),
        ('[agents.x]\nrun = ["cat"]\n[a2a.agents.X]\nurl = "http://127.0.0.1"', "declared twice"),
    ],
)
def test_wrong_settings_are_refused(bus, toml, cause):
    bus.configure(toml)
    with pytest.raises(SettingsError, match=cause) as raised:
        settings_of(bus.home)
    assert "hunter2" not in str(raised.value)
