"""send, ask, inbox, recv, reply, serve and tail."""

import json
import os
import subprocess

import pytest

from tests.support import CNS, PATIENCE, until


def deliver(bus, *items):
    """Puts packets from scout in the inbox of human."""
    scout = bus.connect("scout")
    scout.send_many(items, destination_id="human")
    until(lambda: len(list(bus.record("human").inbox.glob("*.uscp.json"))) == len(items))
    return scout


def messages(packets):
    return [packet["body"]["message"] for packet in packets]


def test_send_prints_the_id_and_carries_every_field(routing):
    pilot, _ = routing.connect("pilot"), routing.record("scout")
    options = ("--intent", "COMMAND", "--priority", "high", "--data", '{"depth": 12}')
    printed = routing.cns("send", "Pilot", "north", *options, env={"CNS_AGENT": "scout"}).stdout
    packet = pilot.receive(PATIENCE)
    header = packet.header
    assert printed == f"{header.packet_id}\n"
    assert (header.origin_id, header.intent, header.priority) == ("scout", "command", "high")
    assert (packet.body.message, packet.body.data) == ("north", {"depth": 12})


def test_text_left_out_is_read_from_standard_input(routing):
    sent = routing.json("send", "human", input="two\nlines é\n")
    packet = routing.connect("human").receive(PATIENCE)
    assert (packet.header.packet_id, packet.body.message) == (sent["id"], "two\nlines é")


def test_a_refused_send_writes_nothing(bus):
    bus.configure("[limits]\nmax_packet_bytes = 2000")
    bus.record("pilot")
    assert "did you mean 'pilot'" in bus.cns("send", "pilto", "x", code=1).stderr
    assert "max_packet_bytes = 2000" in bus.cns("send", "pilot", input="x" * 3000, code=1).stderr
    assert "UTF-8" in bus.cns("send", "pilot", input="caf\udce9 noir", code=1).stderr
    assert not list(bus.record("human").outbox.iterdir())


def test_send_says_when_the_bus_is_down(bus):
    assert "not running" in bus.cns("send", "human", "x").stderr
    assert len(list(bus.record("human").outbox.iterdir())) == 1


def test_ask_prints_what_a_served_command_answers(routing):
    routing.spawn(CNS, "serve", "upper", "--", "tr", "a-z", "A-Z")
    until(lambda: routing.home.registry.has("upper"))
    assert routing.cns("ask", "upper", "hello").stdout == "HELLO\n"
    reply = routing.json("ask", "upper", input="piped\n")
    assert (reply["header"]["origin_id"], reply["body"]["message"]) == ("upper", "PIPED")
    assert routing.cns("ask", "*", "all").stdout == "upper: ALL\n"


def test_inbox_looks_and_recv_takes_the_most_urgent_first(routing):
    deliver(routing, "one", "two", {"message": "rocks", "priority": "critical"})
    assert "rocks" in routing.cns("inbox").stdout.splitlines()[1]
    assert messages(routing.lines("inbox")) == ["rocks", "one", "two"]
    assert messages(routing.lines("recv")) == ["rocks"]
    assert messages(routing.lines("recv", "--all")) == ["one", "two"]
    assert routing.lines("recv", "--all") == routing.lines("inbox") == []
    routing.cns("recv", "--wait", 0.05, code=3)


@pytest.mark.parametrize("output", [">/dev/full", ">&-", ""], ids=["full", "closed", "broken pipe"])
def test_recv_keeps_a_packet_that_it_could_not_print(routing, output):
    deliver(routing, "precious")
    unread, pipe = os.pipe()
    os.close(unread)
    recv = routing.spawn("sh", "-c", f'exec "$0" recv {output}', CNS, stdout=pipe, stderr=subprocess.PIPE)
    os.close(pipe)
    assert b"Traceback" not in recv.communicate(timeout=PATIENCE)[1]
    assert recv.returncode == 1
    assert routing.connect("human").receive().body.message == "precious"


def test_reply_answers_a_waiting_or_a_taken_packet_by_a_unique_prefix(routing):
    scout = deliver(routing, {"packet_id": "job-a1"}, {"packet_id": "job-b2"})
    assert "ambiguous" in routing.cns("reply", "job-", "x", code=1).stderr
    assert routing.json("reply", "job-b", "waiting")["to"] == "scout"
    assert [packet["header"]["packet_id"] for packet in routing.lines("recv", "--all")] == ["job-a1"]
    routing.cns("reply", "job-a", input="taken\n")
    replies = [scout.receive(PATIENCE) for _ in range(2)]
    assert [(reply.header.correlation_id, reply.body.message) for reply in replies] == [
        ("job-b2", "waiting"),
        ("job-a1", "taken"),
    ]


def test_a_packet_cannot_drive_the_terminal(routing):
    text = "[bold]a\x1b]0;title\x07\x9b2J\u202e\rb"
    deliver(routing, {"message": text, "data": {text: text}})
    assert messages(routing.lines("inbox")) == [text]
    for command in (["inbox"], ["inbox", "--json"], ["tail", "--once"], ["recv"]):
        shown = routing.cns(*command).stdout
        assert "[bold]a\\" in shown and shown.replace("\n", "").isprintable()
    assert "\x1b" not in routing.cns("send", text, "x", code=1).stderr


def test_tail_shows_recent_then_live_traffic_of_one_agent(routing):
    scout = deliver(routing, "old", "recent")
    tail = routing.spawn(CNS, "tail", "--json", "-n", 1, "--agent", "human", stdout=subprocess.PIPE)
    assert json.loads(tail.stdout.readline())["body"]["message"] == "recent"
    scout.send(message="private", destination_id="scout")
    live = scout.send(message="live", destination_id="human")
    line = json.loads(tail.stdout.readline())
    assert (line["event"], line["id"], line["to"]) == ("routed", live.header.packet_id, ["human"])
