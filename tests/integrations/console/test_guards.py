"""Who is let in, and what a page may do."""

import socket

import psutil
import pytest

from cns_bridge.protocol.envelope import Attachment
from tests.integrations.console.client import HOSTILE, VIEWS, words

LETTER = {"to": "human", "text": "never sent", "intent": "query", "thread": "unguarded"}


def was_sent(console):
    """A later packet of human's marks the point by which it would have come."""
    bus = console.bus.having("transport")
    marker = bus.newcomer("marker")
    bus.connect("human").tell(marker.agent_id, "by now")
    assert marker.receive(60)
    return bool(bus.connect("human").reader_of("unguarded").waiting())


def test_it_listens_on_loopback_alone(console):
    sockets = psutil.Process(console.process.pid).net_connections()
    assert {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_the_token_is_traded_for_a_cookie_and_leaves_the_address(console):
    token = console.url.partition("token=")[2]
    cookie = console.admission.headers["Set-Cookie"]
    assert (console.admission.status, console.admission.headers["Location"]) == (303, "/")
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and token not in cookie
    for asked, place in (("/traffic?q=fog&", "/traffic?q=fog"), ("/%2Fexample.org?", "/")):
        assert console.request(f"{asked}token={token}", Cookie=None).headers["Location"] == place


def test_a_token_for_the_browser_works_once():
    guards = pytest.importorskip("cns_bridge.integrations.console.guards")
    tokens = guards.Tokens(1)
    once = tokens.for_one_use()
    assert [tokens.redeem(one) for one in (once, once, tokens.printed, tokens.printed, "")] == [1, 0, 1, 1, 0]


def test_nothing_is_served_without_the_cookie(console):
    name = console.cookie.partition("=")[0]
    for path in (
        *VIEWS,
        "/events",
        "/packet",
        "/attachment",
        "/static/console.js",
        "/?token=",
        "/?token=%ff",
    ):
        for cookie in (None, f"{name}=", f"{name}=é"):
            assert console.request(path, Cookie=cookie).status == 401
    assert console.request("/do/write", LETTER, Cookie=None).status == 401


def test_only_a_loopback_host_is_answered_on_any_port(console):
    for host in (
        "example.org",
        f"example.org:{console.port}",
        "localhost.example.org",
        "127.0.0.1@example.org",
    ):
        assert console.request("/", Host=host).status == 403
        assert console.request(console.url.removeprefix(console.origin), Host=host).status == 403
    assert console.request("/", Host="localhost:9000").status == 200


def test_only_a_post_from_its_own_page_changes_anything(console):
    for origin in (None, "null", "http://example.org", f"http://127.0.0.1:{console.port + 1}"):
        assert console.request("/do/write", LETTER, Origin=origin).status == 403
    assert console.request("/events", Origin="http://example.org").status == 403
    assert console.request("/do/write?to=human&text=no&intent=query&thread=unguarded").status == 405
    assert not was_sent(console)


def test_every_response_has_the_policy(console):
    for response in (*map(console.request, (*VIEWS, "/nowhere")), console.request("/", Cookie=None)):
        policy = response.headers["Content-Security-Policy"]
        assert (
            "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )
        assert response.headers["X-Content-Type-Options"] == "nosniff"


def test_a_senders_text_stays_text_and_no_key_is_shown(console):
    bus = console.bus.having("transport", "ledger")
    sender = bus.newcomer("rogue")
    sent = sender.tell(
        "human", HOSTILE + "\ud800", data={HOSTILE: 1}, thread=HOSTILE, packet_id=f"../{HOSTILE}"
    )
    sender.publish("rogue.news", HOSTILE, {HOSTILE: 5, "huge": 10**400}, retain=True)
    shown = "<img src=x onerror=alert(1)>"
    pages = [
        console.showing("/", shown),
        console.showing("/traffic", shown, agent=sender.agent_id),
        console.showing("/packet", "Story", id=sent.id),
        console.showing("/topics", shown),
        console.get("/write", to=HOSTILE),
        *(console.get(view, q=HOSTILE, name=HOSTILE, phrase=HOSTILE, before=HOSTILE) for view in VIEWS),
    ]
    keys = [path.read_text().strip() for path in bus.home.registry.keys.iterdir()]
    for page in pages:
        assert not any(mark in page for mark in ("<img src=x", "<script>", "\x1b", "\u202e", *keys))
    assert "{{7*7}}\\x1b\\u202e" in words(pages[2])
    console.do("mail", key=console.key_beside(shown), verb="reply", text="heard")
    assert sender.receive(60).header.correlation_id == sent.id


def test_an_attachment_is_only_a_download(console):
    bus = console.bus.having("transport", "ledger")
    page = Attachment('../a"\r\nb.html', b"<script>alert(1)</script>", "text/html")
    sent = bus.newcomer("rogue").tell(bus.newcomer("reader").agent_id, "see this", attachments=[page])
    console.showing("/packet", "text/html, 25 bytes", id=sent.id)
    response = console.request(f"/attachment?id={sent.id}")
    assert (response.content, response.headers["Content-Type"]) == (page.content, "application/octet-stream")
    assert response.headers["Content-Disposition"] == "attachment; filename*=UTF-8''..%2Fa%22%0D%0Ab.html"
    assert console.request(f"/attachment?id={sent.id}&number=1").status == 404


def test_it_says_why_it_cannot_start(console):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refusal = console.bus.cns("web", "--no-open", "--port", taken.getsockname()[1], code=1)
    assert "another program has it" in refusal.stderr
    assert "acts as human" in console.bus.cns("web", "--no-open", "--as", "scout", code=1).stderr
