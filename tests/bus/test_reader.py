"""The order in which a reader serves an inbox, and what it does with bad files."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from cns_bridge.bus.fs.platform import LINUX
from tests.client.mailbox import Mailbox, mail, messages
from tests.support import PATIENCE, until


@pytest.fixture
def box(tmp_path):
    return Mailbox(tmp_path)


def test_priority_then_each_senders_order(box):
    order = ["critical", "high", "normal", "low"]
    box.put(*(mail(f"{name}{number}", priority=name) for number in range(3) for name in reversed(order)))
    assert messages(box.agent().poll()) == [f"{name}{number}" for name in order for number in range(3)]


def test_other_programs_files_are_ordered_by_content_not_by_name(box):
    for name, priority in [("z", "normal"), ("a", "normal"), ("m", "critical")]:
        (box.inbox / f"{name}.uscp.json").write_text(mail(name, priority=priority).to_json())
    assert messages(box.agent().poll()) == ["m", "z", "a"]


def test_a_flood_holds_up_neither_an_urgent_packet_nor_another_sender(box):
    box.put(*(mail("flood") for _ in range(500)))
    pilot = box.agent()
    pilot.receive()
    box.put(mail("quiet", "other"), mail("urgent", priority="critical"))
    if not LINUX:  # a long inbox that is polled is not listed for every packet
        inbox = pilot.reader._inbox
        until(lambda: inbox.look() or len(inbox.backlog.known) == 501)
    served = messages(pilot.poll())
    assert served[0] == "urgent"
    assert served.index("quiet") < 50
    assert len(served) == 501


def test_a_half_written_file_is_delivered_when_it_is_whole(box):
    text, pilot = mail("slow").to_json(), box.agent()
    with (box.inbox / "slow.uscp.json").open("w") as stream:
        print(text[:40], end="", file=stream, flush=True)
        box.put(mail("other"))
        assert messages(pilot.poll()) == ["other"]
        stream.write(text[40:])
    assert pilot.receive(PATIENCE).body.message == "slow"
    assert not box.dead.exists()


def test_a_file_that_stays_broken_is_set_aside_after_two_seconds(box):
    started, pilot = time.monotonic(), box.agent()
    (box.inbox / "torn.uscp.json").write_text('{"header":')
    until(lambda: pilot.receive(0.05) or not box.files())
    assert time.monotonic() - started > 1.9
    assert "line 1, column 11" in box.reasons()


def test_only_regular_files_are_read(box, tmp_path):
    target = tmp_path / "private"
    target.write_text(mail("linked").to_json())
    (box.inbox / "link.uscp.json").symlink_to(target)
    (box.inbox / "folder.uscp.json").mkdir()
    os.mkfifo(box.inbox / "pipe.uscp.json")
    box.put(mail("good"))
    assert messages(box.agent().poll()) == ["good"]
    assert box.reasons().count("only regular files") == 3
    assert target.exists()


def test_an_invalid_packet_is_left_to_the_agent_that_it_is_for(box):
    (box.inbox / "a.uscp.json").write_text(mail(to="other").to_json().replace("normal", "urgnet"))
    assert box.agent().receive() is None
    assert box.files() == ["a.uscp.json"]
    assert box.agent("other").receive() is None
    assert "urgnet" in box.reasons()


def test_a_file_that_raises_no_event_is_found_anyway(box, tmp_path):
    pilot = box.agent()
    assert pilot.receive(0.01) is None
    (tmp_path / "draft").write_text(mail("linked").to_json())
    os.link(tmp_path / "draft", box.inbox / "a.uscp.json")
    assert pilot.receive(PATIENCE).body.message == "linked"


def test_a_replaced_inbox_is_followed(box, tmp_path):
    pilot = box.agent()
    assert pilot.receive(0.01) is None
    box.inbox.rename(tmp_path / "old")
    box.inbox.mkdir()
    box.put(mail("new"))
    assert pilot.receive(PATIENCE).body.message == "new"


def test_threads_that_begin_at_once_share_one_reader(box, monkeypatch):
    pilot, both = box.agent(), threading.Barrier(2)
    make = pilot.transport.reader

    def make_together(policy):
        with suppress(threading.BrokenBarrierError):  # Python 3.11 lets in one thread at a time
            both.wait(1)
        return make(policy)

    monkeypatch.setattr(pilot.transport, "reader", make_together)
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: pilot.reader, range(2))
    assert first is second is pilot.reader


def test_close_ends_waiting_calls(box):
    pilot = box.agent()
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(pilot.receive, 2 * PATIENCE) for _ in range(3)]
        until(lambda: pilot.close() or all(call.done() for call in calls))
    assert [call.result() for call in calls] == [None] * 3


def test_waiting_lists_without_taking_and_one_file_can_be_claimed(box):
    box.put(mail("1"), mail("2"), mail("not mine", to="other"))
    pilot = box.agent()
    names, packets = zip(*pilot.reader.waiting(), strict=True)
    assert messages(packets) == ["1", "2"]
    pilot.reader.claim_file(names[1]).finish()
    assert pilot.reader.claim_file(names[1]) is None
    assert messages(pilot.poll()) == ["1"]
