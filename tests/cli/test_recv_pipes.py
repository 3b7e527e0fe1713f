"""`cns recv` removes only what the other end of a pipe has read."""

import subprocess
import sys

import pytest

from tests.support import CNS, PATIENCE, until


@pytest.fixture
def desk(shared_bus):
    desk = shared_bus.newcomer("piped")
    shared_bus.newcomer("sender").send_many(["one", "two", "three"], destination_id=desk.agent_id)
    until(lambda: len(desk.reader.waiting()) == 3)
    return desk


@pytest.mark.skipif(sys.platform != "linux", reason="a writer may not be told what is unread")
@pytest.mark.parametrize(
    ("reader", "left"),
    [
        ("true", ["one", "two", "three"]),
        ("head -1", ["two", "three"]),
        ("{ read -r line; sleep 0.3; }", ["two", "three"]),
        ("cat", []),
    ],
)
def test_what_the_reader_leaves_stays_in_the_inbox(shared_bus, desk, reader, left):
    pipeline = f"{CNS} recv --all --json --as {desk.agent_id} | {reader}"
    shell = shared_bus.spawn("sh", "-c", pipeline, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    assert b"Traceback" not in shell.communicate(timeout=PATIENCE)[1]
    assert [packet.text for packet in desk.poll()] == left


def test_a_parent_may_wait_for_the_exit_before_it_reads(shared_bus, desk):
    recv = shared_bus.spawn(CNS, "recv", "--all", "--json", "--as", desk.agent_id, stdout=subprocess.PIPE)
    assert recv.wait(PATIENCE) == 0
    assert (len(recv.stdout.readlines()), list(desk.poll())) == (3, [])
