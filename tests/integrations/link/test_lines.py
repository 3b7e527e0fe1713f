"""Lines that are slow, that stall and that are cut."""

import time

import pytest

from cns_bridge.contracts import catch_up
from cns_bridge.integrations.link.state import parts_folder
from tests.integrations.link.fleet import doctor, noise, standing, start, texts, until_linked
from tests.nmi.rig import action, starts
from tests.pincher.triggers.rig import phases, trigger
from tests.support import PATIENCE, until


def held(bus):
    """The bytes of large packets that have come from the boat."""
    return sum(file.stat().st_size for file in parts_folder(bus.home, "boat").glob("*"))


@pytest.mark.parametrize("way", ["down", "up"])
def test_a_large_packet_goes_on_after_cuts_and_kills_and_urgent_mail_passes_it(fleet, pair, way):
    (boat, shore), server, size = pair, fleet.server(), 240_000
    fleet.link(boat, shore, server.url)
    line = fleet.line(*(pair if way == "up" else pair[::-1]), server, **{way: 40_000})
    start(boat, shore)
    pilot, desk, sent = boat.connect("pilot"), shore.connect("desk"), [noise(size), *"abc"]
    pilot.send_many(sent, destination_id="shore.desk")

    for mishap, victim in enumerate((None, boat, shore), 1):
        until(lambda mishap=mishap: held(shore) > mishap * size / 6)
        line.stall(way)
        if victim:
            victim.kill("link")
        else:
            pilot.send(message="fire", destination_id="shore.desk", priority="critical")
        line.cut()
        line.flow()
        if victim:
            victim.start("link")
        else:
            assert texts(desk, 1) == ["fire"]
    assert texts(desk, len(sent)) == sent
    until(lambda: standing(boat, shore).backlog == 0)
    assert desk.receive() is None
    assert line.carried[way] < 1.7 * size  # starting again each time would carry twice the size
    until(lambda: not any(parts_folder(shore.home, "boat").iterdir()))


def test_bytes_prove_life_while_a_frame_takes_longer_than_any_probe_may(fleet, pair):
    (boat, shore), server = pair, fleet.server()
    fleet.link(boat, shore, server.url)
    line = fleet.line(shore, boat, server, down=8_000)
    start(boat, shore)
    until_linked(boat, shore)
    connections, line.rates["down"] = line.connections, 400
    boat.connect("pilot").send(message=noise(3_200), destination_id="shore.desk")
    assert texts(shore.connect("desk"), 1) == [noise(3_200)]
    assert line.connections == connections


def test_a_peer_whose_backlog_does_not_move_is_not_up(fleet, pair):
    boat, shore = pair
    fleet.link(boat, shore, fleet.server().url)
    start(boat)
    shore.start("link")
    until_linked(boat, shore)
    boat.connect("pilot").tell("shore.desk", "hello")
    until(lambda: standing(boat, shore).state == "stalled", every=0.1)
    (finding,) = doctor(boat)
    assert finding["status"] == "fault" and "not moving" in finding["detail"]
    shore.start("transport")
    until_linked(boat, shore)


def test_an_age_counts_a_stall_in_the_middle_of_a_packet(fleet, pair):
    (boat, shore), server = pair, fleet.server()
    fleet.link(boat, shore, server.url)
    line = fleet.line(shore, boat, server, down=20_000, delay=0.1)
    start(boat, shore)
    until_linked(boat, shore)
    pilot, desk = boat.connect("pilot"), shore.connect("desk")
    pilot.send_many([noise(20_000), "small"], destination_id="shore.desk")
    until(lambda: held(shore))
    line.stall()
    stalled = time.time()
    time.sleep(1.5)
    flowing = time.time()
    line.flow()
    assert all(desk.receive(PATIENCE).age >= flowing - stalled for _ in range(2))


def test_a_hold_waits_for_the_readings_beyond_the_link(fleet, pair):
    (boat, shore), server = pair, fleet.server()
    fleet.link(boat, shore, server.url, topics=["door"])
    line = fleet.line(boat, shore, server)
    door = trigger("door", topic="boat.door", equals="open", hold=3)
    shore.configure(action("horn", "echo >> horn", allow=["boat.*"]) + door + "[pincher]\nmax_age = 600")
    start(boat, shore)
    shore.start("nmi", "pincher")
    until_linked(boat, shore)
    pilot, human = boat.connect("pilot"), shore.connect("human")

    for hold_up, let_go in (
        (line.stall, line.flow),
        (lambda: boat.kill("transport"), lambda: boat.start("transport")),
    ):
        pilot.publish("door", "open")
        until(lambda: phases(human)["door"] == "holding")
        hold_up()
        pilot.publish("door", "shut")
        until(lambda: standing(shore, boat).backlog)  # the hold is over, and pincher has asked
        let_go()
        until(lambda: phases(human)["door"] == "armed" and not standing(shore, boat).backlog)
        assert not starts(shore, "horn")

    pilot.publish("door", "open")
    until(lambda: starts(shore, "horn") == 1)


def test_two_buses_can_catch_up_with_each_other_at_once(fleet, pair):
    boat, shore = pair
    fleet.link(boat, shore, fleet.server().url)
    pilot, desk = boat.connect("pilot"), shore.connect("desk")
    pilot.send(**catch_up.link_query("shore", ["shore.*"]))
    desk.send(**catch_up.link_query("boat", ["boat.pilot"]))
    start(boat, shore)
    assert (pilot.receive(PATIENCE).sender, desk.receive(PATIENCE).sender) == ("shore.link", "boat.link")
