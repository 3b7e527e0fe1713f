import threading

import pytest

from cns_bridge import HeartbeatPoller
from tests.client.mailbox import mail, messages
from tests.support import PATIENCE, until


def test_it_starts_stops_and_starts_again_and_leaves_no_file(box):
    got = []
    poller = HeartbeatPoller(box.transport(), "pilot", got.append, interval=3600)
    for count in (1, 2):
        assert not poller.is_running()
        assert poller.start() is poller
        box.put(mail())
        until(lambda count=count: len(got) == count)
        poller.stop(PATIENCE)
    assert box.files() == []
    assert not box.dead.exists()


def test_an_id_is_delivered_once_until_reset(box):
    got, packet = [], mail("once")
    with HeartbeatPoller(box.transport(), "pilot", got.append) as poller:
        box.put(packet, packet, mail("last"))
        until(lambda: "last" in messages(got))
        poller.reset_seen()
        box.put(packet)
        until(lambda: len(got) == 3)
    assert messages(got) == ["once", "last", "once"]


@pytest.mark.parametrize(("filter_origin", "expected"), [(False, "to"), (True, "from")])
def test_it_selects_by_destination_or_by_origin(box, filter_origin, expected):
    got = []
    box.put(mail("neither", to="other"), mail("to"), mail("from", "pilot", "other"))
    with HeartbeatPoller(box.transport(), "pilot", got.append, filter_origin=filter_origin):
        until(lambda: got)
    assert messages(got) == [expected]
    assert len(box.files()) == 2


@pytest.mark.parametrize("where", [None, "elsewhere", "two/levels", False])
def test_a_failed_packet_is_set_aside_and_the_poller_goes_on(box, tmp_path, where):
    got = []

    def callback(packet):
        got.append(packet)
        if packet.body.message == "bad":
            raise RuntimeError("no fuel")

    if where:
        box.dead = tmp_path / where
    box.put(mail("bad"), mail("good"))
    with HeartbeatPoller(box.transport(), "pilot", callback, dead_letter_path=where and box.dead):
        until(lambda: len(got) >= 2)
    assert (messages(got), box.files()) == (["bad", "good"], [])
    assert box.dead_messages() == ([] if where is False else ["bad"])
    assert ("RuntimeError: no fuel" in box.reasons()) == (where is not False)


def test_a_callback_may_stop_its_own_poller(box):
    box.put(mail("1"), mail("2"))
    poller = HeartbeatPoller(box.transport(), "pilot", lambda packet: poller.stop())
    poller.start()
    until(lambda: not poller.is_running())
    assert messages(box.transport().poll()) == ["2"]


def test_stop_gives_up_waiting_for_a_slow_callback(box):
    proceed = threading.Event()
    (path,) = box.put(mail())
    with HeartbeatPoller(box.transport(), "pilot", lambda packet: proceed.wait(PATIENCE)) as poller:
        until(lambda: not path.exists())
        poller.stop(timeout=0.01)
        assert poller.is_running()
        proceed.set()
    assert box.files() == []
