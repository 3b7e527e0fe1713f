"""cns dead list, show, replay and purge."""

from tests.support import CNS, PATIENCE, until


def test_a_misaddressed_packet_is_shown_and_delivered_once_replayed(routing):
    scout = routing.connect("scout")
    sent = scout.send(message="ahoy\x1b[2J", destination_id="pilot").header.packet_id
    (letter,) = until(lambda: routing.lines("dead", "list"))
    assert (letter["id"], letter["agent"]) == (sent, "scout") and "pilot" in letter["reason"]
    assert sent[:8] in routing.cns("dead", "list").stdout
    assert "ahoy\\x1b[2J" in routing.cns("dead", "show", sent[:6]).stdout
    assert routing.json("dead", "show", sent)["packet"]["header"]["packet_id"] == sent
    pilot = routing.connect("pilot")
    routing.cns("dead", "replay", sent[:6])
    assert pilot.receive(PATIENCE).header.packet_id == sent
    assert routing.lines("dead", "list") == []


def test_a_packet_that_a_command_failed_on_is_run_again_when_replayed(routing, tmp_path):
    routing.record("reader")
    routing.spawn(CNS, "serve", "reader", "--", "cat", tmp_path / "chart")
    error = routing.cns("ask", "reader", "x", code=1).stderr
    assert "exited with status 1" in error and "chart" in error and "cns dead list" in error
    (tmp_path / "chart").write_text("mended")
    routing.cns("dead", "replay", "--all")
    assert routing.json("recv", "--wait", PATIENCE)["body"]["message"] == "mended"


def test_purge_deletes_only_what_is_named(routing):
    for name, ids in (("scout", ["a1", "a2"]), ("pilot", ["b1", "b2"])):
        routing.connect(name).send_many([{"packet_id": one} for one in ids], destination_id="nobody")
    until(lambda: len(routing.lines("dead", "list")) == 4)
    for narrowed in ([], ["--agent", "scout"]):
        assert "--all" in routing.cns("dead", "purge", *narrowed, code=2).stderr
    assert "ambiguous" in routing.cns("dead", "purge", "b1", "a", code=1).stderr
    assert routing.json("dead", "purge", "b1") == {"purged": 1}
    assert routing.json("dead", "purge", "--agent", "scout", "--all") == {"purged": 2}
    assert routing.json("dead", "list")["id"] == "b2"
