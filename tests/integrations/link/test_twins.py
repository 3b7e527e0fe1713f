"""A copy of a linked home, beside its original and in its place."""

from cns_bridge import Agent
from cns_bridge.integrations.link.frames import PROTOCOL, Open
from cns_bridge.integrations.link.twins import TAKEOVER, Twins
from tests.integrations.link.fleet import doctor, standing, start, texts, until_linked
from tests.support import Bus, until


def test_a_copy_takes_no_mail_and_is_reported_on_all_three_buses_until_it_is_a_restore(fleet, pair):
    boat, shore = pair
    fleet.link(boat, shore, fleet.server().url)
    start(boat, shore)
    until_linked(boat, shore)
    shore.connect("human").backup(fleet.folder / "backup")
    Agent.restore(fleet.folder / "backup", fleet.folder / "restored" / "shore")
    copy = fleet.enter_context(Bus(fleet.folder / "restored" / "shore"))
    start(copy)
    pilot, sent = boat.connect("pilot"), list(map(str, range(200)))
    pilot.send_many(sent, destination_id="shore.desk")
    assert texts(shore.connect("desk"), 200) == sent
    for bus, peer, words in (
        (boat, shore, "a second bus is running as shore"),
        (shore, boat, "a copy of this bus is running"),
        (copy, boat, "another bus was already linked"),
    ):
        until(lambda bus=bus, peer=peer: standing(bus, peer).twin)
        (finding,) = doctor(bus)
        assert finding["status"] == "fault" and words in finding["detail"]

    for bus in (shore, boat):  # the copy is now the first to be heard
        bus.kill("link")
    boat.start("link")
    pilot.tell("shore.desk", "after a restart")
    until(lambda: standing(boat, shore).twin)
    shore.start("link")
    assert texts(shore.connect("desk"), 1) == ["after a restart"]
    until(lambda: standing(boat, shore).backlog == 0)

    shore.stop("link")
    copy.stop("link")
    copy.start("link")
    pilot.tell("shore.desk", "restored")
    assert texts(copy.connect("desk"), 1) == ["restored"]


def asking(instance, is_copy=False):
    return Open(b"session", 0.0, PROTOCOL, instance, b"", is_copy)


def admitted(twins, request, seconds):
    return [now for now in seconds if twins.admits(request, now)]


def test_a_newcomer_waits_for_as_long_as_the_known_one_may_return():
    twins = Twins("own", "original")
    assert admitted(twins, asking("restored"), range(100, 200))[0] == 100 + TAKEOVER
    assert not twins.admits(asking("original"), 200)


def test_a_known_copy_never_takes_over():
    assert not admitted(Twins("own", "original"), asking("copy", is_copy=True), range(1000))


def test_only_an_answer_since_the_newcomer_came_makes_it_a_copy():
    twins, request = Twins("own", "before the reboot"), asking("after it")
    assert not twins.admits(request, 100)
    assert twins.verdict(request, 99, 101) is None and twins.trouble("shore", 101) is None
    assert twins.verdict(request, 100.5, 101).session == request.session
