"""When mail is announced, and when it is held back."""

import json
import subprocess

import pytest

from cns_bridge.bus.mailbox.reader import Reader
from cns_bridge.integrations.coding import announced, notices
from cns_bridge.integrations.coding.wakes import HOUR, Wakes
from cns_bridge.protocol.enums import Intent
from tests.support import CNS, until


@pytest.fixture
def coder(routing):
    return routing.connect("coder")


def deliver(bus, sender, *texts, **keywords):
    inbox = bus.record("coder").inbox
    before = len(list(inbox.glob("*.json")))
    bus.connect(sender).send_many(texts, destination_id="coder", **keywords)
    until(lambda: len(list(inbox.glob("*.json"))) == before + len(texts))


def announce(coder, **how):
    with notices.pending(coder, **how) as notice:
        notice.given()
        return [packet.text for packet in notice.packets]


def test_a_notice_that_could_not_be_written_is_still_due(routing, coder):
    deliver(routing, "ann", "hello")
    with open("/dev/full", "wb") as full:
        command = [CNS, "hook", "PostToolUse", "--as", "coder"]
        assert subprocess.run(command, input=b"{}", stdout=full, env=routing.env).returncode == 0
    assert "No space" in routing.cns("logs", "hooks").stdout
    assert announce(coder) == ["hello"]
    assert announce(coder) == [] and announce(coder, old=True) == ["hello"]


def test_answers_to_a_hook_or_to_a_waiting_ask_are_not_announced(routing, coder):
    deliver(routing, "guardian", "your memory", intent=Intent.RESPONSE, correlation_id="recall")
    with coder.reader.expect("asked"):
        deliver(routing, "ann", "yes", intent=Intent.RESPONSE, correlation_id="asked")
        assert announce(coder) == []
    assert announce(coder) == ["yes"]  # the ask gave up


def test_a_backlog_is_neither_read_nor_listed_again(routing, coder, monkeypatch):
    deliver(routing, "ann", *["chatter"] * 50)
    read, preview = [], Reader.preview
    monkeypatch.setattr(Reader, "preview", lambda reader, name: read.append(name) or preview(reader, name))
    announce(coder)
    assert len(read) == 5
    listed, listing = [], announced.Listing
    monkeypatch.setattr(announced, "Listing", lambda *given: listed.append(given) or listing(*given))

    def answers_without_listing():
        listed.clear()
        return not announced.has_new_mail(str(routing.path), "coder") and not listed

    until(answers_without_listing)
    deliver(routing, "ann", "one more")
    assert announced.has_new_mail(str(routing.path), "coder")


def test_past_the_limit_only_human_wakes_it_and_is_told_once(routing, coder):
    routing.configure("[coding]\nwakes_per_hour = 2")
    heard = []
    for text in "abcd":
        deliver(routing, "ann", text)
        heard += announce(coder, wakes=True)
    assert heard == ["a", "b"]
    deliver(routing, "human", "stop that")
    assert announce(coder, wakes=True) == ["stop that"]
    assert announce(coder) == ["c", "d"]  # as at a typed prompt
    coder.send(message="last", destination_id="human")
    human = routing.connect("human")
    assert "limit of 2 wakes" in human.receive(60).text and human.receive(60).text == "last"


def test_a_turn_that_mail_began_cannot_be_fed_for_ever(routing, coder):
    def hook(event, **payload):
        return routing.cns("hook", event, "--as", "coder", input=json.dumps(payload)).stdout

    routing.configure("[coding]\nwakes_per_hour = 1")
    hook("UserPromptSubmit", prompt="<task-notification>New mail")
    deliver(routing, "ann", "ping")
    assert "ping" in hook("PostToolUse")
    deliver(routing, "ann", "ping again")
    assert hook("PostToolUse") == hook("Stop") == ""
    assert "ping again" in hook("UserPromptSubmit", prompt="what now?")


def test_the_hour_slides_and_a_long_loop_is_reported_once():
    wakes = Wakes([0.0, 10.0])
    assert wakes.is_spent(2, HOUR - 1) and not wakes.is_spent(2, HOUR)
    assert [wakes.hold(hours * HOUR) for hours in (0, 0.9, 1.8, 3)] == [True, False, False, True]


@pytest.mark.parametrize(("given", "why"), [("[]", "no JSON object"), ('{"thread": "t"}', "no session_id")])
def test_a_changed_format_is_logged_and_blocks_nothing(bus, given, why):
    bus.record("coder")
    assert bus.cns("hook", "Stop", "--as", "coder", "--client", "codex", input=given).stdout == ""
    assert why in bus.cns("logs", "hooks").stdout
